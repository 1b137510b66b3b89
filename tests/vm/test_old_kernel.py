"""Linux 5.10, which gives no page sizes, and counts each write to a shared mapping as major."""
import json

import pytest
from harness import counts_live_faults

EACH_ARCHITECTURE = pytest.mark.guests("amd64-5.10", "arm64-5.10", "armhf-5.10")


@counts_live_faults
@EACH_ARCHITECTURE
def test_a_retried_write_is_not_taken_for_a_wait(guest):
    result = guest.run("""
        pgflt record -- kinds
        pgflt trace -i pgflt.data --format jsonl -o out
        pgflt report --format json -o report
        pgflt report --startup --format json -o startup
    """, workloads=["kinds"])
    trace = result.trace("out")
    assert [(fault["type"], fault["kind"], fault["page_size"], fault["duration_ns"] > 0)
            for fault in trace.where(function="new_anon")] == [("minor", "anon", None, True)] * 64
    assert trace.count_by("kind", function="write_shmem", type="major") == {"shmem": 64}
    assert trace.count_by("kind", function="dirty_shared_file", type="major") == {"unknown": 64}
    assert trace.count_by("refault", function="dirty_shared_file") == {None: 64}
    report = json.loads(result.text("report"))
    assert "thrashing" not in [finding["id"] for finding in report["findings"]]
    assert "fork-cow" in report["unchecked"]
    # The file is mapped shared and writable, so only their sleep shows that these waited.
    functions = json.loads(result.text("startup"))["functions"]
    assert "read_cold_file" in [row["function"] for row in functions if row["waits"]]


@counts_live_faults
@pytest.mark.guests("amd64-5.10")
def test_x86s_tracepoints_make_up_for_both(guest):
    trace = guest.run("pgflt trace --access --format jsonl -o out -- kinds",
                      workloads=["kinds"]).trace("out")
    for function, kind in (("write_shmem", "shmem"), ("read_cold_file", "file-io"),
                           ("dirty_shared_file", "dirty"), ("child_copies", "cow")):
        assert trace.count_by("kind", function=function, refault=False) == {kind: 64}


@pytest.mark.guests("amd64-5.10")
def test_check_passes_nothing_that_this_kernel_hides(guest):
    result = guest.run("""
        pgflt record -- kinds
        for test in 'kind ~ "cow*"' 'kind == zero' 'kind == dirty' 'page_size > 4096'; do
            status_of said pgflt check -i pgflt.data --max faults=0 --filter "$test"
        done
    """, workloads=["kinds"])
    assert result.stdout.split() == ["2"] * 4


@counts_live_faults
@pytest.mark.guests("amd64-5.10")
def test_the_commands_that_the_other_tests_leave_out(guest):
    result = guest.run("""
        pgflt record -o few -- anon 100
        pgflt record -o many --call-graph dwarf -- anon 300
        pgflt script -i few >script
        pgflt diff few many >diff
        pgflt export -i many --format folded -o folded
        status_of said pgflt check --max faults=1000 -- anon 300
        status_of said pgflt check --max faults=299 -- anon 300
    """, workloads=["anon"])
    assert result.text("script").count(" write_pages+") == 100
    assert [line.split()[:3] for line in result.text("diff").splitlines()
            if line.endswith("write_pages")] == [["100", "300", "+200"]]
    assert "main;write_pages" in result.text("folded")
    assert result.stdout.split() == ["0", "1"]
