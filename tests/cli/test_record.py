"""`record`, and reading what it wrote."""
import os
import pty
import re
import resource
import shutil
import signal
import stat
import struct
import time
import zlib

import pytest

from harness import TIMEOUT, counts_live_faults, heavy, needs_feature, release

EVENTS = 2


def chunks_of(data):
    """Each chunk's (offset, size, type, faults), as the recording format's page has them."""
    assert data[:12] == b"\x89PGFLT\r\n\x01\0\0\0"
    offset = 12
    while offset + 32 <= len(data):
        marker, kind, _, size, faults, _, check = struct.unpack_from("<4sIIIIQI", data, offset)
        assert marker == b"\xf7PGC" and check == zlib.crc32(data[offset:offset + 28])
        yield offset, 32 + size, kind, faults
        offset += 32 + size


def saved(runner, *words):
    return runner.trace("-i", "pgflt.data", *words)


@counts_live_faults
@needs_feature("elf")
def test_a_recording_keeps_counts_names_and_totals_without_the_binary(anyone, workload):
    program = shutil.copy(workload("places"), anyone.folder)
    said = anyone.run("record", "-g", "--", program).stderr
    os.unlink(program)
    trace = saved(anyone)
    assert trace.count_by("variable", function="hit_data") == {"data_table": 60}
    assert trace.count_by("section", function="hit_data") == {".data": 60}
    assert all(fault["duration_ns"] > 0 and fault["stack"][0]["function"] == "hit_data"
               for fault in trace.where(function="hit_data"))
    totals = trace.totals
    assert totals["faults"] == len(trace.faults) and totals["lost"] == 0
    assert totals["kernel_count"] == totals["minor"] + totals["major"] + totals["untraced"]
    assert re.search(rf"{totals['faults']:,} faults .* stalled .*; saved them to pgflt.data", said)
    assert "warning" not in trace.result.stderr


@counts_live_faults
def test_kinds_and_refaults_are_concluded_again_from_the_evidence(root, workload):
    root.run("record", "--", workload("kinds"))
    trace = saved(root)
    for function, kind in [("new_anon", "anon"), ("read_untouched", "zero"),
                           ("child_copies", "cow-copy"), ("parent_reuses", "cow-reuse")]:
        assert trace.count_by("kind", function=function) == {kind: 64}
    root.run("record", "--", workload("storm"), 3000, 1)
    assert saved(root).count_by("refault", function="storm_pages") == {False: 1000, True: 2000}


def test_a_recording_of_a_recording_is_the_same(pgflt, workload):
    pgflt.run("record", "-g", "-o", "first", "--", workload("kinds"))
    pgflt.run("record", "-i", "first")
    assert saved(pgflt).events == pgflt.trace("-i", "first").events


def test_the_header_says_what_ran_where_and_how(anyone, workload):
    anyone.run("record", "--light", "--", workload("anon"), 70)
    said = anyone.run("doctor", "-i", "pgflt.data").stdout
    for fact in (os.uname().nodename, os.uname().release, os.uname().machine,
                 f"{workload('anon')} 70", "record --light"):
        assert fact in said
    assert ("a privileged user" in said) == anyone.is_root


@counts_live_faults
@pytest.mark.parametrize("flags", [
    "-e faults -c 1 -d", "-e page-faults -c1 -d -z -N -B --no-bpf-event", "-e minor-faults:u -dT",
    "-e minor-faults,major-faults", "--per-thread --event=faults --count=1", "--light",
    "--compression-level=19"])
def test_perfs_command_lines_work(pgflt, workload, flags):
    pgflt.run("record", *flags.split(), workload("anon"), 300)
    faults = saved(pgflt).where(function="write_pages")
    assert len(faults) == 300
    assert all((fault["duration_ns"] is None) == (flags == "--light") for fault in faults)


@pytest.mark.parametrize("flags, words", [
    ("-e cycles", "not one of faults"), ("-e faults:G", "modifier"), ("-F 99", "-c N"),
    ("-e minor-faults:u,major-faults:k", "different modes")])
