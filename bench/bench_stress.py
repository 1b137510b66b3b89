"""
`record` on workloads at scale, as root. Memory is its peak resident size as the workload ends.
The tests check that the totals add up in the same cases, with pids reused, with
the tracer stopped and resumed, and with a target that dies during the attach.
"""
import json

from harness import Bench, Word


def run(bench: Bench) -> None:
    bench.need_root()
    stress, threads = bench.workload("stress"), bench.workload("threads")
    cases: dict[str, list[Word]] = {
        "1,000 threads": ["sh", "-c", f"echo | {threads} 1000 & wait"],
        "10,000 short processes": [stress, "processes", 10000],
        "60,000 mappings": [stress, "mappings", 60000],
    }
    for name, command in cases.items():
        # The usage of the whole command would give the workload's peak, where that is larger.
        script = '"$@" >/dev/null; grep VmHWM /proc/$PPID/status'
        usage = bench.measure(bench.pgflt, "record", "--", "sh", "-c", script, "sh", *command)
        report = bench.measure(bench.pgflt, "report", "--format", "json")
        totals = json.loads(report.output)["totals"]
        bench.report(f"Memory to record {name}", int(usage.output.split()[1]) * 1024 / 1e6, "MB",
                     detail=f"{totals['faults']:,} faults, {totals['lost']:,} lost")
