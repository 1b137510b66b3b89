"""
The threads of one process, on one CPU, take turns at 1,000 anonymous faults for 200 rounds. One is
untraced, and each of the others has one tracer attached. The time added is the median, over the
rounds, of a thread's CPU time for a fault less the untraced thread's in the same round. bpftrace
pairs the same events into counts and histograms by cgroup and command, confined to its thread.
The build is gcc -O2 on some of pgflt's own sources, timed inside the tracer, so without its start
and exit: the median of 7 interleaved rounds.
"""
import subprocess
import sys
from typing import Callable

from harness import PROJECT, Bench, Word
from turns import Tracer, added_to_a_fault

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


def tracers_of(bench: Bench) -> dict[str, Tracer]:
    perf = bench.need_program("perf")
    tracers: dict[str, Tracer] = {
        "perf record": lambda tid: [perf, "record", "-B", "-N", "--no-bpf-event", "-e", "faults",
                                    "-c", 1, "-d", "-o", "perf.data", "-t", tid],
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
    else:
        print("| bpftrace | skipped | | needs one that is linked with libbcc |")
    return tracers


def report_faults(bench: Bench) -> None:
    untraced, added = added_to_a_fault(bench, tracers_of(bench))
    peer = added.pop("perf record")
    aims = {"top": 0.65, "metrics": 0.65}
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
