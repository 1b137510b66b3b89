"""`-p PID --descendants`, for each command and engine, and where top reads /proc."""
import collections
import json
import re
import shlex
import signal

import pytest

from demand import until
from engines import ENGINES, on_engine
from harness import TIMEOUT, Trace, counts_live_faults, release

PAGES = 100
MEMBERS = ("family", "child", "grandchild", "of_thread")


@pytest.fixture(params=[*ENGINES, "user"])
def tracer(request, runner_for):
    if request.param == "user":
        return runner_for("user")
    return on_engine(runner_for("root"), request.param)


def start_family(runner, workload, *how):
    family = runner.start_waiting(workload("family"), *how, start_new_session=True)
    runner.groups.append(family.pid)
    return family


def run_on(runner, family, command, *words):
    """Gives what the command printed to its two outputs."""
    process = runner.attach(command, "-p", family.pid, "--descendants", *words)
    release(family)
    printed = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, printed
    return printed


def trace_family(runner, family, *words):
    return runner.trace_attached(family, "-p", family.pid, "--descendants", *words)


def pages_by_name(trace):
    return trace.count_by("comm", function="member_pages", region="[anon]")


def top_sums(text):
    sums = collections.Counter()
    for row in map(json.loads, text.splitlines()[:-1]):
        sums[row["comm"]] += row["faults"]
    return sums


@counts_live_faults
def test_children_of_any_thread_and_grandchildren_are_traced(tracer, workload):
    trace = trace_family(tracer, start_family(tracer, workload))
    assert pages_by_name(trace) == dict.fromkeys(MEMBERS, PAGES)
    assert "children-left-out" not in trace.totals["gaps"] and "warning" not in trace.result.stderr


def test_without_it_the_warning_names_it(pgflt, workload):
    family = start_family(pgflt, workload)
    trace = pgflt.trace_attached(family, "-p", family.pid)
    assert set(pages_by_name(trace)) == {"family"} and "--descendants" in trace.result.stderr


@counts_live_faults
def test_a_process_that_is_named_too_is_traced_once(pgflt, workload):
    family = start_family(pgflt, workload)
    child = pgflt.run_program("pgrep", "-x", "-P", family.pid, "child").stdout.strip()
    trace = trace_family(pgflt, family, "-p", child)
    assert pages_by_name(trace) == dict.fromkeys(MEMBERS, PAGES)


@counts_live_faults
@pytest.mark.parametrize("words", [[], ["-g"]])
def test_forks_during_the_attach_are_neither_missed_nor_doubled(tracer, workload, words):
    family = start_family(tracer, workload, "forking")
    trace = trace_family(tracer, family, *words)
    counts = trace.count_by("pid", function="member_pages", region="[anon]")
    assert list(counts.values()) == [PAGES] * int(family.stdout.readline())
    assert "children-left-out" not in trace.totals["gaps"]


@counts_live_faults
def test_tracing_lasts_until_the_last_has_ended(tracer, workload):
    trace = trace_family(tracer, start_family(tracer, workload, "heir"))
    assert pages_by_name(trace) == dict.fromkeys([*MEMBERS, "heir"], PAGES)
    assert "children-left-out" not in trace.totals["gaps"]


@counts_live_faults
def test_no_inherit_takes_only_those_that_are_there(pgflt, workload):
    trace = trace_family(pgflt, start_family(pgflt, workload, "heir"), "--no-inherit")
    assert pages_by_name(trace) == dict.fromkeys(MEMBERS, PAGES)


@counts_live_faults
def test_a_child_that_refuses_is_told_of_and_the_rest_are_traced(user, workload):
    trace = trace_family(user, start_family(user, workload, "guarded"))
    assert pages_by_name(trace) == dict.fromkeys(set(MEMBERS) - {"child"}, PAGES)
    assert "children-left-out" in trace.totals["gaps"]

    family = start_family(user, workload, "guarded")
    said = user.run("top", "-n", 1, "-d", "50ms", "-p", family.pid, "--descendants").stderr
    assert re.search(r"1 of the target's descendants, child/\d+, may not be traced", said)


def test_pgflt_may_be_a_descendant_itself(tracer, workload):
    words = [tracer.binary, "trace", "--engine", getattr(tracer, "engine", "perf"), "--format",
             "jsonl", "-o", "out", "--descendants"]
    script = (f"mkfifo go; {workload('anon')} 77 wait <go >ready & exec 3>go; "
              "until [ -s ready ]; do sleep 0.01; done; "
              f"{shlex.join(words)} -p $$ -- sh -c 'echo >go; until [ -e end ]; do :; done' & "
              "wait")
    shell = tracer.start_program("sh", "-c", script, start_new_session=True)
    tracer.groups.append(shell.pid)
    output = tracer.folder / "out"
    until(lambda: output.exists() and tracer.run_program(
        "pgrep", "-x", "-P", shell.pid, "anon", status=None).returncode)
    (tracer.folder / "end").touch()
    assert "warning" not in shell.communicate(timeout=TIMEOUT)[1]
    trace = Trace(output.read_text())
    assert len(trace.where(function="write_pages")) >= 77
    assert {fault["pid"] for fault in trace.faults if fault["comm"] != "anon"} <= {shell.pid}


@counts_live_faults
def test_a_recording_has_them(tracer, workload):
    run_on(tracer, start_family(tracer, workload), "record")
    assert pages_by_name(tracer.trace("-i", "pgflt.data")) == dict.fromkeys(MEMBERS, PAGES)


def test_top_and_metrics_count_them(tracer, workload):
    family = start_family(tracer, workload, "heir")
    sums = top_sums(run_on(tracer, family, "top", "--format", "jsonl")[0])
    assert all(PAGES <= sums[name] < 2 * PAGES for name in [*MEMBERS, "heir"]), sums
    text, _ = run_on(tracer, start_family(tracer, workload), "metrics", "--textfile", "-")
    assert set(re.findall(r'command="(\w+)"', text)) == {*MEMBERS, "other"}


def test_top_finds_them_in_proc(root, user, workload):
    shell = root.start_waiting("sh", "-c", f"({workload('on_demand')}; :); :")
    top = user.start("top", "--format", "jsonl", "-d", "50ms", "-p", shell.pid, "--descendants")
    assert "come from /proc" in top.stderr.readline()
    shell.stdin.write("500\n")
    shell.stdin.flush()
    counted = 0
    while counted < 500:
        row = json.loads(top.stdout.readline())
        counted += row["faults"] * (row["comm"] == "on_demand")
    shell.stdin.close()
    top.communicate(timeout=TIMEOUT)
    assert top.returncode == 0 and counted < 550


@counts_live_faults
@pytest.mark.parametrize("how, passes", [("stays", True), ("populates", False)])
def test_check_bounds_the_untraced_faults_of_one_that_has_been_reaped(root, workload, how, passes):
    family = start_family(root, workload, how)
    check = root.attach("check", "-p", family.pid, "--descendants", "--thread", "grandchild",
                        "--max", f"faults={2 * PAGES - 1}")
    release(family)
    assert family.stdout.readline() == "done\n"
    check.send_signal(signal.SIGINT)
    printed = check.communicate(timeout=TIMEOUT)
    assert check.returncode in ([0] if passes else [1, 2]), printed
