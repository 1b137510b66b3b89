"""Stacks that pass a signal's frame, a joined unwind table, or Python's trampolines."""
import re
import struct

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
