"""CTF, beside babeltrace2 printing the same trace to /dev/null.

A million faults of `storm` are recorded once. Exporting is `export --format ctf` from that
recording. Importing is `report` on the export, and `trace`, which also prints a line for each
fault. Figures are medians of three interleaved rounds of wall time, with warm caches.
"""
from harness import Bench

FAULTS = 1_000_000


def run(bench: Bench) -> None:
    babeltrace = bench.need_program("babeltrace2")
    export = ("export", "-i", "ctf.data", "--format", "ctf", "-o")
    bench.measure(bench.pgflt, "record", "-o", "ctf.data", "--", bench.workload("storm"), FAULTS, 2)
    bench.measure(bench.pgflt, *export, "read.ctf")
    printing, exporting, reporting, listing = bench.interleave(3, [
        lambda: bench.measure(babeltrace, "read.ctf", keep_output=False).seconds,
        lambda: bench.measure(bench.pgflt, *export, "written.ctf").seconds,
        lambda: bench.measure(bench.pgflt, "report", "-i", "read.ctf").seconds,
        lambda: bench.measure(bench.pgflt, "trace", "-i", "read.ctf", keep_output=False).seconds,
    ])
    for what, seconds, aim in (("Exporting a million faults", exporting, 0.25),
                               ("Importing them for a report", reporting, 1),
                               ("Importing and printing them", listing, 1)):
        bench.report(f"{what}, over babeltrace2's printing", seconds / printing,
                     detail=f"{seconds:.2f} s against {printing:.2f} s", at_most=aim)
