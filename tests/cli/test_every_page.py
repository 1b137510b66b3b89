"""--every-page sees exactly the pages that a program reads, and leaves the program as it was."""
import os
import pathlib
import shutil
import signal
import struct
import time

import pytest

from cold_starts import DISTURBANCES, TOUCHED, WAYS_TO_MAP, make_file, pages_touched
from harness import (I386, NOBODY, ON_X86, PAGE, PYTHON, TIMEOUT, Trace, heavy, need_program,
                     needs_feature, release)

pytestmark = [needs_feature("elf"), heavy("time")]
EVERY_PAGE = ("trace", "--every-page", "-o", "/dev/null", "--")
NORMAL_RUN = "counts and times are not those of a normal run"


def trace(runner, *command, **options):
    return runner.trace("--every-page", "--", *command, **options)


def await_that(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def children_by_name(pid):
    found = {}
    for stat in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try:
            start, rest = stat.read_text().rsplit(")", 1)
        except OSError:
            continue
        if int(rest.split()[1]) == pid:
            found[start.split("(", 1)[1]] = int(stat.parent.name)
    return found


def tracer_of(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("TracerPid:")[1].split()[0])


def test_fault_around_hides_pages_otherwise(pgflt, workload):
    found = pgflt.trace("--", workload("touches"), "private", make_file(pgflt))
    assert 0 < len(pages_touched(found)) < len(TOUCHED)
    assert NORMAL_RUN not in found.result.stderr


@pytest.mark.parametrize("how", WAYS_TO_MAP)
def test_exactly_the_pages_that_were_read(anyone, workload, how):
    found = trace(anyone, workload("touches"), how, make_file(anyone))
    assert pages_touched(found) == TOUCHED
    if not how.startswith("mremap"):
        assert [fault["file_offset"] for fault in found.where(region="data")] == [
            page * PAGE for page in TOUCHED]
    assert "could not" not in found.result.stderr
    assert NORMAL_RUN in found.result.stderr


@pytest.mark.parametrize("how", WAYS_TO_MAP)
def test_a_container_that_forbids_userfaultfd(user, workload, how):
    """Every mapping is then split, as on kernels before 6.7."""
    said = user.run_program(workload("without_perf", "-DBLOCKED=SYS_userfaultfd"), user.binary,
                            "trace", "--every-page", "--format", "jsonl", "-o", "out", "--",
                            workload("touches"), how, make_file(user)).stderr
    assert pages_touched(Trace((user.folder / "out").read_text())) == TOUCHED
    assert "could not" not in said


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-static",)])
def test_the_programs_own_pages_before_main(anyone, workload, flags):
    found = trace(anyone, workload("touches", *flags), "private", make_file(anyone))
    assert pages_touched(found, "touch_table") == TOUCHED


def test_a_library_that_is_loaded_later(anyone, workload):
    library = shutil.copy(workload("touches", "-shared", "-fPIC"), anyone.folder / "late.so")
    found = trace(anyone, workload("touches"), "dlopen", library)
    assert pages_touched(found, "touch_table", region="late.so") == TOUCHED


def test_the_loaders_own_touches(anyone, workload):
    """Fault-around would leave one fault in 16 pages."""
    found = trace(anyone, workload("anon"), 1)
    loader = next(fault["region"] for fault in found.faults if fault["access"] == "exec"
                  and (fault["region"] or "").startswith("ld-"))
    pages = {fault["file_offset"] // PAGE for fault in found.where(region=loader, section=".text")}
    assert sum(page + 1 in pages for page in pages) > len(pages) / 2


def test_a_file_with_large_folios(anyone, workload):
    found = trace(anyone, workload("touches"), "large", make_file(anyone, pages=4096))
    assert pages_touched(found) == TOUCHED


def test_a_file_too_large_to_split_gets_no_advice_to_use_this_kernel(pgflt):
    """A shared mapping of a read-only file is split on any kernel."""
    with open(pgflt.folder / "data", "wb") as data:
        data.truncate(int(pathlib.Path("/proc/sys/vm/max_map_count").read_text()) * PAGE)
    script = "import mmap; f = open('data'); mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)[0]"
    said = pgflt.run(*EVERY_PAGE, PYTHON, "-c", script).stderr
    assert "too large to split" in said and "raise vm.max_map_count" in said
    is_older = tuple(map(int, os.uname().release.split(".")[:2])) < (6, 7)
    assert ("use Linux 6.7" in said) == is_older


def test_a_scripts_children(anyone, workload):
    command = f"{workload('touches')} private {make_file(anyone)}"
    found = trace(anyone, "sh", "-c", f"{command} & {command}; wait")
    pids = found.count_by("pid", function="touch_file")
    assert [pages_touched(found, pid=pid) for pid in pids] == [TOUCHED, TOUCHED]


def test_the_bpf_engine_sees_the_same(root, workload):
    if root.run("trace", "--engine", "bpf", "--", "true", status=None).returncode:
        pytest.skip("BPF can't be used here")
    found = root.trace("--engine", "bpf", "--every-page", "--", workload("touches"), "private",
                       make_file(root))
    assert pages_touched(found) == TOUCHED


def test_the_warning_is_kept_in_a_recording(pgflt):
    pgflt.run("record", "--every-page", "--", "true")
    assert NORMAL_RUN in " ".join(pgflt.run("report").stdout.split())
    assert NORMAL_RUN in pgflt.run("report", "--format", "json").stderr


@pytest.mark.parametrize("what", DISTURBANCES)
def test_the_program_behaves_as_it_does_untraced(anyone, workload, what):
    command = (workload("followed"), what, make_file(anyone))
    anyone.run_program(*command)
    assert "could not" not in anyone.run(*EVERY_PAGE, *command).stderr


def test_the_program_finds_its_surroundings_unchanged(anyone):
    script = ("grep -E '^(Sig(Blk|Ign|Cgt)|NoNewPrivs|Seccomp)' /proc/self/status;"
              "ls /proc/self/fd; ulimit -n; env")
    assert (anyone.run(*EVERY_PAGE, "sh", "-c", script).stdout
            == anyone.run_program("sh", "-c", script).stdout)


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -TRAP $$", 128 + signal.SIGTRAP),
                                            ("kill -KILL $$", 128 + signal.SIGKILL)])
