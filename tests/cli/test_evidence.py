"""Evidence that means something else on another thread, mapping or machine."""
import json
import struct

import pytest

from ctf_traces import Generated
from harness import ON_X86, PAGE, counts_live_faults, needs_feature
from perf_files import PAIRED, SAMPLE, TRACEPOINTS, PerfFile, needs_perf, record

PAGES = 50
UNAVAILABLE = 77
RELEASE, ARCH = 4, 6
RISCV_CAUSES = {12: "exec", 13: "read", 15: "write"}


def helped(runner, workload, mode):
    if runner.run_program(workload("helped"), mode, status=None).returncode == UNAVAILABLE:
        pytest.skip(f"the kernel refuses what `helped {mode}` needs")
    return workload("helped"), mode


def text_feature(text):
    return struct.pack("<I64s", 64, text.encode())


@counts_live_faults
@needs_feature("elf")
def test_write_protection_is_a_userfault(anyone, workload):
    tracer = anyone.start("trace", "--format", "jsonl", "-o", "-", "--filter",
                          "function == write_guarded", "--", *helped(anyone, workload, "guard"))
    faults = [json.loads(tracer.stdout.readline()) for _ in range(PAGES)]
    tracer.communicate("\n")
    assert {(fault["kind"], fault["access"]) for fault in faults} == {("userfault", "write")}


@counts_live_faults
def test_an_io_uring_worker_does_not_read_the_zero_page(root, workload):
    trace = root.trace("--", *helped(root, workload, "ring"))
    start = int(trace.result.stdout, 16)
    faults = [fault for fault in trace.faults
              if 0 <= int(fault["address"], 16) - start < PAGES * PAGE]
    assert len(faults) == PAGES and all(fault["tid"] != fault["pid"] for fault in faults)
    assert {fault["kind"] for fault in faults} == {"anon"}
    assert "read" not in {fault["access"] for fault in faults}


@ON_X86
@needs_perf
@pytest.mark.parametrize("arch, access", [("riscv64", "exec"), ("x86_64", "read"),
                                          ("ppc64le", None)])
def test_an_error_code_in_perf_data_goes_by_the_architecture(root, workload, arch, access):
    path = record(root, "-e", TRACEPOINTS.split(",")[0], "-c", 1, workload("anon"), 20)
    file = PerfFile.read(path)
    # The code is the last member, before four bytes of padding.
    file.records = [(kind, misc, body[:-12] + struct.pack("<QI", 12, 0) if kind == SAMPLE else body)
                    for kind, misc, body in file.records]
    file.features[ARCH] = text_feature(arch)
    faults = [fault for fault in root.trace("-i", file.write(path)).faults
              if fault["ip"] != fault["address"]]
    assert len(faults) > 20 and {fault["access"] for fault in faults} == {access}


@needs_feature("ctf")
@pytest.mark.parametrize("release, name, accesses", [
    ("6.18.0-1-riscv64", "exceptions:page_fault_user", list(RISCV_CAUSES.values())),
    ("6.18.0-1-amd64", "exceptions:page_fault_user", ["read", "read", "write"]),
    ("6.18.0", "x86_exceptions_page_fault_user", ["read", "read", "write"]),
    ("6.18.0", "exceptions:page_fault_user", [None] * 3)])
def test_an_error_code_in_ctf_goes_by_the_architecture(pgflt, release, name, accesses):
    trace = Generated(release)
    for cause in RISCV_CAUSES:
        trace.add(1000 * cause, name, address=cause << 20, ip=0x400000, error_code=cause)
    faults = pgflt.trace("-i", trace.write(pgflt.folder / "kernel")).faults
    assert [fault["access"] for fault in faults] == accesses


@needs_perf
@pytest.mark.parametrize("arch, release, is_timed", [
    ("armv7l", "4.19.0-26-armmp", False), ("armv6l", "5.8.18+", False),
    ("armv7l", "5.10.0-33-armmp", True), ("aarch64", "4.19.0-26-arm64", True)])
def test_perf_data_from_old_arm_has_no_durations(pgflt, workload, arch, release, is_timed):
    path = record(pgflt, *PAIRED, workload("anon"), 20)
    file = PerfFile.read(path)
    file.features.update({ARCH: text_feature(arch), RELEASE: text_feature(release)})
    faults = pgflt.trace("-i", file.write(path)).where(type="minor")
    assert len(faults) > 20
    assert {fault["duration_ns"] is not None for fault in faults} == {is_timed}


@counts_live_faults
def test_old_arm_has_no_live_durations(user, workload):
    trace = user.trace("--no-callers", "--", workload("anon"), 20, env={
        "LD_PRELOAD": str(workload("old_arm", "-shared", "-fPIC")),
        "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert trace.count_by("duration_ns", function="write_pages") == {None: 20}
    assert trace.totals["stall_ns"] is None and "before Linux 5.9" in trace.result.stderr
