"""A recorder that is left running on tests/workloads/phases.c, for its dumps or pieces."""
import json
import re
import signal

from harness import TIMEOUT


class LeftOn:
    def __init__(self, runner, workload, *flags, target_env=None, **options):
        self.runner = runner
        self.target = runner.start_waiting(workload("phases"), env=target_env)
        self.recorder = runner.attach("record", "-o", "out", "-p", self.target.pid, *flags,
                                      **options)
        self.said = ""

    def do(self, *lines):
        for line in lines:
            self.target.stdin.write(line + "\n")
            self.target.stdin.flush()
            assert self.target.stdout.readline() == "done\n"

    def hear(self, pattern):
        """Waits for the recorder's next line that matches."""
        while True:
            line = self.recorder.stderr.readline()
            assert line, self.said
            self.said += line
            if match := re.search(pattern, line):
                return match

    def next_file(self):
        return self.hear(r"wrote (out\.\d{16}):")[1]

    def ask(self):
        self.recorder.send_signal(signal.SIGUSR2)
        return self.next_file()

    def stop(self, status=0):
        self.recorder.terminate()
        self.said += self.recorder.stderr.read()
        assert self.recorder.wait(TIMEOUT) == status, self.said
        return files_of(self.runner)


def files_of(runner, name="out"):
    return sorted(path.name for path in runner.folder.glob(name + "." + "[0-9]" * 16))


def as_inputs(*names):
    return [word for name in names for word in ("-i", name)]


def read(runner, *names):
    return runner.trace(*as_inputs(*names))


def exported(runner, *names):
    """The faults, with their time of day."""
    rows = runner.run("export", "--format", "jsonl", *as_inputs(*names)).stdout.splitlines()
    return [row for row in map(json.loads, rows) if row["event"] == "fault"]


def phases_in(trace):
    return {name: count for name, count in trace.count_by("function").items()
            if name and name.startswith(("phase_", "stalled_"))}
