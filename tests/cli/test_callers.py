"""`caller` and `caller_source`. Each workload marks the lines that are the right answers."""
import json
import re
import shutil
import subprocess

import pytest

from engines import need_bpf
from harness import I386, ON_X86, PAGE, WORKLOADS, counts_live_faults, heavy, needs_feature
from marked_callers import PAGES, expected, found, place
from stack_chains import NO_FRAME_POINTERS

pytestmark = needs_feature("elf")

LIBRARY_BYTES = 8 << 20


def check_live(runner, program, *words, **others):
    trace = runner.trace(*words, "--", program)
    assert found(trace, trace.result.stderr) == expected(trace, **others)


@pytest.fixture
def program(workload):
    return workload("callers", *NO_FRAME_POINTERS)


@pytest.mark.parametrize("words", [[], ["-g"], ["-g", "--max-stack", "1"],
                                   ["--call-graph", "dwarf"]], ids=" ".join)
def test_the_caller_needs_no_option_and_no_frame_pointers(anyone, program, words):
    check_live(anyone, program, "--engine", "perf", *words)


@pytest.mark.parametrize("words", [[], ["-g"], ["--duration", "0.000001"],
                                   ["--duration", "0.000001", "--call-graph", "dwarf"]],
                         ids=" ".join)
def test_bpf_finds_the_same(root, program, words):
    need_bpf(root)
    check_live(root, program, "--engine", "bpf", *words)


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-D_FORTIFY_SOURCE=2"], ["-static"]],
                         ids=" ".join)
def test_however_the_program_was_built(pgflt, workload, flags):
    check_live(pgflt, workload("callers", *flags))


@ON_X86
@heavy("32-bit libraries")
def test_a_32_bit_program_has_callers(user, workload):
    check_live(user, workload("callers", *I386, *NO_FRAME_POINTERS))


