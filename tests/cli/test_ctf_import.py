"""-i on LTTng's traces: two real ones, and generated ones for what those lack."""
import json
import os
import shutil

import pytest

from ctf_traces import Generated, babeltrace
from harness import needs_feature

pytestmark = needs_feature("ctf")

MS = 1_000_000
HANDLER, PINNER = -0x1000000, -0x2000000  # Two callers of handle_mm_fault.


def in_area(trace, start):
    return [fault for fault in trace.faults if int(fault["address"], 16) >> 22 == start >> 22]


@pytest.mark.parametrize("name, user, kernel, pid", [("plain", 2128, 64, 159),
                                                     ("ctx", 2127, 62, 171)])
def test_the_real_traces_give_their_workloads_answers(pgflt, corpus, name, user, kernel, pid):
    trace = pgflt.trace("-i", corpus / "lttng" / name)
    assert trace.count_by("mode") == {"user": user, "kernel": kernel}

    def story(start):
        return [(fault["tid"], fault["mode"], fault["access"], fault["refault"])
                for fault in in_area(trace, start)
                if (fault["pid"], fault["comm"]) == (pid, "pfwork")]

    read, write = (pid, "user", "read", False), (pid, "user", "write", False)
    assert story(0x10000000) == [write] * 1000
    assert story(0x20000000) == [read] * 200 + [write] * 200
    assert story(0x30000000) == [(pid, "kernel", "write", False)] * 50
    assert story(0x40000000) == [(pid + 1, "user", "write", False)] * 300
    assert story(0x50000000) == [write] * 64 + [(pid, "user", "read", True)] * 64
    assert story(0x60000000) == [write]
    assert (trace.totals["lost"], trace.totals["kernel_count"]) == (0, None)


def test_what_a_trace_lacks_is_unknown(pgflt, corpus):
    trace = pgflt.trace("-i", corpus / "lttng/plain")
    assert {(fault["duration_ns"], fault["type"], fault["kind"], fault["region"])
            for fault in trace.faults} == {(None, "unknown", "unknown", None)}


def test_durations_and_mappings_come_from_a_trace_that_has_them(pgflt, corpus):
    trace = pgflt.trace("-i", corpus / "lttng/ctx")
    worker = [event for event in babeltrace(corpus / "lttng/ctx")[0]
              if event["tid"] == 172 and event["name"].startswith("handle_mm_fault")]
    assert [fault["duration_ns"] for fault in trace.where(tid=172)] == [
        left["time_ns"] - entered["time_ns"] for entered, left in zip(worker[::2], worker[1::2])]
    assert {fault["region"] for fault in in_area(trace, 0x40000000)} == {"[anon]"}
    assert [fault["address"] for fault in trace.where(pid=171, type="unfinished")] == ["0x60000000"]


@pytest.mark.parametrize("part", ["", "host", "host/run", "host/run/kernel",
                                  "host/run/kernel/index",
                                  "host/run/kernel/metadata", "host/run/kernel/channel0_1"])
def test_a_session_is_found_from_any_level(pgflt, corpus, part):
    shutil.copytree(corpus / "lttng/plain", pgflt.folder / "traces/host/run")
    said = json.loads(pgflt.run("doctor", "--format", "json", "-i", "traces/" + part).stdout)
    assert (said["format"], said["complete"], said["faults"], said["samples"]) == (
        "ctf", True, 2192, 2414)


def test_two_sessions_are_not_mixed(pgflt, corpus):
    said = pgflt.run("report", "-i", corpus / "lttng", status=125).stderr
    assert "lttng/ctx/kernel" in said and "lttng/plain/kernel" in said


@pytest.mark.parametrize("damage", ["cut", "header", "size", "events"])
@pytest.mark.usefixtures("library_leaks")
def test_a_damaged_stream_gives_what_is_left_and_a_warning(pgflt, corpus, damage):
    shutil.copytree(corpus / "lttng/ctx", pgflt.folder / "run", copy_function=shutil.copyfile)
    stream = pgflt.folder / "run/kernel/channel0_1"
    whole = stream.read_bytes()
    half = len(whole) // 2
    stream.write_bytes({"cut": whole[:half], "header": b"\xff" * 99 + whole[99:],
                        "size": whole[:55] + b"\x80" + whole[56:],
                        "events": whole[:half] + b"\xee" * (len(whole) - half)}[damage])
    (pgflt.folder / "tmp").mkdir()
    trace = pgflt.trace("-i", "run", env={"TMPDIR": str(pgflt.folder / "tmp")})
    real = pgflt.trace("-i", corpus / "lttng/ctx")
    assert "damaged" in trace.result.stderr
    assert len(trace.where(cpu=0)) == len(real.where(cpu=0))
    kept = [fault["address"] for fault in trace.where(cpu=1)][:-1]
    assert kept == [fault["address"] for fault in real.where(cpu=1)][:len(kept)]
    assert damage in ("header", "size") or len(kept) > 500
    assert not os.listdir(pgflt.folder / "tmp")


