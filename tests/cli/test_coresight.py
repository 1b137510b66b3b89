"""CoreSight: real captures, and generated ones for named paths, all decoded by OpenCSD."""
import json
import random
import re
import shutil

import pytest

from call_trees import walk
from etm_traces import (DATA_ABORT, INSTRUCTION_ABORT, IRQ, KERNEL_BASE, PROGRAM_BASE, Image,
                        PerfCapture, Thread, Unit, link, write_snapshot)
from harness import needs_feature
from perf_files import needs_perf, perf_is_newer

pytestmark = [needs_feature("opencsd"), pytest.mark.usefixtures("library_leaks")]
needs_elf = needs_feature("elf")
both_protocols = pytest.mark.parametrize("ete", [False, True], ids=["etm4", "ete"])

CAPTURE = "sudo perf record --kcore -e cs_etm//uk --per-thread --tid TID"
RANDOMISED = 0x2a400000
# The calls in arm64_kernel.s.
HANDLER = "abort_vector(do_mem_abort(do_page_fault(find_vma handle_mm_fault({}) up_read)))"
ANON = HANDLER.format("do_anonymous_page(alloc_page clear_page)")
FILE = HANDLER.format("filemap_fault(schedule)")


@pytest.fixture(scope="module")
def kernel(stage):
    return Image(link("arm64_kernel", KERNEL_BASE, stage), RANDOMISED)


@pytest.fixture(scope="module")
def program(stage):
    return Image(link("arm64_program", PROGRAM_BASE, stage))


@pytest.fixture
def thread(kernel, program):
    return Thread(kernel, program)


@pytest.fixture
def paths(pgflt, kernel):
    """The faults of `path -i`. `kallsyms` is in the folder, for tests that give it."""
    (pgflt.folder / "kallsyms").write_text(kernel.kallsyms())

    def read(capture, *words):
        output = json.loads(pgflt.run("path", "--format", "json", "-i", capture, *words).stdout)
        assert output["engine"] == "coresight"
        return output["faults"]

    return read


@pytest.fixture
def named_paths(pgflt, kernel, paths):
    return lambda *units: paths(write_snapshot(pgflt.folder / "snapshot", units, kernel),
                                "--kallsyms", "kallsyms")


def outline(node):
    return " ".join(str(call["function"]) + "!" * call.get("interrupt", False)
                    + (f"({outline(call)})" if call["calls"] else "") for call in node["calls"])


def three_aborts(thread):
    thread.run_to("touch", 4).take(DATA_ABORT).run_to("cold_code").take(INSTRUCTION_ABORT)
    thread.run_to("copy_to_user", 4).take(DATA_ABORT).run_to()


def check_three_aborts(faults, thread, outlines=(ANON, FILE, ANON)):
    at = thread.symbols
    assert [(fault["mode"], int(fault["ip"], 16), fault["access"]) for fault in faults] == [
        ("user", at["touch"] + 4, None), ("user", at["cold_code"], "exec"),
        ("kernel", at["copy_to_user"] + 4, None)]
    assert not any(fault["calls_missing"] for fault in faults)
    assert outlines is None or tuple(map(outline, faults)) == outlines


def perf_capture(thread, kernel, program, unit, **options):
    three_aborts(thread.enter(unit))
    return PerfCapture([unit], kernel, program, **options).add_stretch(0)


def test_a_real_capture_has_the_aborts_that_opencsds_lister_counts(pgflt, corpus):
    trace = pgflt.trace("-i", corpus / "coresight/juno-uname-002")
    assert trace.count_by("access", mode="user") == {None: 21, "exec": 3}
    assert trace.count_by("access", mode="kernel") == {None: 2}
    assert trace.where(mode="user")[0]["ip"] == "0x7f8e58fd80"
    for field in ("time_ns", "duration_ns", "address", "tid", "function"):
        assert trace.count_by(field) == {None: 26}
    assert "has 43 gaps" in trace.result.stderr and trace.totals["lost"] is None
    assert "-m PAGES" not in trace.result.stderr


def test_a_real_capture_without_an_image_gives_branch_targets(pgflt, corpus):
    result = pgflt.run("path", "--format", "json", "-i", corpus / "coresight/juno_r1_1")
    (fault,) = json.loads(result.stdout)["faults"]
    assert (fault["mode"], fault["ip"]) == ("kernel", "0xffffffc000463224")
    assert [(call["function"], call["address"]) for call in walk(fault["calls"])][:2] == [
        (None, "0xffffffc000083200"), (None, "0xffffffc00008122c")]
    assert "no image of it" in result.stderr and CAPTURE in result.stderr


