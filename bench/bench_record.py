"""
Sizes are of whole files: `storm` makes a million faults on one thread, and the real build compiles
twenty of pgflt's own source files. Start-up is the median wall time of `record -- true` over 9
interleaved rounds, root's each after a second's rest, beside `perf record -e faults -c 1 -d -N -B
--no-bpf-event`. The time added to getppid is that of a traced program less that of one with no
tracer on the machine, each the median of 101 bursts, over 9 such rounds. For the
time added to a fault, the threads of one process take turns at 1,000 faults for 200 rounds, one
untraced and the others each under a recorder: it is the median of a thread's CPU time for a fault
less the untraced thread's in the same round.
"""
import json
import time

from harness import PROJECT, Bench, Word
from perf_peer import PERF_FLAGS
from turns import Tracer, added_to_a_fault

# The kernel takes this long to put away what a tracer has used.
REST_SECONDS = 1.1


def measure_size(bench: Bench, perf: str, what: str, command: list[Word], aim: float = 0) -> None:
    bench.measure(bench.pgflt, "record", "-o", "size.pgflt", "--", *command)
    bench.measure(perf, *PERF_FLAGS, "-o", "size.perf", "--", *command)
    described = bench.measure(bench.pgflt, "doctor", "-i", "size.pgflt", "--format", "json")
    faults = json.loads(described.output)["faults"]
    ours, theirs = ((bench.folder / name).stat().st_size for name in ("size.pgflt", "size.perf"))
    bench.report(f"Size of a recorded fault, {what}", ours / faults, "bytes", at_most=aim or None,
                 detail=f"{faults:,} faults; perf takes {theirs / faults:.0f}, without durations")


def measure_start(bench: Bench, perf: str, as_user: bool) -> None:
    who = "user" if as_user else "root"

    def per_run(*recorder: Word) -> float:
        time.sleep(0 if as_user else REST_SECONDS)
        return bench.measure(*recorder, "--", "true", as_user=as_user).seconds

    ours, bare, theirs = bench.interleave(9, [
        lambda: per_run(bench.pgflt, "record", "-o", f"{who}.pgflt"),
        lambda: per_run(bench.pgflt, "record", "--no-causes", "-o", f"{who}.pgflt"),
        lambda: per_run(perf, *PERF_FLAGS, "-o", f"{who}.perf")])
    bench.report(f"Speed of `record -- true` as {'a user' if as_user else 'root'}, over perf's",
                 theirs / ours, at_least=5 if as_user else None,
                 detail=f"{ours * 1e3:.1f} ms and {theirs * 1e3:.0f} ms")
    if not as_user:
        bench.report("The same with `--no-causes`", theirs / bare, at_least=3,
                     detail=f"{bare * 1e3:.1f} ms")


def measure_unrelated_call(bench: Bench) -> None:
    def per_call(*tracer: Word) -> float:
        time.sleep(REST_SECONDS)
        return float(bench.measure(*tracer, bench.workload("idle_calls")).output)

    untraced, traced = bench.interleave(9, [
        per_call, lambda: per_call(bench.pgflt, "record", "--no-causes", "-o", "calls", "--")])
    bench.report("Time that `record --no-causes` adds to getppid, as root", traced - untraced, "ns",
                 at_most=200, detail=f"on {untraced:,.0f} ns untraced")


def recorder(bench: Bench, flags: str) -> Tracer:
    return lambda tid: [bench.pgflt, "record", *flags.split(), "-o", f"{tid}.pgflt", "-t", tid]


def measure_overhead(bench: Bench, perf: str) -> None:
    aims = {"": 1.4, " --no-callers": 1, " -c 16": 0.35, " --light": 1, " --engine perf": None,
            " --engine perf --no-callers": None,
            " --engine perf --light": 1}
    untraced, added = added_to_a_fault(bench, {
        "perf": lambda tid: [perf, *PERF_FLAGS, "-o", "turns.perf", "-t", tid],
        **{flags: recorder(bench, flags) for flags in aims}})
    for flags, aim in aims.items():
        bench.report(f"Time that `record{flags}` adds to a fault, over `perf record`'s",
                     added[flags] / added["perf"], at_most=aim,
                     detail=f"{added[flags]:,.0f} ns and {added['perf']:,.0f} ns, "
                            f"on {untraced:,.0f} ns untraced")


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")
    sources = sorted(PROJECT.glob("src/base/*.c")) + sorted(PROJECT.glob("src/assemble/*.c"))
    measure_size(bench, perf, "on the storm", [storm, 1000000, 1], aim=6)
    measure_size(bench, perf, "in a real build",
                 ["cc", "-O2", "-c", "-D_GNU_SOURCE", "-I", PROJECT / "src", *sources[:20]])
    measure_start(bench, perf, as_user=True)
    measure_start(bench, perf, as_user=False)
    measure_unrelated_call(bench)
    measure_overhead(bench, perf)
