"""
The threads of one process, on one CPU, take turns at 1,000 anonymous faults for 200 rounds. One is
untraced, and each of the others has one tracer attached. The time added is the median, over the
rounds, of a thread's CPU time for a fault less the untraced thread's in the same round. bpftrace
pairs the same events into counts and histograms by cgroup and command, confined to its thread.
The build is gcc -O2 on some of pgflt's own sources, timed inside the tracer, so without its start
and exit: the median of 7 interleaved rounds.
"""
import os
import signal
import statistics
import subprocess
import sys
import time
from typing import Callable

from harness import PROJECT, Bench, Skipped, Word

ROUNDS = 200
BPFTRACE_SCRIPT = """
software:page-faults:1 { @began[tid] = nsecs; }
software:minor-faults:1, software:major-faults:1 /@began[tid]/ {
    @faults[cgroup, comm] = count();
    @stall[cgroup, comm] = sum(nsecs - @began[tid]);
    @stalls[cgroup, comm] = hist(nsecs - @began[tid]);
    delete(@began[tid]);
}
"""
TIMED_BUILD = """
import subprocess, sys, time
began = time.perf_counter()
subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-I" + sys.argv[1], "-c", *sys.argv[2:]], check=True)
print(time.perf_counter() - began)
"""

Tracer = Callable[[str], list[Word]]


def tracers_of(bench: Bench) -> dict[str, Tracer]:
    perf = bench.need_program("perf")
    tracers: dict[str, Tracer] = {
        "perf record": lambda tid: [perf, "record", "-B", "-N", "--no-bpf-event", "-e", "faults",
                                    "-c", 1, "-d", "-o", "perf.data", "-t", tid],
        "record --engine bpf": lambda tid: [bench.pgflt, "record", "--engine", "bpf", "-t", tid],
        "trace --engine bpf --duration 1 -g": lambda tid: [
            bench.pgflt, "trace", "--engine", "bpf", "--duration", 1, "-g", "-t", tid],
        "top": lambda tid: [bench.pgflt, "top", "--engine", "bpf", "--batch", "-t", tid],
        "metrics": lambda tid: [bench.pgflt, "metrics", "--engine", "bpf", "--textfile", "b.prom",
                                "-t", tid],
        "metrics --engine perf": lambda tid: [bench.pgflt, "metrics", "--engine", "perf",
                                              "--textfile", "p.prom", "-t", tid],
    }
    # Only a bpftrace that opens its events through libbcc can be confined.
    if "libbcc" in subprocess.getoutput("ldd $(command -v bpftrace)"):
        shim = bench.workload("one_thread", "-shared", "-fPIC", "-ldl")
        tracers["bpftrace"] = lambda tid: ["env", f"LD_PRELOAD={shim}", f"ONLY_THREAD={tid}",
                                           "bpftrace", "-e", BPFTRACE_SCRIPT]
    return tracers


def await_events(tracer: subprocess.Popen, name: str) -> None:
    """The tracers share no sign of being ready, but each then sleeps with perf events open."""
    steady, before = 0, -1
    while steady < 10:
        if tracer.poll() is not None:
            raise Skipped(f"{name} failed: {tracer.communicate()[1].strip()}")
        time.sleep(0.05)
        count = subprocess.getoutput(f"ls -l /proc/{tracer.pid}/fd").count("perf_event")
        steady, before = steady + 1 if count and count == before else 0, count


def added_to_a_fault(bench: Bench) -> tuple[float, dict[str, float]]:
    tracers = tracers_of(bench)
    program = subprocess.Popen([bench.workload("turns"), str(len(tracers) + 1), str(ROUNDS)],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert program.stdout
    tids = program.stdout.readline().split()
    program.stdout.readline()
    others = os.sched_getaffinity(0) - os.sched_getaffinity(program.pid) or os.sched_getaffinity(0)
    started = [subprocess.Popen(list(map(str, tracer(tid))), cwd=bench.folder, text=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                preexec_fn=lambda: os.sched_setaffinity(0, others))
               for tracer, tid in zip(tracers.values(), tids[1:])]
    try:
        for name, process in zip(tracers, started):
            await_events(process, name)
        rounds = [list(map(int, line.split())) for line in program.communicate("\n")[0].splitlines()]
    finally:
        program.kill()
        for process in started:
            process.send_signal(signal.SIGINT)
            process.communicate()
    return (statistics.median(times[0] for times in rounds),
            {name: statistics.median(times[i] - times[0] for times in rounds)
             for i, name in enumerate(tracers, 1)})


def report_faults(bench: Bench) -> None:
    untraced, added = added_to_a_fault(bench)
    peer = added.pop("perf record")
    aims = {"record --engine bpf": 0.8, "top": 0.65, "metrics": 0.65}
    for name, ours in added.items():
        bench.report(f"Time that `{name}` adds to a fault, over `perf record -e faults -c 1 -d`'s",
                     ours / peer, at_most=aims.get(name),
                     detail=f"{ours:,.0f} ns and {peer:,.0f} ns, on {untraced:,.0f} ns untraced")


def report_build(bench: Bench) -> None:
    sources = [PROJECT / f"src/base/{name}.c" for name in ("buffer", "error", "map", "table")]
    tracers: dict[str, list[Word]] = {
        "": [],
        "metrics": [bench.pgflt, "metrics", "--engine", "bpf", "--textfile", "b.prom", "--"],
        "record --engine bpf": [bench.pgflt, "record", "--engine", "bpf", "--"],
        "record --engine perf": [bench.pgflt, "record", "--engine", "perf", "--"],
    }

    def trial(words: list[Word]) -> Callable[[], float]:
        return lambda: float(bench.measure(*words, sys.executable, "-c", TIMED_BUILD,
                                           PROJECT / "src", *sources).output)

    untraced, *traced = bench.interleave(7, [trial(words) for words in tracers.values()])
    for name, seconds in zip(list(tracers)[1:], traced):
        bench.report(f"A build's time under `{name}`, over its time untraced", seconds / untraced,
                     detail=f"{seconds:.3f} s and {untraced:.3f} s")


def run(bench: Bench) -> None:
    bench.need_root()
    report_faults(bench)
    report_build(bench)
