"""The figure `bytes`, and `report --footprint`."""
import csv
import io
import json
import platform

import pytest

from harness import PAGE, PYTHON, TIMEOUT, counts_live_faults, needs_feature, release
from reports import report, rows_by

pytestmark = [needs_feature("elf"), counts_live_faults]

UNIT = 256 * PAGE
KNOWS_INSTRUCTIONS = platform.machine() in ("x86_64", "aarch64")
WRITERS = ("early", "kept", "late", "copier", "shared", "passing", "reader", "populate", "lock")


def footprint(runner, *words):
    """The report, with what the command printed as "said"."""
    output = runner.new_output().with_suffix(".json")
    said = runner.run("report", "--footprint", "--format", "json", "-o", output, *words).stdout
    return {**json.loads(output.read_text()), "said": said}


def owners(result, field="function"):
    """In units, of the workload's own functions."""
    return {row[field]: row["bytes"] / UNIT for row in result["rows"] if row[field] in WRITERS}


def caveats(result):
    return {caveat["id"] for caveat in result["caveats"]}


def test_only_new_pages_and_copies_are_bytes(root, workload):
    root.run("record", "--", workload("kinds"))
    rows = rows_by(root, "function")
    for name in "new_anon", "write_after_read", "child_copies":
        assert rows[name]["bytes"] == rows[name]["bytes_at_most"] == 64 * PAGE
    for name in ("read_untouched", "parent_reuses", "read_cold_file", "write_shmem",
                 "dirty_shared_file", "write_forbidden"):
        assert rows[name]["bytes"] == rows[name]["bytes_at_most"] == 0
    huge = report(root, "--by", "page_size", "--filter", "function == write_huge")["rows"]
    assert all(row["bytes"] == row["faults"] * row["page_size"] for row in huge) and huge


@pytest.mark.parametrize("words", [[], ["--no-callers"]])
def test_an_ordinary_users_instructions_tell_writes_from_reads(user, workload, words):
    if not KNOWS_INSTRUCTIONS:
        pytest.skip("needs x86-64 or arm64")
    user.run("record", *words, "--", workload("footprint"), "nothing")
    rows = rows_by(user, "function")
    assert {name: rows[name]["bytes"] for name in ("late", "reader", "shared")} == {
        "late": 6 * UNIT, "reader": 0, "shared": 0}


def test_a_copy_brings_in_only_its_target(anyone, workload):
    if not KNOWS_INSTRUCTIONS:
        pytest.skip("needs x86-64 or arm64")
    anyone.run("record", "--", workload("footprint"), "copy")
    row = rows_by(anyone, "caller")["copy"]
    # It also reads as much from the zero page, and may be the first to run memcpy.
    assert row["faults"] >= 2 * UNIT // PAGE and UNIT <= row["bytes"] <= UNIT + 4 * PAGE


def test_an_ordinary_user_gets_a_bound_for_what_a_fork_shared(user, workload):
    user.run("record", "--", workload("footprint"), "fork")
    rows = rows_by(user, "function")
    assert (rows["copier"]["bytes"], rows["copier"]["bytes_at_most"]) == (None, 5 * UNIT)
    lines = user.run("report", "--by", "function", "--order", "bytes").stdout.splitlines()
    first = lines[lines.index("") + 2].split()
    assert (first[0], first[-2]) == ("copier", f"<={5 * UNIT >> 20:.2f}"[:6])


def test_bytes_in_csv_and_in_a_difference(root, workload):
    for name, scene in ("old.data", "nothing"), ("new.data", "children"):
        root.run("record", "-g", "-o", name, "--", workload("footprint"), scene)
    for more in [], ["--children"]:
        text = root.run("report", "-i", "new.data", "--by", "function", "--order", "bytes",
                        "--format", "csv", *more).stdout
        header, *rows = csv.reader(io.StringIO(text))
        assert header[-1] == "bytes"
        assert {row[0]: row[-1] for row in rows}["passing"] == str(12 * UNIT)
    text = root.run("diff", "old.data", "new.data", "--order", "bytes", "--format", "csv").stdout
    first = next(csv.DictReader(io.StringIO(text)))
    assert list(first.items())[-2:] == [("old_bytes", "0"), ("new_bytes", str(12 * UNIT))]


@pytest.mark.parametrize("scene, also", [
    ("munmap", {}), ("brk", {}), ("dontneed", {}), ("exec", {}), ("children", {}), ("nothing", {}),
    ("shrink", {"early": 1 / 256}), ("move", {"early": 2}), ("free", {"early": 4}),
    ("seal", {}), ("huge", {"early": 3})])