def test_what_cannot_be_done_is_refused(pgflt, flags, words):
    assert words in pgflt.run("record", *flags.split(), "true", status=125).stderr
    assert not list(pgflt.folder.iterdir())


def test_sampling_is_scaled_and_said(pgflt, workload):
    pgflt.run("record", "-c", 10, "--", workload("anon"), 5000)
    trace = saved(pgflt)
    slack = 10 * (2 * os.cpu_count() + 1)
    assert abs(sum(fault["weight"] for fault in trace.where(function="write_pages")) - 5000) < slack
    assert "one fault in 10" in trace.result.stderr


@counts_live_faults
@needs_feature("elf")
def test_totals_count_what_a_filter_left_out(pgflt, workload):
    pgflt.run("record", "--filter", "function == storm_pages && !refault", "--",
              workload("storm"), 40000, 1)
    trace = saved(pgflt)
    assert len(trace.faults) == trace.totals["matched"] == 1000
    assert 40000 < trace.totals["faults"] + trace.totals["lost"] < 41000
    assert trace.totals["untraced"] < 500
    assert "only the faults chosen by: function == storm_pages" in trace.result.stderr


@counts_live_faults
def test_major_faults_alone(pgflt, workload):
    pgflt.run("record", "-e", "major-faults", "--", workload("kinds"))
    trace = saved(pgflt)
    assert set(trace.count_by("type")) == {"major"}
    assert len(trace.where(function="read_cold_file")) == 64
    assert trace.totals["minor"] > 400


def test_delay_and_for_bound_the_recording(pgflt, workload):
    pgflt.run("record", "-D", 3600000, "--", workload("anon"))
    assert not saved(pgflt).faults
    pgflt.run("record", "--for", "200ms", "--", "sleep", 3600)
    assert "warning" not in saved(pgflt).result.stderr


def test_reading_can_stop_early_and_shorten_stacks(pgflt, workload):
    pgflt.run("record", "-g", "--", workload("anon"), 1000)
    trace = saved(pgflt, "--max-events", 5)
    assert len(trace.faults) == 5 and trace.totals["kernel_count"] is None
    assert "warning" not in trace.result.stderr
    whole, short = saved(pgflt).faults, saved(pgflt, "--max-stack", 1).faults
    assert [fault["stack"][:1] for fault in whole] == [fault["stack"] for fault in short]


@counts_live_faults
def test_through_a_pipe_the_commands_output_goes_to_standard_error(pgflt, workload):
    result = pgflt.run("record", "-o", "-", "--", "sh", "-c",
                       f"echo hello; {workload('anon')} 200; exit 3", text=False, status=3)
    assert b"hello" in result.stderr
    trace = pgflt.trace("-i", "-", input=result.stdout, text=False)
    assert len(trace.where(function="write_pages")) == 200


def test_a_regular_file_is_kept_as_old_and_the_new_one_is_private(pgflt):
    path, old = pgflt.folder / "pgflt.data", pgflt.folder / "pgflt.data.old"
    path.write_text("precious")
    pgflt.run("record", "true", umask=0)
    assert old.read_text() == "precious"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    before = path.read_bytes()
    pgflt.run("record", "no-such-program", status=127)
    assert path.read_bytes() == before


def test_nothing_else_is_renamed(pgflt):
    (pgflt.folder / "link").symlink_to("target")
    (pgflt.folder / "folder").mkdir()
    os.mkfifo(pgflt.folder / "fifo")
    pgflt.run("record", "-o", "link", "true")
    pgflt.run("record", "-o", "folder", "true", status=125)
    recorder = pgflt.start("record", "-o", "fifo", "true")
    assert pgflt.trace("-i", "fifo").faults and recorder.wait(TIMEOUT) == 0
    assert "destroy the input" in pgflt.run("record", "-i", "target", "-o", "link",
                                            status=125).stderr
    assert pgflt.trace("-i", "target").faults
    assert (pgflt.folder / "link").is_symlink() and not list(pgflt.folder.glob("*.old"))


