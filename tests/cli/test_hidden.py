"""Faults that raise no event: the system calls that made them, in report and in check."""
import collections
import json
import os
import resource
import signal

import pytest

from engines import ENGINES, need_bpf
from harness import TIMEOUT, counts_live_faults, needs_feature, release
from test_check import check

pytestmark = [needs_feature("elf"), counts_live_faults]

CALLS = {("mmap", "by_populate"): 100, ("mlock", "by_mlock"): 200, ("madvise", "by_madvise"): 300}
FAMILY = {**CALLS, ("mmap", "in_thread"): 70, ("mmap", "in_child"): 90}
RT = ["--thread", "rt-loop"]
# malloc maps the 256 pages and one more for its header.
STEP = 257


@pytest.fixture
def pgflt(root):
    need_bpf(root)
    return root


@pytest.fixture
def eventless(workload):
    return workload("eventless", "-Wl,-z,now")


def report(runner, *words):
    output = runner.folder / f"report-{runner.is_root}.json"
    runner.run("report", "--format", "json", "-o", output, *words)
    return json.loads(output.read_text())


def found(document):
    """Without execs, whose pages depend on the size of the environment."""
    faults = collections.Counter()
    for row in document["hidden"]:
        faults[row["call"], row["caller"]] += row["faults"] * (row["call"] != "execve")
    return dict(+faults)


def report_attached(runner, target, *words):
    output = runner.new_output()
    tracer = runner.attach("report", "--format", "json", "-o", output, *words)
    release(target)
    assert tracer.wait(TIMEOUT) == 0
    return json.loads(output.read_text())


@pytest.mark.parametrize("flags", [["--engine", engine] for engine in ENGINES] + [["-c", "7"]])
def test_each_call_has_its_faults_and_its_caller(pgflt, eventless, flags):
    document = report(pgflt, *flags, "--", eventless, "family")
    rows = {(row["call"], row["caller"]): row for row in document["hidden"]}
    assert found(document) == FAMILY and not document["hidden_is_partial"]
    assert {caller for call, caller in rows if call == "execve"} == {None, "by_exec"}
    twice = rows["mmap", "by_populate"]
    assert twice["calls"] == 2 and twice["longest_call_ns"] < twice["call_ns"] < TIMEOUT * 10**9
    assert sum(row["faults"] for row in rows.values()) <= document["totals"]["untraced"]


@pytest.mark.parametrize("engine", ENGINES)
def test_direct_io_counts_and_a_plain_read_does_not(pgflt, eventless, engine):
    document = report(pgflt, "--engine", engine, "--", eventless, "file")
    assert found(document) == {("pread64", "by_direct_read"): 64, ("write", "by_cold_write"): 16}
    assert {row["call"]: row["major"] for row in document["hidden"] if row["major"]} == {
        "write": 16}


def test_an_attach_explains_all_that_went_untraced(pgflt, eventless):
    target = pgflt.start_waiting(eventless, "wait", "calls")
    document = report_attached(pgflt, target, "-p", target.pid)
    assert found(document) == CALLS and document["totals"]["untraced"] == sum(CALLS.values())


def test_only_traced_threads_count(pgflt, eventless):
    assert found(report(pgflt, "--no-inherit", "--", eventless, "family")) == CALLS
    target = pgflt.start_waiting(eventless, "wait", "family")
    assert found(report_attached(pgflt, target, "-t", target.pid)) == CALLS


def test_another_tracers_process_is_passed_over(pgflt, eventless):
    target = pgflt.start_waiting(eventless, "wait", "calls")
    output = pgflt.new_output()
    tracer = pgflt.attach("report", "--format", "json", "-o", output, "-p", target.pid)
    assert found(report(pgflt, "--", eventless, "family")) == FAMILY
    release(target)
    assert tracer.wait(TIMEOUT) == 0 and found(json.loads(output.read_text())) == CALLS


def test_in_a_pid_namespace(pgflt, eventless):
    output = pgflt.new_output()
    pgflt.run_program("unshare", "--pid", "--fork", "--mount-proc", pgflt.binary, "report",
                      "--engine", "perf", "--format", "json", "-o", output, "--", eventless,
                      "family")
    assert found(json.loads(output.read_text())) == FAMILY


