"""Every release must open the version 1 sample whole. Its maker says what is in it."""
import hashlib
import json

import pytest

from harness import TESTS
from reports import report

SAMPLE = TESTS / "recordings/version-1.data"
COLUMNS = ("time_ns duration_ns blocked_ns tid comm type kind mode access function address region "
           "refault").split()
MS = 1_000_000
FAULTS = [
    (1 * MS, 3000, 0, 100, "player", "minor", "anon", "user", "write", "decode", "0x500008",
     "[heap]", False),
    (2 * MS, 2 * MS, 1_900_000, 100, "player", "major", "file-io", "user", "read", "decode",
     "0x402120", "player", False),
    (5 * MS, 4000, 0, 100, "player", "minor", "anon", "user", "write", "decode", "0x501010",
     "[heap]", False),
    (6 * MS, 1000, 0, 100, "player", "minor", "zero", "user", "read", "decode", "0x503000",
     "[heap]", False),
    (11 * MS, 5000, 0, 100, "player", "minor", "anon", "user", "write", "decode", "0x500ff0",
     "[heap]", True),
    (20 * MS, 6000, 0, 100, "player", "minor", "anon", "kernel", "write", "arm_copy_to_user",
     "0x504000", "[heap]", None),
    (23 * MS, 7000, 0, 101, "mixér", "minor", "cow-copy", "user", "write", "decode", "0x501010",
     "[heap]", False),
    (24 * MS, None, None, 101, "mixér", "unfinished", "unfinished", "user", None, "decode", "0x0",
     None, None)]


@pytest.fixture(params=["as kept", "written again"])
def sample(request, pgflt):
    if request.param == "as kept":
        return SAMPLE
    pgflt.run("record", "-i", SAMPLE, "--syscalls", "--source", "-o", "again")
    return "again"


def assert_holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def test_the_sample_is_never_changed():
    assert hashlib.sha256(SAMPLE.read_bytes()).hexdigest() == (
        "a985ead5adfd827541e0ba8e2318eef427b735d618ef56fa2b648ed8de1a1781")


def test_faults_and_their_names(pgflt, sample):
    trace = pgflt.trace("-i", sample, "--source")
    # A new recording tells of the loss ahead of its chunk, so no page there is known to be new.
    expected = FAULTS if sample == SAMPLE else [
        (*row[:-1], row[-1] if row[6] == "cow-copy" else row[-1] or None) for row in FAULTS]
    assert [tuple(fault[name] for name in COLUMNS) for fault in trace.faults] == expected
    assert_holds(trace.faults[1], pid=100, cpu=1, cgroup="/media", ip="0x401110", object="player",
                 function_offset=16, source="mix.h:7", file="/opt/sample/player",
                 file_offset=0x2120, section=".rodata", variable="sine_table", variable_offset=32,
                 page_size=4096, weight=1)
    assert [frame["function"] for frame in trace.faults[1]["stack"]] == ["mix", "decode", "main"]
    assert_holds(trace.totals, faults=8, minor=6, major=1, unfinished=1, stall_ns=2_026_000, lost=3,
                 untraced=12, kernel_count=22)
    assert "a remark that was made at the time" in trace.result.stderr
    assert "damaged" not in trace.result.stderr and "cut short" not in trace.result.stderr


def test_notices(pgflt, sample):
    trace = pgflt.trace("-i", sample, "--syscalls", "--filter", "released_in == drop_buffer")
    assert [(fault["time_ns"], fault["released_by"]) for fault in trace.faults] == [
        (11 * MS, "madvise")]
    assert_holds(*trace.of("syscall"), time_ns=10 * MS, duration_ns=9000, name="madvise", result=0)
    assert_holds(*trace.of("lost"), time_ns=12 * MS, until_ns=13 * MS, faults=3, records=6)
    assert "100/100: [0x500000(0x10000) @ 0 00:00 0 0]: rw-p [heap]" in pgflt.run(
        "script", "-i", sample, "--show-mmap-events").stdout
    # From the fork, or the renaming, to the exit.
    for thread, judged in ("mix*", "1 thread named 'mix*', for 3.00 ms"), ("*", "for 34.0 ms"):
        assert judged in pgflt.run("check", "-i", sample, "--thread", thread, "--max", "faults=0",
                                   status=1).stdout


def test_the_description_and_the_files(pgflt, sample):
    assert_holds(json.loads(pgflt.run("doctor", "-i", sample, "--format", "json").stdout),
                 format="pgflt", arch="armv7l", complete=True, faults=8, host="board",
                 kernel="6.1.0-sample", command="/opt/sample/player song", privileged=True,
                 started="2023-11-14T22:13:20Z", span_ns=30 * MS)
    assert_holds(*report(pgflt, "-i", sample, "--startup")["files"], file="/opt/sample/player",
                 size=0x4000, read=0x3000, major=1)