@pytest.mark.parametrize("plant", ["ln -s victim pgflt.data", "mkfifo pgflt.data"])
def test_root_wont_write_to_what_another_user_planted(root, user, plant):
    user.run_program(*plant.split())
    assert "another user's" in root.run("record", "true", status=125).stderr
    assert not (root.folder / "victim").exists()


@counts_live_faults
def test_a_killed_recorder_leaves_what_it_had_seen(pgflt, workload):
    target = pgflt.start_waiting("sh", "-c", f"echo ready; read a; {workload('anon')} 500; read b")
    recorder = pgflt.attach("record", "-p", target.pid)
    release(target)
    deadline = time.monotonic() + TIMEOUT
    while len(saved(pgflt).where(function="write_pages")) < 500:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    recorder.send_signal(signal.SIGKILL)
    recorder.wait()
    trace = saved(pgflt)
    assert len(trace.where(function="write_pages")) == 500
    assert trace.totals["kernel_count"] is None
    assert "cut short after" in trace.result.stderr and "tracing" not in trace.result.stderr


@heavy("time")
def test_a_full_disk_leaves_what_fitted(pgflt, workload):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150000, 150000))

    said = pgflt.run("record", "--", workload("storm"), 1000000, 1, preexec_fn=limit,
                     status=125).stderr
    promised = re.search(r"the ([\d,]+) faults that were saved", said)[1]
    assert f"cut short after {promised} faults" in pgflt.run("trace", "-s", "-i",
                                                             "pgflt.data").stderr


def test_a_damaged_chunk_costs_that_chunk_alone(pgflt, workload):
    pgflt.run("record", "--", workload("storm"), 50000, 1)
    whole = pgflt.run("trace", "-i", "pgflt.data").stdout.splitlines()
    data = bytearray((pgflt.folder / "pgflt.data").read_bytes())
    chunks = list(chunks_of(data))
    victim = next(chunk for chunk in chunks if chunk[2] == EVENTS and chunk[3])
    # The chunk that holds the names is damaged too.
    for offset, size, *_ in victim, chunks[2]:
        data[offset + size // 2] ^= 0x55
    (pgflt.folder / "pgflt.data").write_bytes(data)
    result = pgflt.run("trace", "-i", "pgflt.data")
    total = sum(chunk[3] for chunk in chunks)
    assert f"{victim[3]:,} of its {total:,} faults missing" in result.stderr
    assert ([line.split(" => ")[0] for line in result.stdout.splitlines()[-1000:]]
            == [line.split(" => ")[0] for line in whole[-1000:]])
    assert result.stdout.count(" => ") == total - victim[3]


def test_a_newer_version_is_refused_and_a_second_recording_is_noticed(pgflt):
    pgflt.run("record", "true")
    data = (pgflt.folder / "pgflt.data").read_bytes()
    (pgflt.folder / "newer").write_bytes(data[:8] + b"\x02" + data[9:])
    assert "format version 2" in pgflt.run("trace", "-i", "newer", status=125).stderr
    (pgflt.folder / "twice").write_bytes(data * 2)
    assert "goes on after" in pgflt.run("trace", "-i", "twice").stderr


def test_a_terminal_gets_a_counter_and_never_the_recording(pgflt):
    ours, theirs = pty.openpty()
    try:
        assert "terminal" in pgflt.run("record", "-o", "-", "true", stdout=theirs,
                                       status=125).stderr
        recorder = pgflt.start("record", "--", "cat", stderr=theirs, env={"TERM": "xterm"})
        shown = b""
        while not re.search(rb"\rpgflt: [\d.]+ s, [\d,]+ faults, \d+ major", shown):
            shown += os.read(ours, 4096)
        recorder.stdin.close()
        while b"saved them" not in shown:
            shown += os.read(ours, 4096)
        assert recorder.wait(TIMEOUT) == 0
    finally:
        os.close(ours)
        os.close(theirs)
