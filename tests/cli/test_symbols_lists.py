"""Perf maps and copies of kallsyms: whose they are, how new, and how they were saved."""
import os
import time

import pytest

from harness import NOBODY, release
from symbol_inputs import KERNEL, PID, faults_at, kernel_mapping, mapping
from test_symbols_identity import jit_map

CODE, TEXT = 0x7000000, 0xffffffff81000000
ANONYMOUS_CODE = [mapping("//anon", CODE, 4096)]


def saved_name(runner, *options):
    trace = faults_at(runner, ANONYMOUS_CODE, [CODE + 8], *options)
    return trace.faults[0]["function"], trace.result.stderr


@pytest.fixture
def saved_map():
    if os.path.exists(f"/proc/{PID}") or os.path.exists(f"/tmp/perf-{PID}.map"):
        pytest.skip(f"pid {PID} is in use")
    with jit_map(PID) as path:
        path.write_text(f"{CODE:x} 100 compiled\n")
        yield path


@pytest.mark.parametrize("line", ["{:x} 100 compiled", "0X{:X}  0x100\tcompiled \t\r\n",
                                  "  {:x} 100 compiled\n\n"])
def test_a_saved_map_as_it_may_be_written(pgflt, saved_map, line):
    saved_map.write_text(line.format(CODE))
    assert saved_name(pgflt)[0] == "compiled"


def test_a_map_that_is_newer_than_the_input(pgflt, saved_map):
    os.utime(saved_map, (time.time() + 60,) * 2)
    name, said = saved_name(pgflt)
    assert name is None and "newer than the input" in said
    (pgflt.folder / "tmp").mkdir()
    (pgflt.folder / "tmp" / saved_map.name).write_text(saved_map.read_text())
    assert saved_name(pgflt, "--symfs", ".")[0] == "compiled"


def test_a_map_of_another_user_than_the_input(root, saved_map):
    os.chown(saved_map, NOBODY, NOBODY)
    name, said = saved_name(root)
    assert name is None and "another user" in said


def test_the_last_line_counts_once_the_process_has_ended(anyone, workload):
    target = anyone.start_program(workload("generated"))
    place = target.stdout.readline().strip()
    assert target.stdout.readline() == "ready\n"
    with jit_map(target.pid) as path:
        path.write_text(f"{place} compiled")
        recorder = anyone.attach("report", "--by", "function", "-p", target.pid)
        release(target)
        release(target)
        assert "compiled" in recorder.communicate()[0]


@pytest.mark.parametrize("line", ["{:x} T {}  \n", "{:x} T {} \r\n", " {:x}  T\t{}\t\n"])
def test_blanks_in_kallsyms_are_no_part_of_a_name(pgflt, line):
    names = ["_stext", "copy_bytes", "_etext"]
    (pgflt.folder / "kallsyms").write_text(
        "".join(line.format(TEXT + 0x100 * i, name) for i, name in enumerate(names)))
    trace = faults_at(pgflt, [kernel_mapping(TEXT)], [TEXT + 0x108, TEXT + 0x208], "--kallsyms",
                      "kallsyms", mode=KERNEL)
    assert [fault["function"] for fault in trace.faults] == ["copy_bytes", None]
