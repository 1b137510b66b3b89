"""Processes that fault exactly as often as a test asks, and waiting for the effect."""
import time

from harness import TIMEOUT


def until(probe, describe=lambda: ""):
    """Gives probe()'s first true result."""
    deadline = time.monotonic() + TIMEOUT / 3
    while not (result := probe()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.03)
    return result


class Faulter:
    """tests/workloads/on_demand.c under a chosen name, past all of its own faults."""

    def __init__(self, runner, workload, name, cgroup=None):
        link = runner.folder / name
        if not link.exists():
            link.symlink_to(workload("on_demand"))
        self.process = runner.start_waiting(link)
        self.pid = self.process.pid
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(self.pid))
        self.fault(0)

    def fault(self, pages):
        self.process.stdin.write(f"{pages}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"

    def end(self):
        self.process.kill()
        self.process.wait()
