"""Why faults were slow, on workloads that are built to wait. The guests have the other causes."""
import collections
import json
import os
import pathlib
import re
import resource

import pytest

from engines import ENGINES, need_bpf, on_engine
from harness import PROJECT, Trace, counts_live_faults, need_program, release

SLOW_NS = 50_000
CAUSE_FIELDS = ("cause", "runqueue_ns", "throttled_ns", "holder", "holder_call")


@pytest.fixture(params=ENGINES)
def tracer(request, root):
    return on_engine(root, request.param)


@pytest.fixture
def limited(root):
    """The words that run a command in a cgroup with 64 MiB."""
    for parent, limit in (("memory", "memory.limit_in_bytes"), ("", "memory.max")):
        folder = pathlib.Path("/sys/fs/cgroup", parent, f"pgflt-causes-{os.getpid()}")
        if (folder.parent / "cgroup.procs").exists() and os.access(folder.parent, os.W_OK):
            folder.mkdir()
            if (folder / limit).exists():
                break
            folder.rmdir()
    else:
        pytest.skip("needs a writable memory cgroup")
    (folder / limit).write_text("64M")
    yield ("sh", "-c", f'echo 0 >{folder}/cgroup.procs && exec "$@"', "sh")
    root.clean_up()
    folder.rmdir()


def held_ns(fault):
    return fault["duration_ns"] + (fault["throttled_ns"] or 0)


def touches(trace):
    """The workload's slow faults, in its own code or inside its read() of new memory."""
    return [fault for fault in trace.where(comm="delays") if fault["cause"] and (
        fault["function"] == "touch" or (fault["mode"], fault["region"]) == ("kernel", "[anon]"))]


def share(faults, **fields):
    """Of their time. That spent queued for a CPU is left out, as the machine may be busy."""
    times = collections.Counter()
    for fault in faults:
        if fault["cause"] != "preempted":
            times[all(fault[name] == value for name, value in fields.items())] += held_ns(fault)
    return times[True] / (times.total() or 1)


# Whether the two threads meet at all is up to the scheduler.
@counts_live_faults
@pytest.mark.parametrize("mode, cause, call", [
    ("mprotect", "mmap-lock", "mprotect"), ("kernel", "mmap-lock", "mprotect"),
    ("fork", "mmap-lock", "clone"), ("unmap", "mmap-lock", "munmap"),
    ("punch", "fs-lock", "fallocate")])
def test_a_lock_and_its_holder_are_named(tracer, workload, mode, cause, call):
    size = [] if mode in ("punch", "fork") else [64]
    trace = tracer.trace("--", workload("delays"), mode, *size)
    own = json.loads(trace.result.stdout)
    # A punch holds its lock briefly, so one stall of a busy machine is a large share beside it.
    assert share(touches(trace), cause=cause, holder=f"holder/{own['holder']}",
                 holder_call=call) >= (0.7 if mode == "punch" else 0.9)


@counts_live_faults
def test_a_wait_for_the_lock_is_no_wait_for_the_page(anyone, workload):
    faults = [fault for fault in anyone.trace("--", workload("delays"), "cached", 64).faults
              if fault["function"] == "touch" and fault["blocked_ns"]]
    assert faults and {fault["cause"] for fault in faults} <= {"mmap-lock", "unknown", "preempted",
                                                               None}
    assert {fault["kind"] for fault in faults if fault["cause"] == "mmap-lock"} <= {"file"}


@counts_live_faults
def test_a_thread_that_only_queued_is_not_the_holder(tracer, workload):
    faults = touches(tracer.trace("--", workload("delays"), "queued", 64))
    longest = max(faults, key=held_ns)
    assert longest["cause"] == "mmap-lock"
    assert longest["holder_call"] in (None, "madvise")


@counts_live_faults
def test_a_holder_has_its_number_in_a_pid_namespace(tracer, workload):
    unshare = (need_program("unshare"), "--pid", "--fork", "--mount-proc")
    if tracer.run_program(*unshare, "true", status=None).returncode:
        pytest.skip("this machine refuses a pid namespace")
    result = tracer.run_program(*unshare, tracer.binary, "trace", "--format", "jsonl", "-o", "out",
                                "--", workload("delays"), "mprotect", 64)
    faults = touches(Trace((tracer.folder / "out").read_text()))
    assert share(faults, holder=f"holder/{json.loads(result.stdout)['holder']}") >= 0.9


@counts_live_faults
@pytest.mark.parametrize("mode, cause", [("disk", "disk"), ("ahead", "disk"),
                                         ("uffd", "userfault"), ("huge", "huge-page")])
def test_other_waits_have_their_cause_and_no_holder(tracer, workload, mode, cause):
    if cause == "disk":
        need_bpf(tracer)  # On either engine, to see the disk wake it.
    trace = tracer.trace("--", workload("delays"), mode)
    if mode == "huge" and all(fault["page_size"] < 1 << 20 for fault in touches(trace)):
        pytest.skip("the kernel gave no huge pages")
    assert share(touches(trace), cause=cause, holder=None) >= 0.9
    for fault in trace.faults:
        if fault["duration_ns"] is not None:
            assert (fault["cause"] is not None) == (held_ns(fault) >= SLOW_NS)
            assert (fault["runqueue_ns"] or 0) <= fault["duration_ns"]


