"""Kinds and findings that need swap, a cgroup's limit, or the machine's huge page setting."""
import json

import pytest
from harness import counts_live_faults

TRACE = "pgflt trace --format jsonl"
REPORT = "pgflt report --format json"
ZRAM = """
    echo 1 >/sys/block/zram0/reset
    echo 256M >/sys/block/zram0/disksize
    mkswap /dev/zram0 >/dev/null
    swapon /dev/zram0
    trap "swapoff /dev/zram0" EXIT
"""
# Unlike zram, a disk is read ahead, which makes most faults on swap minor.
SWAP_FILE = """
    dd if=/dev/zero of=../swap bs=1M count=64 2>/dev/null
    chmod 600 ../swap
    mkswap ../swap >/dev/null
    swapon ../swap
    trap "swapoff ../swap; rm ../swap" EXIT
"""
LIMITED = """
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    rmdir /sys/fs/cgroup/small 2>/dev/null || true
    mkdir /sys/fs/cgroup/small
    echo 16M >/sys/fs/cgroup/small/memory.max
    echo 'echo $$ >/sys/fs/cgroup/small/cgroup.procs; exec habits anon_in_rounds' >limited
"""


def findings(result, name):
    return {finding["id"]: finding for finding in json.loads(result.text(name))["findings"]}


@counts_live_faults
def test_pages_come_from_swap(guest):
    result = guest.run(ZRAM + f"""
    {TRACE} -o root -- habits paged_out
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    as_user {TRACE} -o user -- habits paged_out
    """, workloads=["habits"], modules=["zram", "lzo-rle"])
    faults = result.trace("root").where(function="read_first")
    assert [(fault["kind"], fault["refault"]) for fault in faults] == [("swap", True)] * 64
    kinds = result.trace("user").count_by("kind", function="read_first")
    assert sum(kinds.values()) == 64 and set(kinds) <= {"swap", "anon-wait"}


@counts_live_faults
def test_a_handler_is_never_taken_for_swap(guest):
    result = guest.run(f"{TRACE} -o alone -- slow" + ZRAM + f"""
    {TRACE} -o beside -- sh -c 'habits paged_out; slow'
    """, workloads=["habits", "slow"], modules=["zram", "lzo-rle"])
    for name in ("alone", "beside"):
        (fault,) = result.trace(name).where(function="wait_for_page")
        if name == "alone" and fault["type"] == "major":
            assert fault["kind"] == "userfault"
        assert fault["kind"] in ("userfault", "anon-wait")


@pytest.mark.guests("amd64-6.1")
@pytest.mark.parametrize("swap", [ZRAM, SWAP_FILE], ids=["zram", "file"])
def test_thrashing_ends_when_the_limit_is_raised(guest, swap):
    modules = ["zram", "lzo-rle"]
    before = guest.run(swap + LIMITED + f"""
    pgflt record -- sh limited
    {REPORT} --by function,kind -o report
    """, workloads=["habits"], modules=modules)
    found = findings(before, "report")
    assert "own-churn" not in found and "allocator-churn" not in found
    assert "from swap" in found["thrashing"]["evidence"]
    kinds = {row["kind"]: row["faults"] for row in json.loads(before.text("report"))["rows"]
             if row["function"] == "write_later"}
    assert kinds["swap"] > 5000 and kinds.get("anon", 0) < kinds["swap"] / 100, kinds
    after = guest.run(swap + LIMITED + f"""
    sudo() {{ "$@"; }}
    {found["thrashing"]["fix"]} >/dev/null
    time -f %F -o major sh limited
    """, workloads=["habits"], modules=modules)
    assert int(after.text("major")) < 0.2 * found["thrashing"]["faults"] / 8


@pytest.mark.guests("amd64-6.1")
def test_only_a_limit_that_was_itself_reached_during_the_trace_is_named(guest):
    result = guest.run(f"""
    top=/sys/fs/cgroup/top
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir $top $top/tight $top/roomy
    trap "rmdir $top/tight $top/roomy $top" EXIT
    echo +memory >$top/cgroup.subtree_control
    echo 200M >$top/memory.max
    echo 4M >$top/tight/memory.high
    echo 'echo $$ >/sys/fs/cgroup/top/$1/cgroup.procs; cd $2; exec habits $3' >within
    mkdir large small
    dd if=/dev/zero of=large/data bs=1M count=6 conv=fsync 2>/dev/null
    dd if=/dev/zero of=small/data bs=4k count=200 conv=fsync 2>/dev/null
    {REPORT} --evict large -o during -- sh within tight large file_remapped
    {REPORT} --evict large -o beside -- sh -c \\
        'sh within tight large file_once; sh within roomy small file_evicted'
    echo 100M >$top/tight/memory.high
    {REPORT} -o before -- sh within tight small file_evicted
    rm -r large small
    """, workloads=["habits"])
    assert findings(result, "during")["thrashing"]["fix"].endswith("/top/tight/memory.high")
    for name in ("beside", "before"):
        assert "mlockall" in findings(result, name)["thrashing"]["fix"]


@pytest.mark.guests("amd64-6.1")
@pytest.mark.parametrize("setting, mode", [("never", "dense_mapping"), ("always", "dense_heap")])
def test_huge_pages_are_judged_against_the_setting(guest, setting, mode):
    script = f"""
    setting=/sys/kernel/mm/transparent_hugepage/enabled
    trap "echo $(sed 's/.*\\[//; s/\\].*//' $setting) >$setting" EXIT
    echo {setting} >$setting
    sudo() {{ "$@"; }}
    """
    found = findings(guest.run(script + f"{REPORT} -o report -- habits {mode}",
                               workloads=["habits"]), "report")["wants-huge-pages"]
    assert f"'{setting}'" in found["evidence"]
    variables = " ".join(map("=".join, found.get("env", {}).items()))
    after = guest.run(script + f"""
    {"" if variables else found["fix"]}
    {variables} {REPORT} -o report -- habits {mode}
    """, workloads=["habits"])
    assert json.loads(after.text("report"))["totals"]["faults"] < 0.2 * found["faults"]
    assert "wants-huge-pages" not in findings(after, "report")


@counts_live_faults
def test_kinds_are_exact_or_vaguer_on_every_kernel(guest):
    trace = guest.run(f"{TRACE} -o out -- kinds", workloads=["kinds"]).trace("out")
    exact = {"new_anon": "anon", "read_untouched": "zero", "write_after_read": "cow-copy",
             "write_shmem": "shmem", "read_cold_file": "file-io", "read_warm_file": "file",
             "dirty_shared_file": "dirty", "child_copies": "cow-copy",
             "parent_reuses": "cow-reuse", "write_forbidden": "unfinished"}
    # These kernels give no page sizes, so they don't say whether a page was present.
    if guest.arch == "armhf" or guest.linux < (5, 11):
        exact.update(dict.fromkeys(["write_after_read", "dirty_shared_file", "child_copies",
                                    "parent_reuses"], "unknown"), read_untouched="anon")
    # Its major faults on a writable shared file may be writes to pages that are there.
    if guest.linux < (6, 0):
        exact["read_cold_file"] = "unknown"
    assert {name: list(trace.count_by("kind", function=name)) for name in exact} == {
        name: [kind] for name, kind in exact.items()}