def test_the_status_passes_through(pgflt, script, status):
    pgflt.run(*EVERY_PAGE, "sh", "-c", "ulimit -c 0; " + script, status=status)


def test_a_missing_command(pgflt):
    assert "cannot run" in pgflt.run(*EVERY_PAGE, "./missing", status=127).stderr


@pytest.mark.parametrize("how, said", [
    ("seccomp", "under its own seccomp filter"),
    ("undumpable", "whose memory this user may not read"),
    ("populate", "locked or populated in advance"),
    ("advise", "used madvise itself"),
])
def test_where_it_cant_be_done_it_says_so(user, workload, how, said):
    assert said in user.run(*EVERY_PAGE, workload("touches"), how, make_file(user)).stderr


@ON_X86
def test_a_32_bit_program_runs_and_isnt_called_exact(anyone, workload):
    said = anyone.run("record", "--every-page", "--", workload("touches", *I386), "private",
                      make_file(anyone)).stderr
    assert "another word size" in said and NORMAL_RUN not in said
    assert '"every_page":false' in anyone.run("report", "--startup", "--format", "json").stdout


@pytest.mark.parametrize("mode, identity", [(0o4755, f"0 {NOBODY}\n"), (0o2755, f"{NOBODY} 0\n")])
@pytest.mark.parametrize("way", ["launched", "relative", "fexecve"])
def test_a_setuid_program_keeps_its_privileges(root, user, workload, mode, identity, way):
    program = pathlib.Path(shutil.copy(workload("followed"), user.folder))
    program.chmod(mode)
    command = {"launched": (program, "identity"), "relative": ("sh", "-c", "./followed identity"),
               "fexecve": (workload("followed"), "fexecve", program)}[way]
    if user.run_program(*command).stdout != identity:
        pytest.skip("setuid programs don't work here")
    result = user.run(*EVERY_PAGE, *command)
    assert result.stdout == identity and "setuid" in result.stderr


