import collections
import functools
import itertools
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest

from harness import BINARY, NAMES_FROM_NM, WORKLOADS, Runner, has_feature, need_program


def need_what_is_run(event, details):
    """However a test starts a program or names a linker, it is skipped where that is missing."""
    if event != "subprocess.Popen":
        return
    program, words, _, environment = details
    if "/" not in str(program):
        need_program(str(program), (environment or os.environ).get("PATH"))
    for word in map(str, words):
        if word.startswith("-fuse-ld="):
            need_program("ld." + word.split("=")[1])


sys.addaudithook(need_what_is_run)

# nohup and a shell's & ignore these, and every program that a test starts would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("markexpr") != "not heavy":
        return
    marks = (test.get_closest_marker("heavy")
             for test in terminalreporter.stats.get("deselected", []))
    needs = collections.Counter(mark.args[0] for mark in marks if mark)
    terminalreporter.section("left out, for make test-all")
    for need, count in needs.most_common():
        terminalreporter.line(f"{count:5} that need{'s' * (count == 1)} {need}")
    terminalreporter.line("CONTRIBUTING.md lists the other checks: guests, sanitizers and fuzzers.")


def open_folder(parent, mode):
    folder = pathlib.Path(tempfile.mkdtemp(prefix="pgflt-", dir=parent))
    folder.chmod(mode)
    return folder


@pytest.fixture(scope="session")
def stage():
    """A folder on disk that any user can reach, which the checkout may not be."""
    folder = open_folder("/var/tmp", 0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def binary(stage):
    return shutil.copy(BINARY, stage / "pgflt")


@pytest.fixture(scope="session", autouse=True)
def idle_tracer(binary):
    """Keeps the tracepoints open, as each test would else wait for the last one's to be closed."""
    # An ordinary user's opens none, and its rings would take the tests' locked memory.
    if os.geteuid():
        yield
        return
    with subprocess.Popen([binary, "record", "--engine", "perf", "-o", "-", "--", "cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL):
        yield


@pytest.fixture(scope="session")
def workload(stage):
    """workload("anon", "-static") builds tests/workloads/anon.c once, and gives its path."""
    numbers = itertools.count()

    @functools.cache
    def build(name, *flags, compiler="cc"):
        source = WORKLOADS / (name if "." in name else name + ".c")
        folder = stage / f"workload{next(numbers)}"
        folder.mkdir()
        if source.suffix == ".py":
            return pathlib.Path(shutil.copy(source, folder))
        subprocess.run([compiler, "-O1", "-g", "-pthread", "-fno-omit-frame-pointer",
                        source, "-o", folder / source.stem, *flags], check=True)
        return folder / source.stem

    def build_at_fixed_addresses(name, *flags, **options):
        if name.endswith(".py") or {"-shared", "-pie", "-static-pie"} & set(flags):
            return build(name, *flags, **options)
        program = build(name, "-no-pie", *flags, **options)
        NAMES_FROM_NM.programs[program.name] = program
        return program

    return build if has_feature("elf") else build_at_fixed_addresses


@pytest.fixture
def bare(workload):
    # perf unwinds only through a table that a static program lacks unless asked.
    return workload("bare", "-static", "-nostartfiles", "-Wl,--eh-frame-hdr")


@pytest.fixture
def runner_for(binary, stage):
    """Makes runners: runner_for("root") or runner_for("user"). They share one folder."""
    folder = open_folder(stage, 0o777)
    runners = []

    def make(who):
        is_root = os.geteuid() == 0
        if who == "root" and not is_root:
            pytest.skip("needs root")
        paranoid = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        if who == "user" and paranoid != 2:
            pytest.skip(f"tests an ordinary user at perf_event_paranoid 2, and it is {paranoid}")
        runners.append(Runner(binary, folder, drop_root=is_root and who == "user"))
        return runners[-1]

    yield make
    for runner in runners:
        runner.clean_up()
    shutil.rmtree(folder)


@pytest.fixture
def pgflt(runner_for):
    """Whoever runs the tests."""
    return runner_for("self")


@pytest.fixture
def root(runner_for):
    return runner_for("root")


@pytest.fixture
def user(runner_for):
    return runner_for("user")


@pytest.fixture(params=["root", "user"])
def anyone(request, runner_for):
    """Runs the test as root, and again as an ordinary user."""
    return runner_for(request.param)


@pytest.fixture
def cgroup(root):
    mounts = [line.split() for line in pathlib.Path("/proc/mounts").read_text().splitlines()]
    places = ([mount[1] for mount in mounts if mount[2] == "cgroup" and "perf_event" in mount[3]]
              or [mount[1] for mount in mounts if mount[2] == "cgroup2"])
    if not places or not os.access(places[0], os.W_OK):
        pytest.skip("needs a writable cgroup hierarchy")
    folder = pathlib.Path(places[0]) / f"pgflt-test-{os.getpid()}"
    folder.mkdir()
    yield folder
    root.clean_up()
    folder.rmdir()


@pytest.fixture
def library_leaks(stage, monkeypatch):
    """Under ASan, overlooks what OpenCSD never frees, and others don't after an error."""
    path = stage / "leaks.supp"
    path.write_text("leak:libopencsd\nleak:babeltrace\nleak:elf_strptr\n")
    # Whole stacks, since the allocations are made in libraries without frame pointers.
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={path}:print_suppressions=0")
    monkeypatch.setenv("ASAN_OPTIONS", "fast_unwind_on_malloc=0")


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("PGFLT_CORPUS"):
        pytest.skip("PGFLT_CORPUS doesn't name the folder of other tools' traces")
    return pathlib.Path(os.environ["PGFLT_CORPUS"]).resolve()
