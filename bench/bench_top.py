"""
`top --batch` while processes come and go, as root. Growth is that of its anonymous
memory between the 10,000th process and the 110,000th.
"""
import json
import subprocess

from harness import Bench

WARM_UP = 10_000
PROCESSES = 100_000
PAGES = 5


def run(bench: Bench) -> None:
    bench.need_root()
    brief = bench.workload("brief")
    heap = "grep RssAnon /proc/$PPID/status"
    script = "; ".join(f"echo {count} | {brief} job {PAGES} >/dev/null; {heap}"
                       for count in (WARM_UP, PROCESSES))
    output = bench.folder / "top.jsonl"
    for engine in ("bpf", "perf"):
        for by in ("pid", "comm"):
            words = ["top", "--engine", engine, "--by", by, "--format", "jsonl", "-o", output]
            printed = subprocess.check_output([bench.pgflt, *words, "--", "sh", "-c", script])
            early, late = map(int, printed.split()[1::3])
            with output.open() as lines:
                counted = sum(row["faults"] for row in map(json.loads, lines)
                              if row.get("comm") == "job")
            bench.report(f"Growth of `top --by {by}` on {engine} over {PROCESSES:,} processes",
                         (late - early) * 1024 / 1e6, "MB", at_most=2,
                         detail=f"from {early * 1024 / 1e6:.1f} MB; {counted:,} of "
                                f"{(WARM_UP + PROCESSES) * PAGES:,} faults under their name")
