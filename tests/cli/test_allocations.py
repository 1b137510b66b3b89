"""--allocations: which call allocated the memory that faulted."""
import collections
import os
import re
import shutil
import signal
import subprocess

import pytest

from engines import ENGINES, on_engine
from harness import (I386, NOBODY, ON_X86, PAGE, PYTHON, TIMEOUT, WORKLOADS, Trace,
                     counts_live_faults, heavy, need_program, needs_feature, release)
from probed_owners import answers

pytestmark = needs_feature("allocations")

OPTIMISED = ("-O2", "-fomit-frame-pointer")
LIBRARIES = {"jemalloc": "libjemalloc.so", "tcmalloc": "libtcmalloc_minimal.so",
             "mimalloc": "libmimalloc.so"}
ALLOCATORS = pytest.mark.parametrize("allocator", ["glibc", *LIBRARIES])
NOT_FOLLOWED = "allocations weren't followed in "


@pytest.fixture
def owners(workload):
    return workload("owners", *OPTIMISED, "-ldl")


def library(name):
    path = subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
    return path if "/" in path else pytest.skip(f"needs {name}")


def preloading(allocator):
    """Words that preload it for the command alone."""
    return [] if allocator == "glibc" else ["env", f"LD_PRELOAD={library(LIBRARIES[allocator])}"]


def check(trace, probes=None):
    expected, found = answers(trace)
    assert found == expected
    assert probes is None or sum(map(len, expected.values())) == probes
    assert NOT_FOLLOWED not in trace.result.stderr


@counts_live_faults
@ALLOCATORS
def test_each_call_names_its_block(anyone, owners, allocator):
    check(anyone.trace("--allocations", "--", *preloading(allocator), owners, "calls", "mappings",
                       "threads", "forks", "coroutine", "freed"))


@counts_live_faults
@pytest.mark.parametrize("engine", ENGINES)
def test_both_engines_and_recordings(root, owners, engine):
    printed = on_engine(root, engine).run("record", "--allocations", "-o", "saved", "--", owners,
                                          "calls", "threads", "forks").stdout
    expected, found = answers(root.trace("-i", "saved"), printed)
    assert found == expected


@heavy("time")
@counts_live_faults
@pytest.mark.parametrize("flags", [["-no-pie", "-fno-pie"], ["-fno-plt", "-Wl,-z,now"],
                                   ["-O0", "-Wl,--hash-style=sysv"]], ids=" ".join)
def test_however_the_program_is_linked(pgflt, workload, flags):
    check(pgflt.trace("--allocations", "--", workload("owners", *flags, "-ldl"), "calls", "freed"))


@counts_live_faults
@ALLOCATORS
def test_new_and_delete_and_the_allocators_own_functions(pgflt, workload, allocator):
    program = workload("operators.cpp", *OPTIMISED, "-std=c++17", "-ldl", compiler="c++")
    # Debian's mimalloc is built as C, and aborts where it would throw.
    throws = [] if allocator == "mimalloc" else ["throw"]
    check(pgflt.trace("--allocations", "--", *preloading(allocator), program, *throws),
          probes=16 + 2 * (allocator != "glibc") + len(throws))


@heavy("Rust")
@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(pgflt, level):
    program = pgflt.folder / "owners"
    subprocess.run(["rustc", "-g", f"-Copt-level={level}", WORKLOADS / "owners.rs", "-o", program],
                   check=True)
    trace = pgflt.trace("--allocations", "--", program)
    printed = map(str.split, trace.result.stdout.splitlines())
    expected = {(name, int(size)) for name, size in printed}
    assert expected == {(fault["allocated_in"].split("::")[-1], fault["allocation_size"])
                        for fault in trace.faults if (fault["allocation_size"] or 0) > 1 << 24}


@counts_live_faults
def test_a_mapping_that_a_direct_call_removes_lends_no_name(anyone, workload):
    check(anyone.trace("--allocations", "--", workload("direct_calls"),
                       *["memory"] * anyone.is_root))


