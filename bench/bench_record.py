"""
Sizes are of whole files: `storm` makes a million faults on one thread, and the real build compiles
twenty of pgflt's own source files. Start-up is the median wall time of `record -- true` over 5
interleaved rounds of 8 runs, beside `perf record -e faults -c 1 -d -N -B --no-bpf-event`. For the
time added to a fault, `storm` prints its own CPU time for each: the median under a recorder less
the median untraced, over 15 interleaved rounds of 100,000 faults.
"""
import json
import pathlib

from harness import PROJECT, Bench, Word
from perf_peer import PERF_FLAGS

STARTS = 8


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


def measure_overhead(bench: Bench, perf: str, storm: pathlib.Path) -> None:
    def per_fault(*recorder: Word) -> float:
        return float(bench.measure(*recorder, storm, 100000, 1).output)

    untraced, light, theirs = bench.interleave(15, [
        per_fault,
        lambda: per_fault(bench.pgflt, "record", "--light", "-o", "light.pgflt", "--"),
        lambda: per_fault(perf, *PERF_FLAGS, "-o", "light.perf", "--")])
    bench.report("Time that `record --light` adds to a fault, over `perf record`'s",
                 (light - untraced) / (theirs - untraced), at_most=1,
                 detail=f"{light - untraced:,.0f} ns and {theirs - untraced:,.0f} ns, "
                        f"on {untraced:,.0f} ns untraced")


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")
    sources = sorted(PROJECT.glob("src/base/*.c")) + sorted(PROJECT.glob("src/model/*.c"))
    measure_size(bench, perf, "on the storm", [storm, 1000000, 1], aim=6)
    measure_size(bench, perf, "in a real build",
                 ["cc", "-O2", "-c", "-D_GNU_SOURCE", "-I", PROJECT / "src", *sources[:20]])
    measure_start(bench, perf, as_user=True)
    measure_start(bench, perf, as_user=False)
    measure_overhead(bench, perf, storm)
