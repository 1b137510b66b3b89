"""
`patterns` is recorded with `-g` while it takes ten million faults, half in order and half scattered
over 400 MB, which is the hard case for binning. Times are the median wall time of 3 interleaved
rounds. The page counts as usable when it has been painted and has then answered a click on its zoom
button; that is timed from the start of its loading, in headless Chromium with no GPU, and is the
median of 3 loads.
"""
import json
import statistics
import subprocess

from harness import PROJECT, Bench

OPEN_PAGE = """
    const loads = [];
    for (let round = 0; round < 3; round++) {
      const page = await open(args[0]);
      loads.push(await page.evaluate(async () => {
        const paint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        await paint();
        const shown = performance.now();
        document.getElementById("zoom-in").click();
        await paint();
        return [shown / 1000, performance.now() / 1000];
      }));
      await page.close();
    }
    return loads;
"""


def run(bench: Bench) -> None:
    bench.measure(bench.pgflt, "record", "-g", "--", bench.workload("patterns"), 100000, 50)
    totals = json.loads(bench.measure(bench.pgflt, "report", "--format", "json").output)["totals"]
    page = bench.folder / "page.html"
    export, report = bench.interleave(3, [
        lambda: bench.measure(bench.pgflt, "export", "-o", page).seconds,
        lambda: bench.measure(bench.pgflt, "report").seconds])
    bench.report("Time to make a page of ten million faults, over `report`'s", export / report,
                 at_most=3, detail=f"{export:.2f} s and {report:.2f} s")
    bench.report("Size of that page", page.stat().st_size / 1e6, "MB", at_most=10,
                 detail=f"{totals['faults']:,} faults")

    bench.need_program("chromium")
    subprocess.run([PROJECT / "tools/need-npm"], check=True, stdout=subprocess.DEVNULL)
    loads = json.loads(bench.measure(bench.need_program("node"), PROJECT / "tests/web/browser.js",
                                     OPEN_PAGE, page).output)
    shown, usable = map(statistics.median, zip(*loads))
    bench.report("Time until that page is usable", usable, "s", at_most=2,
                 detail=f"painted after {shown:.2f} s")
