"""Recordings that release 0.1.0 made of workloads whose faults are known by construction."""
import hashlib
import json

import pytest

from harness import TESTS, needs_feature

FOLDER = TESTS / "recordings"
# The faults that each holds, and the start of its SHA-256, so that none is ever made again.
RECORDINGS = {
    "kinds.data": (804, "b5af2ff1857aabae"),
    "kinds-filtered.data": (64, "8ec805b16074ed9e"),
    "places-bpf.data": (329, "b12070117c69b6d2"),
    "storm-sampled.data": (2005, "ea256b086f955852"),
}


@pytest.fixture(params=["as kept", "written again"])
def released(request, pgflt):
    def path_of(name):
        if request.param == "as kept":
            return FOLDER / name
        pgflt.run("record", "-i", FOLDER / name, "--source", "-o", name)
        return name
    return path_of


@pytest.mark.parametrize("name", RECORDINGS)
def test_each_opens_whole(pgflt, released, name):
    faults, digest = RECORDINGS[name]
    assert hashlib.sha256((FOLDER / name).read_bytes()).hexdigest().startswith(digest)
    assert len(pgflt.trace("-i", released(name)).faults) == faults
    assert json.loads(pgflt.run("doctor", "-i", released(name), "--format", "json").stdout)[
        "complete"]


def test_kinds_stacks_lines_and_syscalls(pgflt, released):
    trace = pgflt.trace("-i", released("kinds.data"), "--source", "--syscalls")
    for function, kind, count in [
            ("new_anon", "anon", 64), ("read_untouched", "zero", 64),
            ("write_after_read", "cow-copy", 64), ("write_shmem", "shmem", 64),
            ("read_cold_file", "file-io", 64), ("read_warm_file", "file", 1),
            ("dirty_shared_file", "dirty", 64), ("child_copies", "cow-copy", 64),
            ("parent_reuses", "cow-reuse", 64), ("write_forbidden", "unfinished", 10)]:
        assert trace.count_by("kind", function=function) == {kind: count}
    fault = next(fault for fault in trace.faults if fault["function"] == "new_anon")
    assert fault["source"] and "main" in [frame["function"] for frame in fault["stack"]]
    assert "mmap" in {syscall["name"] for syscall in trace.of("syscall")}


def test_a_filtered_one_says_so(pgflt, released):
    path = released("kinds-filtered.data")
    assert pgflt.trace("-i", path).count_by("function", type="major") == {"read_cold_file": 64}
    assert "type == major" in pgflt.run("check", "-i", path, "--max", "faults=9999",
                                        status=2).stdout


def test_places_from_the_bpf_engine(pgflt, released):
    trace = pgflt.trace("-i", released("places-bpf.data"))
    for function, field, value, count in [
            ("hit_data", "variable", "data_table", 60), ("hit_bss", "variable", "bss_table", 40),
            ("hit_heap", "region", "[heap]", 30), ("hit_moved", "region", "[anon]", 64),
            ("hit_grown", "region", "[anon]", 50)]:
        assert trace.count_by(field, function=function) == {value: count}
    (region, count), = trace.count_by("region", function="hit_thread_stack").items()
    assert region.startswith("[stack:") and count == 20


def test_a_sampled_one_keeps_its_weights(pgflt, released):
    trace = pgflt.trace("-i", released("storm-sampled.data"))
    assert trace.count_by("weight") == {10: 2005} and trace.totals["faults"] == 20050


@pytest.mark.parametrize("cut, said", [
    (["--filter", "kind == anon"], "chosen by: kind == anon"), (["--for", "1ms"], "time < 1.00 ms"),
    (["--max-events", "5"], "stopped the run early")])
def test_a_gap_made_by_recording_again_is_saved(pgflt, cut, said):
    budget = ["--max", "faults=9999", "--filter", "weight > 0"]
    pgflt.run("check", "-i", FOLDER / "kinds.data", *budget)
    pgflt.run("record", "-i", FOLDER / "kinds.data", *cut, "-o", "part")
    assert said in pgflt.run("check", "-i", "part", *budget, status=2).stdout


def test_cutting_a_recording_says_nothing_false_of_the_input(pgflt):
    cut = pgflt.run("record", "-i", FOLDER / "kinds.data", "--filter", "kind == anon", "-o", "part")
    assert "chosen by" not in cut.stderr
    assert pgflt.run("report", "-i", "part").stderr.count("chosen by") == 1


@needs_feature("ctf")
def test_a_filtered_export_and_its_recording_cannot_pass(pgflt):
    pgflt.run("export", "-i", FOLDER / "kinds.data", "--filter", "kind == file", "--format", "ctf",
              "-o", "export")
    pgflt.run("record", "-i", "export", "-o", "again")
    for name in ("export", "again"):
        verdict = pgflt.run("check", "-i", name, "--max", "faults=0", "--filter", "kind == anon",
                            status=2)
        assert "chosen by: kind == file" in verdict.stdout
