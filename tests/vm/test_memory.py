"""Names of memory and of syscalls, where the numbers and the layouts are each architecture's."""
import pytest
from harness import counts_live_faults


@counts_live_faults
def test_places(guest):
    trace = guest.run("pgflt trace --format jsonl -o out places", workloads=["places"]).trace("out")
    for function, count, fields in (
            ("hit_data", 60, {"variable": "data_table"}),
            ("hit_bss", 40, {"variable": "bss_table"}), ("hit_heap", 30, {"region": "[heap]"}),
            ("hit_moved", 64, {"region": "[anon]"}), ("hit_grown", 50, {"region": "[anon]"})):
        assert len(trace.where(function=function, **fields)) == count, function
    faults = trace.where(function="hit_thread_stack")
    assert [fault["region"] for fault in faults] == [f"[stack:{faults[0]['tid']}]"] * 20


@counts_live_faults
def test_the_heap_is_found_without_root(guest):
    result = guest.run("""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        as_user pgflt trace --format jsonl -o out places
    """, workloads=["places"])
    assert len(result.trace("out").where(function="hit_heap", region="[heap]")) == 30


@counts_live_faults
def test_syscalls(guest):
    result = guest.run("pgflt trace -e 'm*,fchdir' --format jsonl -o out calls",
                       workloads=["calls"])
    calls = [(call["name"], call["arguments"], call["error"])
             for call in result.trace("out").of("syscall")]
    address = result.stdout.strip()
    assert ("munmap", f"addr: {address}, len: {guest.page_size}", None) in calls
    assert calls.count(("fchdir", "fd: -7", "EBADF")) == 5


@counts_live_faults
@pytest.mark.guests("arm64-6.12-16k")
def test_named_anonymous_memory(guest):
    result = guest.run("""
        echo | regions labelled || exit
        await_text '"second"' out | pgflt trace --format jsonl -o out regions labelled || true
    """, workloads=["regions"], status=None)
    if result.status == 77:
        pytest.skip("the kernel lacks CONFIG_ANON_VMA_NAME")
    trace = result.trace("out")
    assert len(trace.where(function="first", region="[anon:arena]")) == 8
    assert len(trace.where(function="second", region="[anon]")) == 8
