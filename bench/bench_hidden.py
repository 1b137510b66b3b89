"""
`record` as root, beside the same with `--no-causes`, on a program that calls getppid. A run's
figure is the median CPU time of a call over 200 batches, and each row is from the medians of 9
interleaved runs. For another process's call, the recorder follows an idle program meanwhile.
"""
import subprocess
from typing import Callable

from harness import Bench, Word

ENGINES = ("bpf", "perf")


def run(bench: Bench) -> None:
    bench.need_root()
    program = bench.workload("eventless")

    def trial(words: list[Word]) -> Callable[[], float]:
        return lambda: float(bench.measure(bench.pgflt, "record", *words, "--", program,
                                           "cheap").output)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle:
        ways = {f"a system call, on {engine}": ["--engine", engine] for engine in ENGINES}
        ways["another process's system call"] = ["-p", str(idle.pid)]
        times = bench.interleave(9, [trial([*way, *flags]) for way in ways.values()
                                     for flags in ([], ["--no-causes"])])
    for name, seeking, bare in zip(ways, times[::2], times[1::2]):
        bench.report(f"Time that `hidden` adds to {name}", seeking - bare, "ns",
                     f"{seeking:,.0f} ns and {bare:,.0f} ns", at_most=200)
