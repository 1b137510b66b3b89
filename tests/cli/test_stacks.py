"""Call stacks, against the chains that tests/workloads/stacks.c is built to have."""
import os
import platform
import re
import shutil
import signal

import pytest

from harness import PYTHON, TIMEOUT, Trace, counts_live_faults, heavy, needs_feature, release
from stack_chains import DWARF, NO_FRAME_POINTERS, chains_through, check_dwarf_chains, functions

pytestmark = [needs_feature("elf"), heavy("time")]
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def test_dwarf_follows_code_without_frame_pointers(anyone, workload):
    trace = anyone.trace(*DWARF, "--", workload("stacks", *NO_FRAME_POINTERS))
    check_dwarf_chains(trace)
    assert all(fault["stack"][0]["ip"] == fault["ip"] for fault in trace.faults if fault["stack"])


@pytest.mark.parametrize("flags", [
    ("-static",), ("-no-pie",), ("-fno-asynchronous-unwind-tables",),
    ], ids=" ".join)
def test_dwarf_follows_each_kind_of_build(pgflt, workload, flags):
    check_dwarf_chains(pgflt.trace(*DWARF, "--", workload("stacks", *NO_FRAME_POINTERS, *flags)))


def test_frame_pointers_give_the_caller_of_a_function_that_keeps_none(anyone, workload):
    trace = anyone.trace("-g", "--", workload("stacks"))
    assert chains_through(trace, "via_calls") == {("leaf", "middle", "via_calls", "main"): 4}
    assert chains_through(trace, "via_memset")[("via_memset", "main")] >= 4
    assert chains_through(trace, "via_crash")[("leaf", "middle", "via_crash", "main")] == 1


@counts_live_faults
@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_a_kernel_mode_fault_has_kernel_frames_and_then_its_own(root, workload, method):
    trace = root.trace("--call-graph", method, "--", workload("stacks"))
    faults = [fault for fault in trace.where(mode="kernel", region="[anon]")
              if "via_kernel" in functions(fault)]
    assert len(faults) == 4
    for fault in faults:
        objects = " ".join(frame["object"] for frame in fault["stack"])
        assert re.match(r"(kernel ){2,}(libc.so.6 )+stacks stacks", objects)
        assert "vfs_read" in functions(fault)


@x86_64_only
@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_a_garbage_frame_pointer_invents_no_frames(pgflt, workload, method):
    trace = pgflt.trace("--call-graph", method, "--", workload("stacks"))
    assert not any("decoy" in functions(fault) for fault in trace.faults)
    assert chains_through(trace, "misleading") == {("misleading", "via_garbage", "main"): 1}
    assert [functions(fault) for fault in trace.where(function="untabled")] == [["untabled"]]


def test_frame_pointers_on_code_without_them_give_only_true_frames(pgflt, workload):
    program = workload("stacks", *NO_FRAME_POINTERS)
    truth = {tuple(functions(fault)) for fault in pgflt.trace(*DWARF, program).faults}
    found = {tuple(functions(fault)) for fault in pgflt.trace("-g", program).where(function="leaf")}
    assert len(found) > 3
    assert all(any(whole[:len(part)] == part for whole in truth) for part in found)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_max_stack_keeps_the_innermost_frames(pgflt, workload, method):
    trace = pgflt.trace("--call-graph", method, "--max-stack", 2, "--", workload("stacks"))
    assert {tuple(functions(fault)) for fault in trace.where(function="leaf")} == {
        ("leaf", "middle")}


def test_a_smaller_copy_gives_shorter_stacks(pgflt, workload):
    program = workload("stacks", *NO_FRAME_POINTERS)
    (chain,) = chains_through(pgflt.trace("--call-graph", "dwarf,512", program), "via_recursion")
    assert 2 < len(chain) <= 512 // 16 + 2
    assert "from 8 to" in pgflt.run("trace", "--call-graph", "dwarf,1M", "true", status=125).stderr


@pytest.mark.parametrize("option", [["--light"], ["-c", "3"]], ids=" ".join)
def test_dwarf_needs_no_pairing(pgflt, workload, option):
    trace = pgflt.trace(*DWARF, *option, "--", workload("stacks", *NO_FRAME_POINTERS))
    faults = trace.where(function="leaf")
    assert faults and all(functions(fault)[:2] == ["leaf", "middle"] for fault in faults)


