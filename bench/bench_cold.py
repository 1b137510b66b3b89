"""
Private copies of node and of clang, with every library but the C library's own, are evicted from
the page cache before each run. One start is recorded with --every-page, and `prefetch -o` makes its
list. The cold run is then compared with `pgflt prefetch -i LIST -- COMMAND`, whose figures include
the prefetching. Major faults and bytes read are the kernel's counts from getrusage; each figure is
the median of 5 interleaved rounds. All depend on the disk and on its read-ahead size.

Then a program maps a cold file of 32 MiB and reads it in order, at a stride of 1 MiB, or half in
each way. Its lists come from a plain recording of a cold start, and from one with --every-page.
Each ratio is of medians of 21 interleaved rounds, and includes starting pgflt. The computing reader
is the sequential one, but reads every byte.
"""
import functools
import os
import pathlib
import re
import resource
import shutil
import statistics
import subprocess
import time

from harness import Bench, Skipped, Word

ROUNDS = 5
MIB = 1 << 20
FILE_BYTES = 32 * MIB
# How many bytes each reads in order, before it goes on at a stride.
READERS = {"sequential": FILE_BYTES, "sparse": 0, "mixed": FILE_BYTES // 2}
# The loader and these must match, and pgflt needs them too.
C_LIBRARY = re.compile(r"/lib(c|m|dl|pthread|rt)\.so")


def copy_with_libraries(program: str, folder: pathlib.Path) -> list[pathlib.Path]:
    listing = subprocess.check_output(["ldd", program], text=True)
    libraries = [path for path in re.findall(r"=> (/\S+)", listing) if not C_LIBRARY.search(path)]
    folder.mkdir()
    return [pathlib.Path(shutil.copy(path, folder)) for path in (program, *libraries)]


def evict(files: list[pathlib.Path]) -> None:
    for path in files:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cost(bench: Bench, *command: Word) -> tuple[float, float, float]:
    """Major faults, MiB read and milliseconds."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), cwd=bench.folder, check=True)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_majflt - before.ru_majflt, (after.ru_inblock - before.ru_inblock) / 2048,
            seconds * 1e3)


def compare(bench: Bench, name: str, *arguments: str) -> None:
    folder = bench.folder / f"private-{name}"
    files = copy_with_libraries(bench.need_program(name), folder)
    command: list[Word] = ["env", f"LD_LIBRARY_PATH={folder}", files[0], *arguments]
    bench.measure(bench.pgflt, "record", "--every-page", "-o", "start.data", "--", *command)
    bench.measure(bench.pgflt, "prefetch", "-i", "start.data", "-o", "list")
    rounds = []
    for _ in range(ROUNDS):
        evict(files)
        cold_run = cost(bench, *command)
        warm_run = cost(bench, *command)
        evict(files)
        rounds.append((cold_run, warm_run,
                       cost(bench, bench.pgflt, "prefetch", "-i", "list", "--", *command)))
    shutil.rmtree(folder)
    cold, warm, ours = ([statistics.median(figure) for figure in zip(*runs)]
                        for runs in zip(*rounds))
    if not cold[0] or not cold[1]:
        raise Skipped(f"needs {bench.folder} to be on a disk")
    what = f"`{name} {' '.join(arguments)}`"
    bench.report(f"Major faults of a cold {what} that prefetching removes",
                 100 * (1 - ours[0] / cold[0]), "%", f"{ours[0]:,.0f} left of {cold[0]:,.0f}",
                 at_least=90)
    bench.report(f"Bytes read for {what} with prefetching, over a cold run's", ours[1] / cold[1],
                 detail=f"{ours[1]:.1f} MiB and {cold[1]:.1f} MiB", at_most=0.7)
    bench.report(f"Wall time of {what} with prefetching, over a cold run's", ours[2] / cold[2],
                 detail=f"{ours[2]:,.0f} ms and {cold[2]:,.0f} ms; {warm[2]:,.0f} ms warm")


def compare_reader(bench: Bench, name: str, data: pathlib.Path, *command: Word) -> None:
    def cold_ms(*words: Word) -> float:
        evict([data])
        return cost(bench, *words, *command)[2]

    lists = {"plain": [], "every-page": ["--every-page"]}
    for path, options in lists.items():
        evict([data])
        bench.measure(bench.pgflt, "record", *options, "-o", "start.data", "--", *command)
        bench.measure(bench.pgflt, "prefetch", "-i", "start.data", "-o", path)
    none, *ours = bench.interleave(21, [cold_ms, *(
        functools.partial(cold_ms, bench.pgflt, "prefetch", "-i", path, "--") for path in lists)])
    for path, ms in zip(lists, ours):
        bench.report(f"Wall time of a cold {name} reader with its {path} list, over none",
                     ms / none, detail=f"{ms:.1f} ms and {none:.1f} ms", at_most=1)


def measure_large_list(bench: Bench) -> None:
    entry = "file a\nrange 0 1\n"
    (bench.folder / "large").write_text(entry * (63 * MIB // len(entry)))
    usage = bench.measure(bench.pgflt, "prefetch", "-i", "large")
    bench.report("Peak memory for a list of 63 MiB, over its size", usage.peak_bytes / (63 * MIB),
                 detail=f"{usage.peak_bytes / MIB:.1f} MiB, in {usage.seconds:.1f} s", at_most=1)


def run(bench: Bench) -> None:
    (bench.folder / "main.c").write_text("int main(void) { return 0; }\n")
    compare(bench, "node", "-e", "0")
    compare(bench, "clang", "-O2", "-c", "main.c")
    data, reader = bench.folder / "data", bench.workload("strides")
    data.write_bytes(os.urandom(FILE_BYTES))
    for name, dense in READERS.items():
        compare_reader(bench, name, data, reader, data, dense, MIB)
    compare_reader(bench, "computing", data, reader, data, FILE_BYTES, MIB, 4096)
    measure_large_list(bench)
