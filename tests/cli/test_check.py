"""`check`: 0 within budget, 1 over it, 2 when it cannot be sure, and never a false 0."""
import json
import os
import resource
import shutil

import pytest

from harness import PYTHON, TIMEOUT, counts_live_faults, heavy, needs_feature, release

RT = ["--thread", "rt-loop", "--after", "50ms"]
# The program's own incidental faults stay under this, and each step of these tests goes far over.
WORKER = ["--thread", "worker", "--max", "faults=50"]


def check(runner, *words, status, **options):
    """The verdict as JSON. `status` may be a tuple of those that are right."""
    output = runner.new_output()
    result = runner.run("check", "--format", "json", "-o", output, *words, status=None, **options)
    verdict = json.loads(output.read_text())
    assert result.returncode in (status if isinstance(status, tuple) else (status,)), verdict
    assert verdict["verdict"] == ["within", "over", "unsure"][result.returncode]
    assert verdict["reasons"] or result.returncode != 2
    return verdict


def holds(figure, truth):
    return figure["at_least"] <= truth and (figure["at_most"] is None or truth <= figure["at_most"])


@pytest.fixture
def realtime(anyone, workload):
    """The program, for which a small stack keeps mlockall within an ordinary user's allowance."""
    allowance = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if not anyone.is_root and 0 <= allowance < 8 << 20:
        pytest.skip("an ordinary user may not lock 8 MiB")
    return ["prlimit", "--stack=262144", workload("realtime")]


@counts_live_faults
@pytest.mark.parametrize("mode, status, hidden", [
    ("clean", 0, 0), ("populate", 1, 256), ("populate-last", (1, 2), 256)])
def test_a_real_time_thread(anyone, realtime, mode, status, hidden):
    verdict = check(anyone, "--max", "faults=0", *RT, "--", *realtime, mode, status=status)
    assert verdict["threads"] == 1 and verdict["faults"]["traced"] == 0
    assert verdict["faults"]["at_most"] == hidden


@counts_live_faults
@needs_feature("elf")
def test_a_breach_prints_the_faults_with_their_stacks(anyone, realtime):
    said = anyone.run("check", "--max", "faults=0", *RT, "--", *realtime, "fork", status=1).stderr
    lines = said[said.index("50 faults stalled for"):].splitlines()
    assert "Over budget." in said
    assert "rt-loop/" in lines[1] and "realtime@control_step+" in lines[1]
    assert "realtime@control_step+" in lines[2]


@counts_live_faults
@pytest.mark.parametrize("mode, status", [("clean", 0), ("populate-last", (1, 2))])
@pytest.mark.parametrize("script", ['/bin/true; "$@"; exit', 'sh -c \'"$@"; exit\' sh "$@"; exit'])
@heavy("time")
def test_a_program_that_a_script_runs_and_reaps(pgflt, workload, script, mode, status):
    if not pgflt.is_root:
        pytest.skip("needs root, to lock a default stack")
    # A slow reading of the counters can leave the shells' own hidden faults under suspicion.
    verdict = check(pgflt, "--max", "faults=100", *RT, "--", "sh", "-c", script, "sh",
                    workload("realtime"), mode, status=status)
    assert holds(verdict["faults"], 0 if mode == "clean" else 256)


def test_a_parent_that_never_waits_leaves_it_unsure(pgflt, workload):
    program = ("import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
               "gone, held = os.pipe(); os.set_inheritable(held, True)\n"
               "os.fork() or os.execv(sys.argv[1], sys.argv[1:])\n"
               "os.close(held); os.read(gone, 1)")
    check(pgflt, *WORKER, "--", "/usr/bin/python3", "-c", program, workload("stages"),
          "name=worker", "sleep=100", "populate=200", status=(1, 2))


@pytest.mark.parametrize("steps", [
    "populate=200", "populate=200 linger=100", "read=200", "populate=200 name=other",
    "sleep=100 populate=200 exec=/bin/true", "name=other sleep=50 name=worker touch=200"])
def test_no_way_of_ending_hides_faults(anyone, workload, steps):
    verdict = check(anyone, *WORKER, "--", workload("stages"), "name=worker", *steps.split(),
                    status=(1, 2))
    assert verdict["faults"]["at_most"] is None or verdict["faults"]["at_most"] >= 200


@pytest.mark.parametrize("steps", [
    "touch=500 name=worker touch=5", "name=worker sleep=500 name=other touch=500",
    "populate=500 sleep=500 name=worker", "name=worker helper=500 sleep=500"])
@heavy("time")
def test_what_is_outside_the_scope_is_not_charged(anyone, workload, steps):
    status = (0, 2) if "helper" in steps else 0
    verdict = check(anyone, *WORKER, "--", workload("stages"), *steps.split(), status=status)
    assert verdict["faults"]["at_least"] < 50