@counts_live_faults
def test_a_seccomp_filter_kills_no_program_for_pgflts_sake(pgflt, owners):
    if pgflt.run_program(owners, "sandboxed", status=None).returncode:
        pytest.skip("needs seccomp filters")
    trace = pgflt.trace("--allocations", "--", owners, "sandboxed")
    expected, found = answers(trace)
    assert found == expected
    assert NOT_FOLLOWED + "owners: it set a seccomp filter" in trace.result.stderr


def test_faults_inside_the_allocator_are_the_calls(anyone, owners):
    trace = anyone.trace("--allocations", "--", owners, "inside")
    named = collections.Counter((fault["allocated_in"], fault["allocation_size"])
                                for fault in trace.faults)
    # 256 pages of small blocks, less those that the heap had.
    assert named["by_small", None] >= 200
    # The header of a mapped block, and the copy of 16 pages.
    assert named["by_other_malloc", 40 << 20] >= 1
    assert named["by_realloc", 20 * PAGE] >= 15
    assert all(fault["region"] in ("[heap]", "[anon]") for fault in trace.faults
               if fault["allocated_in"])


@counts_live_faults
def test_every_way_to_start_a_program(anyone, owners):
    check(anyone.trace("--allocations", "--", owners, "execs"), probes=12)


@counts_live_faults
@pytest.mark.parametrize("flags", [[], ["-D_FORTIFY_SOURCE=2"]], ids=["plain", "fortified"])
def test_a_jump_out_of_system_finds_the_environment_as_it_was(pgflt, workload, flags):
    program = workload("owners", *OPTIMISED, "-ldl", *flags)
    check(pgflt.trace("--allocations", "--", program, "left"), probes=1)


@counts_live_faults
def test_scripts_and_children_that_close_their_descriptors(anyone, owners):
    script = anyone.folder / "script"
    script.write_text(f"#!{PYTHON} -S\nimport subprocess\n"
                      f"subprocess.run(['{owners}', 'one'], env={{}}, close_fds=True)\n")
    script.chmod(0o755)
    trace = anyone.trace("--allocations", "--", script)
    check(trace, probes=1)
    assert "ld.so" not in trace.result.stderr


@counts_live_faults
def test_run_as(root, owners):
    check(root.trace("--allocations", "--run-as", "nobody", "--", owners, "execs"), probes=12)


@counts_live_faults
def test_a_flood_of_calls_loses_nothing(pgflt, owners):
    trace = pgflt.trace("--allocations", "--", owners, "one", "flood", "calls")
    check(trace)


@heavy("time")
def test_a_lost_free_takes_the_name_away(pgflt, owners):
    output = pgflt.new_output()
    tracer = pgflt.start("trace", "--allocations", "--format", "jsonl", "-o", output, "--", owners,
                         "unheard")
    printed = tracer.stdout.readline()
    assert tracer.stdout.readline() == "ready\n"
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(tracer)
    printed += tracer.stdout.readline()
    assert tracer.stdout.readline() == "ready\n"
    tracer.send_signal(signal.SIGCONT)
    said = tracer.communicate("\n", timeout=TIMEOUT)[1]
    expected, found = answers(Trace(output.read_text()), printed)
    assert [names[-1] for names in found.values()] == [(None, None)] and len(expected) == 1
    assert "records of allocations were lost" in said


def test_a_program_that_overwrites_the_channel_harms_only_names(pgflt, owners):
    trace = pgflt.trace("--allocations", "--", owners, "one", "scribble")
    assert len(trace.where(function="probe", mode="user")) >= 1


@pytest.mark.parametrize("preload", [None, "", "libm.so.6"])
def test_the_program_sees_nothing_new(anyone, preload):
    look = "env; tr '\\0' '\\n' </proc/self/environ | grep .; ls /proc/self/fd; env -i env; exit 3"
    command = [*([] if preload is None else ["env", f"LD_PRELOAD={preload}"]), "sh", "-c", look]
    plain = anyone.run("record", "-q", "-o", "plain", "--", *command, status=3)
    followed = anyone.run("record", "-q", "-o", "followed", "--allocations", "--", *command,
                          status=3)
    assert (followed.stdout, followed.stderr) == (plain.stdout, plain.stderr)


