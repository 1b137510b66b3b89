"""Faults that raise no event, on the kernels whose types differ most from today's."""
import json

import pytest

from harness import counts_live_faults

FAMILY = {("mmap", "by_populate"): 100, ("mlock", "by_mlock"): 200, ("madvise", "by_madvise"): 300,
          ("mmap", "in_thread"): 70, ("mmap", "in_child"): 90}


@counts_live_faults
@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_each_call_has_its_faults_and_its_caller(guest):
    result = guest.run("""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/own
        report='pgflt report --format json'
        $report -o bpf --engine bpf -- /opt/bin/eventless family
        $report -o perf --engine perf -- /opt/bin/eventless family
        $report -o machine --engine perf -a -- /opt/bin/eventless family
        $report -o cgroup --engine perf -G /sys/fs/cgroup/own -- sh -c '
            eventless calls; echo $$ >/sys/fs/cgroup/own/cgroup.procs; /opt/bin/eventless family'
        rmdir /sys/fs/cgroup/own
        pgflt trace --engine perf --format jsonl -o disk -- delays disk
    """, workloads=["eventless", "delays"])
    for name in "bpf", "perf", "machine", "cgroup":
        rows = json.loads(result.text(name))["hidden"]
        assert {(row["call"], row["caller"]): row["faults"] for row in rows
                if row["call"] != "execve"} == FAMILY, name
    # The same programs tell perf's engine when a disk woke the thread.
    waits = result.trace("disk").where(type="major")
    assert waits and all(fault["runqueue_ns"] is not None for fault in waits)
