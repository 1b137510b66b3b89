"""A fault has the name of the file that it touched, or none."""
import collections
import json
import os
import signal
import struct

from harness import PAGE, TIMEOUT, needs_feature, release
from perf_files import FAULTS, LOST, MMAP2, PerfFile, needs_perf, record

pytestmark = needs_feature("elf")
ROUNDS, PAGES = 100, 64


def make_files(runner, *names):
    runner.run_program("truncate", "-s", PAGES * PAGE, *names)
    return names


def test_after_a_loss_a_name_is_withheld_until_it_is_verified(anyone, workload):
    target = anyone.start_waiting(workload("two_files"), *make_files(anyone, "a", "b"), 400)
    tracer = anyone.attach("trace", "--format", "jsonl", "-o", "-", "-p", target.pid)
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
    release(target)
    start = int(target.stdout.readline(), 16)
    tracer.send_signal(signal.SIGCONT)
    regions = collections.defaultdict(list)
    # Each later touch is awaited by its address, which is known even where no name is.
    for page in range(1, PAGES - 1):
        release(target)
        for event in map(json.loads, tracer.stdout):
            regions[event.get("function")].append(event.get("region"))
            if int(event.get("address", "0"), 16) == start + page * PAGE:
                break
        if event["region"]:
            break
    target.kill()
    assert "records of mappings were lost" in tracer.communicate(timeout=TIMEOUT)[1]
    assert set(regions["touch_a"]) == {"a", None} and set(regions["touch_b"]) == {"b", None}
    assert regions["touch_later"][-1] == "b"


@needs_perf
def test_a_loss_in_perf_data_costs_only_what_may_have_changed(pgflt, workload):
    path = record(pgflt, *FAULTS, workload("two_files", "-pie"), *make_files(pgflt, "a", "b"))
    file = PerfFile.read(path)
    # Every record of a mapping of b is lost. Each record ends with a thread and a time.
    file.records = [(LOST, 0, struct.pack("<QQ", 0, 1) + body[-16:])
                    if kind == MMAP2 and b"/b\0" in body else (kind, misc, body)
                    for kind, misc, body in file.records]
    trace = pgflt.trace("-i", file.write(path))
    assert trace.count_by("region", function="touch_a") == {"a": ROUNDS // 2}
    assert trace.count_by("region", function="touch_b") == {None: ROUNDS // 2}
    assert "lost-mappings" in trace.totals["gaps"]


def test_a_file_may_be_named_as_if_it_were_deleted(anyone, workload):
    make_files(anyone, "a (deleted)", "b")
    # The second is deleted, and another file has the name that the kernel then gives it.
    trace = anyone.trace("--", "sh", "-c", f"exec 3<>b; rm b; touch 'b (deleted)'; "
                         f"exec {workload('two_files')} 'a (deleted)' /dev/fd/3")
    # A reading of /proc that falls amid a change costs a fault its name.
    for function, name in (("touch_a", "a (deleted)"), ("touch_b", "b")):
        assert set(trace.count_by("file", function=function)) - {None} == {
            f"{anyone.folder}/{name}"}