@pytest.mark.parametrize("name, cause, other", [
    ("perf_etm.data", "exclude_kernel, which its command asked for", "no image"),
    ("perf_kernel.data", "has no trace of user space", "exclude_kernel")])
def test_a_real_capture_without_aborts_says_why(pgflt, corpus, name, cause, other):
    trace = pgflt.trace("-i", corpus / "coresight" / name)
    assert trace.faults == []
    assert cause in trace.result.stderr and other not in trace.result.stderr
    assert CAPTURE in trace.result.stderr


@needs_perf
def test_perf_finds_the_same_functions_in_a_generated_capture(pgflt, thread, kernel, program):
    thread.enter(Unit()).run_to("touch", 4).take(DATA_ABORT).run_to("cold_code")
    PerfCapture([thread.unit], kernel, program).add_stretch(0).write(pgflt.folder / "perf.data")
    if "libopencsd" not in pgflt.run_program("ldd", shutil.which("perf"), status=None).stdout:
        pytest.skip("this perf was built without OpenCSD")
    if perf_is_newer():
        pytest.skip("the generated capture has only what perf 6.1 needs to decode it")
    ran = pgflt.run_program("perf", "script", "--vmlinux", kernel.path, "--itrace=i1i",
                            "-F", "ip,sym").stdout
    assert list(dict.fromkeys(re.findall(r"^ *ffff\w+ (\w+)$", ran, re.M))) == re.findall(
        r"\w+", ANON)


@both_protocols
def test_a_snapshots_dump_and_kallsyms_give_the_known_calls(named_paths, thread, ete):
    three_aborts(thread.enter(Unit(ete)))
    faults = named_paths(thread.unit)
    check_three_aborts(faults, thread)
    assert faults[2]["function"] == "copy_to_user"
    assert {call["duration_ns"] for fault in faults for call in walk(fault["calls"])} == {None}


@needs_elf
@both_protocols
def test_vmlinux_is_moved_to_where_perf_saw_the_kernel(pgflt, paths, thread, kernel, program, ete):
    capture = perf_capture(thread, kernel, program, Unit(ete)).write(pgflt.folder / "perf.data")
    faults = paths(capture, "--vmlinux", kernel.path)
    check_three_aborts(faults, thread)
    assert [(fault["pid"], fault["tid"], fault["comm"], fault["function"]) for fault in faults] == [
        (699, 700, "worker", name) for name in ("touch", "cold_code", "copy_to_user")]


@needs_elf
def test_vmlinux_is_moved_to_where_kallsyms_has_it(pgflt, paths, thread, kernel):
    three_aborts(thread.enter(Unit()))
    snapshot = write_snapshot(pgflt.folder / "snapshot", [thread.unit])
    check_three_aborts(paths(snapshot, "--vmlinux", kernel.path, "--kallsyms", "kallsyms"), thread)
    assert "nokaslr" in pgflt.run("path", "-i", snapshot, "--vmlinux", kernel.path).stderr


def test_a_kcore_folder_needs_no_options(pgflt, paths, thread, kernel, program):
    kcore = pgflt.folder / "perf.data/kcore_dir"
    kcore.mkdir(parents=True)
    (kcore / "kallsyms").write_text(kernel.kallsyms())
    loaded = link("arm64_kernel", KERNEL_BASE + RANDOMISED, pgflt.folder)
    pgflt.run_program("llvm-objcopy", "--strip-sections", loaded, kcore / "kcore")
    perf_capture(thread, kernel, program, Unit()).write(kcore.parent / "data")
    check_three_aborts(paths("perf.data"), thread)


@both_protocols
def test_without_an_image_there_are_faults_and_branch_targets(pgflt, paths, thread, ete):
    three_aborts(thread.enter(Unit(ete)))
    snapshot = write_snapshot(pgflt.folder / "snapshot", [thread.unit])
    faults = paths(snapshot)
    check_three_aborts(faults, thread, outlines=None)
    # The trace spells out only where exceptions, indirect calls and returns went.
    at = thread.symbols
    targets = [at["abort_vector"], at["do_page_fault"], at["do_page_fault"] + 4,
               at["do_anonymous_page"] + 4, at["do_anonymous_page"] + 8, at["do_page_fault"] + 8,
               at["do_page_fault"] + 12, at["do_mem_abort"] + 8, at["abort_vector"] + 8]
    for fault in faults[0], faults[2]:
        assert [(call["function"], int(call["address"], 16))
                for call in walk(fault["calls"])] == [(None, target) for target in targets]
    named = paths(snapshot, "--kallsyms", "kallsyms")[0]["calls"][0]["calls"]
    assert [(call["function"], int(call["address"], 16), call["branch_target"])
            for call in named[:2]] == [("do_page_fault", target, True) for target in targets[1:3]]
    assert f" {targets[2]:#x} in do_page_fault\n" in pgflt.run(
        "path", "--summary", "-i", snapshot, "--kallsyms", "kallsyms").stdout