@counts_live_faults
@heavy("time")
def test_after_counts_from_the_naming(pgflt, workload):
    steps = [workload("stages"), "sleep=700", "name=worker", "touch=100", "sleep=1200", "touch=7"]
    verdict = check(pgflt, "--max", "faults=6", "--thread", "work*", "--after", "600ms", "--",
                    *steps, status=1)
    assert verdict["offenders"][0]["faults"] == 7


@counts_live_faults
@heavy("time")
def test_after_without_a_thread_counts_from_the_start(pgflt, workload):
    words = ["--max", "faults=50", "--after", "1s", "--", workload("stages")]
    check(pgflt, *words, "touch=100", "populate=100", "sleep=1200", status=0)
    check(pgflt, *words, "sleep=1200", "populate=100", status=1)


@counts_live_faults
def test_the_whole_run_is_counted_exactly(anyone, workload):
    words = ["--", workload("stages"), "touch=1000", "populate=1000"]
    faults = check(anyone, "--max", "faults=2500,major=100,stall=1000s", *words, status=0)["faults"]
    assert 2000 < faults["at_least"] == faults["at_most"]
    assert check(anyone, "--max", "faults=1999", *words, status=1)["faults"]["traced"] < 1999


@counts_live_faults
@needs_feature("elf")
def test_major_and_stall(pgflt, workload):
    verdict = check(pgflt, "--max", "major=63", "--", workload("kinds"), status=1)
    assert verdict["offenders"][0]["example"]["function"] == "read_cold_file"
    assert verdict["offenders"][0]["major"] == 64
    verdict = check(pgflt, "--max", "stall=10us", "--", workload("anon"), 5000, status=1)
    assert verdict["stall_ns"]["traced"] > 10000


def test_a_stall_that_was_not_timed_does_not_pass(pgflt, workload):
    check(pgflt, "--light", "--max", "stall=10us", "--", workload("anon"), 5000, status=2)
    check(pgflt, "--no-causes", "--thread", "worker", "--max", "stall=100ms", "--",
          workload("stages"), "name=worker", "sleep=200", "populate=200", status=(1, 2))


@pytest.mark.parametrize("words, reason", [
    ("--thread nobody -- true", "no thread's name matched 'nobody'"),
    ("--thread a-name-that-is-too-long -- true", "15 bytes"),
    ("--after 1000s -- true", "nothing was judged"),
    ("-D 1000000 -- true", "nothing was judged"),
    ("-- false", "failed, with status 1"),
    ("-c 10 -- true", "sampled"),
    ("--max-events 3 -- true", "--max-events"),
    ("--light --filter type==unfinished -- true", "asks for unfinished faults")])
def test_reasons_not_to_be_sure(pgflt, words, reason):
    verdict = check(pgflt, "--max", "faults=1000000", *words.split(), status=2)
    assert reason in " ".join(verdict["reasons"])


def test_a_failed_or_missing_command_is_unsure_whatever_it_spent(pgflt):
    check(pgflt, "--max", "faults=0", "--", "sh", "-c", "kill -SEGV $$", status=2)
    pgflt.run("check", "--max", "faults=0", "--", "no-such-program", status=2)


def test_lost_events_are_unsure(pgflt, workload):
    script = f"kill -STOP $PPID; {workload('storm')} 20000 1; kill -CONT $PPID"
    verdict = check(pgflt, "--max", "faults=1000000", "-m", 1, "--", "sh", "-c", script, status=2)
    assert verdict["totals"]["lost"] and "lost" in verdict["reasons"][0]


@counts_live_faults
@needs_feature("elf")
def test_a_filter_judges_only_traced_faults_and_says_so(pgflt, workload):
    words = ["--filter", "function == touch_pages", "--", workload("stages"), "touch=30",
             "populate=500"]
    assert "Only traced faults" in pgflt.run("check", "--max", "faults=30", *words).stderr
    check(pgflt, "--max", "faults=29", *words, status=1)


@counts_live_faults
@pytest.mark.parametrize("options, expression, habit, as_root", [
    ("", "kind == cow-copy", "child_writes", 1),
    ("", "kind == zero", "read_then_write", 1),
    ("", "released_by == munmap", "unmap_in_rounds", 1),
    ("", "kind == cow", "child_writes", 2),
    ("--light", "kind == cow-copy", "child_writes", 2),
    ("--light", "refault", "advise_in_rounds", 2),
    ("--light", "duration > 0", "file_once", 2),
    ("--light", "!(duration == 0 || type == major)", "read_then_write", 1)])
