"""
`turnover` makes and ends one thing after another, as root. Memory is pgflt's peak resident size.
Growth is what that peak gains in one run, from the end of a warm-up of 2,000 things, which fills
the buffers of a fixed size, to the end of the rest. The peak is reset as the workload starts, since
loading BPF takes more and gives it back. For reading, growth is the peak for the long recording
less that for one of the warm-up alone.
"""
from harness import Bench, Word

WARM_UP = 2000
EXECS = 100000
RESET = "echo 5 >/proc/$PPID/clear_refs; "
PEAK = "grep VmHWM /proc/$PPID/status >>peaks.txt"


def peaks(bench: Bench, words: list[Word], kind: str, *counts: int) -> list[float]:
    """In MB, after each count. The whole command's usage would hold the workload's too."""
    script = "; ".join(f"./turnover {kind} {count}; sleep 0.2; {PEAK}" for count in counts)
    (bench.folder / "peaks.txt").write_text("")
    bench.measure(bench.pgflt, *words, "--", "sh", "-ec", RESET + script,
                  keep_output=False)
    lines = (bench.folder / "peaks.txt").read_text().splitlines()
    return [int(line.split()[1]) * 1024 / 1e6 for line in lines]


def report_growth(bench: Bench, what: str, early: float, late: float, aim: float = 0) -> None:
    bench.report(f"Growth of {what}", late - early, "MB", at_most=aim or None,
                 detail=f"{early:.1f} MB, then {late:.1f}")


def measure(bench: Bench, command: str, kind: str, count: int, aim: float = 0) -> None:
    early, late = peaks(bench, list(command.split()), kind, WARM_UP, count)
    report_growth(bench, f"`{command}` over {count:,} {kind}", early, late, aim)


def run(bench: Bench) -> None:
    bench.need_root()
    bench.workload("turnover", "-fno-optimize-sibling-calls")
    measure(bench, "record", "execs", EXECS, aim=2)
    peaks(bench, ["record", "-o", "short.data"], "execs", WARM_UP)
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
        bench.report(f"Memory of `record --engine {engine}` for 100 forks of 20,000 mappings",
                     peaks(bench, ["record", "--engine", engine], "copies", 100)[0], "MB",
                     at_most=48)