def test_a_program_keeps_its_file_capabilities(root, user):
    program = shutil.copy(shutil.which("grep"), user.folder)
    revision_2_effective, wake_alarm = 0x02000001, 1 << (35 - 32)
    os.setxattr(program, "security.capability",
                struct.pack("<5I", revision_2_effective, 0, 0, wake_alarm, 0))
    command = (program, "CapEff", "/proc/self/status")
    untraced = user.run_program(*command, status=None)
    if "0000000800000000" not in untraced.stdout:
        pytest.skip("file capabilities don't work here")
    assert user.run(*EVERY_PAGE, *command).stdout == untraced.stdout


def test_a_program_can_be_a_debugger(anyone, workload):
    said = anyone.run(*EVERY_PAGE, workload("followed"), "debugger").stderr
    assert "use ptrace itself" in said and "killed" not in said


def test_strace_works_under_it(anyone):
    need_program("strace")
    anyone.run(*EVERY_PAGE, "strace", "-f", "-o", "calls", "sh", "-c", "/bin/true; exit 4",
               status=4)
    assert 'execve("/bin/true"' in (anyone.folder / "calls").read_text()


def test_leak_sanitizer_works_under_it(pgflt, workload):
    options = {"env": {"ASAN_OPTIONS": "detect_leaks=1"}}
    command = (workload("followed", "-fsanitize=leak"), "identity")
    if pgflt.run_program(*command, status=None, **options).returncode:
        pytest.skip("LeakSanitizer doesn't work here")
    assert "LeakSanitizer" not in pgflt.run(*EVERY_PAGE, *command, **options).stderr


def test_under_a_debugger_it_refuses_and_runs_nothing(pgflt):
    result = pgflt.run_program("strace", "-f", "-o", "/dev/null", pgflt.binary, *EVERY_PAGE,
                               "touch", "ran", status=125, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "under a debugger or strace" in result.stderr
    assert not (pgflt.folder / "ran").exists()


def test_the_program_outlives_a_killed_pgflt(anyone, workload):
    tracer = anyone.start_waiting(anyone.binary, *EVERY_PAGE, workload("followed"), "busy",
                                  make_file(anyone))
    program = children_by_name(tracer.pid)["followed"]
    tracer.kill()
    await_that(lambda: tracer_of(program) == 0)
    assert tracer.communicate("\n", timeout=TIMEOUT)[0] == "done\n"


def test_a_follower_that_was_ended_is_reported(anyone, workload):
    tracer = anyone.start_waiting(anyone.binary, *EVERY_PAGE, workload("followed"), "busy",
                                  make_file(anyone))
    children = children_by_name(tracer.pid)
    os.kill(children["every-page"], signal.SIGTERM)
    await_that(lambda: tracer_of(children["followed"]) == 0)
    output, said = tracer.communicate("\n", timeout=TIMEOUT)
    assert (output, tracer.returncode) == ("done\n", 0)
    assert "--every-page ended early" in said


def test_a_daemon_is_let_go_when_the_command_ends(anyone):
    daemon = ("import os, sys; parent = os.fork();"
              "parent and os._exit(0); print(os.getpid(), flush=True); input(); print('done')")
    tracer = anyone.start(*EVERY_PAGE, PYTHON, "-c", daemon)
    pid = int(tracer.stdout.readline())
    assert tracer.wait(TIMEOUT) == 0
    assert tracer_of(pid) == 0
    release(tracer)
    assert tracer.stdout.readline() == "done\n"


@pytest.mark.parametrize("option", ["--every-page", "--cold"])
@pytest.mark.parametrize("target", [("-i", "missing"), ("-p", os.getpid())], ids=["file", "pid"])
def test_only_a_launched_command_will_do(pgflt, option, target):
    said = pgflt.run("trace", option, *target, status=125).stderr
    assert f"{option} works only on a command that pgflt launches" in said
