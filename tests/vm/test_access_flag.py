"""Without a hardware access flag, a read of a present page can fault just as a write does."""
import pytest

from harness import counts_live_faults

PAGES = 300


@counts_live_faults
@pytest.mark.guests("arm64-6.1-a72", "arm64-6.1")
def test_a_read_is_no_write_and_no_copy(guest):
    result = guest.run("""
        pgflt trace --format jsonl -o root -- returns inherit
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        as_user pgflt trace --format jsonl -o - -- returns inherit >user
    """, workloads=["returns"])
    is_a72 = guest.name.endswith("a72")
    root, user = result.trace("root"), result.trace("user")
    for trace in (root, user):
        reads = [(fault["kind"], fault["access"])
                 for fault in trace.where(function="only_reads", region="[anon]")]
        assert reads == [("protection", None)] * (PAGES if is_a72 else 0)
    assert root.count_by("kind", function="mutate") == {"cow-copy": PAGES}
    assert root.count_by("kind", function="second") == {
        "protection" if is_a72 else "cow-reuse": PAGES}
    assert user.count_by("kind", function="mutate") == {"protection" if is_a72 else "cow": PAGES}
