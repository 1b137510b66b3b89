"""What only a newer perf writes: deferred user stacks, and records of types unknown to pgflt."""
import json
import struct

import pytest

import crafted
from harness import PYTHON
from perf_files import (CALLCHAIN_DEFERRED, COMM, COMPRESSED2, CONTEXT_KERNEL,
                        CONTEXT_USER_DEFERRED, EXIT, FAULTS, FINISHED_ROUND, LOST, SAMPLE, PerfFile,
                        deferring, needs_perf, pack_record, swap, swap_attr)

IP_TID_TIME_ADDR_CHAIN_SOURCE = 0x802f
ATTR = deferring(crafted.perf_attr(2, IP_TID_TIME_ADDR_CHAIN_SOURCE))
ROUND = (FINISHED_ROUND, 0, b"")
KERNEL = [0xffffffff81000010, 0xffffffff81000020]


def sample(time, tid, cookie, kernel=()):
    """Its address is its time, in pages."""
    chain = [*([CONTEXT_KERNEL, *kernel] if kernel else []), CONTEXT_USER_DEFERRED, cookie]
    return SAMPLE, 1 if kernel else 2, struct.pack(
        f"<QIIQQQ{len(chain)}QQ", kernel[0] if kernel else 0x1000, 7, tid, time, time << 12,
        len(chain), *chain, 0)


def sideband(kind, misc, body, time, tid):
    return kind, misc, body + struct.pack("<IIQ", 7, tid, time)


def chain(time, tid, cookie, ips):
    return sideband(CALLCHAIN_DEFERRED, 2, struct.pack(f"<QQ{len(ips)}Q", cookie, len(ips), *ips),
                    time, tid)


def write(pgflt, records):
    return PerfFile([(ATTR, bytes(8))], records).write(pgflt.folder / "perf.data")


def stacks(trace):
    return [(int(fault["address"], 16) >> 12,
             fault["stack"] and [int(frame["ip"], 16) for frame in fault["stack"]])
            for fault in trace.faults]


def doctor(pgflt, path):
    return json.loads(pgflt.run("doctor", "-i", path, "--format", "json").stdout)


STORY = [
    sample(1, 7, 11, KERNEL), sample(2, 8, 11), sample(3, 7, 11, KERNEL[:1]), ROUND,
    chain(4, 8, 11, [0x1000, 0x8008]), sample(5, 8, 12), chain(6, 8, 12, [0x1000]), ROUND, ROUND,
    # Another CPU's ring, which perf read first, has the next sample's chain.
    ROUND, chain(9, 8, 13, [0x1000, 0x8013]), sample(8, 8, 13), chain(10, 7, 11, [0x7001, 0x7002]),
    sample(11, 7, 11, KERNEL), chain(12, 7, 11, [0x7001, 0x7002])]
