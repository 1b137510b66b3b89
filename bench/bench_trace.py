"""
The threads of one process take turns at 1,000 faults for 200 rounds, one untraced and the others
each under a tracer, as root with names on. The time added is the median of a thread's CPU time for
a fault less the untraced thread's in the same round. `storm` faults as fast as it can. Memory is
the peak resident size, which on some kernels includes the rings.
"""
from harness import Bench
from turns import added_to_a_fault


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")

    untraced, added = added_to_a_fault(bench, {
        "ours": lambda tid: [bench.pgflt, "trace", "-o", "ours.txt", "-t", tid],
        "perf": lambda tid: [perf, "trace", "-F", "all", "--no-syscalls", "-o", "theirs.txt",
                             "-t", tid]})
    bench.report("Time added to a fault, over `perf trace -F all`'s",
                 added["ours"] / added["perf"], at_most=0.15,
                 detail=f"{added['ours']:,.0f} ns and {added['perf']:,.0f} ns, "
                        f"on {untraced:,.0f} ns untraced")

    usage = bench.measure(bench.pgflt, "trace", "-o", "ours.txt", "--", storm, 2000000, 8)
    with open(bench.folder / "ours.txt") as lines:
        seen = sum("@storm_pages+" in line for line in lines)
    bench.report("Faults missing from `trace -o FILE -- storm 2000000 8`", 2000000 - seen,
                 at_most=0)
    bench.report("Memory in that run", usage.peak_bytes / 1e6, "MB", at_most=64)