@ALLOCATORS
def test_the_users_allocator_stays_in_force(pgflt, allocator):
    ask = ("import ctypes; c = ctypes.CDLL(None); c.malloc.restype = ctypes.c_void_p\n"
           "print([c.malloc_usable_size(ctypes.c_void_p(c.malloc(n))) for n in (1, 70, 5000)],\n"
           "      [hasattr(c, name) for name in ('mallocx', 'tc_malloc', 'mi_malloc', '_Znwm')])")
    command = [*preloading(allocator), PYTHON, "-S", "-c", ask]
    assert (pgflt.run("record", "--allocations", "--", *command).stdout ==
            pgflt.run_program(*command).stdout)


def check_unreached(trace, reason):
    _, found = answers(trace)
    assert {answer for names in found.values() for answer in names} <= {(None, None)}
    said = [line for line in trace.result.stderr.splitlines() if NOT_FOLLOWED in line]
    assert len(said) == 1 and "owners: " in said[0] and reason in said[0]
    assert "ld.so" not in trace.result.stderr and "LD_PRELOAD" not in trace.result.stderr


@pytest.mark.parametrize("flags, reason", [
    (["-static"], "static"),
    pytest.param(I386, "word size", marks=[ON_X86, heavy("32-bit libraries")]),
    (["-fsanitize=address"], "sanitizer"),
    pytest.param(["-fsanitize=thread"], "sanitizer", marks=heavy("time"))],
    ids=["static", "32-bit", "asan", "tsan"])
@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["first", "child"])
def test_a_program_out_of_reach_runs_and_is_named(pgflt, workload, flags, reason, launcher):
    program = workload("owners", *flags, "-ldl")
    if pgflt.run_program(program, "one", status=None).returncode:
        pytest.skip(f"this machine can't run what is built with {flags[0]}")
    check_unreached(pgflt.trace("--allocations", "--", *launcher, program, "one"), reason)


@heavy("time")
@counts_live_faults
@pytest.mark.parametrize("flags", [[], ["-Wl,--exclude-libs=ALL"]], ids=["exported", "hidden"])
def test_an_allocator_that_is_linked_in_lends_no_name(pgflt, workload, flags):
    program = workload("owners", library("libjemalloc_pic.a"), "-lm", "-ldl", "-lstdc++", *flags)
    trace = pgflt.trace("--allocations", "--", program, "mappings", "one")
    expected, found = answers(trace)
    expected[list(expected)[-1]] = [(None, None)]
    assert found == expected
    assert NOT_FOLLOWED + "owners: it has its allocator linked in" in trace.result.stderr


def test_a_malloc_of_the_programs_own_lends_no_name(pgflt, workload):
    program = workload("owners", WORKLOADS / "own_malloc.c", "-ldl")
    check_unreached(pgflt.trace("--allocations", "--", program, "one"), "linked in")


@heavy("time")
def test_a_sanitizer_that_is_linked_in_is_not_entered_before_its_start(pgflt, workload):
    library("libtsan.a")
    program = workload("owners", "-fsanitize=thread", "-static-libtsan", compiler="gcc")
    if pgflt.run_program(program, "one", status=None).returncode:
        pytest.skip("this machine can't run ThreadSanitizer")
    assert "linked in" in pgflt.run("record", "--allocations", "--", program, "one").stderr


def test_a_set_id_program(user, owners):
    if os.geteuid():
        pytest.skip("needs root")
    program = shutil.copy(owners, user.folder / "owners")
    os.chown(program, 1, 1)
    program.chmod(0o6755)
    check_unreached(user.trace("--allocations", "--", "env", program, "one"), "set-id")


def test_a_child_that_changes_user(root, owners):
    check_unreached(root.trace("--allocations", "--", "setpriv", f"--reuid={NOBODY}",
                               f"--regid={NOBODY}", "--clear-groups", owners, "one"), "user")


