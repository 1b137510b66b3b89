"""
`record` as root, beside the same with `--no-causes`. For a fast fault, the threads of one process
take turns at 1,000 faults for 200 rounds, each under one recorder, and the figure is the difference
of their median CPU times. In `switches`, two threads on one CPU wake each other, which takes two
switches and a few system calls; its figure is from the medians of 9 interleaved runs.
"""
from typing import Callable

from harness import Bench, Word
from turns import Tracer, added_to_a_fault

ENGINES = ("bpf", "perf")
WAYS: list[list[Word]] = [["--engine", engine, *flags]
                          for engine in ENGINES for flags in ([], ["--no-causes"])]


def report_faults(bench: Bench) -> None:
    def recorder(way: list[Word]) -> Tracer:
        return lambda tid: [bench.pgflt, "record", *way, "-o", f"{tid}.data", "-t", tid]

    added = list(added_to_a_fault(bench, {str(way): recorder(way) for way in WAYS})[1].values())
    for engine, seeking, bare in zip(ENGINES, added[::2], added[1::2]):
        bench.report(f"Time that causes add to a fast fault, on {engine}", seeking - bare, "ns",
                     f"{seeking:,.0f} ns and {bare:,.0f} ns over an untraced one",
                     at_most=100 if engine == "bpf" else None)


def report_switches(bench: Bench) -> None:
    program = bench.workload("switches")

    def trial(words: list[Word]) -> Callable[[], float]:
        return lambda: float(bench.measure(*words, program).output)

    untraced, *times = bench.interleave(
        9, [trial([]), *(trial([bench.pgflt, "record", *way, "--"]) for way in WAYS)])
    for engine, seeking, bare in zip(ENGINES, times[::2], times[1::2]):
        bench.report(f"Time of `switches` with causes, over that without, on {engine}",
                     seeking / bare, at_most=1.15 if engine == "bpf" else None,
                     detail=f"{seeking:,.0f} ns and {bare:,.0f} ns; {untraced:,.0f} ns untraced")


def run(bench: Bench) -> None:
    bench.need_root()
    report_faults(bench)
    report_switches(bench)
