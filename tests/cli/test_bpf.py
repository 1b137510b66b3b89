"""What --engine bpf does differently from perf's rings, and what it says when it can't run."""
import json
import os
import pathlib
import re
import signal

import pytest

from engines import need_bpf, on_engine
from harness import (I386, ON_X86, PAGE, TIMEOUT, Trace, counts_live_faults, heavy, needs_feature,
                     release)
from stack_chains import DWARF, NO_FRAME_POINTERS, chains_through, functions

pytestmark = needs_feature("elf")


@pytest.fixture
def bpf(root):
    return on_engine(root, "bpf")


@pytest.mark.parametrize("period", [10, 13, 16, 48])
def test_one_fault_in_n_keeps_its_duration_and_its_evidence(bpf, workload, period):
    faults = bpf.trace("-c", period, "--", workload("anon"), 5000).where(function="write_pages")
    assert abs(len(faults) - 5000 / period) <= 2 + 2 * os.cpu_count()
    assert all(fault["weight"] == period and fault["duration_ns"] > 0 for fault in faults)
    assert {(fault["kind"], fault["page_size"]) for fault in faults} == {("anon", PAGE)}


@counts_live_faults
@pytest.mark.parametrize("flags", [[], ["--light"], ["--duration", 100], ["-g"]], ids=str)
def test_a_period_leaves_the_totals_exact(bpf, workload, flags):
    untraced = []

    def totals(*period):
        bpf.run_program("setarch", "-R", bpf.binary, "record", *flags, *period, "--",
                        workload("barrier", "-static"), 101, 3)
        saved = bpf.trace("-i", "pgflt.data").totals
        untraced.append(saved["untraced"])
        return {name: saved[name] for name in ("faults", "minor", "major", "unfinished")}

    totals()
    exact = totals()
    assert exact["unfinished"] == (0 if "--light" in flags else 303) and exact["minor"] > 303
    assert totals("-c", 16) == totals("-c", 1009) == exact
    # These include the faults before the exec, which vary by one or two.
    assert max(untraced[1:]) - min(untraced[1:]) <= 3


@counts_live_faults
@pytest.mark.parametrize("command", [["trace"], ["top", "--batch"]], ids=lambda words: words[0])
def test_a_period_leaves_an_attached_process_the_kernels_count(bpf, workload, command):
    def minor_faults():
        return int(pathlib.Path(f"/proc/{program.pid}/stat").read_text().split()[9])

    program = bpf.start_waiting(workload("anon"), 1234, "wait")
    tracer = bpf.attach(*command, "--format", "jsonl", "-c", 1000, "-p", program.pid)
    before = minor_faults()
    release(program)
    os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
    totals = json.loads(tracer.communicate(timeout=TIMEOUT)[0].splitlines()[-1])
    assert totals["minor"] == totals["matched"] == minor_faults() - before >= 1234


@pytest.mark.parametrize("period", [2, 4, 16, 32])
def test_a_period_does_not_keep_in_step_with_a_loop(bpf, workload, period):
    # Its faults are unfinished and minor by turns.
    types = bpf.trace("-c", period, "--", workload("barrier"), 50 * period, 1).count_by(
        "type", function="write_guarded")
    assert min(types["minor"], types["unfinished"]) >= 20, types


@counts_live_faults
def test_every_command_shows_the_exact_count_or_says_it_does_not_know(bpf, workload):
    def json_of(*words):
        return json.loads(bpf.run(*words).stdout.splitlines()[-1])

    program = ["setarch", "-R", workload("anon", "-static"), 100]
    bpf.run("record", "-o", "all", "--", *program)
    bpf.run("record", "-o", "few", "-c", 100000, "--", *program)
    totals = bpf.trace("-i", "few").totals
    faults = totals["faults"]
    assert abs(faults - bpf.trace("-i", "all").totals["faults"]) < 10
    assert json_of("doctor", "-i", "few", "--format", "json")["faults"] == faults
    assert re.search(rf"traced .* {faults} ", bpf.run("diff", "all", "few").stdout)
    assert bpf.trace("-i", "few", "--filter", "comm == other").totals["matched"] == 0
    # The sample, if there is one, is one process's.
    bpf.run("top", "-c", 100000, "--format", "jsonl", "-o", "top", "--", "sh", "-c", "id; id; id")
    stalls = [row["stall_ns"] for row in map(json.loads, (bpf.folder / "top").open())
              if row["event"] == "process"]
    assert None in stalls and 0 not in stalls


