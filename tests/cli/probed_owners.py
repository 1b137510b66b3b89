"""The answers that tests/workloads/owners.c prints, beside pgflt's."""
import collections


def answers(trace, printed=None):
    """What the workload expects of each probe, and what pgflt says, by thread and address."""
    expected, found = collections.defaultdict(list), collections.defaultdict(list)
    for line in (printed or trace.result.stdout).splitlines():
        tid, address, owner, size = line.split()
        expected[int(tid), int(address, 16)].append(
            (None, None) if owner == "-" else (owner, int(size)))
    for fault in trace.where(function="probe"):
        key = fault["tid"], int(fault["address"], 16)
        if key in expected:
            found[key].append((fault["allocated_in"], fault["allocation_size"]))
    assert expected
    return expected, found
