"""
The distribution's Python, which has no frame pointers, runs `churn.py` under `record --call-graph
dwarf` with the default rings, as root and as an ordinary user. Each figure is the worst of 3 runs.
A stack is whole if it holds `Py_BytesMain`, which `main` jumps to, or a program's or thread's first
function. perf runs once, as `perf record -e faults -c 1 -d --call-graph dwarf`. `storm` is 300,000
faults on two threads.
"""
import json

from harness import Bench, Word

PYTHON = "/usr/bin/python3"
OUTERMOST = {"Py_BytesMain", "main", "_start", "_dl_start_user", "start_thread"}
PERF_FLAGS = "record -q -e faults -c 1 -d -N -B --no-bpf-event --call-graph dwarf".split()


def record(bench: Bench, command: list[Word], as_user: bool) -> dict[str, float]:
    path = bench.folder / "stacks.data"
    path.unlink(missing_ok=True)
    usage = bench.measure(bench.pgflt, "record", "--call-graph", "dwarf", "-o", path, "--",
                          *command, as_user=as_user)
    totals = json.loads(
        bench.measure(bench.pgflt, "report", "-i", path, "--format", "json").output)["totals"]
    folded = bench.measure(bench.pgflt, "export", "-i", path, "--format", "folded").output
    stacks = [(set(stack.split(";")[1:]), int(count))
              for stack, count in (line.rsplit(" ", 1) for line in folded.splitlines())]
    kept = sum(count for frames, count in stacks if "[no stack]" not in frames)
    whole = sum(count for frames, count in stacks
                if "[no stack]" not in frames and frames & OUTERMOST)
    return {"lost": totals["lost"], "kept": 100 * kept / totals["faults"],
            "whole": 100 * whole / kept, "bytes": path.stat().st_size, "seconds": usage.seconds}


def run(bench: Bench) -> None:
    bench.need_root()
    perf = bench.need_program("perf")
    churn: list[Word] = [PYTHON, bench.workload("churn.py")]
    storm: list[Word] = [bench.workload("storm"), 300000, 2]
    worst = {}
    for what, command, as_user in (("churn.py as root", churn, False),
                                   ("churn.py as a user", churn, True),
                                   ("storm as root", storm, False)):
        runs = [record(bench, command, as_user) for _ in range(3)]
        worst[what] = figures = {
            name: (min if name in ("kept", "whole") else max)(one[name] for one in runs)
            for name in runs[0]}
        bench.report(f"Faults lost with DWARF stacks, {what}", figures["lost"], at_most=0)
        bench.report(f"Kept stacks that are whole, {what}", figures["whole"], "%", at_least=95,
                     detail=f"{figures['kept']:.0f}% of faults kept one")

    ours = worst["churn.py as root"]
    seconds = bench.measure(perf, *PERF_FLAGS, "-o", "perf.data", "--", *churn).seconds
    size = (bench.folder / "perf.data").stat().st_size
    bench.report("Size of perf's recording of churn.py, over pgflt's", size / ours["bytes"],
                 detail=f"{size / 1e6:,.0f} MB and {ours['bytes'] / 1e6:.2f} MB")
    bench.report("Time to record it, over perf's, which has yet to unwind",
                 ours["seconds"] / seconds, detail=f"{ours['seconds']:.2f} s and {seconds:.2f} s")