def test_the_peak_is_what_the_kernel_counts(root, workload, scene, also):
    result = footprint(root, "--by", "function", "--", workload("footprint"), scene)
    found = owners(result)
    if scene == "brk":  # The heap may begin and end inside a page.
        assert found.pop("early", 0) <= 1 / 256
    assert found == {"kept": 2, "late": 6, **also}
    assert abs(result["peak_bytes"] - int(result["said"])) <= 16 * PAGE
    assert result["peak_bytes"] == max(point["bytes"] for point in result["timeline"])
    assert result["peak_bytes"] == sum(row["bytes"] for row in result["rows"])
    assert result["end_bytes"] == 0 and not caveats(result) - {"faults-unseen"}


def test_a_page_that_a_fork_shares_counts_once(anyone, workload):
    result = footprint(anyone, "--by", "function", "--", workload("footprint"), "fork")
    assert owners(result) == {"kept": 2, "early": 4, "copier": 2, "late": 1}
    assert 9 * UNIT < result["brought_in_bytes"] < 9.5 * UNIT


def test_calls_that_raise_no_event_count(root, workload):
    root.run("record", "--", workload("footprint"), "populate")
    if report(root)["hidden"] is None:
        pytest.skip("needs BPF")
    assert owners(footprint(root), "caller") == {"kept": 2, "populate": 3, "lock": 1, "late": 6}


def test_a_filter_has_a_peak_of_its_own(root, workload):
    root.run("record", "--", workload("footprint"), "children")
    result = footprint(root, "--filter", "function == passing", "--by", "function,kind")
    assert result["rows"] == [
        {"function": "passing", "kind": "anon", "bytes": 4 * UNIT, "doubtful_bytes": 0}]
    assert result["brought_in_bytes"] == 12 * UNIT
    before = footprint(root, "--to", f"{result['peak_time_ns'] + 1}ns", "--by", "function")
    assert owners(before) == {"kept": 2, "passing": 4}


def test_without_releases_it_says_so(user, workload):
    result = footprint(user, "--", workload("footprint"), "dontneed")
    assert owners(result, "caller") == {"kept": 2, "early": 4, "late": 6}
    assert "releases-unseen" in caveats(result)
    assert ("maybe-not-private" in caveats(result)) != KNOWS_INSTRUCTIONS
    result = footprint(user, "--light", "--", workload("footprint"), "dontneed")
    assert "maybe-not-private" in caveats(result)
    assert result["doubtful_bytes"] == result["peak_bytes"]


def test_perf_data_says_what_it_lacks(root, workload):
    record = "perf record -q -e faults -c 1 -N -B --no-bpf-event -o perf.data".split()
    root.run_program(*record, "-d", workload("footprint"), "dontneed")
    result = footprint(root, "-i", "perf.data")
    assert owners(result, "caller") == {"kept": 2, "early": 4, "late": 6}
    assert "releases-unseen" in caveats(result)
    assert rows_by(root, "function", "-i", "perf.data")["late"]["bytes"] is None
    root.run_program(*record, workload("footprint"), "dontneed")
    assert "which pages" in root.run("report", "--footprint", "-i", "perf.data", status=125).stderr


def test_an_attach_leaves_out_what_came_before(anyone, workload):
    target = anyone.start_waiting(workload("footprint"), "wait")
    tracer = anyone.attach("report", "--footprint", "--by", "function", "--format", "json",
                           "-p", target.pid)
    release(target)
    result = json.loads(tracer.communicate(timeout=TIMEOUT)[0])
    assert owners(result) == {"late": 6} and "began-late" in caveats(result)


def test_a_real_program(root):
    # It turns huge pages off, since khugepaged fills them in with no fault.
    result = footprint(root, "--", PYTHON, "-c", """if True:
        import ctypes
        ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)
        def work():
            return {i: str(i) * 3 for i in range(50000)}, bytearray(b"x") * (4 << 20)
        work()
        kept = work(), b"y" * (16 << 20)
        print(open("/proc/self/smaps_rollup").read().split("Anonymous:")[1].split()[0])""")
    assert result["peak_bytes"] == pytest.approx(int(result["said"]) * 1024, rel=0.02)


def test_the_screen(root, workload):
    root.run("record", "--", workload("footprint"), "munmap")
    narrow = {"COLUMNS": "60", "LC_ALL": "C"}
    lines = root.run("report", "--footprint", env=narrow).stdout.splitlines()
    assert max(map(len, lines)) <= 60 and sum("#" in line for line in lines) == 8
    first = lines[next(i for i, line in enumerate(lines) if "At the peak" in line) + 1]
    assert "touched by" in first and "late" in first and "footprint.c:" in first
    assert "own order" in root.run("report", "--footprint", "--order", "faults", status=125).stderr