def test_deep_python_stacks_reach_main(pgflt):
    program = """if True:
        import mmap, time
        def descend(depth):
            if depth:
                return list(map(descend, [depth - 1]))
            time.sleep(2)  # Python's start thins the stacks, and a busy pgflt is slow to undo that.
            mmap.mmap(-1, 4096)[0] = 1
        descend(40)"""
    trace = pgflt.trace(*DWARF, "--", PYTHON, "-c", program)
    (fault,) = [fault for fault in trace.faults if fault["kind"] == "shmem"]
    assert functions(fault).count("_PyEval_EvalFrameDefault") > 40
    assert "Py_BytesMain" in functions(fault)


def test_a_recording_of_churn_is_small_and_its_stacks_are_whole(root, workload):
    root.run("record", *DWARF, "-m", 8192, "--", PYTHON, workload("churn.py"))
    sample = root.trace("-i", "pgflt.data", "--filter", "refault == true && stack ~ '*'",
                        "--max-events", 2000)
    stacks = [functions(fault) for fault in sample.faults if fault["stack"]]
    assert len(stacks) > 10
    assert sum("Py_BytesMain" in stack for stack in stacks) >= 0.95 * len(stacks)
    assert (root.folder / "pgflt.data").stat().st_size < 2 << 20


@counts_live_faults
def test_stacks_are_thinned_while_every_fault_is_counted(anyone, workload):
    burst = 3000
    target = anyone.start_waiting(workload("stacks", *NO_FRAME_POINTERS), burst)
    tracer = anyone.attach("trace", *DWARF, "--format", "jsonl", "-o", "out", "-p", target.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(target)
    assert target.stdout.readline() == "ready\n"
    tracer.send_signal(signal.SIGCONT)
    release(target)
    said = tracer.communicate(timeout=TIMEOUT)[1]
    trace = Trace((anyone.folder / "out").read_text())

    faults = trace.where(function="leaf")
    assert len(faults) == burst + 40 * 4 and trace.totals["lost"] == 0
    kept = sum(bool(fault["stack"]) for fault in trace.faults)
    assert f"stacks were thinned to keep up: {kept:,} of {len(trace.faults):,} faults" in said
    assert all(functions(fault)[2] == "via_burst" for fault in faults[:burst] if fault["stack"])
    assert all(functions(fault)[2] == "via_trickle" for fault in faults[burst:] if fault["stack"])
    assert all(fault["stack"] for fault in faults[-4:])


def test_thinned_stacks_are_spread_over_a_steady_run(user, workload):
    trace = user.trace(*DWARF, "--", workload("storm"), 40000, 1)
    faults = trace.where(function="storm_pages")
    # A build with a sanitizer may be too slow for a storm, and must then count what it lost.
    assert len(faults) <= 40000 <= len(faults) + trace.totals["lost"]
    kept = [index for index, fault in enumerate(faults) if fault["stack"]]
    gaps = [later - earlier for earlier, later in zip(kept, kept[1:])]
    # At its thinnest one fault in 331 has a stack. Only a ring's overflow leaves a longer gap.
    assert sum(gap for gap in gaps if gap <= 331) > len(faults) / 2


@counts_live_faults
def test_a_damaged_unwind_table_costs_only_its_stacks(pgflt, workload):
    program = pgflt.folder / "stacks"
    shutil.copy(workload("stacks", *NO_FRAME_POINTERS), program)
    sections = pgflt.run_program("readelf", "-SW", program).stdout
    offset, size = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups()
    with open(program, "r+b") as file:
        file.seek(int(offset, 16) + 40)
        file.write(bytes(i * 37 % 251 for i in range(int(size, 16) - 40)))
    assert len(pgflt.trace(*DWARF, "--", program).where(function="leaf")) == 21


def test_the_stack_dumps_in_a_perf_data_are_unwound(root, workload):
    root.run_program("perf", "record", "-o", "perf.data", "-N", "-B", "-e", "page-faults", "-c", 1,
                     "-d", "-m", 1024, *DWARF, workload("stacks", *NO_FRAME_POINTERS))
    trace = root.trace("-i", "perf.data")
    assert chains_through(trace, "via_calls") == {("leaf", "middle", "via_calls", "main"): 4}
    assert chains_through(trace, "via_qsort")[
        ("leaf", "middle", "compare", "via_qsort", "main")] == 4
