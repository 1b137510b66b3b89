"""
`turnover` makes and ends one thing after another, as root. Live, growth is what pgflt's resident
anonymous memory gains in one run, from the end of a warm-up of 2,000 things to the end of the rest.
That leaves out the rings, whose fixed size becomes resident only as they are first filled. For
reading, it is the peak resident size for the long recording less that for one of the warm-up alone.
The figure for forks is the peak resident size, rings included.
"""
from harness import Bench, Word

WARM_UP = 2000
EXECS = 100000


def sizes(bench: Bench, words: list[Word], figure: str, kind: str, *counts: int) -> list[float]:
    """In MB, after each count. The whole command's usage would hold the workload's too."""
    ask = f"grep {figure} /proc/$PPID/status >>sizes.txt"
    script = "; ".join(f"./turnover {kind} {count}; sleep 0.2; {ask}" for count in counts)
    (bench.folder / "sizes.txt").write_text("")
    bench.measure(bench.pgflt, *words, "--", "sh", "-ec", script, keep_output=False)
    lines = (bench.folder / "sizes.txt").read_text().splitlines()
    return [int(line.split()[1]) * 1024 / 1e6 for line in lines]


def report_growth(bench: Bench, what: str, early: float, late: float, aim: float = 0) -> None:
    bench.report(f"Growth of {what}", late - early, "MB", at_most=aim or None,
                 detail=f"{early:.1f} MB, then {late:.1f}")


def measure(bench: Bench, command: str, kind: str, count: int, aim: float = 0) -> None:
    early, late = sizes(bench, list(command.split()), "RssAnon", kind, WARM_UP, count)
    report_growth(bench, f"`{command}` over {count:,} {kind}", early, late, aim)


def run(bench: Bench) -> None:
    bench.need_root()
    bench.workload("turnover", "-fno-optimize-sibling-calls")
    measure(bench, "record", "execs", EXECS, aim=2)
    bench.measure(bench.pgflt, "record", "-o", "short.data", "--", "./turnover", "execs", WARM_UP)
    for command in "trace", "script", "export":
        early, late = (bench.measure(bench.pgflt, command, "-i", path, keep_output=False)
                       .peak_bytes / 1e6 for path in ("short.data", "pgflt.data"))
        report_growth(bench, f"`{command} -i` over that recording", early, late, aim=2)
    for command in ("record --engine perf", "trace", "top --batch --filter mode==user",
                    "metrics --textfile m.prom --filter mode==user"):
        measure(bench, command, "execs", EXECS // 5, aim=2)
    for kind, count in (("forks", 20000), ("threads", 20000), ("programs", 10000),
                        ("files", 100000), ("addresses", 100000)):
        measure(bench, "trace", kind, count)
    measure(bench, "record -g", "stacks", 100000)
    for engine in "bpf", "perf":
        peak, = sizes(bench, ["record", "--engine", engine], "VmHWM", "copies", 100)
        bench.report(f"Memory of `record --engine {engine}` for 100 forks of 20,000 mappings",
                     peak, "MB", at_most=48)
