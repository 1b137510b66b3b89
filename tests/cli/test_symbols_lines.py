"""Lines and inlined calls from DWARF that is compressed, split or large, and why there are none."""
import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import WORKLOADS, counts_live_faults, heavy, needs_feature
from symbol_inputs import (KERNEL, faults_at, faults_in, inlined_calls, kernel_mapping, marked_line,
                           symbols, tool)

pytestmark = [needs_feature("elf"), counts_live_faults]
CALLS = [("poke", marked_line("inlined.c", "store")),
         ("poke_page", marked_line("inlined.c", "inner call")),
         ("write_pages", marked_line("inlined.c", "outer call"))]


def build(runner, *flags, compiler="cc", sources=(WORKLOADS / "inlined.c",)):
    """./app, from objects in ./objects."""
    objects = runner.folder / "objects"
    objects.mkdir(exist_ok=True)
    tool(compiler, "-O2", "-g", *flags, "-c", *sources, cwd=objects)
    tool(compiler, *flags, *sorted(objects.glob("*.o")), "-o", runner.folder / "app")
    return runner.folder / "app"


def calls_and_remarks(runner):
    trace = runner.trace("--source", "-g", "--filter", "function == write_pages", "--", "./app")
    faults = trace.where(region="[anon]")
    assert len(faults) == 64
    return inlined_calls(faults[0]), trace.result.stderr


def compress(program, way):
    try:
        tool("objcopy", f"--compress-debug-sections={way}", program)
    except subprocess.CalledProcessError:
        pytest.skip(f"this objcopy has no {way}")


def section_offset(program, name):
    return int(re.search(rf"{name} +PROGBITS +\w+ (\w+)", tool("readelf", "-SW", program))[1], 16)


@pytest.mark.parametrize("way", ["zstd", "zlib", "zlib-gnu"])
def test_compressed_sections(pgflt, way):
    compress(build(pgflt), way)
    calls, said = calls_and_remarks(pgflt)
    assert calls == CALLS and "missing" not in said


def test_unwind_tables_compressed_with_zstd(pgflt):
    flags = "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer", "-O0"
    compress(build(pgflt, *flags), "zstd")
    trace = pgflt.trace("--call-graph", "dwarf,1024", "--", "./app")
    stacks = [fault["stack"] for fault in trace.where(function="write_pages") if fault["stack"]]
    assert stacks and {stack[1]["function"] for stack in stacks} == {"main"}


@pytest.mark.parametrize("at, reason", [
    (0, "are compressed with neither zlib nor zstd"),
    (24, "are damaged")])
def test_sections_that_cannot_be_unpacked(pgflt, at, reason):
    program = build(pgflt)
    compress(program, "zlib")
    with open(program, "r+b") as file:
        file.seek(section_offset(program, ".debug_info") + at)
        file.write(struct.pack("=I", 77))
    calls, said = calls_and_remarks(pgflt)
    assert calls == [("write_pages", None)]
    assert f"source lines are missing for {program}: its debug sections {reason}" in said
    assert "with -g" not in said


def pack(runner, packer):
    pieces = list((runner.folder / "objects").glob("*.dwo"))
    tool(packer, *pieces, "-o", runner.folder / "app.dwp")
    shutil.rmtree(runner.folder / "objects")


