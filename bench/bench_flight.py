"""
`record --keep 10s` follows a shell that runs `storm` for 10,000 faults, rests for 50 ms, and begins
again, for ten minutes: so processes and mappings come and go as well. Every fault passes the
trigger, and SIGUSR2 asks for a dump once a minute. The recorder's resident size is read each
second, and growth is its median in the last minute less that in the second.
"""
import pathlib
import re
import signal
import statistics
import subprocess
import time

from harness import Bench

MINUTES = 10


def megabytes(pid: int, name: str) -> float:
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{name}:\s+(\d+)", status)[0]) * 1024 / 1e6


def run(bench: Bench) -> None:
    loop = f"while {bench.workload('storm')} 10000 1; do sleep 0.05; done"
    recorder = subprocess.Popen(
        [bench.pgflt, "record", "--keep", "10s", "--trigger", "weight > 0", "--switch-max-files",
         "2", "--", "sh", "-c", loop],
        cwd=bench.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    sizes = []
    try:
        for second in range(MINUTES * 60):
            time.sleep(1)
            sizes.append(megabytes(recorder.pid, "VmRSS"))
            if second % 60 == 30:
                recorder.send_signal(signal.SIGUSR2)
        peak = max(megabytes(recorder.pid, "VmHWM"), *sizes)
    finally:
        recorder.terminate()
        said = recorder.communicate()[1]
    faults, dumps = re.findall(r"([\d,]+) faults \(.*; wrote (\d+) dumps", said)[0]
    lost = re.findall(r"lost ([\d,]+) fault", said) or ["none"]
    medians = [statistics.median(sizes[start:start + 60]) for start in range(0, len(sizes), 60)]
    bench.report("Growth of `--keep 10s` over ten minutes of storm", medians[-1] - medians[1], "MB",
                 at_most=1, detail=f"{faults} faults, {lost[0]} lost, {dumps} dumps; by minute "
                 + ", ".join(f"{size:.1f}" for size in medians) + f" MB; {peak:.1f} MB at most")
