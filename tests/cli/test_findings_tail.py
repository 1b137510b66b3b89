"""The report's slowest faults and its findings on the tail, on waits whose cause is known."""
import json
import pathlib
import re
import subprocess

import pytest

from harness import PYTHON
from reports import findings, report

TAIL = {"mmap-lock", "fs-lock", "cgroup-limit", "direct-reclaim", "compaction",
        "realtime-huge-pages", "dirty-throttle", "writeback", "cpu-overload"}
REALTIME = ["chrt", "--fifo", "1"]


def words_of(text):
    return " ".join(text.split())


def record_contention(runner, *command):
    """The workload's own account. On a busy machine its holder may not run until it is over."""
    for _ in range(5):
        own = json.loads(runner.run("record", "--", *command).stdout)
        if own["slow_ns"] > 30_000_000:
            return own
    pytest.skip("the workload's threads never met at the lock")


@pytest.fixture
def huge_pages():
    setting = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        pytest.skip("needs transparent huge pages")


@pytest.fixture
def realtime():
    if subprocess.run([*REALTIME, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to a real-time policy")


@pytest.mark.parametrize("mode, mebibytes, call, advice", [
    ("mprotect", 256, "mprotect", "smaller ranges"), ("fork", 512, "clone", "posix_spawn")])
def test_a_locks_holder_is_named(root, workload, mode, mebibytes, call, advice):
    own = record_contention(root, workload("delays"), mode, mebibytes)
    holder = f"held by holder/{own['holder']} in {call}"
    result = report(root)
    [row] = [row for row in result["slowest"] if row["cause"] == "mmap-lock"]
    assert row["stall_ns"] > own["slow_ns"] / 2
    assert row["max_ns"] == row["worst"]["duration_ns"]
    found = findings(root)["mmap-lock"]
    assert holder in found["evidence"] and advice in found["advice"] and found["fix"] is None
    assert f"s waiting for mmap_lock, {holder}" in words_of(root.run("report").stdout)
    table = root.run("report", "--by", "cause,holder,holder_call").stdout
    assert re.search(rf"^mmap-lock +holder/{own['holder']} +{call} ", table, re.MULTILINE)
    assert re.search(r"^- +- +- ", table, re.MULTILINE)


def test_an_ordinary_user_is_told_what_root_would_add(user, workload):
    record_contention(user, workload("delays"), "mprotect")
    assert "Root would also see" in user.run("report").stdout
    assert "doesn't say why" in report(user)["unchecked"]


def test_without_causes_there_is_no_section(pgflt, workload):
    pgflt.run("record", "--no-causes", "--", workload("anon"), 1000)
    assert report(pgflt)["slowest"] is None
    assert "Slowest" not in pgflt.run("report").stdout
    assert "doesn't say why" in pgflt.run("report", "--by", "cause").stderr


def test_huge_pages_matter_only_to_a_realtime_thread(root, workload, huge_pages, realtime):
    assert "realtime-huge-pages" not in findings(root, "--", workload("delays"), "huge")
    root.run("record", "--", *REALTIME, workload("delays"), "huge")
    assert "real-time thread delays/" in findings(root)["realtime-huge-pages"]["evidence"]


@pytest.mark.parametrize("command", [["ls", "-l", "/usr/bin"], [PYTHON, "-c", "import json, re"]])
def test_a_healthy_run_has_no_finding_on_its_tail(anyone, command):
    result = report(anyone, "--", *command)
    assert result["slowest"] is not None
    assert not TAIL & {finding["id"] for finding in result["findings"]}
