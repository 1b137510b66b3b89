"""Bad input, refusals, losses, signals, and leaving the traced program as it would be."""
import json
import os
import pty
import re
import resource
import signal
import subprocess

import pytest

from harness import (PAGE, PYTHON, TIMEOUT, Trace, counts_live_faults, heavy, needs_feature,
                     release)

pytestmark = heavy("time")
OWN_FAILURE = 125


def limit(which, soft, hard):
    return lambda: resource.setrlimit(which, (soft, hard))


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -KILL $$", 137), ("true", 0)])
def test_a_commands_status_passes_through(pgflt, script, status):
    assert pgflt.run("trace", "sh", "-c", script, status=None).returncode == status


def test_commands_that_cannot_run(pgflt):
    assert "cannot run no-such-tool" in pgflt.run("trace", "no-such-tool", status=127).stderr
    assert "Permission denied" in pgflt.run("trace", "/etc/passwd", status=126).stderr


@pytest.mark.parametrize("words, said", [
    (["-p", "2147483000"], "there is no process 2147483000"),
    (["-t", "2147483000"], "there is no thread"),
    (["-p", "12x"], "not a list of ids"),
    (["-u", "no-such-user"], "there is no user"),
    (["-G", "no/such/group"], "cgroup"),
    (["-p", "1", "-u", "root"], "another target"),
    (["-i", "x"], "both given"),
    (["--fitler", "x"], "did you mean --filter?"),
    (["--format", "xml"], "text|jsonl|csv"),
    (["-F", "some"], "all|maj|min"),
    (["--for", "soon"], "not a time"),
    (["-m", "0"], "between"),
    (["-c", "-3"], "not a whole number"),
    (["-o", "no/such/folder/file"], "cannot create"),
    (["--filter", "type =="], "column 8"),
])
def test_bad_usage_is_explained_and_runs_nothing(pgflt, words, said):
    assert said in pgflt.run("trace", *words, "--", "touch", "ran", status=OWN_FAILURE).stderr
    assert not (pgflt.folder / "ran").exists()


def test_nothing_to_trace_and_a_mistyped_command(pgflt):
    assert "nothing to trace" in pgflt.run("trace", status=OWN_FAILURE).stderr
    assert "did you mean trace?" in pgflt.run("trcae", status=OWN_FAILURE).stderr


def test_another_users_process_is_refused_with_the_remedy(root, user, workload):
    program = root.start_waiting(workload("anon"), 1, "wait")
    said = user.run("trace", "-p", program.pid, status=OWN_FAILURE).stderr
    assert f"sudo {user.binary} trace -p {program.pid}" in said


def test_a_containers_seccomp_filter(pgflt, workload):
    result = pgflt.run_program(workload("without_perf"), pgflt.binary, "trace", "touch", "ran",
                               status=OWN_FAILURE)
    assert "a seccomp filter blocks perf_event_open" in result.stderr
    assert not (pgflt.folder / "ran").exists()


def test_descriptors_are_raised_to_the_hard_limit_and_no_further(user, workload):
    program = user.start_waiting(workload("threads"), 40)
    user.run("trace", "--for", "10ms", "-p", program.pid,
             preexec_fn=limit(resource.RLIMIT_NOFILE, 64, 400 * os.cpu_count()))
    said = user.run("trace", "-p", program.pid, status=OWN_FAILURE,
                    preexec_fn=limit(resource.RLIMIT_NOFILE, 64, 64)).stderr
    assert "too few file descriptors" in said and "ulimit" in said


@counts_live_faults
def test_rings_shrink_to_the_locked_memory_allowance(user, workload):
    trace = user.trace("--", workload("anon"), 100,
                       preexec_fn=limit(resource.RLIMIT_MEMLOCK, 1 << 20, 1 << 20))
    assert "locked-memory allowance" in trace.result.stderr
    assert len(trace.where(function="write_pages")) == 100


