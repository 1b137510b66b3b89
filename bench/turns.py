"""What tracers add to a fault, each on its own thread of `turns`, so that noise hits all alike."""
import os
import signal
import statistics
import subprocess
import time
from typing import Callable

from harness import Bench, Skipped, Word

ROUNDS = 200

Tracer = Callable[[str], list[Word]]


def await_events(tracer: subprocess.Popen, name: str) -> None:
    """The tracers share no sign of being ready, but each then sleeps with perf events open."""
    steady, before = 0, -1
    while steady < 10:
        if tracer.poll() is not None:
            raise Skipped(f"{name} failed: {tracer.communicate()[1].strip()}")
        time.sleep(0.05)
        count = subprocess.getoutput(f"ls -l /proc/{tracer.pid}/fd").count("perf_event")
        steady, before = steady + 1 if count and count == before else 0, count


def added_to_a_fault(bench: Bench, tracers: dict[str, Tracer]) -> tuple[float, dict[str, float]]:
    """The nanoseconds of an untraced fault, and those that each tracer adds."""
    program = subprocess.Popen([bench.workload("turns"), str(len(tracers) + 1), str(ROUNDS)],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert program.stdout
    tids = program.stdout.readline().split()
    program.stdout.readline()
    others = os.sched_getaffinity(0) - os.sched_getaffinity(program.pid) or os.sched_getaffinity(0)
    started = [subprocess.Popen(list(map(str, tracer(tid))), cwd=bench.folder, text=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                preexec_fn=lambda: os.sched_setaffinity(0, others))
               for tracer, tid in zip(tracers.values(), tids[1:])]
    try:
        for name, process in zip(tracers, started):
            await_events(process, name)
        lines = program.communicate("\n")[0].splitlines()
        rounds = [list(map(int, line.split())) for line in lines]
    finally:
        program.kill()
        for process in started:
            process.send_signal(signal.SIGINT)
            process.communicate()
    return (statistics.median(times[0] for times in rounds),
            {name: statistics.median(times[i] - times[0] for times in rounds)
             for i, name in enumerate(tracers, 1)})
