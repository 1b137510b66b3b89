"""Runs the real pgflt on real programs, as root or as an ordinary user."""
import collections
import contextlib
import functools
import json
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess

import pytest

TESTS = pathlib.Path(__file__).resolve().parent.parent
PROJECT = TESTS.parent
WORKLOADS = TESTS / "workloads"
BINARY = os.environ.get("PGFLT", PROJECT / "build/pgflt")
PAGE = os.sysconf("SC_PAGESIZE")
PYTHON = "/usr/bin/python3"
NOBODY = 65534
TIMEOUT = 180
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
# The kernel's headers serve both word sizes, but Debian files them under one.
I386 = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")

LINE = re.compile(
    r" *(?P<time>\d+\.\d{3}) \( *(?P<duration>\d+\.\d{3}|\?) ms\): (?P<comm>.+)/(?P<tid>\d+) "
    r"(?P<word>minfault|majfault|badfault|fault) \[(?P<code>.+)\] => (?P<data>.+) "
    r"\((?P<mapping>[xd?])(?P<level>[.k])\) (?P<kind>[a-z-]+)$")


@functools.cache
def has_feature(name):
    """Whether pgflt was built with an optional library."""
    words = subprocess.check_output([BINARY, "--version"], text=True).split()
    assert f"+{name}" in words or f"-{name}" in words
    return f"+{name}" in words


# The kernel may move or reclaim a page at any time, and so add a real fault to an exact count. No
# other test is tried again, since that would hide a race.
counts_live_faults = pytest.mark.flaky(reruns=2)


def heavy(need):
    """Leaves a test to `make test-all`. It needs "time", "a browser" or the like."""
    return pytest.mark.heavy(need)


def need_program(name, path=None):
    """Its path. Without it the test is skipped, but not where everything was to be installed."""
    leave = pytest.fail if os.environ.get("PGFLT_NEEDS_ALL") else pytest.skip
    return shutil.which(name, path=path) or leave(f"needs {name}")


def needs_feature(name):
    return pytest.mark.skipif(not has_feature(name), reason=f"pgflt was built without {name}")


def parse_lines(text):
    """The fault lines of `trace`'s text output, as dictionaries."""
    return [match.groupdict() for match in map(LINE.match, text.splitlines()) if match]


class NamesFromNm:
    """Without libelf pgflt names no function, so nm tells whose faults a test is counting."""

    def __init__(self):
        self.programs = {}

    @staticmethod
    @functools.cache
    def functions(program):
        lines = subprocess.check_output(["nm", "-S", "--defined-only", program], text=True)
        return [(range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)), row[3])
                for row in map(str.split, lines.splitlines()) if len(row) == 4 and row[2] in "Tt"]

    def add_to(self, faults):
        for fault in faults:
            if fault["function"] is None and fault["object"] in self.programs:
                ip = int(fault["ip"], 16)
                fault["function"] = next((name for span, name in self.functions(
                    self.programs[fault["object"]]) if ip in span), None)


NAMES_FROM_NM = NamesFromNm()


class Trace:
    """What `trace --format jsonl` printed."""

    def __init__(self, text, result=None):
        self.events = [json.loads(line) for line in text.splitlines()]
        self.faults = self.of("fault")
        NAMES_FROM_NM.add_to(self.faults)
        self.totals = self.events[-1]
        self.result = result
        assert self.totals["event"] == "totals"

    def of(self, event):
        return [row for row in self.events if row["event"] == event]

    def where(self, **fields):
        return [fault for fault in self.faults
                if all(fault[name] == value for name, value in fields.items())]

    def count_by(self, field, **fields):
        return collections.Counter(fault[field] for fault in self.where(**fields))


class Runner:
    """One user, working in one empty, disk-backed folder."""

    def __init__(self, binary, folder, drop_root):
        self.binary = str(binary)
        self.folder = folder
        self.is_root = os.geteuid() == 0 and not drop_root
        self._identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if drop_root else {}
        self._started = []
        self.groups = []  # Process groups to end with the test.
        self._outputs = 0

    def _options(self, env=None, **options):
        environment = {name: value for name, value in os.environ.items()
                       if name not in ("DEBUGINFOD_URLS", "COLUMNS", "NO_COLOR")}
        environment.update({"HOME": str(self.folder), "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"})
        return {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                "text": True, "env": {**environment, **(env or {})}, **self._identity, **options}

    def run_program(self, *words, status=0, **options):
        """Runs any program to its end, and checks its status unless that is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(list(map(str, words)), timeout=TIMEOUT, **self._options(**options))
        assert status is None or result.returncode == status, result.stderr
        return result

    def run(self, *words, **options):
        return self.run_program(self.binary, *words, **options)

    def start_program(self, *words, **options):
        """Starts a program, which is ended with the test if it still runs."""
        options.setdefault("stdin", subprocess.PIPE)
        process = subprocess.Popen(list(map(str, words)), **self._options(**options))
        self._started.append(process)
        return process

    def start(self, *words, **options):
        return self.start_program(self.binary, *words, **options)

    def start_waiting(self, *words, **options):
        """Starts a workload that calls await_tracer(). `release` lets it go on."""
        process = self.start_program(*words, **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def attach(self, *words, **options):
        """Starts pgflt on a running target, and returns once its events are live."""
        tracer = self.start(*words, **options)
        said = b""
        # A byte at a time, since communicate() would miss the lines that a buffer had taken.
        while b"tracing" not in said or not said.endswith(b"\n"):
            byte = os.read(tracer.stderr.fileno(), 1)
            assert byte, said
            said += byte
        return tracer

    def new_output(self):
        self._outputs += 1
        return self.folder / f"trace{self._outputs}.jsonl"

    def trace(self, *words, **options):
        """`pgflt trace WORDS`, parsed."""
        output = self.new_output()
        result = self.run("trace", "--format", "jsonl", "-o", output, *words, **options)
        return Trace(output.read_text(), result)

    def trace_attached(self, target, *words):
        """Attaches with WORDS, releases `target`, and parses the trace once it has ended."""
        output = self.new_output()
        tracer = self.attach("trace", "--format", "jsonl", "-o", output, *words)
        release(target)
        said = tracer.communicate(timeout=TIMEOUT)[1]
        assert tracer.returncode == 0, said
        return Trace(output.read_text(), subprocess.CompletedProcess(words, 0, "", said))

    def clean_up(self):
        for group in self.groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()


def release(process):
    process.stdin.write("\n")
    process.stdin.flush()