@pytest.mark.parametrize("pages, rounds", [(800, 1), (1, 800)])
def test_a_fault_that_ended_in_a_signal_is_not_timed_to_its_retry(bpf, workload, pages, rounds):
    trace = bpf.trace("-c", 13, "--", workload("barrier"), pages, rounds)
    completed = trace.where(function="write_guarded", type="minor")
    # The handler sleeps between the two.
    assert len(completed) >= 40 and not any(fault["blocked_ns"] for fault in completed)
    if rounds == 1:
        assert len(trace.where(function="write_guarded", type="unfinished")) >= 40


@pytest.mark.parametrize("choice", [("-F", "maj"), ("--duration", 100)], ids=str)
def test_faults_left_out_never_reach_the_ring_yet_are_counted(bpf, workload, choice):
    program = bpf.start_waiting(workload("anon"), 20000, "wait")
    # The ring holds 1,024 faults, and nothing drains it.
    tracer = bpf.attach("trace", "--format", "jsonl", "-m", 65536 // PAGE, *choice,
                        "-p", program.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(program)
    os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
    tracer.send_signal(signal.SIGCONT)
    totals = Trace(tracer.communicate(timeout=TIMEOUT)[0]).totals
    assert totals["lost"] == 0 and 20000 <= totals["minor"] < 20050 and totals["stall_ns"] > 20000


@pytest.mark.parametrize("method, flags", [("fp", ()), ("dwarf", NO_FRAME_POINTERS)])
def test_a_slow_fault_has_its_stack(bpf, workload, method, flags):
    trace = bpf.trace("--duration", 19.5, "--call-graph", method, "--", workload("slow", *flags))
    (fault,) = trace.where(function="wait_for_page")
    assert functions(fault)[:2] == ["wait_for_page", "main"] and fault["blocked_ns"] > 0


def test_dwarf_follows_what_it_does_on_perf(bpf, workload):
    program = workload("stacks", *NO_FRAME_POINTERS)
    trace = bpf.trace(*DWARF, "--duration", "0.000001", "--", program)
    assert chains_through(trace, "via_qsort")[
        ("leaf", "middle", "compare", "via_qsort", "main")] == 4
    for callers in (["handler", "via_signal"], ["via_recursion"] * 200):
        assert chains_through(trace, callers[-1])[("leaf", "middle", *callers, "main")] == 4


@ON_X86
@heavy("32-bit libraries")
def test_a_32_bit_program_has_stacks(bpf, workload):
    trace = bpf.trace("-g", "--", workload("anon", *I386), 5)
    assert chains_through(trace, "write_pages") == {("main",): 5}


def test_dwarf_for_every_fault_is_refused(bpf):
    said = bpf.run("trace", *DWARF, "--", "touch", "ran", status=125).stderr
    assert "--duration" in said and "--engine perf" in said
    assert not (bpf.folder / "ran").exists()


@counts_live_faults
def test_threads_have_their_numbers_in_a_pid_namespace(bpf, workload):
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    if bpf.run_program(*inside, "true", status=None).returncode:
        pytest.skip("needs pid namespaces")
    result = bpf.run_program(*inside, bpf.binary, "trace", "--format", "jsonl", "-o", "out", "--",
                             "sh", "-c", f"echo $$; exec {workload('anon')} 9")
    assert Trace((bpf.folder / "out").read_text()).count_by("tid", function="write_pages") == {
        int(result.stdout): 9}


@pytest.mark.parametrize("command", [["trace"], ["top", "--batch"], ["metrics", "--textfile", "-"]],
                         ids=lambda words: words[0])
def test_asked_for_and_unavailable_it_says_why(user, command):
    said = user.run(*command, "--engine", "bpf", "--", "touch", "ran", status=125).stderr
    assert "cannot use --engine bpf: " in said and "or use --engine perf" in said
    assert any(why in said for why in ("CAP_BPF", "no BPF programs", "no BTF", "ARM alone"))
    assert not (user.folder / "ran").exists()


def test_metrics_chooses_it_when_it_loads(root):
    need_bpf(root)
    assert 'engine="bpf"' in root.run("metrics", "--textfile", "-", "--", "true").stdout


def test_metrics_falls_back_and_says_so(user):
    result = user.run("metrics", "--textfile", "-", "--", "true")
    assert 'engine="perf",modes="user"' in result.stdout and "using perf's rings" in result.stderr