def test_a_child_in_another_pid_namespace(root, owners):
    unshare = ["unshare", "--pid", "--fork"]
    if root.run_program(*unshare, "true", status=None).returncode:
        pytest.skip("needs to make a pid namespace")
    check_unreached(root.trace("--allocations", "--", *unshare, owners, "one"), "namespace")


@counts_live_faults
def test_musl(pgflt, workload):
    if not shutil.which("musl-gcc"):
        pytest.skip("needs musl-gcc")
    program = workload("owners", compiler="musl-gcc")
    trace = pgflt.trace("--allocations", "--", program, "one", "forks")
    check(trace)


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_child_that_outlives_pgflt(pgflt, owners, end):
    rest = f"(echo ready; read line <&3; {owners} flood; env | grep -c PRELOAD) 2>&1"
    script = f"exec 3<&0; {rest} &" if end == "exit" else f"exec 3<&0; {rest}"
    tracer = pgflt.start("record", "-q", "--allocations", "--", "sh", "-c", script)
    assert tracer.stdout.readline() == "ready\n"
    if end == "kill":
        tracer.kill()
    tracer.wait(TIMEOUT)
    release(tracer)
    assert tracer.stdout.read() == "0\n"


@pytest.mark.parametrize("flags, most, status", [
    (["--allocations"], 0, 1), (["--allocations"], 1000, 0), ([], 0, 2)])
def test_check_passes_only_what_it_could_see(pgflt, owners, flags, most, status):
    pgflt.run("check", *flags, "--traced-only", "--filter", "allocated_in == by_malloc", "--max",
              f"faults={most}", "--", owners, "one", status=status)


def test_a_limit_on_files_is_an_error_and_no_signal(pgflt):
    assert "ulimit -f" in pgflt.run_program("prlimit", "--fsize=100000", pgflt.binary, "record",
                                            "--allocations", "--", "true", status=125).stderr


def test_a_trace_without_them_gives_the_cure(pgflt):
    pgflt.run("record", "-o", "plain", "--", "true")
    for words in (["--by", "allocated_in"], ["--allocations"]):
        assert "with --allocations" in pgflt.run("report", "-i", "plain", *words).stderr
    assert "--allocations" not in pgflt.run("report", "-i", "plain").stderr


def test_attaching_says_that_it_cannot(pgflt, owners):
    target = pgflt.start_waiting(owners, "await", "one")
    output = pgflt.new_output()
    result = pgflt.run("trace", "--allocations", "--format", "jsonl", "-o", output, "-p",
                       target.pid, "--for", "50ms")
    assert "allocations aren't followed" in result.stderr


def plain_name(function):
    """Without its arguments and its template's, which the two tools spell differently."""
    return re.sub(r"<.*>", "", function.split("(")[0])


@heavy("heaptrack")
def test_the_largest_sites_of_a_real_program_are_heaptracks(pgflt):
    (pgflt.folder / "labels.s").write_text("".join(f".globl s{i}\ns{i}:\n" for i in range(30000)))
    command = [need_program("llvm-mc"), "--filetype=obj", "labels.s", "-o", "labels.o"]
    pgflt.run_program(need_program("heaptrack"), "-o", "heap", *command)
    said = pgflt.run_program("heaptrack_print", "-f", next(pgflt.folder.glob("heap.*")), "-H",
                             "sizes", "-n", "4", "-s", "0", "-a", "0", "-T", "0").stdout
    largest = re.findall(r"peak memory consumed over \d+ calls from\n(llvm::.*)", said)
    sizes = {int(line.split()[0]) for line in (pgflt.folder / "sizes").read_text().splitlines()}
    blocks = [fault for fault in pgflt.trace("--allocations", "--", *command).faults
              if fault["allocation_size"] and fault["region"] in ("[heap]", "[anon]")]
    ours = collections.Counter(plain_name(fault["allocated_in"]) for fault in blocks
                               if fault["allocated_in"])
    assert largest and set(map(plain_name, largest)) <= {name for name, _ in ours.most_common(5)}
    assert {fault["allocation_size"] for fault in blocks} <= sizes
    assert max(sizes) == max(fault["allocation_size"] for fault in blocks)