@pytest.mark.parametrize("change", [("struct {", "struct {{"),
                                    ("freq = 1000000000", "freq = 0")])
@pytest.mark.usefixtures("library_leaks")
def test_damaged_metadata_is_a_clear_error(pgflt, change):
    trace = Generated()
    fault(trace, 1, 0x1000)
    metadata = trace.write(pgflt.folder / "run") / "metadata"
    metadata.write_text(metadata.read_text().replace(*change))
    assert "cannot read the CTF trace" in pgflt.run("report", "-i", "run", status=125).stderr


def test_a_stream_may_be_cut_at_any_event(pgflt):
    trace = Generated()
    for i in range(1, 41):
        fault(trace, i, i << 12)
    stream = trace.write(pgflt.folder / "run") / "channel0_0"
    whole, event_size = stream.read_bytes(), 36
    for missing in range(1, 20):
        stream.write_bytes(whole[:-missing * event_size + 5])
        imported = pgflt.trace("-i", "run")
        assert len(imported.faults) == 40 - missing
        assert "cut short" in imported.result.stderr


def test_metadata_that_is_cut_short_is_a_clear_error(pgflt, corpus):
    shutil.copytree(corpus / "lttng/ctx", pgflt.folder / "run", copy_function=shutil.copyfile)
    os.truncate(pgflt.folder / "run/kernel/metadata", 951)
    assert "metadata is cut short" in pgflt.run("report", "-i", "run", status=125).stderr


def switch(trace, time_ns, previous, following, state=0, on=0):
    trace.add(time_ns, "sched_switch", on, prev_comm=f"t{previous}", prev_tid=previous,
              prev_state=state, next_comm=f"t{following}", next_tid=following)


def fault(trace, time_ns, address, on=0):
    trace.add(time_ns, "x86_exceptions_page_fault_user", on, address=address, ip=0x400000,
              error_code=6)


def handle(trace, from_ns, until_ns, caller=HANDLER, on=0):
    trace.add(from_ns, "handle_mm_fault_entry", on, parent_ip=0)
    trace.add(until_ns, "handle_mm_fault_exit", on, parent_ip=caller)


def running(*tids):
    """A trace in which each of these runs on a CPU of its own."""
    trace = Generated()
    for cpu, tid in enumerate(tids):
        trace.add(1, "lttng_statedump_process_state", cpu, tid=tid, pid=tid)
        switch(trace, 2, 0, tid, on=cpu)
    return trace


def read(pgflt, trace, *words):
    return pgflt.trace("-i", trace.write(pgflt.folder / "run/kernel").parent, *words)


@pytest.mark.parametrize("release, tracer_minor, advice, may_enable, needs_pgflt", [
    ("6.1.0-1-amd64", 13, "x86_exceptions_page_fault_user,", True, False),
    ("6.15.11-amd64", 16, "x86_exceptions_page_fault_user,", True, False),
    ("6.1.0-1-arm64", 13, "exist only on x86", False, True),
    ("6.18.2-arm64", 14, "exist only on x86", False, True),
    ("6.6.20+rpt-rpi-v7", 13, "exist only on x86", False, True),
    ("6.12.1-riscv64", 13, "from RISC-V", False, True),
    ("5.15.71-custom", 13, "ARM has no such tracepoints, so", True, True),
    ("6.16.0-1-amd64", 13, "Linux 6.16, and lttng-modules 2.13 builds no fault", False, True),
    ("7.0-generic", 16, "Linux 7.0, and lttng-modules 2.16 builds no fault", False, True),
    ("7.2.1-amd64", 17, "up to 2.16 lacks them", True, True)])
def test_a_trace_without_faults_gets_advice(pgflt, release, tracer_minor, advice, may_enable,
                                            needs_pgflt):
    trace = Generated(release, tracer_minor)
    switch(trace, 1, 0, 7)
    folder = trace.write(pgflt.folder / "run")
    said = pgflt.run("report", "-i", folder, status=125).stderr
    assert advice in said
    assert ("enable-event" in said, "pgflt record -a" in said) == (may_enable, needs_pgflt)
    described = pgflt.run("doctor", "-i", folder)
    assert "sched_switch" in described.stdout and described.stderr == said


