"""Findings on the tail that name the limits of version 2's cgroups."""
import json

import pytest
from harness import counts_live_faults


# Whether the quota runs out inside a fault is left to chance.
@counts_live_faults
@pytest.mark.guests("amd64-6.1")
def test_a_recording_keeps_the_limit_that_held_faults_up(guest):
    result = guest.run("""
    echo +memory +cpu >/sys/fs/cgroup/cgroup.subtree_control
    under() {
        group=/sys/fs/cgroup/tail-$1
        mkdir $group
        echo $2 >$group/$1
        pgflt record -o $1.data -- sh -c "echo \\$\\$ >$group/cgroup.procs; exec delays $3"
        rmdir $group
        pgflt report --format json -i $1.data -o $1
    }
    under memory.high 16M 'grow 0 17'
    under memory.max 16M 'displace 2 24'
    under cpu.max 10000 'grow 0 32'
    """, workloads=["delays"])
    for file, name, value in [("memory.high", "cgroup-limit", "16.0 MiB"),
                              ("memory.max", "cgroup-limit", "16.0 MiB"),
                              ("cpu.max", "cpu-overload", "10% of a CPU, which ran out")]:
        found = {finding["id"]: finding for finding in json.loads(result.text(file))["findings"]}
        assert f"{value}: /sys/fs/cgroup/tail-{file}/{file}" in found[name]["evidence"]
