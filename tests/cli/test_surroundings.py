"""Namespaces, other tracers and floods of mappings, none of which may falsify a trace."""
import os
import signal

import pytest

from harness import TIMEOUT, Trace, release


def need_namespace(root, *flags):
    if root.run_program("unshare", *flags, "true", status=None).returncode:
        pytest.skip(f"unshare {' '.join(flags)} is refused")
    return ["unshare", *flags]


def test_threads_outside_the_pid_namespace_are_not_taken_for_one(root, workload, cgroup):
    unshare = need_namespace(root, "--pid", "--fork", "--kill-child", "--mount-proc")
    output = root.new_output()
    tracer = root.start_program(*unshare, root.binary, "trace", "--format", "jsonl", "-o", output,
                                "-G", cgroup, "--", "head", "-n1")
    assert "tracing" in tracer.stderr.readline()
    root.run_program("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; "
                                 f"{workload('slow')} & {workload('storm')} 8000 4; wait")
    release(tracer)
    assert tracer.wait(TIMEOUT) == 0
    trace = Trace(output.read_text())
    assert trace.totals["minor"] > 8000 and trace.totals["unfinished"] == 0
    assert set(trace.count_by("pid")) == set(trace.count_by("region")) == {None}


def test_a_shifted_clock_is_refused(root, workload):
    unshare = need_namespace(root, "--time", "--fork", "--monotonic", "1000")
    result = root.run_program(*unshare, root.binary, "trace", "--", workload("anon"), status=125)
    assert "time namespace" in result.stderr


def test_two_tracers_of_one_process_each_account_for_every_fault(root, workload):
    program = root.start_waiting(workload("anon"), 3000, "wait")
    outputs = [root.new_output(), root.new_output()]
    tracers = [root.attach("trace", "--format", "jsonl", "-o", output, "-p", program.pid)
               for output in outputs]
    release(program)
    for tracer, output in zip(tracers, outputs):
        assert tracer.wait(TIMEOUT) == 0
        totals = Trace(output.read_text()).totals
        assert 3000 <= totals["minor"] + totals["lost"] < 3100


def test_lost_mappings_name_nothing_wrongly(pgflt, workload):
    program = pgflt.start_waiting(workload("remapper"), 40000)
    os.sched_setaffinity(program.pid, {min(os.sched_getaffinity(0))})
    output = pgflt.new_output()
    tracer = pgflt.attach("trace", "--format", "jsonl", "-o", output, "-p", program.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(program)
    program.wait()
    tracer.send_signal(signal.SIGCONT)
    assert "records of mappings were lost" in tracer.communicate(timeout=TIMEOUT)[1]
    trace = Trace(output.read_text())
    # The last that pgflt heard of this address, it was anonymous memory.
    assert set(trace.count_by("region", address=program.stdout.readline().strip())) == {None}