def test_a_thread_that_ran_before_the_first_switch_is_found(pgflt):
    trace = Generated()
    fault(trace, 10, 0x1000)
    fault(trace, 11, 0x2000, on=1)
    trace.add(20, "lttng_statedump_process_state", tid=8, pid=7)
    switch(trace, 30, 8, 9)
    fault(trace, 40, 0x3000)
    assert [(fault["pid"], fault["tid"], fault["comm"]) for fault in read(pgflt, trace).faults] == [
        (7, 8, "t8"), (None, None, None), (None, 9, "t9")]


def test_a_retry_is_part_of_its_fault_and_pinning_is_not(pgflt):
    trace = running(7)
    fault(trace, 100, 0x1000)
    trace.add(110, "handle_mm_fault_entry", parent_ip=0)
    switch(trace, 200, 7, 0, state=2)
    switch(trace, 900, 0, 7)
    trace.add(910, "handle_mm_fault_exit", parent_ip=HANDLER)
    handle(trace, 920, 1110, HANDLER + 300)
    handle(trace, 2000, 3000, PINNER)
    fault(trace, 3500, 0x4000)
    handle(trace, 3510, 3530)
    fault(trace, 4000, 0x2000)
    handle(trace, 5000, 6000, PINNER)
    fault(trace, 7000, 0x3000)
    assert [(fault["duration_ns"], fault["blocked_ns"], fault["type"])
            for fault in read(pgflt, trace).faults] == [
        (1000, 700, "unknown"), (20, 0, "unknown"), (None, None, "unfinished"),
        (None, None, "unknown")]


def test_a_fault_that_outlasts_many_others_keeps_its_duration_and_place(pgflt):
    trace = running(7)
    trace.add(3, "lttng_statedump_process_state", tid=8, pid=8)
    fault(trace, 100, 0x1000)
    trace.add(200, "handle_mm_fault_entry", parent_ip=0)
    switch(trace, 300, 7, 8, state=2)
    for i in range(1, 34000):
        fault(trace, i * 1000, i << 16)
        handle(trace, i * 1000 + 1, i * 1000 + 6)
    switch(trace, 40 * MS, 8, 7)
    trace.add(40 * MS + 200, "handle_mm_fault_exit", parent_ip=HANDLER)
    folder = trace.write(pgflt.folder / "run")
    pgflt.run("export", "-i", folder, "-o", "out.ctf", "--filter", "address < 0x40000")
    assert [(event["address"], event["time_ns"] % 10**9, event["duration_ns"])
            for event in babeltrace(pgflt.folder / "out.ctf")[0]] == [
        (0x1000, 100, 40 * MS), (0x10000, 1000, 5), (0x20000, 2000, 5), (0x30000, 3000, 5)]


def test_a_loss_is_reported_and_no_thread_is_guessed_after_it(pgflt):
    trace = running(7)
    fault(trace, 100, 0x1000)
    trace.discard(55)
    fault(trace, 200, 0x2000)
    imported = read(pgflt, trace)
    assert [fault["tid"] for fault in imported.faults] == [7, None]
    assert len(imported.of("lost")) == 1 and imported.totals["lost"] is None
    assert "LTTng discarded events" in imported.result.stderr
    assert "-m PAGES" not in imported.result.stderr


def test_mappings_follow_the_syscalls(pgflt):
    trace = running(7)
    clock = iter(range(100, 10000))

    def call(name, result, **arguments):
        trace.add(next(clock), "syscall_entry_" + name, **arguments)
        trace.add(next(clock), "syscall_exit_" + name, ret=result)

    def mmap(start, flags, fd):
        call("mmap", start, addr=0, len=0x4000, prot=3, flags=flags, fd=fd, offset=0x2000)

    call("openat", 3, dfd=-100, filename="/srv/table.db", flags=0, mode=0)
    mmap(0x100000, 0x02, 3)
    call("close", 0, fd=3)
    mmap(0x200000, 0x02, 3)
    mmap(0x300000, 0x22, -1)
    mmap(0x400000, 0x22, -1)
    call("mremap", 0x500000, addr=0x300000, old_len=0x4000, new_len=0x8000, flags=1, new_addr=0)
    call("munmap", 0, addr=0x400000, len=0x4000)
    call("brk", 0x600000, brk=0)
    call("brk", 0x604000, brk=0x604000)
    for area in range(1, 7):
        fault(trace, next(clock), (area << 20) + 0x1000)
    imported = read(pgflt, trace, "-e", "munmap")
    assert [fault["region"] for fault in imported.faults] == [
        "table.db", None, None, None, "[anon]", "[heap]"]
    assert imported.faults[0]["file_offset"] == 0x3000
    assert [call["name"] for call in imported.of("syscall")] == ["munmap"]
