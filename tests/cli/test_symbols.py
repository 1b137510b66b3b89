"""Names from each kind of symbol table, checked against the program's source or another tool."""
import json
import os
import pathlib
import platform
import random
import re
import shutil
import struct
import subprocess
import time

import pytest

from harness import (PYTHON, TIMEOUT, WORKLOADS, counts_live_faults, heavy, need_program,
                     needs_feature)
from symbol_inputs import build_id, faults_in, symbols, tool

pytestmark = needs_feature("elf")
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def named(trace, function="write_pages"):
    """How many of the workload's 64 faults have that name."""
    return len(trace.where(function=function, region="[anon]"))


def split_debug(program, folder):
    """A stripped copy in `folder`, and its debug file."""
    stripped, debug = folder / program.name, folder / f"{program.name}.debug"
    tool("objcopy", "--only-keep-debug", program, debug)
    tool("strip", program, "-o", stripped)
    return stripped, debug


@pytest.mark.parametrize("flags", [
    "-no-pie", "-static", "-static-pie", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=lld -no-pie",
    "-fuse-ld=lld -Wl,--no-rosegment", "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000",
    "-Wl,-Ttext-segment=0x30000000", "-Wl,--section-start=.text=0x500000", "-Wl,--build-id=none",
    "-s -rdynamic", pytest.param("-m32", marks=[x86_only, heavy("32-bit libraries")])])
def test_any_layout(pgflt, workload, flags):
    assert named(pgflt.trace("--", workload("anon", *flags.split()))) == 64


@pytest.mark.parametrize("call", ["mmap", "mremap"])
def test_code_that_was_copied_into_anonymous_memory(anyone, workload, call):
    trace = anyone.trace("-g", "--", workload("copied_code"), call)
    faults = trace.where(object="copied_code", function="copied_function", region="[anon]")
    assert [fault["stack"][1]["function"] for fault in faults] == ["main"] * 64


@pytest.mark.parametrize("symbol, name", [
    ("_ZN5store5TableIiE4growEPcm", "store::Table<int>::grow"),
    ("_ZN5store5table4grow17h0123456789abcdefE", "store::table::grow"),
    ("_RNvNtCs1234_5store5table4grow", "store::table::grow"),
    ("_ZN5store4growEv.cold", "store::grow.cold"),
    ("_ZN5store4growEv.isra.0.part.1", "store::grow.isra.0.part.1"),
    ("_ZN11store..cold4grow17h0123456789abcdefE", "store::cold::grow"),
    ("_Zmalformed", "_Zmalformed")])
@needs_feature("demangle")
def test_demangling(pgflt, workload, symbol, name):
    tool("objcopy", f"--redefine-sym=write_pages={symbol}", workload("anon"), pgflt.folder / "anon")
    assert named(pgflt.trace("--", "./anon"), name) == 64


