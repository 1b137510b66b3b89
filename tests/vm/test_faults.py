"""The workloads' known answers, on each architecture and page size."""
import json

import pytest

from harness import counts_live_faults


def test_the_guest_is_the_machine_that_its_name_says(guest):
    result = guest.run("""
        uname -m -r
        awk '/KernelPageSize/ { print $2 * 1024; exit }' /proc/self/smaps
        ls /sys/class/net
    """)
    release, machine, page_size, *interfaces = result.stdout.split()
    assert release.startswith(guest.name.split("-")[1] + ".")
    assert machine == {"arm64": "aarch64", "armhf": "armv7l", "amd64": "x86_64"}[guest.arch]
    assert int(page_size) == guest.page_size
    assert interfaces == ["lo"]


@counts_live_faults
def test_each_page_faults_once_and_has_a_duration(guest):
    trace = guest.run("pgflt trace --format jsonl -o out -- anon 500",
                      workloads=["anon"]).trace("out")
    faults = trace.where(function="write_pages", object="anon", type="minor", region="[anon]")
    first = int(faults[0]["address"], 16)
    assert [int(fault["address"], 16) - first for fault in faults] == [
        page * guest.page_size for page in range(500)]
    assert all(fault["duration_ns"] > 0 for fault in faults)
    assert trace.totals["lost"] == trace.totals["unfinished"] == trace.totals["unknown"] == 0
    assert 0 <= trace.totals["untraced"] < 50


@counts_live_faults
def test_every_type_of_fault_is_counted(guest):
    trace = guest.run("pgflt trace --format jsonl -o out -- kinds",
                      workloads=["kinds"]).trace("out")
    minor = trace.count_by("function", type="minor")
    for function in ("new_anon", "read_untouched", "write_after_read", "child_copies",
                     "parent_reuses"):
        assert minor[function] == 64, function
    # Older kernels retry these, and so count them as major.
    for function in ("write_shmem", "dirty_shared_file"):
        assert trace.count_by("type", function=function) == {
            "major" if guest.linux < (6, 0) else "minor": 64}, function
    assert trace.count_by("type", function="read_cold_file") == {"major": 64}
    assert trace.count_by("type", function="write_forbidden") == {"unfinished": 10}
    assert len(trace.where(mode="kernel", region="[anon]")) >= 64
    assert trace.totals["untraced"] >= 1000


@counts_live_faults
def test_a_blocked_fault_lasts_as_long_as_the_program_waited(guest):
    result = guest.run("pgflt trace --format jsonl -o out -- slow", workloads=["slow"])
    (fault,) = result.trace("out").where(function="wait_for_page")
    assert 20_000_000 <= fault["duration_ns"] <= int(result.stdout)
    assert 0 < fault["blocked_ns"] <= fault["duration_ns"]


@counts_live_faults
@pytest.mark.guests("arm64-6.1")
def test_threads_that_wait_together_are_not_thrashing(guest):
    """On this kernel, each of them may count as major."""
    result = guest.run("pgflt report --format json -o out --by function -- returns together",
                       workloads=["returns"])
    report = json.loads(result.text("out"))
    (row,) = [row for row in report["rows"] if row["function"] == "read_together"]
    assert row["major"] > row["pages"] == 300 and row["refaults"] == 0
    assert "thrashing" not in [finding["id"] for finding in report["findings"]]
