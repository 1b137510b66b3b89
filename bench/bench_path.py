"""`path --summary` by tracepoints, as root, on 10,000 faults of `storm` and on 100,000.

A fault is lost if the totals say so, or if the merged tree lacks it; the figure is the worst run's.
Memory is pgflt's peak resident size as the workload ends. The cost of tracing is the workload's own
CPU time for a fault, traced less untraced. Both are medians of three interleaved rounds.
"""
import json

from harness import Bench

FEW, MANY = 10_000, 100_000


def run(bench: Bench) -> None:
    bench.need_root()
    storm = bench.workload("storm")
    path = (bench.pgflt, "path", "--method", "tracepoints", "--summary", "--format", "json",
            "--filter", "function == storm_pages", "-o", "summary.json", "--")
    lost = {FEW: 0, MANY: 0}

    def peak_bytes(faults: int) -> int:
        # The usage of the whole command would give the workload's peak, where that is larger.
        said = bench.measure(*path, "sh", "-c", '"$@" >/dev/null; grep VmHWM /proc/$PPID/status',
                             "sh", storm, faults, 1).output
        summary = json.loads((bench.folder / "summary.json").read_text())
        merged = sum(kind["faults"] for kind in summary["kinds"] if kind["kind"] == "anon")
        lost[faults] = max(lost[faults], faults - merged, summary["totals"]["lost"])
        return int(said.split()[1]) * 1024

    few, many = bench.interleave(3, [lambda: peak_bytes(FEW), lambda: peak_bytes(MANY)])
    for faults, count in lost.items():
        bench.report(f"Faults lost by path --summary, of {faults:,}", count, at_most=0)
    bench.report(f"Its memory for {MANY:,} faults, over that for {FEW:,}", many / few,
                 detail=f"{many / 1e6:.1f} MB against {few / 1e6:.1f} MB", at_most=1.1)
    traced, untraced = bench.interleave(3, [
        lambda: int(bench.measure(*path, storm, FEW, 1).output),
        lambda: int(bench.measure(storm, FEW, 1).output)])
    bench.report("What it adds to a fault", (traced - untraced) / 1000, "us",
                 detail=f"{traced:,.0f} ns against {untraced:,.0f} ns")