def test_recordings_keep_them(pgflt, eventless):
    pgflt.run("record", "-o", "whole", "--", eventless, "family")
    pgflt.run("record", "-i", "whole", "-o", "copy")
    pgflt.run("record", "-o", "dump", "--keep", "1h", "--trigger", "kind == cow-reuse", "--",
              eventless, "family")
    pgflt.run("record", "-o", "piece", "--switch-output", "1h", "--", eventless, "family")
    (piece,), (dump, *_) = pgflt.folder.glob("piece.*"), sorted(pgflt.folder.glob("dump.*"))
    assert CALLS.items() <= found(report(pgflt, "-i", dump)).items()
    for name in "whole", "copy", piece:
        assert found(report(pgflt, "-i", name)) == FAMILY
    for expression, kept in [("comm == another && kind == anon", {}), ("time < 1ns", {}),
                             ("type == major", {}), ("kind == anon", FAMILY),
                             ("cpu == 0", FAMILY), ("cpu != 0", FAMILY),
                             ("function == by_mlock", {("mlock", "by_mlock"): 200})]:
        assert found(report(pgflt, "-i", "whole", "--filter", expression)) == kept
    text = pgflt.run("report", "-i", "whole").stdout
    assert "300 in madvise, 260 in mmap, 200 in mlock" in text and "MAP_POPULATE" not in text
    assert "madvise from by_madvise" in text


def test_they_are_null_where_they_were_not_sought(pgflt, user, eventless):
    for runner, flags in (user, []), (pgflt, ["--no-causes"]), (pgflt, ["--light"]):
        assert report(runner, *flags, "--", eventless, "calls")["hidden"] is None


def test_check_names_the_call_in_a_real_time_thread(pgflt, eventless):
    verdict = check(pgflt, "--max", "faults=0", *RT, "--", eventless, "allocates", status=1)
    row, = verdict["hidden"]
    assert (verdict["faults"]["at_least"], verdict["faults"]["at_most"]) == (STEP, STEP)
    assert [row[key] for key in ("call", "caller", "faults", "comm")] == [
        "mmap", "by_malloc", STEP, "rt-loop"]
    assert {"by_malloc", "control_step"} <= {frame["function"] for frame in row["stack"]}
    said = pgflt.run("check", "--max", "faults=0", *RT, "--", eventless, "allocates", status=1)
    assert f"{STEP} faults with no event in mmap" in said.stderr and "@control_step+" in said.stderr


def test_check_is_sure_of_calls_just_outside_what_is_judged(pgflt, eventless):
    budget = ["--max", "faults=0,stall=0", *RT]
    assert check(pgflt, *budget, "--", eventless, "clean", status=0)["threads"] == 8
    check(pgflt, *budget, "--no-causes", "--", eventless, "clean", status=2)


@pytest.fixture
def recorded(pgflt, eventless):
    pgflt.run("record", "--call-graph", "dwarf", "-o", "run", "--", eventless, "allocates")
    return ["-i", "run"]


def test_check_is_sure_of_a_recordings_threads_and_their_stall(pgflt, recorded):
    row, = check(pgflt, *recorded, *RT, "--max", f"faults={STEP - 1}", status=1)["hidden"]
    check(pgflt, *recorded, *RT, "--max", f"faults={STEP},stall={row['call_ns']}ns", status=0)
    check(pgflt, *recorded, *RT, "--max", f"stall={row['call_ns'] - 1}ns", status=2)
    check(pgflt, *recorded, *RT, "--max", "faults=0", "--traced-only", status=0)


def test_a_call_across_an_end_of_the_excerpt_may_or_may_not_count(pgflt, recorded):
    row, = check(pgflt, *recorded, *RT, "--max", "faults=0", status=1)["hidden"]
    middle = row["time_ns"] + row["call_ns"] // 2
    check(pgflt, *recorded, *RT, "--max", "faults=0", "-D", f"{middle}ns", status=2)


def test_a_filter_judges_traced_faults_alone_and_says_so(pgflt, recorded):
    said = pgflt.run("check", *recorded, *RT, "--max", "faults=0", "--filter", "comm == rt-loop")
    assert "not those that raise no event" in said.stdout


