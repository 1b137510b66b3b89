"""
Each tool reports on its own recording of `storm`, a million faults on one thread unless it says
four, and times are the median wall time over 5 interleaved rounds. perf's is `perf report --stdio`
(with `--sort sym` beside `--by function`) on a file from `perf record -e faults -c 1 -d`. Memory
is the peak resident set. Ten million faults are a second recording of `storm`. For 10 GiB, `sweep`
reads every page of one mapping that large, which maps the zero page and so takes no memory of its
own.
"""
from harness import Bench, Word
from perf_peer import PERF_FLAGS

MEGABYTE = 1e6


def compare_on_threads(bench: Bench, perf: str, storm: Word) -> None:
    bench.measure(perf, *PERF_FLAGS, "-o", "threads.perf", "--", storm, 1000000, 4)
    bench.measure(bench.pgflt, "record", "-o", "threads.pgflt", "--", storm, 1000000, 4)
    commands: list[list[Word]] = [
        [bench.pgflt, "report", "--by", "function", "-i", "threads.pgflt"],
        [perf, "report", "--stdio", "--sort", "sym", "-i", "threads.perf"]]
    ours, theirs = bench.interleave(
        5, [lambda words=words: bench.measure(*words).seconds for words in commands])
    bench.report("Speed of `report --by function` where four threads take turns, over perf's",
                 theirs / ours, at_least=5, detail=f"{ours * 1e3:.0f} ms and {theirs * 1e3:.0f} ms")


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")
    bench.measure(perf, *PERF_FLAGS, "-o", "storm.perf", "--", storm, 1000000, 1)
    bench.measure(bench.pgflt, "record", "-o", "1M.pgflt", "--", storm, 1000000, 1)
    bench.measure(bench.pgflt, "record", "-o", "10M.pgflt", "--", storm, 10000000, 1)
    bench.measure(bench.pgflt, "record", "-o", "10G.pgflt", "--", bench.workload("sweep"), 10240)

    by_function: list[Word] = [bench.pgflt, "report", "--by", "function", "-i"]
    default: list[Word] = [bench.pgflt, "report", "-i"]
    theirs: list[Word] = [perf, "report", "--stdio", "-i", "storm.perf"]
    commands = [[*by_function, "1M.pgflt"], [*theirs, "--sort", "sym"], [*default, "1M.pgflt"],
                theirs, [*by_function, "10M.pgflt"]]
    rows, perf_rows, screen, perf_screen, tenfold = bench.interleave(
        5, [lambda words=words: bench.measure(*words).seconds for words in commands])

    bench.report("Speed of `report --by function`, over `perf report`'s", perf_rows / rows,
                 at_least=5, detail=f"{rows * 1e3:.0f} ms and {perf_rows * 1e3:.0f} ms")
    bench.report("Time of the default report with findings, over `perf report`'s",
                 screen / perf_screen, at_most=0.5,
                 detail=f"{screen * 1e3:.0f} ms and {perf_screen * 1e3:.0f} ms")
    bench.report("Time to report ten million faults, over one million's", tenfold / rows,
                 at_most=10, detail=f"{tenfold * 1e3:.0f} ms")
    compare_on_threads(bench, perf, storm)
    perf_megabytes = bench.measure(*theirs).peak_bytes / MEGABYTE
    for what, name, aim, detail in (
            ("a million faults", "1M.pgflt", 32, f"perf takes {perf_megabytes:.0f} MB"),
            ("ten million faults", "10M.pgflt", 32, ""),
            ("10 GiB of touched pages", "10G.pgflt", 64, "")):
        peak = max(bench.measure(*words, name).peak_bytes for words in (default, by_function))
        bench.report(f"Memory to report {what}", peak / MEGABYTE, "MB", at_most=aim, detail=detail)
