"""
Whole runs of two large programs, with names on and every line written to a file: the median wall
time of 5 interleaved rounds, as root. Memory is the peak resident size, less the rings, of tracing
node while it is attached to, so that node's own memory isn't in the figure.
"""
import os
import subprocess

from harness import Bench

RING_BYTES_PER_CPU = 5 << 20


def compare(bench: Bench, perf: str, name: str, *arguments: str) -> None:
    command = [bench.need_program(name), *arguments]
    untraced, ours, theirs = bench.interleave(5, [
        lambda: bench.measure(*command).seconds,
        lambda: bench.measure(bench.pgflt, "trace", "-o", "ours.txt", "--", *command).seconds,
        lambda: bench.measure(perf, "trace", "-F", "all", "--no-syscalls", "-o", "theirs.txt", "--",
                              *command).seconds])
    bench.report(f"Time to trace `{name} {' '.join(arguments)}`, over `perf trace -F all`'s",
                 ours / theirs, at_most=1,
                 detail=f"{ours * 1e3:,.0f} ms and {theirs * 1e3:,.0f} ms; "
                        f"{untraced * 1e3:,.0f} ms untraced")


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    compare(bench, perf, "clang", "--version")
    compare(bench, perf, "node", "-e", "0")

    busy = "console.log(); setInterval(() => JSON.stringify(Array(1e5).fill({})), 20)"
    with subprocess.Popen([bench.need_program("node"), "-e", busy], stdout=subprocess.PIPE) as node:
        try:
            node.stdout.readline()
            usage = bench.measure(bench.pgflt, "trace", "-o", "ours.txt", "--for", "1s",
                                  "-p", node.pid)
        finally:
            node.kill()
    rings = RING_BYTES_PER_CPU * (os.cpu_count() or 1)
    bench.report("Memory beyond the rings while naming node's functions",
                 (usage.peak_bytes - rings) / 1e6, "MB", at_most=64)