def test_what_a_filter_cannot_decide_does_not_pass(anyone, workload, options, expression, habit,
                                                   as_root):
    (anyone.folder / "data").write_bytes(bytes(1 << 20))
    check(anyone, *options.split(), "--max", "faults=20", "--filter", expression, "--",
          workload("habits"), habit, status=as_root if anyone.is_root else (1, 2))


def test_an_ordinary_user_cannot_rule_out_faults_in_the_kernel(user, workload):
    words = ["--max", "faults=200", "--", workload("stages"), "read=300"]
    verdict = check(user, "--filter", "mode == kernel", *words, status=2)
    assert "kernel mode" in verdict["reasons"][0]
    check(user, "--filter", "mode == user", *words, status=0)


LARGE_READ = ["name=reader", "read=5000"]


@pytest.mark.parametrize("limit, expression", [
    ("faults=1000", "comm == reader"), ("faults=1000", "kind == anon"),
    ("faults=1000", "type == minor"), ("faults=1000", "access == write"),
    ("faults=1000", "object != stages"), ("stall=500us", "comm == reader")])
def test_a_filter_passes_nothing_that_was_spent_in_a_system_call(anyone, workload, limit,
                                                                 expression):
    check(anyone, "--max", limit, "--filter", expression, "--", workload("stages"), *LARGE_READ,
          status=1 if anyone.is_root else (1, 2))


@pytest.mark.parametrize("pages, status", [(5000, 2), (1, 0)])
def test_many_execs_excuse_no_large_read(user, workload, pages, status):
    script = f'for i in $(seq 100); do env true; done; "$0" name=reader read={pages}'
    check(user, "--max", "faults=200", "--filter", "comm == reader", "--", "sh", "-c", script,
          workload("stages"), status=status)


@pytest.mark.parametrize("words", [["weight > 0"], ["comm == reader", "--traced-only"],
                                   ["object == stages"], ["type == major"]])
def test_hidden_faults_that_are_not_judged_leave_a_pass(user, workload, words):
    check(user, "--max", "faults=1000", "--filter", *words, "--", workload("stages"), *LARGE_READ,
          status=0)


@pytest.mark.parametrize("expression", ["type == major", 'file ~ "*/data"'])
def test_waits_inside_a_system_call_count_for_major(anyone, expression):
    script = """if True:
        import mmap, os
        data = os.open("data", os.O_RDWR | os.O_CREAT)
        os.write(data, bytes(40 * mmap.PAGESIZE))
        os.fsync(data)
        os.posix_fadvise(data, 0, 0, os.POSIX_FADV_DONTNEED)
        pages = mmap.mmap(data, 0, prot=mmap.PROT_READ)
        pages.madvise(mmap.MADV_RANDOM)
        os.write(os.memfd_create("copy"), pages)
    """
    check(anyone, "--max", "major=20", "--filter", expression, "--", PYTHON, "-c", script,
          status=1 if anyone.is_root else 2)


def test_conditions_that_rule_each_other_out_do_not_pass(pgflt):
    words = ["check", "--max", "faults=0", "--filter", "type == minor && type == major"]
    pgflt.run("record", "--", "true")
    for source in ["--", "true"], ["-i", "pgflt.data"]:
        assert "rule each other out" in pgflt.run(*words, *source, status=125).stderr


@needs_feature("elf")
def test_a_stripped_program_may_hold_the_function(pgflt, workload):
    words = ["--max", "faults=50", "--filter", "function == write_pages"]
    stripped = ["--", workload("anon", "-s"), 100]
    verdict = check(pgflt, *words, *stripped, status=2)
    assert verdict["faults"]["at_most"] >= 100 and "tests function" in verdict["reasons"][-1]
    assert verdict["totals"]["matched"] == 0
    check(pgflt, "--max", "faults=500", *words[2:], *stripped, status=2)
    check(pgflt, *words, "--filter", "object == libc.so.6", "--", workload("anon"), 100, status=0)


def test_a_program_that_escapes_tracing_is_unsure(root, user, workload):
    program = shutil.copy(workload("stages"), root.folder)
    os.chmod(program, 0o4755)
    check(user, "--thread", "*", "--max", "faults=1000", "--", program, "sleep=300", "touch=2000",
          status=(1, 2))


@pytest.mark.parametrize("steps, status", [("touch=5", 0), ("populate=200", 1)])
@pytest.mark.parametrize("by", ["-p", "-t"])
def test_attached_a_threads_past_is_set_aside(anyone, workload, by, steps, status):
    target = anyone.start_waiting(workload("stages"), "name=worker", "touch=300", "populate=300",
                                  "wait", steps, "wait")
    worker, = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    checker = anyone.attach("check", *WORKER, by, target.pid if by == "-p" else worker)
    release(target)
    assert target.stdout.readline() == "ready\n"
    checker.terminate()
    said = checker.communicate(timeout=TIMEOUT)[0]
    assert checker.returncode == status, said


