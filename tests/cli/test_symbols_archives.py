"""Libraries that are mapped from inside another file."""
import collections
import os

import pytest

from harness import Trace, counts_live_faults, needs_feature
from symbol_inputs import marked_line

pytestmark = [needs_feature("elf"), counts_live_faults]
ALIGNMENT = 65536
EXPECTED = {(name, "table", marked_line("archived.c", "store")): pages
            for name, pages in [("fill_one", 20), ("fill_two", 30)]}


@pytest.fixture
def pack(workload):
    def write(path, start=b"not ELF", order=("one", "two")):
        """Gives the command that runs each library."""
        contents, offsets = start, []
        for name in order:
            contents += bytes(-len(contents) % ALIGNMENT)
            offsets.append(len(contents))
            contents += workload(
                "archived", f"-DNAME=fill_{name}", f"-DPAGES={20 if name == 'one' else 30}",
                "-shared", "-fPIC", "-nostdlib", "-fomit-frame-pointer",
                "-Wl,-e,entry").read_bytes()
        path.write_bytes(contents)
        return [workload("archived"), path, *offsets]
    return write


def stores(trace):
    return collections.Counter((fault["function"], fault["variable"], fault["source"])
                               for fault in trace.where(object="app.apk", section=".bss"))


@pytest.mark.parametrize("start", ["text", "program"])
def test_each_library_has_its_own_names(anyone, pack, workload, start):
    command = pack(anyone.folder / "app.apk",
                   b"text" if start == "text" else workload("anon").read_bytes())
    trace = anyone.trace("--source", "--call-graph", "dwarf,1024", "--", *command)
    assert stores(trace) == EXPECTED and "missing" not in trace.result.stderr
    assert {tuple(frame["function"] for frame in fault["stack"][1:4])
            for fault in trace.where(variable="table", object="app.apk") if fault["stack"]} == {
        ("entry", "run_library", "main")}


def test_a_recording_finds_the_lines_later(pgflt, pack):
    pgflt.run("record", "--no-callers", "--", *pack(pgflt.folder / "app.apk"))
    assert stores(pgflt.trace("--source", "-i", "pgflt.data")) == EXPECTED


def test_perf_data(pgflt, pack):
    pgflt.run_program("perf", "record", "-N", "-e", "page-faults:u", "-c1", "-d",
                      "-o", "perf.data", "--", *pack(pgflt.folder / "app.apk"))
    assert stores(pgflt.trace("--source", "-i", "perf.data")) == EXPECTED


def test_an_archive_that_is_overwritten_lends_no_old_names(pgflt, pack):
    program, archive, first, _ = pack(pgflt.folder / "app.apk")
    pack(pgflt.folder / "new", order=["two"])
    os.mkfifo(pgflt.folder / "seen")
    tracer = pgflt.start(
        "trace", "--source", "--format", "jsonl", "-o", "-", "--", "sh", "-c",
        f"{program} {archive} {first}; read line <seen; cat new >{archive}; "
        f"sleep 0.05; {program} {archive} {first}")
    lines = []
    while not lines or "fill_one" not in lines[-1]:
        lines.append(tracer.stdout.readline())
        assert lines[-1]
    (pgflt.folder / "seen").write_text("\n")
    assert stores(Trace("".join(lines) + tracer.stdout.read())) == EXPECTED