def test_a_cgroup_has_its_own_calls_and_a_breach_is_sure(pgflt, eventless, cgroup):
    inside = pgflt.start_waiting(eventless, "wait", "family")
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    output = pgflt.new_output()
    tracer = pgflt.attach("check", "--max", "faults=700", "--format", "json", "-o", output,
                          "-G", cgroup)
    pgflt.run_program(eventless, "calls")
    release(inside)
    inside.wait(TIMEOUT)
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(TIMEOUT) == 1 and found(json.loads(output.read_text())) == FAMILY


def test_faults_outside_any_call_make_the_list_partial(pgflt, workload):
    if pgflt.run_program(workload("uring"), status=None).returncode:
        pytest.skip("io_uring can't populate memory here")
    document = report(pgflt, "--", workload("uring"))
    assert document["totals"]["untraced"] >= 1000 and document["hidden_is_partial"]


@pytest.mark.parametrize("engine", ENGINES)
def test_calls_give_way_to_threads_where_descriptors_are_few(pgflt, workload, engine):
    def attempt(limit, *flags):
        target = pgflt.start_waiting(workload("threads"), 40)
        done = pgflt.run("report", "--format", "json", "--engine", engine, "--for", "1ms", *flags,
                         "-p", target.pid, status=None, preexec_fn=lambda: resource.setrlimit(
                             resource.RLIMIT_NOFILE, (limit, limit)))
        release(target)
        return None if done.returncode else json.loads(done.stdout)

    step = 40 * os.cpu_count()
    limit = next(limit for limit in range(64, 20 * step, step) if attempt(limit, "--no-causes"))
    assert attempt(limit + 48 + 4 * os.cpu_count())["hidden"] is None


def test_lost_calls_are_told_of_and_never_pass(pgflt, eventless):
    target = pgflt.start_waiting(eventless, "wait", "many")
    tracer = pgflt.attach("record", "-o", "lossy", "-p", target.pid)
    tracer.send_signal(signal.SIGSTOP)
    release(target)
    assert target.stdout.readline() == "ready\n"
    tracer.send_signal(signal.SIGCONT)
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(TIMEOUT) == 0
    document = report(pgflt, "-i", "lossy")
    assert document["hidden_is_partial"] and document["totals"]["untraced"] == 8000
    assert 0 < sum(found(document).values()) < 8000
    check(pgflt, "-i", "lossy", "--max", "faults=7999", status=1)


def test_callers_are_the_programs_own_code(pgflt, eventless):
    callers = {caller for _, caller in found(report(pgflt, "--", eventless, "allocates"))}
    assert "by_malloc" in callers and callers <= {"by_malloc", "run_locked", "main"}


def step(target):
    release(target)
    assert target.stdout.readline() == "ready\n"


@pytest.mark.parametrize("by_cgroup", [False, True])
@pytest.mark.parametrize("steps", [0, 1, 3], ids=["asleep", "throughout", "to its end"])
def test_a_call_that_was_under_way_never_passes(pgflt, eventless, cgroup, by_cgroup, steps):
    target = pgflt.start_waiting(eventless, "held")
    (cgroup / "cgroup.procs").write_text(str(target.pid))
    tracer = pgflt.attach("record", "-o", "cut", *(["-G", cgroup] if by_cgroup else
                                                   ["-p", target.pid]))
    for _ in range(steps):
        step(target)
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(TIMEOUT) == 0
    assert report(pgflt, "-i", "cut")["hidden_is_partial"] == bool(steps)
    if steps:
        check(pgflt, "-i", "cut", "--thread", "rt-loop", "--max", "faults=20", status=2)


def test_a_call_that_has_not_returned_is_told_of(pgflt, eventless):
    tracer = pgflt.start("record", "-o", "cut", "--for", "1s", "--",
                         eventless, "held")
    assert tracer.stdout.readline() == "ready\n"
    step(tracer)
    assert tracer.wait(TIMEOUT) == 0
    check(pgflt, "-i", "cut", "--thread", "rt-loop", "--max", "faults=20", status=2)
    assert "in no call that was seen whole" in " ".join(
        pgflt.run("report", "-i", "cut").stdout.split())
