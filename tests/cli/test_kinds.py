"""Kinds, access and refaults, against what the workloads do by construction."""
import collections
import pathlib
import struct

import pytest

from harness import PAGE, PYTHON, counts_live_faults, needs_feature

# By function: faults, kind, the kind for an ordinary user, access.
KINDS = {
    "new_anon": (64, "anon", "anon", "write"),
    "read_untouched": (64, "zero", "anon", "read"),
    "write_after_read": (64, "cow-copy", "cow", "write"),
    "write_shmem": (64, "shmem", "shmem", "write"),
    "read_cold_file": (64, "file-io", "file-io", "read"),
    "read_warm_file": (1, "file", "file", "read"),
    "dirty_shared_file": (64, "dirty", "dirty", "write"),
    "child_copies": (64, "cow-copy", "cow", "write"),
    "parent_reuses": (64, "cow-reuse", "cow", "write"),
    "write_forbidden": (10, "unfinished", "unfinished", "write"),
}


def setting(path):
    return pathlib.Path(path).read_text() if pathlib.Path(path).exists() else ""


@counts_live_faults
def test_every_kind(anyone, workload):
    if setting("/proc/sys/kernel/numa_balancing").strip() not in ("", "0"):
        pytest.skip("NUMA balancing makes kinds vaguer")
    trace = anyone.trace("--", workload("kinds"))
    for function, (count, kind, vaguer, access) in KINDS.items():
        assert trace.count_by("kind", function=function) == {
            kind if anyone.is_root else vaguer: count}, function
        assert set(trace.count_by("access", function=function)) <= {access, None}, function
    settled = ["write_after_read", "read_warm_file", "dirty_shared_file", "parent_reuses"]
    for function in settled + ["new_anon", "read_untouched"] * anyone.is_root:
        assert None not in trace.count_by("access", function=function), function
    assert trace.count_by("page_size", function="new_anon") == {PAGE: 64}
    (sleeps,) = struct.unpack_from("l", (anyone.folder / "kinds.bin").read_bytes())
    blocked = sum(fault["blocked_ns"] > 0 for fault in trace.where(function="read_cold_file"))
    assert sleeps // 2 <= blocked <= sleeps
    in_read = trace.where(mode="kernel", region="[anon]", kind="anon")
    assert len(in_read) >= 64 if anyone.is_root else not in_read
    if "[never]" not in (setting("/sys/kernel/mm/transparent_hugepage/enabled") or "[never]"):
        assert trace.count_by("page_size", function="write_huge", kind="anon") == {2 << 20: 4}


def check_never_wrong(trace):
    for function, (_, kind, vaguer, access) in KINDS.items():
        assert set(trace.count_by("kind", function=function)) <= {kind, vaguer, "unknown"}
        assert set(trace.count_by("access", function=function)) <= {access, None}
    assert not trace.where(function="write_after_read", refault=True)
    assert trace.count_by("kind", function="new_anon") == {"anon": 64}


@counts_live_faults
def test_light_kinds_are_vaguer_and_never_wrong(anyone, workload):
    trace = anyone.trace("--light", "--", workload("kinds"))
    check_never_wrong(trace)
    for function in ("write_shmem", "read_cold_file", "read_warm_file"):
        assert trace.count_by("kind", function=function) == {KINDS[function][1]: KINDS[function][0]}


@counts_live_faults
@pytest.mark.parametrize("events", ["faults", "minor-faults,major-faults",
                                    "faults,minor-faults,major-faults"])
def test_perf_data_kinds_are_vaguer_and_never_wrong(root, workload, events):
    root.run_program("perf", *"record -q -c 1 -d -N -B --no-bpf-event -o perf.data".split(),
                     "-e", events, workload("kinds"))
    check_never_wrong(root.trace("-i", "perf.data"))


def test_a_wait_for_a_handler_is_not_swap_or_new_memory(anyone, workload):
    (fault,) = anyone.trace("--", workload("slow")).where(function="wait_for_page")
    assert fault["kind"] in ("userfault", "anon-wait")
    assert fault["blocked_ns"] > 0


@needs_feature("elf")
def test_a_handler_is_recognised_while_its_process_lives(anyone, workload):
    if len(setting("/proc/swaps").splitlines()) > 1:
        pytest.skip("swapping elsewhere on the machine would make the kind vaguer")
    tracer = anyone.start("trace", "-o", "-", "--filter", "function == wait_for_page", "--",
                          workload("slow"), "stay")
    assert next(line for line in tracer.stdout if "wait_for_page" in line).endswith(" userfault\n")
    tracer.communicate("\n")


@counts_live_faults
@needs_feature("elf")
def test_refaults_and_what_gave_the_pages_up(anyone, workload):
    anyone.run("record", "--", workload("storm"), 6000, 2)
    faults = anyone.trace("-i", "pgflt.data").where(function="storm_pages")
    assert collections.Counter(
        (fault["refault"], fault["released_by"], fault["released_in"]) for fault in faults
    ) == {(False, None, None): 2000,
          (True, "madvise", "storm") if anyone.is_root else (True, None, None): 4000}


def test_pages_are_counted_for_each_process_since_its_exec(pgflt, workload):
    # Without address randomisation, every image faults on the same addresses.
    again = f"import os; os.execv('{workload('anon')}', ['anon', '100'])"
    trace = pgflt.trace("--", "setarch", "-R", "sh", "-c",
                        f'{workload("anon")} 100; exec {PYTHON} -c "{again}"')
    faults = trace.where(function="write_pages")
    assert len({fault["address"] for fault in faults}) < len(faults) == 200
    assert not any(fault["refault"] for fault in faults)
