"""
`storm` faults as fast as it can and prints its own CPU time for each fault. The time added is the
median of that figure under a tracer, less the median untraced, over 9 interleaved rounds of 200,000
faults on one thread, as root with names on. Memory is the peak resident size, which on some
kernels includes the rings.
"""
from harness import Bench, Word


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")

    def per_fault(*tracer: Word) -> float:
        return float(bench.measure(*tracer, storm, 200000, 1).output)

    untraced, ours, theirs = bench.interleave(9, [
        per_fault,
        lambda: per_fault(bench.pgflt, "trace", "-o", "ours.txt", "--"),
        lambda: per_fault(perf, "trace", "-F", "all", "--no-syscalls", "-o", "theirs.txt", "--")])
    bench.report("Time added to a fault, over `perf trace -F all`'s",
                 (ours - untraced) / (theirs - untraced), at_most=0.3,
                 detail=f"{ours - untraced:,.0f} ns and {theirs - untraced:,.0f} ns, "
                        f"on {untraced:,.0f} ns untraced")

    usage = bench.measure(bench.pgflt, "trace", "-o", "ours.txt", "--", storm, 2000000, 8)
    with open(bench.folder / "ours.txt") as lines:
        seen = sum("@storm_pages+" in line for line in lines)
    bench.report("Faults missing from `trace -o FILE -- storm 2000000 8`", 2000000 - seen,
                 at_most=0)
    bench.report("Memory in that run", usage.peak_bytes / 1e6, "MB", at_most=64)
