"""CoreSight captures that lack faults: lost trace, and address filters."""
import json

import pytest

from call_trees import walk
from etm_traces import (COLLISION, DATA_ABORT, INSTRUCTION_ABORT, KERNEL_BASE, OVERWRITE, PARTIAL,
                        PROGRAM_BASE, TRUNCATED, FilteredUnit, Image, PerfCapture, Thread, Unit,
                        link, write_snapshot)
from harness import needs_feature

pytestmark = [needs_feature("opencsd"), pytest.mark.usefixtures("library_leaks")]
NOT_SURE = 2
REMEDY = "capture with no address filter: sudo perf record --kcore -e cs_etm//uk"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    return (Image(link("arm64_kernel", KERNEL_BASE, folder)),
            Image(link("arm64_program", PROGRAM_BASE, folder)))


def take_three_aborts(images, unit):
    thread = Thread(*images).enter(unit).run_to("touch", 4).take(DATA_ABORT)
    thread.run_to("cold_code").take(INSTRUCTION_ABORT)
    thread.run_to("copy_to_user", 4).take(DATA_ABORT).run_to()


def check(pgflt, *words):
    return pgflt.run("check", "--max", "faults=100", "--traced-only", "-i", *words,
                     status=None).returncode


@pytest.mark.parametrize("flags, is_empty", [
    (0, False), (TRUNCATED, False), (PARTIAL, False), (COLLISION, False), (OVERWRITE, False),
    (0, True), (TRUNCATED, True), (COLLISION, True)])
def test_every_flag_of_lost_trace_makes_the_loss_unknown(pgflt, images, flags, is_empty):
    unit = Unit(ete=True)
    take_three_aborts(images, unit)
    capture = PerfCapture([unit], *images).add_stretch(0, 0 if is_empty else flags)
    if is_empty:
        capture.add_empty_stretch(flags)
    trace = pgflt.trace("-i", capture.write(pgflt.folder / "perf.data"))
    assert len(trace.faults) == 3
    assert (trace.totals["lost"], trace.totals["gaps"]) == ((None, ["lost"]) if flags else (0, []))
    assert check(pgflt, "perf.data") == (NOT_SURE if flags else 0)


def filtered_snapshot(pgflt, images, *functions, has_dump=True, **options):
    unit = Unit(**options)
    take_three_aborts(images, FilteredUnit(unit, images[0], *functions))
    (pgflt.folder / "kallsyms").write_text(images[0].kallsyms())
    write_snapshot(pgflt.folder / "snapshot", [unit], images[0] if has_dump else None)


def check_is_incomplete(pgflt, trace, *words):
    assert trace.totals["lost"] is None and "unobserved" in trace.totals["gaps"]
    assert REMEDY in trace.result.stderr
    assert check(pgflt, *words) == NOT_SURE


@pytest.mark.parametrize("functions, options", [
    (["do_page_fault"], {}),
    (["do_page_fault"], {"ete": True}),
    (["do_page_fault"], {"has_dump": False}),
    (["do_mem_abort"], {}),
    (["do_mem_abort", "do_page_fault", "handle_mm_fault"], {}),
    (["abort_vector", "do_mem_abort"], {}),
    (["do_page_fault", "copy_to_user"], {})], ids=str)
def test_a_trace_of_the_handler_alone_has_each_fault_once(pgflt, images, functions, options):
    filtered_snapshot(pgflt, images, *functions, **options)
    words = ("snapshot", "--kallsyms", "kallsyms")
    trace = pgflt.trace("-i", *words)
    with_abort = "copy_to_user" in functions
    assert len(trace.faults) == 3
    assert len(trace.where(ip=None, mode=None, access=None)) == 3 - with_abort
    check_is_incomplete(pgflt, trace, *words)


def test_its_path_begins_at_the_handler(pgflt, images):
    filtered_snapshot(pgflt, images, "do_page_fault", "find_vma", "up_read", names_threads=True)
    faults = json.loads(pgflt.run("path", "--format", "json", "-i", "snapshot",
                                  "--kallsyms", "kallsyms").stdout)["faults"]
    assert [[call["function"] for call in walk(fault["calls"])] for fault in faults] == [
        ["do_page_fault", "find_vma", "up_read"]] * 3
    assert all(fault["calls_missing"] for fault in faults)


@pytest.mark.parametrize("function, names", [("do_page_fault", ()),
                                             ("handle_mm_fault", ("--kallsyms", "kallsyms"))])
def test_where_faults_cant_be_told_none_is_guessed(pgflt, images, function, names):
    filtered_snapshot(pgflt, images, function)
    trace = pgflt.trace("-i", "snapshot", *names)
    assert trace.faults == [] and "do_mem_abort or do_page_fault" in trace.result.stderr
    check_is_incomplete(pgflt, trace, "snapshot", *names)


def test_a_filter_is_known_from_the_command_or_the_registers(pgflt, images):
    unit = Unit()
    take_three_aborts(images, unit)
    unit.registers["TRCVIIECTLR"] = 1
    write_snapshot(pgflt.folder / "snapshot", [unit])
    capture = PerfCapture([unit], *images).add_stretch(0)
    capture.command = "perf record -e cs_etm// -- ./server --filter x"
    assert pgflt.trace("-i", capture.write(pgflt.folder / "perf.data")).totals["gaps"] == []
    capture.command = "perf record -e cs_etm// --filter filter touch -- ./server"
    for name in ("snapshot", capture.write(pgflt.folder / "perf.data")):
        check_is_incomplete(pgflt, pgflt.trace("-i", name), name)


def test_a_snapshot_of_many_buffers_and_a_device_listed_twice(pgflt, images):
    unit = Unit()
    take_three_aborts(images, unit)
    folder = write_snapshot(pgflt.folder / "snapshot", [unit])
    others = [f"b{number}" for number in range(40000)]
    text = (folder / "trace.ini").read_text().replace("=buffer0", f"={','.join(others)},buffer0")
    (folder / "trace.ini").write_text(text + "".join(f"[{name}]\nname=x\n" for name in others))
    with open(folder / "snapshot.ini", "a") as head:
        head.write("[device_list]\nagain=./unit0.ini\n")
    assert pgflt.trace("-i", folder).count_by("cpu") == {0: 3}


@pytest.mark.parametrize("new, said", [
    ("trace.bin,./trace.bin", "trace.ini:5: ./trace.bin is named twice"),
    ("trace.bin\nFILE=other.bin", "trace.ini:6: file was given another value on line 5")])
def test_a_buffers_file_is_given_once(pgflt, new, said):
    file = write_snapshot(pgflt.folder / "snapshot", [Unit()]) / "trace.ini"
    file.write_text(file.read_text().replace("trace.bin", new))
    assert said in pgflt.run("path", "-i", "snapshot", status=125).stderr