JOINED = [(1, [*KERNEL, 0x7001, 0x7002]), (2, [0x1000, 0x8008]), (3, [KERNEL[0], 0x7001, 0x7002]),
          (5, [0x1000]), (8, [0x1000, 0x8013]), (11, [*KERNEL, 0x7001, 0x7002])]


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "big-endian"])
def test_each_sample_gets_the_chain_of_its_own_thread_and_cookie(pgflt, form):
    plain = b"".join(pack_record(kind, body, misc) for kind, misc, body in STORY)
    packed = crafted.zstd_frame(plain)
    path = write(pgflt, STORY if form != "compressed" else [
        (COMPRESSED2, 0, struct.pack("<Q", len(packed)) + crafted.padded(packed))])
    if form == "pipe":
        path.write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + pack_record(64, ATTR) + plain)
    if form == "big-endian":
        PerfFile([(swap_attr(ATTR[:120]) + bytes(8), bytes(8))], [
            (kind, misc, body and swap(body, "QII" if kind == SAMPLE else
                                       "Q" * (len(body) // 8 - 2) + "II"))
            for kind, misc, body in STORY]).write(path, ">")
    source = pgflt.start_program("cat", path).stdout
    trace = pgflt.trace("-g", "-i", "-" if form == "pipe" else path, stdin=source)
    assert stacks(trace) == JOINED
    assert trace.totals["gaps"] == ["children-left-out"] and "warning" not in trace.result.stderr


@pytest.mark.parametrize("instead", [
    [], [sideband(LOST, 0, struct.pack("<QQ", 0, 1), 2, 7)], [chain(2, 7, 11, [])],
    [chain(2, 8, 11, [0x8001])], [chain(2, 7, 99, [0x7001])],
    [sideband(EXIT, 0, struct.pack("<4IQ", 7, 1, 7, 1, 2), 2, 7), chain(3, 7, 11, [0x7001])],
    [sideband(COMM, 0x2000, struct.pack("<II8s", 7, 7, b"new"), 2, 7), chain(3, 7, 11, [0x7001])]],
    ids=["end", "loss", "empty", "other-thread", "other-cookie", "exit", "exec"])
def test_a_sample_whose_user_stack_never_comes_has_no_stack(pgflt, instead):
    path = write(pgflt, [sample(1, 7, 11, KERNEL), *instead, sample(8, 9, 12),
                         chain(9, 9, 12, [0x1000, 0x9001])])
    trace = pgflt.trace("-g", "-i", path)
    assert stacks(trace) == [(1, None), (8, [0x1000, 0x9001])]
    assert "thinned-stacks" in trace.totals["gaps"]
    assert "lacks the deferred user stack of 1 sample," in trace.result.stderr
    assert "call stacks of some faults" in pgflt.run("doctor", "-i", path).stdout


def test_a_file_with_no_chains_at_all_holds_no_stacks(pgflt):
    assert not doctor(pgflt, write(pgflt, [sample(1, 7, 11, KERNEL), sample(2, 7, 12)]))["stacks"]


def test_a_chain_that_overruns_its_record_is_damage(pgflt):
    kind, misc, body = chain(2, 7, 11, [0x7001])
    path = write(pgflt, [sample(1, 7, 11), (kind, misc, body[:8] + b"\2" + body[9:])])
    assert not doctor(pgflt, path)["complete"]


def test_threads_that_sleep_through_more_than_memory_holds_keep_their_stacks(pgflt):
    """Each nap spans several batches in the temporary file, and the two overlap."""
    records, expected = [], []
    sleeps, wakes = {1: 5, 120001: 6}, {240001: 5, 300001: 6}
    for time in range(1, 320000, 4):
        if time in sleeps:
            records.append(sample(time, sleeps[time], 1, KERNEL))
            expected.append((time, [*KERNEL, 0x7000 + sleeps[time]]))
        if time in wakes:
            records.append(chain(time, wakes[time], 1, [0x7000 + wakes[time]]))
        ips = [0x1000, *[0x2000 + time % 97] * 30]
        records += [sample(time + 1, 8, time), chain(time + 2, 8, time, ips)]
        if time % 8000 == 1:
            records.append(ROUND)
            expected.append((time + 1, ips))
    chosen = " || ".join(f"address == {time << 12}" for time, _ in expected)
    trace = pgflt.trace("-g", "-i", write(pgflt, records), "--filter", chosen)
    assert stacks(trace) == expected
    assert trace.totals["faults"] == 80002 and "thinned-stacks" not in trace.totals["gaps"]


@needs_perf
def test_real_deferred_stacks_are_those_that_perf_shows(pgflt):
    recorded = pgflt.run_program("perf", "record", "--no-bpf-event", *FAULTS, "--call-graph",
                                 "fp,defer", "-o", "perf.data", "--", PYTHON, "-c", "pass",
                                 status=None)
    if recorded.returncode or CALLCHAIN_DEFERRED not in {
            kind for kind, _, _ in PerfFile.read(pgflt.folder / "perf.data").records}:
        pytest.skip("needs a perf and a kernel that defer stacks, from Linux 6.19")
    shown = pgflt.run_program("perf", "script", "-i", "perf.data", "--no-inline", "-F",
                              "addr,ip").stdout
    ours = {(fault["address"], *(frame["ip"] for frame in fault["stack"]))
            for fault in pgflt.trace("-g", "-i", "perf.data").faults if fault["mode"] == "user"}
    assert len(ours) > 100
    assert ours <= {tuple("0x" + word for word in block.split()) for block in shown.split("\n\n")}


def test_records_of_unknown_types_are_counted(pgflt):
    path = write(pgflt, [(200, 0, b""), *STORY, (23, 0, bytes(8)), (200, 0, bytes(64))])
    trace = pgflt.trace("-q", "-g", "-i", path)
    assert stacks(trace) == JOINED
    assert "has 3 records of unknown type (200, 23)" in trace.result.stderr
    assert doctor(pgflt, path)["unknown_records"] == 3
    assert "3 records of unknown type" in pgflt.run("doctor", "-i", path).stdout


def test_known_records_that_say_nothing_of_faults_pass_in_silence(pgflt):
    """Such as throttling, namespaces, BPF's metadata and the scheduler's statistics."""
    path = write(pgflt, [*STORY, *[sideband(kind, 0, bytes(32), 20, 7) for kind in (
        5, 6, 8, 11, 12, 16, 18, 20, 21, 69, 72, 74, 75, 76, 77, 79, 82, 84, 85, 86)]])
    assert "warning" not in pgflt.trace("-i", path).result.stderr
    assert doctor(pgflt, path)["unknown_records"] == 0