@counts_live_faults
def test_two_tracers_of_one_user_share_the_allowance(user, workload):
    allowance = limit(resource.RLIMIT_MEMLOCK, *[(os.cpu_count() * 4 << 20) - (64 << 10)] * 2)
    program = user.start_waiting(workload("anon"), 1, "wait")
    user.attach("trace", "-p", program.pid, preexec_fn=allowance)
    trace = user.trace("--", workload("anon"), 100, preexec_fn=allowance)
    assert "locked-memory allowance" in trace.result.stderr
    assert len(trace.where(function="write_pages")) == 100


def trace_with_stopped_tracer(runner, program, ring_pages=16, **options):
    """The tracer is stopped for the whole of the program's run, so its rings must overflow."""
    output = runner.new_output()
    tracer = runner.attach("trace", "--format", "jsonl", "-o", output, "-m", ring_pages,
                           "-p", program.pid, **options)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(program)
    os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
    tracer.send_signal(signal.SIGCONT)
    said = tracer.communicate(timeout=TIMEOUT)[1]
    return Trace(output.read_text()), said


@counts_live_faults
def test_a_loss_is_counted_in_faults_and_shown_in_its_place(anyone, workload):
    program = anyone.start_waiting(workload("anon"), 20000, "wait")
    trace, said = trace_with_stopped_tracer(anyone, program)
    totals = trace.totals
    assert 20000 <= len(trace.where(function="write_pages")) + totals["lost"] < 20050
    assert sum(loss["faults"] for loss in trace.of("lost")) == totals["lost"] > 10000
    assert trace.of("lost")[0]["time_ns"] >= trace.faults[0]["time_ns"]
    assert totals["unfinished"] == 0 and totals["untraced"] < 20
    assert f"lost {totals['lost']:,} faults" in said


