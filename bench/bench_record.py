"""
Sizes are of whole files: `storm` makes a million faults on one thread, and the real build compiles
twenty of pgflt's own source files. Start-up is the median wall time of `record -- true` over 5
interleaved rounds of 4 runs, beside `perf record -e faults -c 1 -d -N -B --no-bpf-event`. For the
time added to a fault, the threads of one process take turns at 1,000 faults for 200 rounds, one
untraced and the others each under a recorder: it is the median of a thread's CPU time for a fault
less the untraced thread's in the same round.
"""
import json

from harness import PROJECT, Bench, Word
from perf_peer import PERF_FLAGS
from turns import added_to_a_fault

STARTS = 4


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
        loop = f'for i in {"x " * STARTS}; do "$@" -- true || exit; done'
        return bench.measure("sh", "-c", loop, "sh", *recorder, as_user=as_user).seconds / STARTS

    ours, theirs = bench.interleave(5, [
        lambda: per_run(bench.pgflt, "record", "-o", f"{who}.pgflt"),
        lambda: per_run(perf, *PERF_FLAGS, "-o", f"{who}.perf")])
    bench.report(f"Speed of `record -- true` as {'a user' if as_user else 'root'}, over perf's",
                 theirs / ours, at_least=5 if as_user else 1,
                 detail=f"{ours * 1e3:.1f} ms and {theirs * 1e3:.0f} ms")


def measure_overhead(bench: Bench, perf: str) -> None:
    untraced, added = added_to_a_fault(bench, {
        "perf": lambda tid: [perf, *PERF_FLAGS, "-o", "turns.perf", "-t", tid],
        "light": lambda tid: [bench.pgflt, "record", "--light", "-o", "light.pgflt", "-t", tid],
        "full": lambda tid: [bench.pgflt, "record", "-o", "full.pgflt", "-t", tid]})
    for name, what, aim in ("light", "record --light", 1), ("full", "record", None):
        bench.report(f"Time that `{what}` adds to a fault, over `perf record`'s",
                     added[name] / added["perf"], at_most=aim,
                     detail=f"{added[name]:,.0f} ns and {added['perf']:,.0f} ns, "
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
    measure_overhead(bench, perf)
