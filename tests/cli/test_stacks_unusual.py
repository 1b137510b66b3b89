"""Stacks that pass a signal's frame, a joined unwind table, or Python's trampolines."""
import glob
import os
import pathlib
import re
import shutil
import struct
import subprocess

import pytest

from engines import ENGINES, need_bpf
from harness import ON_X86, needs_feature
from stack_chains import DWARF, NO_FRAME_POINTERS, functions

pytestmark = needs_feature("elf")


@ON_X86
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("words", [[], ["alternate"]], ids=["same stack", "alternate stack"])
def test_frame_pointers_lead_through_a_signal(pgflt, workload, engine, words):
    if engine == "bpf":
        need_bpf(pgflt)
    trace = pgflt.trace("--engine", engine, "-g", "--", workload("handler"), *words)
    # The function that was interrupted shows only if the copy of the stack reaches its registers.
    stacks = {tuple(name for name in functions(fault)[:2] + functions(fault)[3:]
                    if name != "interrupted")[:4] for fault in trace.where(function="touch")}
    assert stacks == {("touch", "handle", "outer", "main")}


def test_check_does_not_deny_the_function_that_a_signal_interrupted(pgflt, workload):
    pgflt.run("record", "-g", "-o", "saved", "--", workload("handler"))
    assert pgflt.run("check", "-i", "saved", "--max", "faults=50", "--filter",
                     "stack ~ interrupted && function == touch", status=None).returncode in (1, 2)


@ON_X86
def test_an_unwind_table_with_an_end_in_its_middle(pgflt, workload):
    """BOLT leaves one so, with no index that libdw would use."""
    program = workload("handler", *NO_FRAME_POINTERS, "-Wl,--no-eh-frame-hdr")
    sections = pgflt.run_program("readelf", "-SW", program).stdout
    table = int(re.search(r"\.eh_frame +\w+ +\w+ (\w+)", sections)[1], 16)
    image = bytearray(program.read_bytes())
    # The second record describes _start, which no stack needs to get beyond.
    second = table + 4 + struct.unpack_from("I", image, table)[0]
    size = 4 + struct.unpack_from("I", image, second)[0]
    image[second:second + size] = bytes(size)
    (pgflt.folder / "joined").write_bytes(image)
    (pgflt.folder / "joined").chmod(0o755)
    # Copies this short all fit in a user's ring, so a busy machine thins none.
    trace = pgflt.trace("--call-graph", "dwarf,1024", "--", "./joined")
    fault = trace.where(function="interrupted", type="unfinished")[0]
    assert functions(fault)[:3] == ["interrupted", "outer", "main"]


PROBE = """import os, sys
sys.activate_stack_trampoline("perf")
os.unlink(f"/tmp/perf-{os.getpid()}.map")
print(sys.executable)
"""
SCRIPT = """import mmap, os, sys
def fill(count):
    with mmap.mmap(-1, count * mmap.PAGESIZE) as pages:
        pages.write(bytes(len(pages)))
def outer():
    print("ready", flush=True)
    input()
    fill(8)
    if sys.argv[1:] and not os.fork():
        fill(1000)
    elif sys.argv[1:]:
        os.wait()
outer()
print(os.getpid())
"""


@pytest.fixture
def python(pgflt):
    """The command that runs the script."""
    of_pyenv = sorted(glob.glob(os.path.expanduser("~/.pyenv/versions/3.1[2-9].*/bin/python3")))
    answers = (subprocess.run([name, "-c", PROBE], capture_output=True, text=True).stdout.strip()
               for name in filter(shutil.which, ["python3", "python3.12", "python3.13", *of_pyenv]))
    program = next(filter(None, answers), None) or pytest.skip("needs Python 3.12 or later")
    (pgflt.folder / "fill.py").write_text(SCRIPT)
    return program, "-I", "-S", "-X", "perf", "fill.py"


def delete_maps(printed):
    for pid in re.findall(r"\d+", printed):
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink()


def test_a_stack_passes_pythons_trampolines(pgflt, python):
    target = pgflt.start_waiting(*python)
    trace = pgflt.trace_attached(target, *DWARF, "-p", target.pid)
    delete_maps(target.stdout.read())
    assert {tuple(name.split(":")[2] for name in functions(fault) if "py::" in (name or ""))
            for fault in trace.where(kind="shmem") if fault["stack"]} == {
                ("fill", "outer", "<module>")}


def test_a_python_function_is_the_caller_in_a_child_too(pgflt, python):
    # Attached, so that the interpreter's start doesn't fill a user's ring with copies.
    target = pgflt.start_waiting(*python, "fork")
    trace = pgflt.trace_attached(target, "-p", target.pid)
    delete_maps(target.stdout.read())
    thinned = "thinned-stacks" in trace.totals["gaps"]
    callers = {(fault["pid"], fault["caller"]) for fault in trace.where(kind="shmem")
               if fault["caller"] or not thinned}
    assert [caller.split(":")[2] for _, caller in callers] == ["fill", "fill"]


def test_a_python_with_a_map_is_not_told_to_write_one(pgflt, python):
    result = pgflt.run("report", "--by", "caller", "-o", "rows", "--", *python, input="\n")
    delete_maps(result.stdout)
    assert "py::fill" in (pgflt.folder / "rows").read_text() and "-X perf" not in result.stderr
