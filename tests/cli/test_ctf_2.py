"""CTF 2, which must give what the CTF 1.8 form of the same trace gives."""
import json
import os
import shutil

import pytest

from ctf_traces import Generated, packets_of, reads_ctf_2
from harness import needs_feature

pytestmark = needs_feature("ctf")
needs_ctf_2 = pytest.mark.skipif(not reads_ctf_2(), reason="needs libbabeltrace2 2.1")


def generated(first=1, count=40, **options):
    trace = Generated(**options)
    trace.add(first, "lttng_statedump_process_state", tid=8, pid=7)
    trace.add(first, "sched_switch", prev_comm="idle", prev_tid=0, prev_state=0, next_comm="a b",
              next_tid=8)
    for i in range(first, first + count):
        trace.add(i * 10, "x86_exceptions_page_fault_user", address=i << 12, ip=0x400000,
                  error_code=6)
        trace.add(i * 10 + 1, "handle_mm_fault_entry", parent_ip=0)
        trace.add(i * 10 + 6, "handle_mm_fault_exit", parent_ip=-0x1000000)
    return trace


def converted(pgflt, folder):
    pgflt.run_program("babeltrace2", folder, "-c", "sink.ctf.fs", "-p",
                      'path="converted",ctf-version="2"')
    (metadata,) = (pgflt.folder / "converted").rglob("metadata")
    assert metadata.read_bytes().startswith(b"\x1e")
    return metadata.parent


def answers(pgflt, folder):
    return pgflt.trace("-i", folder, "--syscalls").events, pgflt.run("doctor", "-i", folder).stdout


@needs_ctf_2
@pytest.mark.parametrize("header_bytes", [None, 37, 44], ids=["plain", "lttng", "standard"])
def test_metadata_may_be_plain_or_in_packets(pgflt, header_bytes):
    trace = generated()
    trace.discard(55)
    folder = trace.write(pgflt.folder / "two", version=2)
    if header_bytes:
        (folder / "metadata").write_bytes(packets_of((folder / "metadata").read_bytes(),
                                                     header_bytes))
    (pgflt.folder / "tmp").mkdir()
    imported = pgflt.trace("-i", folder / "metadata", env={"TMPDIR": str(pgflt.folder / "tmp")})
    assert [(fault["address"], fault["pid"], fault["comm"], fault["duration_ns"])
            for fault in imported.faults] == [(hex(i << 12), 7, "a b", 5) for i in range(1, 41)]
    assert len(imported.of("lost")) == 1 and not os.listdir(pgflt.folder / "tmp")
    assert answers(pgflt, folder) == answers(pgflt, trace.write(pgflt.folder / "one"))


@needs_ctf_2
@pytest.mark.parametrize("name", ["plain", "ctx"])
def test_real_traces_that_babeltrace_converted(pgflt, corpus, name):
    original = corpus / "lttng" / name
    assert answers(pgflt, converted(pgflt, original)) == answers(pgflt, original)


@needs_ctf_2
def test_an_export_that_babeltrace_converted(pgflt):
    pgflt.run("export", "--format", "ctf", "-o", "export", "--", "true")
    assert answers(pgflt, converted(pgflt, "export")) == answers(pgflt, "export")


@needs_ctf_2
@pytest.mark.parametrize("writer", ["lttng", "packets", "babeltrace"])
@pytest.mark.usefixtures("library_leaks")
def test_a_cut_stream_gives_its_whole_events(pgflt, writer):
    folder = generated().write(pgflt.folder / "run", version=2)
    if writer == "packets":
        (folder / "metadata").write_bytes(packets_of((folder / "metadata").read_bytes(), 37))
    if writer == "babeltrace":
        folder = converted(pgflt, folder)
    whole = (folder / "channel0_0").read_bytes()
    (folder / "channel0_0").write_bytes(whole[:whole.index((31 << 12).to_bytes(8, "little")) + 3])
    imported = pgflt.trace("-i", folder)
    assert [fault["address"] for fault in imported.faults] == [hex(i << 12) for i in range(1, 31)]
    assert "cut short" in imported.result.stderr and "cut" in imported.totals["gaps"]


@needs_ctf_2
@pytest.mark.usefixtures("library_leaks")
def test_metadata_that_is_cut_short_is_a_clear_error(pgflt):
    metadata = generated().write(pgflt.folder / "run", version=2) / "metadata"
    whole = metadata.read_bytes()
    for damaged in (whole[:-9], whole[:20], packets_of(whole, 44)[:700]):
        metadata.write_bytes(damaged)
        assert "cannot read the CTF trace" in pgflt.run("report", "-i", "run", status=125).stderr


@needs_ctf_2
def test_chunks_are_joined_and_other_sessions_are_not(pgflt):
    generated(1, 10).write(pgflt.folder / "run/archives/0/kernel", version=2)
    generated(1000, 20).write(pgflt.folder / "run/archives/1/kernel", version=2, first_packet=1)
    assert pgflt.trace("-i", "run").totals["faults"] == 30
    other = generated().write(pgflt.folder / "run/other", version=2) / "metadata"
    other.write_text(other.read_text().replace('"uid": "session"', '"uid": "another"'))
    assert "several traces" in pgflt.run("report", "-i", "run", status=125).stderr


def without_faults(folder, name, domain):
    trace = Generated(domain=domain)
    trace.add(1, name, number=1)
    metadata = trace.write(folder, version=2) / "metadata"
    metadata.write_text(metadata.read_text().replace('"uid": "session"', f'"uid": "{domain}"'))


@needs_ctf_2
def test_the_kernels_trace_is_chosen_over_a_programs(pgflt):
    without_faults(pgflt.folder / "run/a", "app:step", "ust")
    without_faults(pgflt.folder / "run/b", "irq_handler_entry", "kernel")
    said = json.loads(pgflt.run("doctor", "--format", "json", "-i", "run").stdout)
    assert said["events"] == ["irq_handler_entry"]


def test_faults_in_the_older_format_are_found_beside_ctf_2(pgflt):
    without_faults(pgflt.folder / "run/a", "app:step", "ust")
    without_faults(pgflt.folder / "run/kernel", "irq_handler_entry", "kernel")
    shutil.move(generated().write(pgflt.folder / "old"), pgflt.folder / "run/faults")
    assert pgflt.trace("-i", "run").totals["faults"] == 40


@pytest.mark.skipif(reads_ctf_2(), reason="needs a libbabeltrace2 older than 2.1")
@pytest.mark.parametrize("command", ["report", "doctor"])
def test_an_older_library_is_named_with_what_would_read_it(pgflt, command):
    metadata = generated().write(pgflt.folder / "run/kernel", version=2) / "metadata"
    for contents in (metadata.read_bytes(), packets_of(metadata.read_bytes(), 44)):
        metadata.write_bytes(contents)
        said = pgflt.run(command, "-i", "run", status=125).stderr
        assert "is a CTF 2 trace, which libbabeltrace2 2.0 can't read" in said
        assert "2.1 or later" in said and "--trace-format=ctf-1.8" in said
