"""--every-page, --cold and prefetch on ARM, with large pages, and on kernels before 6.7."""
import json

import pytest

from cold_starts import DISTURBANCES, TOUCHED, WAYS_TO_MAP, pages_touched
from harness import counts_live_faults

TRACE = "pgflt trace --every-page --format jsonl"


def as_user_with_data(guest, script, **options):
    return guest.run(f"""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        head -c {256 * guest.page_size} /dev/zero | tr '\\0' x >data
        chown user data
        {script}
    """, **options)


def test_exactly_the_pages_that_were_read(guest):
    result = as_user_with_data(guest, f"""
        for how in {' '.join(WAYS_TO_MAP)}; do
            as_user {TRACE} -o $how -- touches $how data
        done
    """, workloads=["touches"])
    found = {how: pages_touched(result.trace(how), page=guest.page_size) for how in WAYS_TO_MAP}
    assert found == dict.fromkeys(WAYS_TO_MAP, TOUCHED)
    assert pages_touched(result.trace("private"), "touch_table", guest.page_size) == TOUCHED
    assert "could not" not in result.stderr


@pytest.mark.guests("arm64-6.12-16k", "armhf-6.1")
@pytest.mark.parametrize("what", DISTURBANCES)
def test_the_program_behaves_as_it_does_untraced(guest, what):
    result = as_user_with_data(guest, f"""
        set_online 1 1
        followed {what} data
        as_user {TRACE} -o out -- followed {what} data
    """, workloads=["followed"])
    assert "could not" not in result.stderr


@pytest.mark.guests("amd64-6.1")
@pytest.mark.parametrize("scope, status", [(1, 0), (2, 125)])
def test_yama_allows_it_or_is_named(guest, scope, status):
    result = as_user_with_data(guest, f"""
        echo {scope} >/proc/sys/kernel/yama/ptrace_scope
        status_of said as_user {TRACE} -o out -- touches private data
        echo 0 >/proc/sys/kernel/yama/ptrace_scope
    """, workloads=["touches"])
    assert int(result.stdout) == status
    if status:
        assert "ptrace_scope" in result.text("said")
    else:
        assert pages_touched(result.trace("out")) == TOUCHED


@pytest.mark.guests("amd64-6.1")
def test_a_file_that_is_too_large_to_split_is_reported(guest):
    result = as_user_with_data(guest, f"""
        truncate -s 400M data
        as_user {TRACE} -o out -- touches large data
        rm data
    """, workloads=["touches"])
    assert "too large to split" in result.stderr and "use Linux 6.7" in result.stderr


@counts_live_faults
def test_a_cold_start_is_measured_and_prefetched(guest):
    result = as_user_with_data(guest, """
        as_user pgflt record --evict data --every-page -- touches random data
        as_user pgflt report --startup --format json -o view
        as_user pgflt prefetch -o list
        as_user pgflt trace --evict data --format jsonl -o out -- \\
            pgflt prefetch -i list -- touches random data
    """, workloads=["touches"])
    (data,) = [file for file in json.loads(result.text("view"))["files"]
               if file["file"].endswith("/data")]
    size = len(TOUCHED) * guest.page_size
    assert (data["touched"], data["read"], data["major"]) == (size, size, len(TOUCHED))
    assert set(result.trace("out").count_by("type", region="data")) == {"minor"}
