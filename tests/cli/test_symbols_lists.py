"""Perf maps and copies of kallsyms: whose they are, how new, and how they were saved."""
import os
import signal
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


def test_root_reads_the_map_of_the_user_whose_input_it_is(root, saved_map):
    saved_name(root)
    for path in saved_map, root.folder / "chosen.data":
        os.chown(path, NOBODY, NOBODY)
    assert root.trace("-i", "chosen.data").faults[0]["function"] == "compiled"


def test_a_command_that_is_run_as_another_user_and_ends_at_once(root, workload):
    # The tracer is stopped meanwhile, so /proc can't tell it whose the process was.
    script = """echo ready; read go; sh -c 'echo $$ >pid; exec "$0"' "$0" <go >place
                echo "$(head -n 1 place) compiled" >/tmp/perf-$(cat pid).map; cat pid"""
    (root.folder / "go").write_text("\n\n")
    tracer = root.start("report", "--by", "function", "--run-as", NOBODY, "-o", "report", "--",
                        "sh", "-c", script, workload("generated"))
    tracer.stdout.readline()
    tracer.send_signal(signal.SIGSTOP)
    release(tracer)
    with jit_map(int(tracer.stdout.readline())):
        tracer.send_signal(signal.SIGCONT)
        assert tracer.wait() == 0
    assert "compiled" in (root.folder / "report").read_text()