@both_protocols
@pytest.mark.parametrize("offset", [0, 4])
def test_an_interrupt_is_marked_within_a_fault_and_left_out_elsewhere(named_paths, thread, offset,
                                                                      ete):
    thread.enter(Unit(ete)).run_to("touch").take(IRQ).run_to("touch", 4).take(DATA_ABORT)
    thread.run_to("clear_page", offset).take(IRQ).run_to()
    assert list(map(outline, named_paths(thread.unit))) == [
        ANON.replace("clear_page", "clear_page(irq_vector!(handle_irq))")]


def test_a_fault_within_a_fault_has_its_own_path(named_paths, thread):
    thread.enter(Unit()).run_to("cold_code").take(INSTRUCTION_ABORT)
    thread.run_to("up_read", 4).take(DATA_ABORT).run_to()
    assert {fault["mode"]: outline(fault) for fault in named_paths(thread.unit)} == {
        "kernel": ANON, "user": FILE.replace("up_read", "up_read(abort_vector!)")}


def test_another_threads_work_stays_out(named_paths, thread, kernel, program):
    unit = Unit(names_threads=True)
    thread.enter(unit).run_to("cold_code").take(INSTRUCTION_ABORT).run_to("schedule", 4)
    sibling = Thread(kernel, program, tid=701).enter(unit, trace_on=False)
    sibling.run_to("touch", 4).take(DATA_ABORT).run_to("cold_code")
    thread.enter(unit, trace_on=False).run_to()
    assert {fault["tid"]: outline(fault) for fault in named_paths(unit)} == {700: FILE, 701: ANON}


def test_cores_that_share_a_buffer_are_kept_apart(named_paths, thread, kernel, program):
    other = Thread(kernel, program).enter(Unit(trace_id=0x12))
    thread.enter(Unit()).run_to("touch", 4).take(DATA_ABORT).run_to()
    other.run_to("cold_code").take(INSTRUCTION_ABORT).run_to()
    assert {fault["cpu"]: outline(fault) for fault in named_paths(thread.unit, other.unit)} == {
        0: ANON, 1: FILE}


@needs_elf
@both_protocols
def test_a_thread_that_sleeps_goes_on_on_another_cpu(pgflt, paths, thread, kernel, program, ete):
    capture = PerfCapture([Unit(ete), Unit(ete, trace_id=0x12)], kernel, program)
    thread.enter(capture.units[0]).run_to("cold_code").take(INSTRUCTION_ABORT).run_to("schedule", 4)
    capture.add_stretch(0)
    thread.enter(capture.units[1]).run_to()
    (fault,) = paths(capture.add_stretch(1).write(pgflt.folder / "perf.data"),
                     "--vmlinux", kernel.path)
    assert (fault["cpu"], outline(fault), fault["calls_missing"]) == (0, FILE, True)


def test_an_overflow_cuts_one_path_and_spares_the_next(pgflt, named_paths, thread):
    unit = Unit()
    thread.enter(unit).run_to("touch", 4).take(DATA_ABORT).run_to("do_page_fault", 4)
    unit.overflow()
    thread.enter(Unit()).run_to("up_read")
    thread.enter(unit).run_to("cold_code").take(INSTRUCTION_ABORT).run_to()
    assert [(outline(fault), fault["calls_missing"]) for fault in named_paths(unit)] == [
        ("abort_vector(do_mem_abort(do_page_fault(find_vma)))", True), (FILE, False)]
    assert "has 1 gap," in pgflt.run("path", "-i", "snapshot").stderr


