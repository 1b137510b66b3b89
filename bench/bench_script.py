"""
Both tools print the same perf.data to /dev/null, and times are the median wall time over 5
interleaved rounds. It is from `perf record -e faults -c 1 -d` on `storm`: a million faults, or
200,000 where call chains are recorded too. The two outputs must have as many lines.
"""
from harness import Bench, Word
from perf_peer import PERF_FLAGS


def compare(bench: Bench, perf: str, what: str, *words: Word) -> None:
    tools: list[Word] = [bench.pgflt, perf]
    counts = {bench.measure("sh", "-c", '"$@" | wc -l', "sh", tool, "script", *words).output
              for tool in tools}
    if len(counts) != 1:
        raise RuntimeError(f"the outputs differ in length: {counts}")
    ours, theirs = bench.interleave(5, [
        lambda tool=tool: bench.measure(tool, "script", *words, keep_output=False).seconds
        for tool in tools])
    bench.report(f"Speed of {what}, over perf's", theirs / ours, at_least=6,
                 detail=f"{ours * 1e3:.0f} ms and {theirs * 1e3:,.0f} ms")


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    storm = bench.workload("storm")
    bench.measure(perf, *PERF_FLAGS, "-o", "plain.perf", "--", storm, 1000000, 1)
    bench.measure(perf, *PERF_FLAGS, "-g", "-o", "chains.perf", "--", storm, 200000, 1)
    compare(bench, perf, "`script`", "-i", "plain.perf")
    compare(bench, perf, "`script -F +addr`", "-i", "plain.perf", "-F", "+addr")
    compare(bench, perf, "`script` with call chains", "-i", "chains.perf")
