"""Totals still add up at scale and under races. `make bench` measures the memory."""
import json
import os
import resource
import signal
import time

import pytest

from harness import TIMEOUT, Trace, counts_live_faults, heavy, needs_feature, release

pytestmark = heavy("time")


def by_function(runner, tracer_words, target=None):
    """Faults by function from `report`, once the totals are seen to add up with nothing lost."""
    words = ["report", "--by", "function", "--format", "json", "-o", "report.json", *tracer_words]
    if target:
        tracer = runner.attach(*words)
        release(target)
        assert tracer.wait(TIMEOUT) == 0
    else:
        runner.run(*words)
    report = json.loads((runner.folder / "report.json").read_text())
    totals = report["totals"]
    assert totals["lost"] == totals["unfinished"] == 0
    assert totals["kernel_count"] == totals["minor"] + totals["major"] + totals["untraced"]
    # An ordinary user doesn't see the faults that the kernel takes in each fork.
    assert totals["untraced"] < totals["kernel_count"] / (20 if runner.is_root else 4)
    return {row["function"]: row["faults"] for row in report["rows"]}


@needs_feature("elf")
def test_a_thousand_threads(pgflt, workload):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 9000 * os.cpu_count():
        pytest.skip("the hard limit on open files is too low for this many CPUs")
    program = pgflt.start_waiting(workload("threads"), 1000)
    counts = by_function(pgflt, ["-p", program.pid], program)
    assert (counts["early_thread"], counts["late_thread"]) == (50000, 1000)


@needs_feature("elf")
def test_ten_thousand_short_processes(pgflt, workload):
    assert by_function(pgflt, [workload("stress"), "processes", 10000])["short_life"] == 30000


@needs_feature("elf")
def test_sixty_thousand_mappings(pgflt, workload):
    assert by_function(pgflt, [workload("stress"), "mappings", 60000])["own_mapping"] == 60000


@counts_live_faults
def test_a_pid_used_again_has_none_of_its_past(root, workload):
    # In a pid namespace of its own, nobody else can take the pid in between.
    text = root.run_program("unshare", "--pid", "--fork", "--mount-proc", root.binary, "trace",
                            "--format", "jsonl", "-o", "-", workload("stress"), "reuse", 40).stdout
    trace = Trace(text)
    faults = trace.where(function="same_place")
    assert len({fault["pid"] for fault in faults}) == 1
    assert [fault["region"] for fault in faults] == ["[anon]", "passwd"] * 20
    assert not any(fault["refault"] for fault in faults)
    assert trace.totals["untraced"] is not None


def test_a_tracer_that_is_stopped_and_resumed(pgflt, workload):
    tracer = pgflt.start("trace", "-s", "--format", "jsonl", "-o", "out", "-m", 64,
                         "--", workload("storm"), 200000, 2)
    deadline = time.monotonic() + TIMEOUT
    while tracer.poll() is None and time.monotonic() < deadline:
        for number in (signal.SIGSTOP, signal.SIGCONT):
            tracer.send_signal(number)
            time.sleep(0.05)
    assert tracer.returncode == 0
    totals = Trace((pgflt.folder / "out").read_text()).totals
    assert 200000 <= totals["minor"] + totals["lost"] < 200200
    assert totals["unfinished"] == 0 and totals["untraced"] < 50


@pytest.mark.parametrize("delay_ms", [0, 5, 15, 30, 60, 120])
def test_a_target_that_dies_during_the_attach(pgflt, workload, delay_ms):
    program = pgflt.start_waiting(workload("threads"), 300)
    tracer = pgflt.start("trace", "--format", "jsonl", "-p", program.pid)
    time.sleep(delay_ms / 1000)
    program.kill()
    program.wait()
    output, said = tracer.communicate(timeout=TIMEOUT)
    if tracer.returncode:
        assert tracer.returncode == 125 and "there is no process" in said
    else:
        assert Trace(output).totals["lost"] == 0