@heavy("time")
@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, None), ("gcc", 5, None), ("clang", 4, None), ("clang", 5, None),
    ("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_split_dwarf(pgflt, compiler, version, packer):
    """Two other units come first, so that this one's parts begin at no section's start."""
    for name in "ab":
        (pgflt.folder / f"{name}.c").write_text(
            f"static inline int twice(volatile int *p) {{ return *p ? *p : p[1] + p[2]; }}\n"
            f"int {name}(int *p) {{ return twice(p) * twice(p + 9); }}\n")
    build(pgflt, "-gsplit-dwarf", f"-gdwarf-{version}", "-ffunction-sections", compiler=compiler,
          sources=[pgflt.folder / "a.c", pgflt.folder / "b.c", WORKLOADS / "inlined.c"])
    if packer:
        pack(pgflt, packer)
    calls, said = calls_and_remarks(pgflt)
    assert calls == CALLS and "missing" not in said


def test_split_dwarf_that_moved_is_stale_or_is_missing(pgflt):
    program = build(pgflt, "-gsplit-dwarf")
    moved = (pgflt.folder / "objects/inlined.dwo").rename(pgflt.folder / "inlined.dwo")
    assert calls_and_remarks(pgflt)[0] == CALLS

    tool("cc", "-g", "-gsplit-dwarf", "-c", WORKLOADS / "anon.c", "-o", pgflt.folder / "inlined.o")
    calls, said = calls_and_remarks(pgflt)
    assert calls == [("write_pages", CALLS[0][1])]
    assert f"calls are missing for {program}: the split DWARF in inlined.dwo is from" in said

    moved.unlink()
    os.mkfifo(pgflt.folder / "objects/inlined.dwo")
    assert "inlined.dwo can't be found\n  put its .dwo files" in calls_and_remarks(pgflt)[1]


@heavy("time")
@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-flto"]])
def test_sections_large_enough_to_be_read_in_pieces(pgflt, flags):
    (pgflt.folder / "a.c").write_text("".join(
        f"enum e{number} {{" + ",".join(f"{'long_name_' * 5}{number}_{i}" for i in range(1000)) +
        f"}} v{number};\n" for number in range(170)))
    program = build(pgflt, *flags, "-rdynamic", "-O1",
                    sources=[pgflt.folder / "a.c", WORKLOADS / "inlined.c"])
    sizes = dict(re.findall(r"(\.debug_\w+) +(\d+)", tool("size", "-A", program)))
    assert min(int(sizes[".debug_info"]), int(sizes[".debug_str"])) > 1 << 20
    assert calls_and_remarks(pgflt)[0] == CALLS


def test_a_program_without_lines_is_told_how_to_get_them(pgflt):
    program = build(pgflt, "-g0")
    assert re.search(r"6\d faults in app have no source line\n  for app, build with -g",
                     calls_and_remarks(pgflt)[1])
    assert "source line" not in pgflt.trace("--no-callers", "--", program).result.stderr


def test_a_stripped_program_is_told_of_lines_only_if_they_are_asked_for(pgflt):
    tool("strip", build(pgflt, "-g0", "-rdynamic"))
    assert "source line" not in pgflt.run("record", "--", "./app").stderr
    assert "source line" not in pgflt.run("report").stderr
    assert "in app have no source line" in pgflt.run("report", "--by", "caller_source").stderr


def mark_as_bolts(runner, program):
    (runner.folder / "empty").write_bytes(bytes(12))
    tool("objcopy", "--add-section", f".note.bolt_info={runner.folder}/empty", program)


def test_bolt_is_told_to_keep_the_lines(pgflt):
    mark_as_bolts(pgflt, build(pgflt, "-g0"))
    assert "llvm-bolt --update-debug-sections" in calls_and_remarks(pgflt)[1]


@pytest.mark.parametrize("version, drops", [(4, False), (5, False), (5, True)])
def test_a_list_of_files_that_bolt_shortened(pgflt, version, drops):
    """BOLT drops the second entry for a unit's own file, so the next file takes its number."""
    tool("gcc", "-O2", f"-gdwarf-{version}", "-S", WORKLOADS / "inlined.c", "-o",
         pgflt.folder / "app.s")
    text = (pgflt.folder / "app.s").read_text()
    if drops:
        text = re.sub(r'(\.file [1-9]\d* ".*)inlined\.c"', r'\1other.h"', text)
    (pgflt.folder / "app.s").write_text(text)
    tool("gcc", "app.s", "-o", "app", cwd=pgflt.folder)
    mark_as_bolts(pgflt, pgflt.folder / "app")
    calls, said = calls_and_remarks(pgflt)
    assert calls == [(name, None if drops else line) for name, line in CALLS]
    assert ("name the wrong files" in said) == drops


def test_a_debug_file_of_another_build(pgflt, workload):
    program = build(pgflt)
    shutil.copy(workload("anon"), pgflt.folder / "app.debug")
    tool("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program, cwd=pgflt.folder)
    said = pgflt.trace("--", program).result.stderr
    assert "for app, replace its debug file, which is from another build" in said


def test_lines_of_a_recording_whose_program_is_gone(pgflt):
    program = build(pgflt)
    pgflt.run("record", "--no-callers", "--", program)
    program.unlink()
    said = pgflt.run("report", "--by", "function,source").stderr
    assert f"source lines are missing for {program}: the file that ran can't be found" in said
    assert "with -g" not in said


def namesake(runner, folder, name, pages, *flags):
    """FOLDER/util.c is compiled in its folder. Its line 3 writes `pages` pages."""
    (runner.folder / folder).mkdir(parents=True)
    (runner.folder / folder / "util.c").write_text(
        f'#include "{WORKLOADS}/pages.h"\n'
        f"void {name}(void) {{ volatile char *start = fresh_pages({pages}); size_t page = PAGE;\n"
        f"for (int i = 0; i < {pages}; i++) start[i * page] = 1;\n}}\n")
    tool("cc", "-O1", "-g", "-fPIC", *flags, "util.c", "-o", runner.folder / f"{name}.o",
         cwd=runner.folder / folder)
    return runner.folder / f"{name}.o"


def rows_by(runner, field, *words):
    report = runner.run("report", "-o", "-", "--format", "json", "--by", field, *words).stdout
    return {row[field]: row["faults"] for row in json.loads(report)["rows"]}


def link_with_main(runner, *parts):
    (runner.folder / "main.c").write_text(
        "void one(void), two(void), three(void);\nint main(void) { one(); two(); three(); }\n")
    tool("cc", "-g", runner.folder / "main.c", *parts, "-o", runner.folder / "app")


@pytest.mark.parametrize("version", [4, 5])
def test_files_with_one_base_name(pgflt, version):
    link_with_main(pgflt, *(
        namesake(pgflt, *file, "-c", f"-gdwarf-{version}")
        for file in [("a/src", "one", 10), ("b/src", "two", 20), ("c", "three", 30)]))
    pgflt.run("record", "--source", "--", "./app")
    of_util = "--filter", 'source == "util.c:3" && region == "[anon]"'
    assert rows_by(pgflt, "source", *of_util) == {
        "a/src/util.c:3": 10, "b/src/util.c:3": 20, "c/util.c:3": 30}
    assert rows_by(pgflt, "source", "--filter", 'source == "c/util.c:3"') == {"c/util.c:3": 30}
    # The value is the same where no other file is ever asked about.
    starts = {name: address for name, address, _ in symbols(pgflt.folder / "app")}
    for name, place in [("two", "b/src/util.c:2"), ("main", "main.c:2")]:
        assert faults_in(pgflt, pgflt.folder / "app", [starts[name]], "--source")[0][
            "source"] == place


@pytest.mark.parametrize("field", ["source", "caller_source"])
def test_files_with_one_base_name_in_different_objects(pgflt, field):
    link_with_main(pgflt, *(namesake(pgflt, *file, "-shared")
                            for file in [("a", "one", 10), ("b", "two", 20), ("c", "three", 30)]))
    words = "--filter", 'object ~ "*.o" && region == "[anon]"', "--", "./app"
    assert rows_by(pgflt, field, *words) == {"a/util.c:3": 10, "b/util.c:3": 20, "c/util.c:3": 30}
    assert rows_by(pgflt, field, "--top", 1, "--order", "faults", *words) == {"c/util.c:3": 30}


def test_the_overview_tells_apart_files_of_different_objects(pgflt):
    link_with_main(pgflt, *(namesake(pgflt, *file, "-shared")
                            for file in [("a", "one", 10), ("b", "two", 20), ("c", "three", 30)]))
    shown = pgflt.run("report", "-o", "-", "--filter", 'object ~ "*.o" && region == "[anon]"', "--",
                      "./app").stdout
    for row in "10  one at a/util.c:3", "20  two at b/util.c:3", "30  three at c/util.c:3":
        assert row in shown


def test_lines_of_the_kernel_need_its_image(pgflt):
    (pgflt.folder / "symbols").write_text(
        "ffffffff81000000 T _stext\nffffffff81000100 T copy\nffffffff81000200 T _etext\n")
    trace = faults_at(pgflt, [kernel_mapping(0xffffffff81000000)], [0xffffffff81000100] * 40,
                      "--source", "--kallsyms", "symbols", mode=KERNEL)
    assert "40 faults in kernel have no source line\n  for kernel, give --vmlinux" in (
        trace.result.stderr)


def test_the_stripped_caller_of_a_library_is_told_so(pgflt):
    (pgflt.folder / "main.c").write_text(
        f'#include "{WORKLOADS}/pages.h"\n'
        "int main(void) { return !memset(fresh_pages(500), 1, 500 * PAGE); }\n")
    build(pgflt, "-s", "-fno-builtin", sources=[pgflt.folder / "main.c"])
    said = pgflt.run("report", "--by", "caller", "--", "./app").stderr
    assert "for app, use a build that isn't stripped" in said