def test_a_summary_and_folded_stacks_count_calls(pgflt, named_paths, thread):
    three_aborts(thread.enter(Unit()))
    named_paths(thread.unit)
    words = ("path", "-i", "snapshot", "--kallsyms", "kallsyms", "--format")
    (kind,) = json.loads(pgflt.run(*words, "json", "--summary").stdout)["kinds"]
    counts = {call["function"]: call["count"] for call in walk(kind["calls"])}
    assert (kind["faults"], counts["find_vma"], counts["clear_page"], counts["schedule"]) == (
        3, 3, 2, 1)
    assert ";do_anonymous_page;clear_page 2\n" in pgflt.run(*words, "folded").stdout


@pytest.mark.parametrize("excluded, release, cause", [
    (True, "6.1.0", "falls back to while perf_event_paranoid is above 1"),
    (False, "4.14.0", "most likely runs at EL2"),
    (False, "6.1.0", "an address filter or the firmware")])
def test_a_capture_of_user_space_alone_gets_its_cause(pgflt, thread, kernel, program, excluded,
                                                      release, cause):
    thread.enter(Unit(traces_kernel=False)).run_to("touch", 4).take(DATA_ABORT).run_to()
    capture = PerfCapture([thread.unit], kernel, program, release=release).add_stretch(0)
    capture.excludes_kernel = excluded
    # perf adds the u to the event's name when it falls back, though nobody asked for it.
    capture.event = "cs_etm/@tmc_etr0/" + "u" * excluded
    capture.command = "perf record -e cs_etm/@tmc_etr0/ --per-thread --pid 699"
    trace = pgflt.trace("-i", capture.write(pgflt.folder / "perf.data"))
    assert [int(fault["ip"], 16) for fault in trace.faults] == [thread.symbols["touch"] + 4]
    assert "has no trace of the kernel" in trace.result.stderr and cause in trace.result.stderr
    assert CAPTURE.replace("//", "/@tmc_etr0/") in trace.result.stderr


@pytest.mark.parametrize("command", [["record"], ["export", "--format", "ctf"]])
def test_a_copy_keeps_the_faults_and_doesnt_pretend_to_have_paths(pgflt, thread, command):
    three_aborts(thread.enter(Unit()))
    write_snapshot(pgflt.folder / "snapshot", [thread.unit])
    pgflt.run(*command, "-i", "snapshot", "-o", "copy")
    assert "doesn't say what the kernel did" in pgflt.run("path", "-i", "copy", status=125).stderr
    if command == ["record"]:
        assert pgflt.trace("-i", "copy").faults == pgflt.trace("-i", "snapshot").faults


def test_a_snapshot_from_another_system_reads_the_same(pgflt, named_paths, paths, thread):
    three_aborts(thread.enter(Unit()))
    expected = named_paths(thread.unit)
    for file in (pgflt.folder / "snapshot").glob("*.ini"):
        text = "; saved by a debugger\n" + file.read_text().replace("=", " = ")
        file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert paths("snapshot", "--kallsyms", "kallsyms") == expected


@pytest.mark.parametrize("name, old, new, said", [
    ("unit0.ini", "TRCIDR0", "TRCIDR7", "unit0.ini gives no TRCIDR0"),
    ("unit0.ini", "TRCTRACEIDR=0x10", "TRCTRACEIDR=010", "unit0.ini:7: TRCTRACEIDR is '010'"),
    ("unit0.ini", "ETM4", "PTM1.1", "no ETM4 or ETE trace unit"),
    ("trace.ini", "trace.bin", "gone.bin", "trace.ini:5: cannot read gone.bin"),
    ("trace.ini", "trace.bin", "../trace.bin", "not within it"),
    ("trace.ini", "=coresight", "=dstream", "can't read buffers in the format 'dstream'")])
def test_a_wrong_description_is_a_clear_error(pgflt, name, old, new, said):
    file = write_snapshot(pgflt.folder / "snapshot", [Unit()]) / name
    file.write_text(file.read_text().replace(old, new))
    assert said in pgflt.run("path", "-i", "snapshot", status=125).stderr


@pytest.mark.parametrize("seed", range(3))
def test_damage_costs_only_the_faults_near_it(pgflt, corpus, seed):
    shutil.copytree(corpus / "coresight/juno-uname-002", pgflt.folder / "snapshot",
                    copy_function=shutil.copyfile)
    whole = pgflt.trace("-i", "snapshot").count_by("ip")
    with open(pgflt.folder / "snapshot/trace.bin", "r+b") as file:
        file.seek(20000)
        file.write(random.Random(seed).randbytes(500))
    assert (whole & pgflt.trace("-i", "snapshot").count_by("ip")).total() >= 24
