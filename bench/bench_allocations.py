"""
`record --allocations` beside `record`, and heaptrack beside the program alone. The first program
fills C++ containers, with 400,000 small blocks and some large ones. The second only allocates and
frees blocks of 32 KiB, each of which costs a stack. Each row is from the medians of 11 interleaved
runs' wall times, each after a second's rest.
"""
import functools
import subprocess
import time

from bench_record import REST_SECONDS
from harness import PROJECT, Bench, Word

FLOOD_CALLS = 20000
ROUNDS = 11


def run(bench: Bench) -> None:
    containers = bench.folder / "containers"
    subprocess.run([bench.need_program("c++"), "-O2", "-g",
                    PROJECT / "tests/workloads/containers.cpp", "-o", containers], check=True)
    heaptrack: list[Word] = [bench.need_program("heaptrack"), "-o", "heap"]
    record: list[Word] = [bench.pgflt, "record"]

    def times(*command: Word) -> list[float]:
        def trial(words: list[Word]) -> float:
            time.sleep(REST_SECONDS)
            return bench.measure(*words, *command).seconds

        return bench.interleave(ROUNDS, [
            functools.partial(trial, words)
            for words in ([], [*record, "--"], [*record, "--allocations", "--"], heaptrack)])

    alone, recorded, followed, tracked = times(containers)
    bench.report("Time that `--allocations` adds to `record`, on containers",
                 100 * (followed - recorded) / alone, "%",
                 f"{followed:.3f} s and {recorded:.3f} s; {alone:.3f} s alone", at_most=15)
    bench.report("Time that heaptrack adds to it", 100 * (tracked - alone) / alone, "%",
                 f"{tracked:.3f} s")
    _, recorded, followed, _ = times(bench.workload("owners", "-ldl"), "flood")
    bench.report("Time that `--allocations` adds to a large block",
                 1e6 * (followed - recorded) / FLOOD_CALLS, "µs",
                 f"{followed:.3f} s and {recorded:.3f} s, for {FLOOD_CALLS:,}")
