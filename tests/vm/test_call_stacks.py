"""Call stacks on ARM, against the chains that tests/workloads/stacks.c is built to have."""
import pytest
from stack_chains import NO_FRAME_POINTERS, chains_through, check_dwarf_chains, functions
from harness import counts_live_faults
from marked_callers import expected, found


def trace_stacks(guest, method, *flags):
    return guest.run(f"pgflt trace --format jsonl -o out --call-graph {method} -- stacks",
                     workloads=[guest.workload("stacks", *flags)]).trace("out")


@pytest.mark.guests("arm64-6.1", "arm64-6.12-16k")
def test_dwarf_on_arm64_follows_code_without_frame_pointers(guest):
    check_dwarf_chains(trace_stacks(guest, "dwarf", *NO_FRAME_POINTERS))


@counts_live_faults
@pytest.mark.guests("arm64-6.1", "arm64-6.12-16k")
def test_frame_pointers_on_arm64_run_through_the_kernel(guest):
    trace = trace_stacks(guest, "fp")
    assert chains_through(trace, "via_calls") == {("leaf", "middle", "via_calls", "main"): 4}
    assert chains_through(trace, "via_memset")[("via_memset", "main")] >= 4
    in_kernel = [fault for fault in trace.where(mode="kernel") if "via_kernel" in functions(fault)]
    assert len([fault for fault in in_kernel if "vfs_read" in functions(fault)]) == 4


@pytest.mark.guests("armhf-6.1")
def test_dwarf_on_armhf_follows_thumb_code(guest):
    trace = trace_stacks(guest, "dwarf", *NO_FRAME_POINTERS, "-mthumb")
    assert chains_through(trace, "via_calls") == {("leaf", "middle", "via_calls", "main"): 4}


@pytest.mark.guests("armhf-6.1")
@pytest.mark.parametrize("instructions", ["-marm", "-mthumb"])
def test_frame_pointers_on_armhf_give_only_true_frames(guest, instructions):
    faults = trace_stacks(guest, "fp", instructions).where(function="leaf")
    assert len(faults) > 16
    for fault in faults:
        assert functions(fault)[:2] in (["leaf"], ["leaf", "middle"])
        assert None not in [frame["object"] for frame in fault["stack"]]


@pytest.mark.guests("arm64-6.1", "armhf-6.1")
@pytest.mark.parametrize("engine", ["", "--engine perf"], ids=["default", "perf"])
def test_callers_on_arm(guest, engine):
    run = guest.run(f"pgflt trace {engine} --format jsonl -o out -- callers 2>said",
                    workloads=[guest.workload("callers", *NO_FRAME_POINTERS)])
    trace = run.trace("out")
    assert found(trace, run.text("said"), 4096) == expected(trace)
