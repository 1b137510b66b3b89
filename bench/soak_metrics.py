"""soak_metrics.py [SECONDS]: checks that `metrics` stays flat while processes come and go.

Run it as root, after `make`. Both engines watch one new cgroup for ten minutes. Twenty processes
start in it each second, each under a new name, one in ten crashes, and every five seconds they move
on to a new cgroup below it. Memory is compared between a fifth of the way in and the end.
"""
import dataclasses
import json
import os
import pathlib
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time

from harness import PROJECT, Bench

ENGINES = ("bpf", "perf")
PROCESSES_EACH_SECOND = 20
PROCESSES_EACH_CGROUP = 100
ALLOWED_GROWTH_KIB = 512
HASH_MAP = "1"


@dataclasses.dataclass
class Footprint:
    heap_kib: int
    descriptors: int
    bpf_map_kib: int
    bpf_table_entries: int


def footprint(pid: int) -> Footprint:
    process = pathlib.Path(f"/proc/{pid}")
    heap = re.findall(r"RssAnon:\s*(\d+)", (process / "status").read_text())[0]
    descriptors = []
    for path in (process / "fdinfo").iterdir():
        try:
            descriptors.append(dict(re.findall(r"(\w+):\s*(\S+)", path.read_text())))
        except FileNotFoundError:
            continue
    maps = {one["map_id"]: one for one in descriptors if "map_id" in one}
    dumps = [subprocess.check_output(["bpftool", "-j", "map", "dump", "id", number])
             for number, one in maps.items() if one["map_type"] == HASH_MAP]
    entries = sum(len(json.loads(dump)) for dump in dumps)
    return Footprint(int(heap), len(descriptors),
                     sum(int(one["memlock"]) for one in maps.values()) // 1024, entries)


def own_cgroup() -> pathlib.Path:
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    mount = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    path = pathlib.Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    return pathlib.Path(mount + path)


def enter(cgroup: pathlib.Path) -> None:
    (cgroup / "cgroup.procs").write_text("0")


def run_batch(cgroup: pathlib.Path, first: int, anon: pathlib.Path, crash: pathlib.Path) -> None:
    below = cgroup / f"batch{first}"
    below.mkdir()
    for number in range(first, first + PROCESSES_EACH_CGROUP):
        crashes = number % 10 == 0
        enter(cgroup if crashes else below)
        name = anon.with_name(f"job{number}")
        name.symlink_to(anon)
        subprocess.run([crash if crashes else name])
        name.unlink()
        time.sleep(1 / PROCESSES_EACH_SECOND)
    enter(cgroup)
    below.rmdir()


def soak(bench: Bench, cgroup: pathlib.Path, seconds: float) -> bool:
    anon, crash = bench.workload("anon"), bench.workload("crash")
    tracers = [subprocess.Popen(
        [bench.pgflt, "metrics", "--engine", engine, "-G", cgroup, "--interval", "1s", "--expire",
         "5s", "--textfile", bench.folder / f"{engine}.prom"], stderr=subprocess.PIPE, text=True)
        for engine in ENGINES]
    try:
        for tracer in tracers:
            assert tracer.stderr and "tracing" in tracer.stderr.readline()
        began = time.monotonic()
        early: list[Footprint] = []
        started = 0
        while time.monotonic() < began + seconds:
            run_batch(cgroup, started, anon, crash)
            started += PROCESSES_EACH_CGROUP
            if not early and time.monotonic() > began + seconds / 5:
                early = [footprint(tracer.pid) for tracer in tracers]
        late = [footprint(tracer.pid) for tracer in tracers]
    finally:
        for tracer in tracers:
            tracer.send_signal(signal.SIGTERM)
            tracer.communicate()
    flat = True
    print(f"{started:,} processes, of which {started // 10:,} crashed")
    for engine, before, after in zip(ENGINES, early, late):
        text = (bench.folder / f"{engine}.prom").read_text()
        crashes = sum(map(int, re.findall(r'type="unfinished"} (\d+)', text)))
        lost = int(re.findall(r"^pgflt_lost_faults_total{.*} (\d+)", text, re.MULTILINE)[0])
        print(f"{engine}: {crashes} crashes seen, {lost} lost\n  early {before}\n  late  {after}")
        flat &= (after.heap_kib - before.heap_kib <= ALLOWED_GROWTH_KIB
                 and after.bpf_map_kib == before.bpf_map_kib and crashes == started // 10)
    return flat


def main() -> int:
    if os.geteuid() != 0 or not shutil.which("bpftool"):
        sys.exit("This needs root and bpftool.")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    home = own_cgroup()
    cgroup = home / f"pgflt-soak-{os.getpid()}"
    cgroup.mkdir()
    try:
        with tempfile.TemporaryDirectory(prefix="pgflt-soak-") as folder:
            binary = pathlib.Path(os.environ.get("PGFLT", PROJECT / "build/pgflt"))
            seconds = float(sys.argv[1]) if sys.argv[1:] else 600
            return 0 if soak(Bench(binary, pathlib.Path(folder)), cgroup, seconds) else 1
    finally:
        enter(home)
        for folder_below in filter(pathlib.Path.is_dir, cgroup.iterdir()):
            folder_below.rmdir()
        cgroup.rmdir()


if __name__ == "__main__":
    sys.exit(main())