@needs_feature("elf")
@counts_live_faults
def test_callers_give_way_to_an_ordinary_users_faults(user, workload):
    """These faults fit in 1 MiB, and their copies of the stack in neither that nor 2 MiB."""
    program = user.start_waiting(workload("anon"), 5000, "wait")
    trace, said = trace_with_stopped_tracer(user, program, ring_pages=(1 << 20) // PAGE)
    if "to fit the locked-memory allowance" in said:
        pytest.skip("needs rings of 1 MiB")
    assert len(trace.where(caller="write_pages")) == 5000 and trace.totals["lost"] == 0
    dropped = re.search(r"no caller was sought beyond the code that faulted for ([\d,]+)", said)
    assert 1000 < int(dropped[1].replace(",", "")) < 5050
    assert "thinned-stacks" in trace.totals["gaps"]


@needs_feature("elf")
def test_callers_take_no_descriptor_where_those_are_short(user, workload):
    """Faults and mappings take four for each thread and CPU, and copies would take a fifth."""
    program = user.start_waiting(workload("threads"), 100)
    room = limit(resource.RLIMIT_NOFILE, *[101 * 4 * os.cpu_count() + 80] * 2)
    user.run("record", "--for", "10ms", "-p", program.pid, preexec_fn=room)


def test_a_loss_is_counted_on_an_old_kernel(pgflt, workload):
    shim = workload("old_kernel", "-shared", "-fPIC", "-ldl")
    program = pgflt.start_waiting(workload("anon"), 20000, "wait")
    trace, said = trace_with_stopped_tracer(
        pgflt, program, env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert 20000 <= len(trace.where(function="write_pages")) + trace.totals["lost"] < 20050
    assert trace.totals["lost"] > 10000 and trace.of("lost") and "lost" in said


@needs_feature("elf")
def test_a_stalled_reader_costs_counted_losses(pgflt, workload):
    faults = 400000 + 80000 * os.cpu_count()
    tracer = pgflt.start("trace", "--", workload("storm"), faults, 1)
    tracer.stdout.readline()
    text = tracer.stderr.read()
    assert tracer.wait() == 0
    lost = sum(int(count.replace(",", "")) for count in re.findall(r"LOST ([\d,]+) fault", text))
    assert lost > 0 and faults <= text.count("@storm_pages+") + lost < faults + 100


def test_a_closed_pipe_ends_quietly(pgflt, workload):
    tracer = pgflt.start("trace", "-o", "-", "--", workload("storm"), 1000000000, 1)
    tracer.stdout.readline()
    tracer.stdout.close()
    assert tracer.stderr.read() == "" and tracer.wait(TIMEOUT) == 0


def test_a_full_disk_is_an_error(pgflt, workload):
    said = pgflt.run("trace", "-o", "/dev/full", workload("anon"), status=OWN_FAILURE).stderr
    assert "No space left" in said


def test_ctrl_c_reaches_the_command_once_and_the_summary_follows(pgflt):
    script = ("import signal, sys\n"
              "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
              "print('ready', flush=True)\n"
              "signal.sigwait([signal.SIGINT])\n"
              "sys.exit(4 if signal.sigtimedwait([signal.SIGINT], 0.2) else 3)")
    ours, theirs = pty.openpty()
    tracer = pgflt.start_program("setsid", "--ctty", "--wait", pgflt.binary, "trace", "-s",
                                 "--", PYTHON, "-c", script, stdin=theirs)
    assert tracer.stdout.readline() == "ready\n"
    os.write(ours, b"\x03")
    said = tracer.communicate(timeout=TIMEOUT)[1]
    os.close(ours)
    os.close(theirs)
    assert tracer.returncode == 3 and re.search(r"python3/\d+ +\d+", said)


def test_a_signal_to_pgflt_alone_is_passed_on(pgflt):
    tracer = pgflt.start("trace", "-s", "--", "sh", "-c", "echo ready; exec sleep 100")
    assert tracer.stdout.readline() == "ready\n"
    tracer.terminate()
    assert "p99" in tracer.communicate(timeout=TIMEOUT)[1]
    assert tracer.returncode == 128 + signal.SIGTERM


def test_the_command_inherits_nothing_from_pgflt(anyone):
    script = ("grep -E '^(Sig[BIC]|Umask|NoNewPrivs)' /proc/self/status; cat /proc/self/limits; "
              "ls /proc/self/fd; env | sort; readlink /proc/self/ns/mnt; ps -o sid= -p $$ || true")

    def unusual():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 4000))
        os.close(0)

    plain = anyone.run_program("bash", "-c", script, preexec_fn=unusual)
    traced = anyone.run("trace", "-o", "out", "--", "bash", "-c", script, preexec_fn=unusual)
    assert traced.stdout == plain.stdout and "SigIgn" in plain.stdout


def test_hostile_names_stay_text(pgflt, workload):
    program = os.path.join(bytes(pgflt.folder), b"=\x1b[2J\xff\n\"\xc2\x9b,")
    subprocess.run(["cp", workload("anon"), program], check=True)
    outputs = {}
    for output_format in ("text", "jsonl", "csv"):
        pgflt.run("trace", "-S" if output_format == "text" else "-v", "--format", output_format,
                  "-o", "out", "--", os.fsdecode(program), 2, errors="replace")
        outputs[output_format] = (pgflt.folder / "out").read_bytes().decode("utf-8")
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", outputs[output_format])
    assert r'=\x1b[2J\xff\x0a"\xc2\x9b,/' in outputs["text"]
    assert json.loads(outputs["jsonl"].split("\n")[0])["comm"] == '=\x1b[2J\\xff\n"\x9b,'
    assert ',"\'=' in outputs["csv"]


def test_output_never_goes_through_another_users_link(root, user):
    (root.folder / "precious").write_text("kept")
    user.run_program("ln", "-s", "precious", "planted")
    assert "link" in root.run("trace", "-o", "planted", "true", status=OWN_FAILURE).stderr
    assert (root.folder / "precious").read_text() == "kept"