@pytest.mark.parametrize("place", [".", ".debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_link(anyone, workload, place, identity):
    flag = f"-Wl,--build-id={identity}"
    program, debug = split_debug(workload("anon", flag), anyone.folder)
    tool("objcopy", f"--add-gnu-debuglink={debug}", program)
    (anyone.folder / place).mkdir(exist_ok=True)
    debug = debug.rename(anyone.folder / place / debug.name)
    assert named(anyone.trace("--", program)) == 64

    tool("objcopy", "--only-keep-debug", workload("anon", flag, "-DNAME=impostor"), debug)
    assert anyone.trace("--", program).count_by("function", object="anon").keys() == {None}


@counts_live_faults
def test_fifo_in_place_of_a_debug_file(pgflt, workload):
    program, debug = split_debug(workload("anon"), pgflt.folder)
    tool("objcopy", f"--add-gnu-debuglink={debug}", program)
    debug.unlink()
    os.mkfifo(debug)
    assert len(pgflt.trace("--", program).where(object="anon", region="[anon]")) == 64


@needs_feature("lzma")
def test_mini_debug_info(pgflt, workload):
    program, debug = split_debug(workload("anon"), pgflt.folder)
    tool("strip", "--strip-debug", debug)
    tool("xz", debug)
    tool("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
    assert named(pgflt.trace("--", program)) == 64


@needs_feature("debuginfod")
@heavy("a daemon")
def test_debuginfod(root, workload):
    """The server can't be told which address to listen on, so it gets a network with loopback."""
    served = root.folder / "served"
    served.mkdir()
    program, _ = split_debug(workload("inlined"), served)
    program = program.rename(root.folder / program.name)
    server = root.start_program(
        "unshare", "--net", "sh", "-c", 'ip link set lo up && echo up && exec "$@"', "sh",
        "debuginfod", "-p", 8002, "-d", ":memory:", "-c", 1, "-F", served,
        stderr=subprocess.STDOUT)
    assert server.stdout.readline() == "up\n"
    beside = ["nsenter", f"--net=/proc/{server.pid}/ns/net"]
    deadline = time.monotonic() + TIMEOUT
    ask = "import sys, urllib.request as u; u.build_opener(u.ProxyHandler({})).open(sys.argv[1])"
    url = f"http://127.0.0.1:8002/buildid/{build_id(program)}/debuginfo"
    while root.run_program(*beside, PYTHON, "-c", ask, url, status=None).returncode:
        assert time.monotonic() < deadline and server.poll() is None
        time.sleep(0.1)

    def trace(**env):
        env.update(DEBUGINFOD_CACHE_PATH=str(root.folder / "cache"), no_proxy="*")
        return root.run_program(*beside, root.binary, "trace", "--source", "--", program,
                                env=env).stderr

    assert "@write_pages" not in trace()
    assert len(re.findall(r"@write_pages.* at inlined\.c:",
                          trace(DEBUGINFOD_URLS="http://127.0.0.1:8002"))) == 64


def line_of(comment):
    lines = (WORKLOADS / "inlined.c").read_text().splitlines()
    return f"inlined.c:{next(i for i, line in enumerate(lines, 1) if f'/* {comment} */' in line)}"


@counts_live_faults
@pytest.mark.parametrize("compiler, flags", [
    ("cc", ""), ("cc", "-gdwarf-4 -gz"), ("cc", "-flto"), ("clang", ""),
    ("clang", "-ffunction-sections -Wl,--gc-sections")])
def test_source_lines_and_inlined_frames(pgflt, workload, compiler, flags):
    program = workload("inlined", *flags.split(), compiler=compiler)
    text = pgflt.run("trace", "--source", "--", program).stderr
    assert text.count(f" at {line_of('store')} in poke, inlined at {line_of('inner call')} in "
                      f"poke_page, inlined at {line_of('outer call')}\n") == 64


def test_source_of_a_caller_is_the_call(pgflt, workload):
    # Not DWARF, whose copies an ordinary user loses in a burst.
    trace = pgflt.trace("--source", "-g", "--", workload("inlined"))
    callers = {frame["source"] for fault in trace.where(function="write_pages")
               for frame in fault["stack"] if frame["function"] == "main"}
    assert callers == {line_of("main's call")}


@counts_live_faults
def test_source_lines_shared_by_dwz(pgflt, workload):
    copies = [shutil.copy(workload("inlined", *flags), pgflt.folder / name)
              for name, flags in [("one", []), ("two", ["-O2"])]]
    tool("dwz", "-m", "common", "one", "two", cwd=pgflt.folder)
    assert pgflt.run("trace", "--source", "--", copies[0]).stderr.count(" in poke_page, ") == 64
    (pgflt.folder / "common").unlink()
    os.mkfifo(pgflt.folder / "common")
    assert named(pgflt.trace("--source", "--", copies[0])) == 64


def test_nested_aliased_and_sizeless_symbols(pgflt):
    program = pgflt.folder / "odd"
    tool("cc", "-nostdlib", "-static", WORKLOADS / "odd_symbols.s", "-o", program)
    start = int(re.search(r"(\w+) T _start", tool("nm", program))[1], 16)

    def names():
        return [fault["function"]
                for fault in faults_in(pgflt, program, range(start + 8, start + 160, 16))]

    assert names() == ["_start", "outer", "inner", "outer", "public", "before_gap", None,
                       "sizeless", "last_label", None]
    # Without the local symbols, nothing shows where code with no size ends.
    tool("strip", "-x", program)
    assert names() == [None, "outer", "outer", "outer", "public", *[None] * 5]


CALLER = """
void first(void), second(void), (*volatile kept)(void);
double scale(double x) { return x * 1.2345678; }
void calls(void) { first(); second(); kept = second; }
"""


def cross_compile(folder, target, *flags):
    tool("clang", f"--target={target}", "-O1", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld",
         "-xc", "-", "-o", folder / "lib.so", *flags, input=CALLER)
    return folder / "lib.so"


@pytest.mark.parametrize("target", ["thumbv7-linux-gnueabihf", "armv7-linux-gnueabihf",
                                    "aarch64-linux-gnu", "aarch64_be-linux-gnu"])
def test_arm_code_and_literal_pools(pgflt, target):
    library = cross_compile(pgflt.folder, target)
    places = [(name, address & ~1, offset) for name, address, size in symbols(library)
              for offset in range(0, size, 2)]
    assert {name for name, _, _ in places} == {"scale", "calls"}
    faults = faults_in(pgflt, library, [address + offset for _, address, offset in places])
    assert [(fault["function"], fault["function_offset"]) for fault in faults] == [
        (name, offset) for name, _, offset in places]


@pytest.mark.parametrize("target, flags", [
    ("x86_64", ""), ("x86_64", "-fcf-protection"), ("i386", ""), ("aarch64", ""),
    ("aarch64", "-Wl,-z,force-bti,-z,pac-plt"), pytest.param("x86_64", "-fuse-ld=bfd",
                                                             marks=x86_only),
    pytest.param("x86_64", "-fuse-ld=bfd -Wl,-z,ibtplt", marks=x86_only)])
def test_plt_stubs(pgflt, target, flags):
    library = cross_compile(pgflt.folder, f"{target}-linux-gnu", *flags.split())
    code = tool("llvm-objdump", "--disassemble-symbols=calls", library)
    targets = [int(address, 16) for address in re.findall(r"\s(?:call.|bl)\s+0x(\w+)", code)][-2:]
    assert [fault["function"] for fault in faults_in(pgflt, library, targets)] == [
        "first@plt", "second@plt"]


@x86_only
def test_vdso(pgflt, workload):
    target = pgflt.start_waiting(workload("vdso_call"))
    trace = pgflt.trace_attached(target, "-p", target.pid)
    found = trace.count_by("function", object="[vdso]", region="[anon]")
    assert found in ({"time": 64}, {"__vdso_time": 64})


@x86_only
@heavy("32-bit libraries")
def test_vdso_of_a_32_bit_program(root, workload):
    target = root.start_waiting(workload("vdso_call", "-m32"))
    trace = root.trace_attached(target, "-g", "-p", target.pid)
    fault, = trace.where(mode="kernel", region="[anon]")
    assert [frame["function"] for frame in fault["stack"] if frame["object"] == "[vdso]"] == [
        "__kernel_vsyscall"]


@pytest.mark.parametrize("command", [(PYTHON, "-c", "import json"), ("node", "-e", "0"),
                                     ("clang", "--version")], ids=lambda words: words[0])
@needs_feature("demangle")
@heavy("time")
def test_agrees_with_llvm_symbolizer(pgflt, command):
    """The loader says where it put each object, so the addresses owe nothing to pgflt."""
    program = pathlib.Path(need_program(command[0])).resolve()
    trace = pgflt.trace("--", program, *command[1:], env={"LD_DEBUG": "files"})
    bases = {name: int(base, 16) for name, base in re.findall(
        r"file=(\S+) \[0\];  generating link map\n.*base: 0x(\w+)", trace.result.stderr)}
    objects = {pathlib.Path(path).resolve(): bases[name] for name, path in re.findall(
        r"(\S+) => (/\S+)", tool("ldd", program))}
    if "EXEC" in tool("readelf", "-h", program):
        objects[program] = 0
    agreed = 0
    for path, base in objects.items():
        # node maps some of its code a second time, far from where the loader put it.
        ours = {int(fault["ip"], 16) - base: fault for fault in trace.where(object=path.name)
                if 0 <= int(fault["ip"], 16) - base < 1 << 30}
        agreed += count_agreement(path, ours) if ours else 0
    assert agreed >= 20


def is_among(shown, names):
    """An overload has its parameters too, and shared code the names of several functions."""
    parts = shown.removesuffix(" [shared]").removesuffix(" or others").split(" or ")
    return all(any(part == name or part.startswith(name.split(".")[0] + "(") for name in names)
               for part in parts)


def count_agreement(path, ours):
    answers = tool("llvm-symbolizer", "--no-inlines", "--no-demangle", "--output-style=JSON",
                   f"--obj={path}", input="".join(f"{address:#x}\n" for address in ours))
    theirs = [json.loads(line)["Symbol"][0] for line in answers.splitlines()]
    identity = build_id(path)
    debug = pathlib.Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    listed = symbols(path, "-D") + symbols(debug if debug.exists() else path)
    plain = tool("c++filt", "-pi", input="\n".join(name for name, _, _ in listed)).splitlines()
    aliases, ends = {}, {}
    for (mangled, address, size), name in zip(listed, plain):
        ends[address] = max(ends.get(address, 0), address + size)
        # c++filt drops the suffix of a piece that the compiler split off.
        piece = re.match(r"_Z\w+((\.\w+)*\.(cold|part\.).*)", mangled)
        aliases.setdefault(address, set()).add(name + piece[1] if piece else name)
    agreed = 0
    for (address, fault), answer in zip(ours.items(), theirs):
        start = int(answer["StartAddress"] or "0", 16)
        # It lets a label, which has no size, reach to the next symbol.
        if start in aliases and address < ends[start]:
            assert fault["function_offset"] == address - start, (path, answer, fault)
            assert is_among(fault["function"], aliases[start]), (path, answer)
            agreed += 1
        elif fault["function"] and not fault["function"].endswith("@plt"):
            assert is_among(fault["function"], aliases[address - fault["function_offset"]]), path
    return agreed


def test_source_lines_agree_with_llvm_symbolizer(pgflt):
    """On pgflt itself, which is optimised and has many units."""
    functions = [entry for entry in symbols(pgflt.binary) if entry[0].startswith("names_")]
    addresses = [address + size * part // 7 for _, address, size in functions for part in range(7)]
    answers = tool("llvm-symbolizer", "--output-style=JSON", "--basenames", f"--obj={pgflt.binary}",
                   input="".join(f"{address:#x}\n" for address in addresses))
    theirs = [json.loads(line)["Symbol"][0] for line in answers.splitlines()]
    assert len(theirs) > 50
    ours = [fault["source"] for fault in faults_in(pgflt, pgflt.binary, addresses, "--source")]
    assert [place and os.path.basename(place) for place in ours] == [
        f"{line['FileName']}:{line['Line']}" if line["Line"] else None for line in theirs]


def damaged_copies(program):
    """Damage past what the loader reads, so that each copy still runs."""
    whole = program.read_bytes()
    loaded = max(int(offset, 16) + int(size, 16) for offset, size in re.findall(
        r"LOAD +(\w+) \w+ \w+ (\w+)", tool("readelf", "-lW", program)))
    headers, = struct.unpack_from("=Q", whole, 0x28)
    chance = random.Random(1)
    yield from (whole[:end] for end in (loaded, (loaded + headers) // 2, headers + 100))
    for first in [loaded] * 20 + [headers] * 20:
        copy = bytearray(whole)
        for _ in range(60):
            copy[chance.randrange(first, len(copy))] = chance.choice([0, 1, 0x7f, 0xff])
        yield copy


@counts_live_faults
def test_damaged_files_cost_only_their_own_names(pgflt, workload, library_leaks):
    paths = []
    for number, contents in enumerate(damaged_copies(workload("inlined"))):
        paths.append(pgflt.folder / f"damaged{number}")
        paths[-1].write_bytes(contents)
        paths[-1].chmod(0o755)
    script = "; ".join(map(str, [*paths, workload("anon", "-DNAME=intact")]))
    trace = pgflt.trace("--source", "--", "sh", "-c", script)
    assert named(trace, "intact") == 64
    assert all(len(trace.where(object=path.name, region="[anon]")) == 64 for path in paths)


def test_hint_is_given_once_and_only_when_it_matters(pgflt, workload):
    program = workload("anon", "-s")
    said = pgflt.trace("--", "sh", "-c", f"{program} 500; {program} 500").result.stderr
    assert said.count("no function name") == 1 and "for anon, use a build" in said
    assert "for anon" not in pgflt.trace("--", program, 2).result.stderr
    assert "for anon" not in pgflt.trace("--", workload("anon"), 500).result.stderr
    assert not pgflt.trace("-q", "--", program, 500).result.stderr


def test_hint_names_the_debian_package(pgflt):
    if not shutil.which("dpkg") or list(pathlib.Path("/var/lib/dpkg/info").glob("liblzma5-dbg*")):
        pytest.skip("needs dpkg, and liblzma without its debug symbols")
    xz = need_program("xz", "/usr/bin")
    library = pathlib.Path(re.search(r"/\S+/liblzma\S+", tool("ldd", xz))[0]).resolve()
    (pgflt.folder / "noise").write_bytes(random.Random(1).randbytes(100000))
    trace = pgflt.trace("--", xz, "noise")
    assert f"for {library.name}, install liblzma5-dbgsym" in trace.result.stderr


def test_hint_asks_rpm(pgflt, workload):
    program = workload("anon", "-s")
    rpm = pgflt.folder / "rpm"
    rpm.write_text(f'#!/bin/sh\n[ "$1 $4" = "-qf {program}" ] && echo anon-tools\n')
    rpm.chmod(0o755)
    trace = pgflt.trace("--", program, 500, env={"PATH": str(pgflt.folder)})
    assert "for anon, install anon-tools-debuginfo" in trace.result.stderr