@counts_live_faults
def test_a_recording_is_judged_as_far_as_it_can_be(pgflt, workload):
    pgflt.run("record", "-g", "--no-causes", "--", workload("stages"), "name=worker", "touch=100",
              "populate=500")
    saved = ["-i", "pgflt.data"]
    check(pgflt, *saved, "--max", "faults=1000,major=100,stall=1000s", status=0)
    check(pgflt, *saved, "--max", "faults=599", status=1)
    for limit, status in (99, 1), (300, 2), (1000, 0):
        check(pgflt, *saved, "--thread", "worker", "--max", f"faults={limit}", status=status)


def test_recordings_that_cannot_pass(pgflt, workload):
    generous = ["-i", "pgflt.data", "--max", "faults=1000000"]
    pgflt.run("record", "--", "false", status=1)
    check(pgflt, *generous, status=2)
    pgflt.run("record", "-e", "major-faults", "--", "true")
    check(pgflt, *generous, status=2)
    pgflt.run("record", "--no-inherit", "--", workload("stages"), "name=worker", "touch=100")
    check(pgflt, *generous, "--thread", "worker", status=2)
    pgflt.run("record", "--", "true")
    path = pgflt.folder / "pgflt.data"
    os.truncate(path, path.stat().st_size - 1)
    check(pgflt, *generous, "--filter", "weight > 0", status=2)


def test_perfs_file_has_no_count_of_hidden_faults(pgflt, workload):
    pgflt.run_program("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "faults", "-c1",
                      "-d", "-o", "perf.data", "--", workload("anon"), 200)
    saved = ["-i", "perf.data"]
    check(pgflt, *saved, "--max", "faults=199", status=1)
    check(pgflt, *saved, "--max", "faults=1000", status=2)
    check(pgflt, *saved, "--max", "faults=1000", "--filter", "weight > 0", status=0)
    assert check(pgflt, *saved, "--max", "faults=1000", "--traced-only", status=0)["traced_only"]
    check(pgflt, *saved, "--max", "major=0", "--filter", "weight > 0", status=2)


@counts_live_faults
@needs_feature("elf")
def test_a_baseline_sets_the_limits(pgflt, workload):
    anon = workload("anon")
    pgflt.run("record", "-o", "base", "--", anon, 5000)
    pgflt.run("record", "-o", "new", "--", anon, 6000)
    own = ["--baseline", "base", "--filter", "function == write_pages"]
    assert check(pgflt, *own, "--", anon, 5500, status=0)["faults"]["limit"] == 5500
    check(pgflt, *own, "--", anon, 5501, status=1)
    check(pgflt, *own, "--tolerance", "0%", "-i", "base", status=0)
    check(pgflt, "--baseline", "base", "-i", "new", status=1)
    check(pgflt, *own, "--tolerance", "25%", "-i", "new", status=0)
    check(pgflt, *own, "--tolerance", "25%", "--max", "faults=100", "-i", "new", status=1)
    os.truncate(pgflt.folder / "base", 2000)
    assert "baseline" in check(pgflt, "--baseline", "base", "-i", "new", status=2)["reasons"][0]


@pytest.mark.parametrize("options", [[], ["--no-inherit"]], ids=["followed", "left-out"])
def test_a_filter_on_the_pid_of_a_child(pgflt, workload, options):
    script = f"{workload('anon')} 500 & echo $!; wait"
    said = pgflt.run("record", *options, "--", "sh", "-c", script)
    check(pgflt, "-i", "pgflt.data", "--max", "faults=100", "--filter",
          f"pid == {said.stdout.split()[0]}", status=2 if options else 1)


def test_a_closed_pipe_does_not_change_the_verdict(pgflt):
    reader, writer = os.pipe()
    os.close(reader)
    pgflt.run("check", "--max", "faults=0", "-o", "-", "--", "true", stdout=writer, status=1)
    os.close(writer)


@pytest.mark.parametrize("words, message", [
    ("", "no budget"), ("--max fault=1", "not a limit"), ("--max faults", "not a limit"),
    ("--max faults=1,00", "not a limit"), ("--max stall=5", "needs a unit"),
    ("--max stall=0x10", "needs a unit"),
    ("--max faults=1 --after 50", "needs a unit"), ("--max faults=1 --tolerance 5%", "--baseline"),
    ("--baseline x --tolerance 0.1", "percentage"), ("--baseline missing", "missing")])
def test_bad_usage(pgflt, words, message):
    result = pgflt.run("check", *words.split(), "--", "touch", "ran", status=125)
    assert message in result.stderr and not (pgflt.folder / "ran").exists()
