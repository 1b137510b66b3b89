"""Stacks that pass a signal's frame, a joined unwind table, or Python's trampolines."""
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
    fault = pgflt.trace(*DWARF, "--", "./joined").where(function="interrupted",
                                                        type="unfinished")[0]
    assert functions(fault)[:3] == ["interrupted", "outer", "main"]


def python_with_trampolines():
    ask = "import sys; sys.activate_stack_trampoline('perf'); print(sys.executable)"
    for name in filter(shutil.which, ["python3", "python3.12", "python3.13", "python3.14"]):
        found = subprocess.run([name, "-c", ask + CLEAN_UP], capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    return pytest.skip("needs Python 3.12 or later")


CLEAN_UP = "; import os; os.unlink(f'/tmp/perf-{os.getpid()}.map')"
SCRIPT = """import mmap, os
def fill():
    with mmap.mmap(-1, 2000 * mmap.PAGESIZE) as pages:
        pages.write(bytes(len(pages)))
def outer():
    fill()
    if not os.fork():
        fill()
        print(os.getpid(), flush=True)
        os._exit(0)
    os.wait()
outer()
print(os.getpid())
"""


def test_pythons_functions_are_callers(pgflt):
    (pgflt.folder / "fill.py").write_text(SCRIPT)
    trace = pgflt.trace("--call-graph", "dwarf,8192", "--", python_with_trampolines(), "-I", "-S",
                        "-X", "perf", "fill.py")
    for pid in trace.result.stdout.split():
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink()
    faults = [fault for fault in trace.where(kind="shmem") if fault["stack"]]
    assert len({fault["pid"] for fault in faults}) == 2
    assert all(fault["caller"].startswith("py::fill:") for fault in faults)
    assert {tuple(name.split(":")[2] for name in functions(fault) if "py::" in (name or ""))
            for fault in faults} == {("fill", "outer", "<module>")}