@heavy("time")
@counts_live_faults
def test_a_fault_whose_copy_was_dropped_takes_no_later_ones(user, workload):
    """Rings of 4 MiB for faults leave little of the usual allowance to the copies."""
    trace = user.trace("-m", (4 << 20) // PAGE, "--", workload("turns"), 40000)
    page = int(trace.result.stdout, 16)
    callers = [fault["caller"] for fault in trace.faults if int(fault["address"], 16) == page]
    assert len(callers) == 40000
    for turn, name in enumerate(["first", "second", "third"]):
        assert set(callers[turn::3]) - {None} == {name}
    assert ("thinned-stacks" in trace.totals["gaps"]) >= (None in callers)


def test_stacks_stay_null_unless_asked_for(pgflt, program):
    assert not any(fault["stack"] for fault in pgflt.trace("--", program).faults)


def test_the_loader_has_no_caller(pgflt, program):
    faults = pgflt.trace("--", program).faults
    before_libc = faults[:[fault["object"] for fault in faults].index("libc.so.6")]
    assert {(fault["caller"], fault["caller_source"]) for fault in before_libc} == {(None, None)}


def test_a_crash_in_libc_has_one(anyone, program):
    crash = anyone.trace("--", program, "crash", status=None).where(type="unfinished")[-1]
    assert (crash["caller"], crash["caller_source"]) == ("clears", place("callers.c", "clears"))


@pytest.mark.parametrize("glob", ["wrapper", "wrapp*"])
def test_skip_passes_over_a_function(pgflt, program, glob):
    check_live(pgflt, program, "--skip", "nothing,else", "--skip", glob, wrapper="wraps")


def test_skip_passes_over_an_object(pgflt, program):
    assert set(pgflt.trace("--skip", "call*", "--", program).count_by("caller")) == {None}


@pytest.mark.parametrize("when", ["record", "read"])
def test_a_recording_keeps_callers_when_the_program_is_gone(pgflt, program, when):
    skip = {when: ["--skip", "wrapper"]}
    shutil.copy(program, pgflt.folder / "copy")
    said = pgflt.run("record", *skip.get("record", []), "--", "./copy").stderr
    (pgflt.folder / "copy").unlink()
    trace = pgflt.trace("-i", "pgflt.data", *skip.get("read", []))
    assert found(trace, said) == expected(trace, wrapper="wraps")


@needs_feature("ctf")
def test_a_ctf_export_keeps_them(pgflt, program):
    said = pgflt.run("export", "-o", "out.ctf", "--", program).stderr
    trace = pgflt.trace("-i", "out.ctf")
    assert found(trace, said) == expected(trace)
    assert f'caller_source = "{place("callers.c", "clears")}"' in pgflt.run_program(
        "babeltrace2", "out.ctf").stdout


@pytest.mark.parametrize("flag", ["--no-callers", "--light"])
def test_callers_can_be_given_up(pgflt, program, flag):
    pgflt.run("record", flag, "--", program)
    for trace in pgflt.trace("-i", "pgflt.data"), pgflt.trace(flag, "--", program):
        assert len(trace.faults) > PAGES and set(trace.count_by("caller")) == {None}


def test_frame_pointers_from_perf_name_no_wrong_caller(pgflt, workload):
    """memset keeps no frame, so perf's chain goes from it straight to main."""
    said = pgflt.run_program("perf", "record", "-e", "faults:u", "-c", "1", "-d", "-g", "-N", "-B",
                             "--user-callchains", "--no-bpf-event", "-o", "perf.data",
                             workload("callers")).stderr
    callers = found(pgflt.trace("-i", "perf.data"), said)
    assert callers["stores"] == {("stores", place("callers.c", "stores"))}
    assert callers["clears"] <= {(None, None), ("clears", place("callers.c", "clears"))}


@pytest.mark.parametrize("flags, words, advice", [
    (["-g0"], [], "in callers have no source line"),
    (["-s"], ["--filter", "object == libc.so.6"], "for callers, use a build that isn't stripped"),
    ([], [], None)])
def test_it_says_why_callers_are_missing(pgflt, workload, flags, words, advice):
    said = pgflt.run("report", "--by", "caller_source", *words, "--",
                     workload("callers", *flags)).stderr
    assert advice in said if advice else "have no caller" not in said


def test_a_fault_that_lacks_two_names_is_counted_once(pgflt, workload):
    library = workload("own_memset", "-shared", "-fPIC", "-s")
    trace = pgflt.trace("--skip", library.name, "--", "env", f"LD_PRELOAD={library}",
                        workload("callers", "-s"))
    count = re.search(r"at least (\d+) faults in .* have no function name", trace.result.stderr)
    assert 4 * PAGES <= int(count[1]) <= len(trace.faults)


def test_it_says_that_an_input_has_no_stacks(pgflt, program):
    pgflt.run("record", "--no-callers", "--", program)
    said = pgflt.run("report", "--by", "caller", "--filter", "object == libc.so.6").stderr
    assert "the input has no stack for them" in said


def large_rows(runner, program, *words):
    """The callers that fill LIBRARY_BYTES or more, each from one line."""
    runner.run("report", "--by", "caller,caller_source", "-o", "rows.json", *words, "--", program)
    rows = json.loads((runner.folder / "rows.json").read_text())["rows"]
    return {(row["caller"], row["caller_source"]) for row in rows
            if row["faults"] >= LIBRARY_BYTES // PAGE // 2}


def marked(source, *functions, prefix=""):
    return {(prefix + name, place(source, name)) for name in functions}


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-static"]], ids=" ".join)
def test_the_library_of_cpp_is_passed_over(pgflt, workload, flags):
    program = workload("standard.cpp", *flags, "-fomit-frame-pointer", compiler="c++")
    assert large_rows(pgflt, program) == marked("standard.cpp", "grows", "appends", "inserts")


def test_perf_copies_more_where_nothing_was_inlined(root, workload):
    program = workload("standard.cpp", "-O0", compiler="c++")
    assert large_rows(root, program, "--engine", "perf") == marked(
        "standard.cpp", "grows", "appends", "inserts")


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@heavy("time")
def test_the_library_of_rust_is_passed_over(pgflt):
    subprocess.run(["rustc", "-O", "-g", "-o", pgflt.folder / "built",
                    WORKLOADS / "collections.rs"], check=True)
    assert large_rows(pgflt, "./built") == {
        *marked("collections.rs", "grows", "inserts", prefix="collections::"),
        *marked("collections.rs", "fills", prefix="<alloc::vec::Vec<u8> as collections::Fill>::")}


@needs_feature("demangle")
@pytest.mark.parametrize("name", ["program", "node", "libnet.so", "libartisan.so"])
def test_code_that_looks_like_a_runtimes_is_the_users(pgflt, workload, name):
    shutil.copy(workload("lookalikes.cpp", "-std=c++17", compiler="c++"), pgflt.folder / name)
    assert large_rows(pgflt, f"./{name}") == {
        *marked("lookalikes.cpp", "core::fills", "alloc::pool::grows",
                "std::hash<Key>::operator()"), ("has_the_librarys_line", None)}


@needs_feature("demangle")
def test_its_names_are_enough_to_tell_cpp_from_rust(pgflt, workload):
    program = workload("lookalikes.cpp", "-std=c++17", "-g0", compiler="c++")
    assert large_rows(pgflt, program) >= {("core::fills", None), ("alloc::pool::grows", None)}


def test_a_linked_allocators_static_functions_are_passed_over(root, workload):
    need_bpf(root)
    archive = root.run_program("cc", "-print-file-name=libjemalloc.a").stdout.strip()
    if not archive.startswith("/"):
        pytest.skip("needs libjemalloc.a")
    trace = root.trace("--", workload("extents", archive, "-lm"))
    assert set(trace.count_by("caller")) - {None, "main"} == {"asks"}


def test_memset_needs_no_unwind_table(pgflt, workload):
    """musl is shipped without any."""
    if not shutil.which("musl-gcc"):
        pytest.skip("needs musl-gcc")
    trace = pgflt.trace("--", workload("callers", compiler="musl-gcc"))
    assert found(trace, trace.result.stderr)["clears"] == expected(trace)["clears"]