@counts_live_faults
def test_a_wait_for_disk_on_a_busy_cpu_is_the_kernels_own_wait_for_that(tracer, workload):
    need_bpf(tracer)
    trace = tracer.trace("--", workload("delays"), "busy_disk", 1)
    faults, own = touches(trace), json.loads(trace.result.stdout)
    queued_ns = sum(fault["runqueue_ns"] for fault in faults)
    assert {fault["type"] for fault in faults} == {"major"}
    assert 0.5 * own["queued_ns"] <= queued_ns <= 1.1 * own["queued_ns"] + 1_000_000
    assert {fault["cause"] for fault in faults
            if fault["runqueue_ns"] > fault["duration_ns"] / 2} == {"preempted"}


@counts_live_faults
def test_major_faults_that_are_mostly_reclaim(tracer, workload, limited):
    faults = touches(tracer.trace("--", *limited, workload("delays"), "displace", 8, 80))
    assert share(faults, type="major", cause="cgroup-reclaim") > 0.5
    assert share(faults, cause="disk") == 0


@counts_live_faults
def test_a_recording_keeps_the_evidence(tracer, workload):
    own = json.loads(tracer.run("record", "-o", "saved", "--", workload("delays"),
                                "mprotect", 64).stdout)
    tracer.run("record", "-i", "saved", "-o", "chosen", "--filter", "cause == mmap-lock")
    faults = touches(tracer.trace("-i", "chosen"))
    assert share(faults, holder=f"holder/{own['holder']}", holder_call="mprotect") >= 0.9
    assert sum(map(held_ns, faults)) <= own["slow_ns"]


@pytest.mark.parametrize("flags", [["--no-causes"], ["--light"]])
def test_causes_can_be_left_out(tracer, workload, flags):
    trace = tracer.trace(*flags, "--", workload("slow"))
    assert {fault[name] for fault in trace.faults for name in CAUSE_FIELDS} == {None}


@counts_live_faults
def test_causes_give_way_to_threads_where_descriptors_are_few(root, workload):
    limit = 128 + 13 * 10 * os.cpu_count()
    program = root.start_waiting(workload("threads"), 12)
    tracer = root.attach("trace", "--engine", "perf", "--format", "jsonl", "-o", "out",
                         "-p", program.pid, preexec_fn=lambda: resource.setrlimit(
                             resource.RLIMIT_NOFILE, (limit, limit)))
    release(program)
    assert tracer.wait() == 0
    faults = Trace((root.folder / "out").read_text()).where(function="early_thread")
    assert [fault["throttled_ns"] for fault in faults] == [None] * 12 * 50


def test_an_older_recording_has_none(pgflt):
    trace = pgflt.trace("-i", PROJECT / "tests/recordings/kinds.data")
    assert any((fault["duration_ns"] or 0) >= SLOW_NS for fault in trace.faults)
    assert {fault[name] for fault in trace.faults for name in CAUSE_FIELDS} == {None}


@pytest.mark.parametrize("mode, provable", [
    ("mprotect", {"mmap-lock"}), ("punch", set()), ("disk", {"disk"}), ("uffd", {"userfault"}),
    ("huge", {"huge-page"})])
def test_an_ordinary_user_is_told_only_what_can_be_proved(user, workload, mode, provable):
    faults = touches(user.trace("--", workload("delays"), mode, 16 if mode != "huge" else 0))
    causes = {fault["cause"] for fault in faults}
    assert causes <= provable | {"unknown", "preempted"}
    assert {(fault["holder"], fault["throttled_ns"]) for fault in faults} <= {(None, None)}
    assert all(fault["runqueue_ns"] is None for fault in faults if fault["blocked_ns"])
    assert mode != "uffd" or share(faults, cause="userfault") >= 0.9


def test_a_kernel_with_other_names_gives_unknown_and_doctor_says_so(tracer, workload):
    names = pathlib.Path("/proc/kallsyms").read_text()
    (tracer.folder / "names").write_text(re.sub(r"rwsem_down_\w+_slowpath", "await_lock", names))
    trace = tracer.trace("--kallsyms", "names", "--", workload("delays"), "mprotect", 64)
    assert {fault["cause"] for fault in touches(trace)} - {"preempted"} == {"unknown"}

    def said(script):
        words = ("unshare", "-m", "sh", "-c", script + ' exec "$@"', "sh", tracer.binary)
        report = json.loads(tracer.run_program(*words, "doctor", "--format", "json").stdout)
        return next(check for check in report["checks"] if check["id"] == "causes")

    if tracer.engine == "perf":
        assert said("")["available"] is True
        renamed = said("mount --bind names /proc/kallsyms &&")
        assert renamed["available"] is False and renamed["detail"].endswith(": mmap-lock")
