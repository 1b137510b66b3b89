"""What every benchmark shares. A module bench_TOPIC.py has a `run(bench)` that reports figures."""
import dataclasses
import os
import pathlib
import shutil
import statistics
import subprocess
import time
from typing import Callable, Optional, Sequence, Union

PROJECT = pathlib.Path(__file__).resolve().parent.parent
NOBODY = 65534

Word = Union[str, int, pathlib.Path]


class Skipped(Exception):
    """The benchmark can't run here; the message says why."""


@dataclasses.dataclass
class Usage:
    """One run of a command. The times and the memory include its children."""
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


class Bench:
    def __init__(self, binary: pathlib.Path, folder: pathlib.Path) -> None:
        self.folder = folder
        self.pgflt = pathlib.Path(shutil.copy(binary, folder / "pgflt"))

    def need_root(self) -> None:
        if os.geteuid() != 0:
            raise Skipped("needs root")

    def need_program(self, name: str) -> str:
        path = shutil.which(name)
        if not path:
            raise Skipped(f"needs {name}")
        return path

    def workload(self, name: str, *flags: str) -> pathlib.Path:
        """Builds tests/workloads/NAME.c, or copies NAME if it is a Python program."""
        source = PROJECT / "tests/workloads" / name
        if name.endswith(".py"):
            return pathlib.Path(shutil.copy(source, self.folder))
        program = self.folder / name
        subprocess.run(["cc", "-O1", "-g", "-pthread", "-fno-omit-frame-pointer", f"{source}.c",
                        "-o", program, *flags], check=True)
        return program

    def measure(self, *words: Word, as_user: bool = False, keep_output: bool = True) -> Usage:
        """Runs a command, which must succeed. `as_user` drops root."""
        drop = as_user and os.geteuid() == 0
        identity = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        peak = self.folder / "peak.txt"
        # A child's peak memory starts at its parent's, so a small parent stands between.
        command = ["/usr/bin/time", "-f", "%M", "-o", peak, *(identity if drop else []), *words]
        before = os.times()
        began = time.perf_counter()
        result = subprocess.run(
            list(map(str, command)), cwd=self.folder, text=True, errors="replace",
            stdin=subprocess.DEVNULL, stderr=subprocess.PIPE,
            stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
            env={**os.environ, "HOME": str(self.folder), "DEBUGINFOD_URLS": ""})
        seconds = time.perf_counter() - began
        after = os.times()
        if result.returncode:
            raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{result.stderr}")
        cpu = (after.children_user + after.children_system
               - before.children_user - before.children_system)
        return Usage(seconds, cpu, int(peak.read_text()) * 1024, result.stdout or "")

    @staticmethod
    def interleave(rounds: int, trials: Sequence[Callable[[], float]]) -> list[float]:
        """Each trial's median over rounds in which all take turns, so that noise hits all alike."""
        results: list[list[float]] = [[] for _ in trials]
        for round_number in range(rounds):
            for turn in range(len(trials)):
                index = (turn + round_number) % len(trials)
                results[index].append(trials[index]())
        return [statistics.median(values) for values in results]

    @staticmethod
    def report(what: str, value: float, unit: str = "", detail: str = "",
               at_most: Optional[float] = None, at_least: Optional[float] = None) -> None:
        """Prints one row of the table. A missed aim is reported, and is no failure."""
        aim = ""
        if at_most is not None:
            aim = f"at most {at_most:g}" + ("" if value <= at_most else ": **missed**")
        if at_least is not None:
            aim = f"at least {at_least:g}" + ("" if value >= at_least else ": **missed**")
        shown = f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
        print(f"| {what} | {f'{shown} {unit}'.strip()} | {aim} | {detail} |", flush=True)
