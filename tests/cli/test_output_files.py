"""No command loses a file or leaves one open to others, whatever goes wrong."""
import bz2
import fcntl
import gzip
import json
import lzma
import os
import resource
import shutil
import signal
import stat
import struct
import subprocess

import pytest

import crafted
import etm_traces
from demand import Faulter, until
from harness import NOBODY, TIMEOUT, heavy, needs_feature
from perf_files import needs_perf

pytestmark = heavy("time")
OWN_FAILURE = 125
LIVE_WRITERS = ["trace -o", "report -o", "script -o", "check --max faults=9 -o", "top --batch -o",
                "export --format csv -o", "export --format html -o", "record -o",
                "metrics --textfile"]
PRIVATE_WRITERS = [*(f"{writer} -i in -o" for writer in (
    "trace", "report", "script", "check --traced-only --max faults=9", "doctor", "top --batch",
    "record")), "diff in in -o", *(f"export --format {name} -i in -o" for name in (
        "html", "svg", "folded", "pprof", "trace-json", "jsonl", "csv"))]
PUBLIC_WRITERS = ["prefetch -i in -o", "metrics -i in --textfile"]


@pytest.fixture
def folder(pgflt):
    (pgflt.folder / "in").write_bytes(crafted.one_fault_in("/nowhere"))
    return pgflt.folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() if path.is_file() else None
            for path in folder.rglob("*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("writer", LIVE_WRITERS)
def test_a_command_that_cannot_start_changes_nothing(pgflt, folder, writer):
    for name in ("out", "out.old", "target"):
        (folder / name).write_text(name)
    (folder / "link").symlink_to("target")
    before = contents(folder)
    for path in ("out", "link", "new"):
        for target in ([], ["-p", os.getpid()]):
            said = pgflt.run(*writer.split(), path, *target, "--", "nosuch", status=None)
            assert said.returncode in (2, 127) and "cannot run nosuch" in said.stderr
    assert contents(folder) == before


def test_nor_does_it_change_a_ctf_export(pgflt, folder):
    pgflt.run("export", "-i", "in", "-o", "old.ctf")
    before = contents(folder)
    for path in ("old.ctf", "new.ctf"):
        pgflt.run("export", "-o", path, "--", "nosuch", status=127)
    assert contents(folder) == before


def test_a_conversion_that_fails_half_way_keeps_the_earlier_file(pgflt, workload):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    pgflt.run("record", "--", workload("anon"), 5000)
    (pgflt.folder / "out.jsonl").write_text("earlier")
    before = contents(pgflt.folder)
    pgflt.run("export", "-o", "out.jsonl", preexec_fn=limit, status=OWN_FAILURE)
    assert contents(pgflt.folder) == before


def test_record_spares_the_old_file_that_it_reads(pgflt, folder):
    for name in ("pgflt.data", "pgflt.data.old"):
        shutil.copy(folder / "in", folder / name)
    before = contents(folder)
    assert "destroy the input" in pgflt.run("record", "-i", "pgflt.data.old",
                                            status=OWN_FAILURE).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("writer", [writer for writer in PRIVATE_WRITERS + PUBLIC_WRITERS
                                    if not writer.startswith("record")])
def test_only_a_recording_replaces_a_recording(pgflt, folder, writer):
    shutil.copy(folder / "in", folder / "v1.data")
    (folder / "perf.data").write_bytes(b"PERFILE2" + bytes(96))
    before = contents(folder)
    for path in ("v1.data", "perf.data"):
        assert "use -i" in pgflt.run(*writer.split(), path, status=OWN_FAILURE).stderr
    assert contents(folder) == before


def test_the_program_and_the_symbols_are_inputs_too(pgflt, folder):
    shutil.copy("/bin/true", folder / "program")
    (folder / "symbols").write_text("ffffffff81000000 T _text\n")
    before = contents(folder)
    pgflt.run("report", "-o", "program", "--", "./program", status=OWN_FAILURE)
    for words in (["--", "program"], ["--", "sh", "program"], ["--evict", "program", "true"]):
        pgflt.run("report", "-o", "program", *words, env={"PATH": f"{folder}:/usr/bin:/bin"},
                  status=OWN_FAILURE)
    pgflt.run("prefetch", "-i", "in", "-o", "symbols", "--", "nosuch", status=127)
    pgflt.run("report", "-i", "in", "--kallsyms", "symbols", "-o", "symbols", status=OWN_FAILURE)
    with open(folder / "in", "rb") as source:
        pgflt.run("report", "-i", "-", "-o", "in", stdin=source, status=OWN_FAILURE)
    assert contents(folder) == before


def assert_spared(pgflt, paths, *words, **options):
    before = contents(pgflt.folder)
    for path in paths:
        said = pgflt.run(words[0], "-o", path, *words[1:], status=OWN_FAILURE, **options).stderr
        assert "will not write over" in said or "would destroy the input" in said
    assert contents(pgflt.folder) == before


@pytest.mark.parametrize("word", ["if=a.txt", "--config=a.txt", "-Dkey=x=a.txt", "-fa.txt",
                                  "@a.txt", "--load=b,a.txt,c", "a.txt:b", "--config=b=c"])
def test_so_is_a_file_within_an_argument(pgflt, word):
    for name in ("a.txt", "b=c", "txt"):
        (pgflt.folder / name).write_text("precious")
    assert_spared(pgflt, ["a.txt" if "a.txt" in word else "b=c"], "report", "--", "true", word)
    pgflt.run("report", "-o", "txt", "--", "true", word)


def test_and_the_commands_standard_input(pgflt):
    (pgflt.folder / "in.txt").write_text("precious")
    with open(pgflt.folder / "in.txt") as source:
        for writer in ("report", "record"):
            assert_spared(pgflt, ["in.txt"], writer, "--", "sort", stdin=source)


def assert_parts_are_spared(pgflt, trace):
    parts = [path.relative_to(pgflt.folder) for path in (pgflt.folder / trace).rglob("*")
             if path.is_file() and path.name not in ("data", "metadata")]
    (pgflt.folder / "link").symlink_to(parts[0])
    for writer in ("report", "record"):
        assert_spared(pgflt, [*parts, "link"], writer, "-i", "in")
    (pgflt.folder / parts[0]).rename(pgflt.folder / "moved")
    (pgflt.folder / parts[0]).symlink_to(pgflt.folder / "moved")
    assert_spared(pgflt, parts[:1], "report", "-i", "in")


@needs_perf
def test_the_parts_of_perfs_folder_are_spared(pgflt, folder):
    pgflt.run_program("perf", *"record -N --threads -e faults -c1 -d -o pd -- true".split())
    (folder / "pd/kcore_dir").mkdir()
    (folder / "pd/kcore_dir/modules").write_text("precious")
    assert_spared(pgflt, ["pd/data.0", "pd/data"], "report", "-i", "pd")
    assert_parts_are_spared(pgflt, "pd")
    for _ in ("a new file", "one that is there"):
        pgflt.run("report", "-i", "pd", "-o", "pd/data.txt")


def test_so_are_a_snapshots(pgflt, folder):
    snapshot = etm_traces.write_snapshot(folder / "snapshot", [etm_traces.Unit(ete=True)])
    (snapshot / "dumps").mkdir()
    (snapshot / "dumps/text").write_text("precious")
    with open(snapshot / "core.ini", "a") as core:
        core.write("[dump]\nFile=dumps\\text\naddress=0x1000\n")
    assert_parts_are_spared(pgflt, "snapshot")
    for _ in ("a new file", "one that is there"):
        pgflt.run("report", "-i", "in", "-o", "snapshot/report.txt")


def test_and_a_ctf_traces(pgflt, folder):
    pgflt.run("export", "-i", "in", "-o", "t.ctf")
    (folder / "t.ctf/index").mkdir()
    for name in ("index/stream.idx", "stream-without-magic"):
        (folder / "t.ctf" / name).write_text("precious")
    assert_parts_are_spared(pgflt, "t.ctf")


def test_so_is_what_may_be_read_for_names(pgflt, folder):
    for name in ("mine", "earlier.old"):
        shutil.copy("/bin/true", folder / name)
    (folder / "script").write_text("#!/bin/sh\n")
    for name in ("perf-12.map", "kallsyms"):
        (folder / name).write_text("1000 10 name\n")
    pgflt.run("record", "-o", "m.data", "--", "./mine")
    for writer in ("report", "record", "metrics"):
        assert_spared(pgflt, ["mine", "script", "perf-12.map", "kallsyms"], writer, "-i", "m.data")
    (folder / "earlier").write_text("earlier")
    assert_spared(pgflt, ["earlier"], "record", "-i", "m.data")


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: gzip.compress(data, 1, mtime=0),
                                  lzma.compress, bz2.compress, crafted.zstd_frame])
def test_and_a_compressed_recording(pgflt, folder, pack):
    (folder / "packed").write_bytes(pack((folder / "in").read_bytes()))
    for words in (["report"], ["export", "--format", "pprof"]):
        assert_spared(pgflt, ["packed"], *words, "-i", "in")


@pytest.mark.parametrize("name", ["x.pb.gz", "x.gz"])
def test_but_a_profile_replaces_a_profile(pgflt, name):
    for _ in ("a new file", "one that is there"):
        pgflt.run("export", "--format", "pprof", "-o", name, "--", "ls", "-l", "/")


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_a_descriptor_is_written_where_it_stands(pgflt, folder, path):
    lines = pgflt.run("trace", "-i", "in").stdout
    pgflt.run_program("sh", "-c", f'echo before > log; "$0" trace -i in -o {path} >> log; '
                      f'{{ echo before; "$0" trace -i in -o {path}; echo after; }} > joined',
                      pgflt.binary)
    assert (folder / "log").read_text() == "before\n" + lines
    assert (folder / "joined").read_text() == "before\n" + lines + "after\n"


def test_recorders_in_one_folder_never_share_a_file(pgflt):
    recorders = [pgflt.start("record", "--", "sh", "-c", "read line", name) for name in "abc"]
    until(lambda: sum(recorder.poll() is not None for recorder in recorders) == 2)
    said = [recorder.communicate("\n", timeout=TIMEOUT)[1] if recorder.poll() is None
            else recorder.stderr.read() for recorder in recorders]
    statuses = [recorder.returncode for recorder in recorders]
    assert sorted(statuses) == [0, OWN_FAILURE, OWN_FAILURE]
    assert sum("another program is writing pgflt.data" in text for text in said) == 2
    about = json.loads(pgflt.run("doctor", "-i", "pgflt.data", "--format", "json").stdout)
    assert about["command"].endswith("abc"[statuses.index(0)]) and about["complete"]
    assert os.listdir(pgflt.folder) == ["pgflt.data"]


@pytest.mark.parametrize("writer", ["report -o", "check --max faults=9999 -o", "record -o"])
def test_a_command_meets_no_draft_and_the_file_stays_reserved(pgflt, writer):
    for _ in ("a new file", "one that is there"):
        tracer = pgflt.start(*writer.split(), "out", "--", "sh", "-c", "echo ready; read line")
        assert tracer.stdout.readline() == "ready\n"
        until(lambda: not list(pgflt.folder.glob(".*")))
        assert "another program" in pgflt.run("trace", "-o", "out", "true",
                                              status=OWN_FAILURE).stderr
        tracer.communicate("\n", timeout=TIMEOUT)
        assert tracer.returncode == 0 and (pgflt.folder / "out").stat().st_size


def test_metrics_keeps_its_file_from_writers_and_not_from_readers(pgflt):
    target = pgflt.start_program("cat")
    watcher = pgflt.attach("metrics", "-o", "out", "-p", target.pid)
    pgflt.run("metrics", "-o", "out", "true", status=OWN_FAILURE)
    with open(pgflt.folder / "out") as reader:
        fcntl.flock(reader, fcntl.LOCK_EX)
        watcher.terminate()
        assert watcher.wait(TIMEOUT) == 0
    (pgflt.folder / "link").symlink_to("/proc/self/fd/1")
    pgflt.run("metrics", "-o", "link", "true", status=OWN_FAILURE)
    assert sorted(os.listdir(pgflt.folder)) == ["link", "out"]


def test_a_killed_runs_draft_is_cleared_by_the_next(pgflt):
    target = pgflt.start_program("cat")
    watcher = pgflt.attach("metrics", "-o", "out", "-p", target.pid)
    watcher.kill()
    watcher.wait()
    assert list(pgflt.folder.glob(".*"))
    pgflt.run("report", "-o", "out", "--", "true")
    assert os.listdir(pgflt.folder) == ["out"]


@pytest.mark.parametrize("writer", PRIVATE_WRITERS)
def test_what_holds_a_trace_is_private(pgflt, folder, writer):
    for name in ("wide", "target"):
        (folder / name).write_text("earlier")
        (folder / name).chmod(0o666)
    (folder / "link").symlink_to("target")
    (folder / "dangling").symlink_to("absent")
    for path in ("new", "wide", "link", "dangling"):
        pgflt.run(*writer.split(), path, umask=0)
        assert mode(folder / path) == 0o600
    assert (folder / "link").is_symlink()


def test_so_is_a_ctf_export(pgflt, folder):
    (folder / "open").mkdir(mode=0o755)
    for path in ("new", "open"):
        pgflt.run("export", "--format", "ctf", "-i", "in", "-o", path, umask=0)
        assert {mode(file) for file in (folder / path).iterdir()} == {0o600}
    assert mode(folder / "new") == 0o700


def test_and_a_file_that_can_only_be_rewritten(root, user):
    (user.folder / "in").write_bytes(crafted.one_fault_in("/nowhere"))
    (user.folder / "locked").mkdir(mode=0o755)
    own, shared = user.folder / "locked/own", user.folder / "locked/shared"
    for path in (own, shared):
        path.write_text("earlier\n" * 999)
        path.chmod(0o666)
    os.chown(own, NOBODY, NOBODY)
    user.run("trace", "-o", own, "--", "nosuch", status=127)
    assert own.read_text() == "earlier\n" * 999
    user.run("trace", "-i", "in", "-o", own)
    assert (own.read_text(), mode(own)) == (user.run("trace", "-i", "in").stdout, 0o600)
    assert "another user's" in user.run("trace", "-i", "in", "-o", shared,
                                        status=OWN_FAILURE).stderr


@pytest.mark.parametrize("writer", PUBLIC_WRITERS)
def test_what_others_read_follows_the_umask_and_is_never_widened(pgflt, folder, writer):
    for umask in (0o022, 0o027):
        pgflt.run(*writer.split(), f"new{umask}", umask=umask)
        assert mode(folder / f"new{umask}") == 0o666 & ~umask
    for kept in (0o600, 0o640, 0o644):
        (folder / "old").write_text("earlier")
        (folder / "old").chmod(kept)
        pgflt.run(*writer.split(), "old", umask=0o022)
        assert mode(folder / "old") == kept and (folder / "old").read_text() != "earlier"


READER, MEMBER, STRANGER, GROUP = 43210, 43211, 43212, 43213


def set_acl(path, kind="access", reader=4, group=0, others=0):
    """u::rwx or u::rw, then u:READER, g::, a mask that takes nothing away, and o::."""
    entries = [(1, 7 if path.is_dir() else 6, -1), (2, reader, READER), (4, group, -1),
               (16, reader | group | 4, -1), (32, others, -1)]
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", struct.pack("<I", 2)
                    + b"".join(struct.pack("<HHi", *entry) for entry in entries))
    except OSError as error:
        pytest.skip(f"needs ACLs: {error}")


def readers(path):
    """Who the kernel lets read it. Only MEMBER is in GROUP."""
    return {user for user in (READER, MEMBER, STRANGER) if not subprocess.run(
        ["head", "-c0", path], user=user, group=GROUP if user == MEMBER else user,
        extra_groups=[], stderr=subprocess.DEVNULL).returncode}


@pytest.mark.parametrize("writer", PUBLIC_WRITERS)
@pytest.mark.parametrize("acl, old_mode, expected", [
    ({}, None, {READER}), ({"others": 4}, None, {READER, STRANGER}),
    ({"reader": 0, "group": 4, "others": 4}, None, {MEMBER, STRANGER}),
    (None, 0o640, {MEMBER}), (None, 0o604, {READER, STRANGER})])
def test_a_public_file_keeps_its_readers_and_gains_none(root, user, folder, writer, acl, old_mode,
                                                        expected):
    old = folder / "old"
    old.write_text("earlier")
    os.chown(old, NOBODY, GROUP)
    old.chmod(old_mode) if old_mode else set_acl(old, **acl)
    set_acl(folder, "default", reader=6, group=4, others=4)
    assert readers(old) == expected
    root.run(*writer.split(), "old")
    assert readers(old) == expected and old.read_text() != "earlier"
    # This user can't keep the group.
    os.chown(old, NOBODY, GROUP)
    user.run(*writer.split(), "old")
    assert readers(old) <= expected and (acl is None or (READER in readers(old)) == (
        READER in expected))


def test_no_acl_opens_a_private_file(root, folder):
    for name in ("old", "hard"):
        (folder / "own").mkdir(mode=0o755, exist_ok=True)
        (folder / "own" / name).write_text("earlier")
        set_acl(folder / "own" / name, group=4, others=4)
    os.link(folder / "own/hard", folder / "own/twin")
    set_acl(folder / "own", "default", reader=7, group=7, others=7)
    for name in ("new", "old", "hard", "new.ctf"):
        root.run("export" if "ctf" in name else "report", "-i", "in", "-o", f"own/{name}")
    assert not any(readers(path) for path in (folder / "own").rglob("*"))


@needs_feature("ctf")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_copy_of_a_damaged_ctf_stream(pgflt, workload, number):
    pgflt.run("export", "-o", "out.ctf", "--", workload("anon"), 5000)
    stream = max((pgflt.folder / "out.ctf").glob("faults*"), key=lambda path: path.stat().st_size)
    os.truncate(stream, stream.stat().st_size - 100)
    scratch = pgflt.folder / "tmp"
    scratch.mkdir()
    reader = pgflt.start("trace", "-i", "out.ctf", env={"TMPDIR": str(scratch)})
    assert reader.stdout.readline() and list(scratch.iterdir())
    reader.send_signal(number)
    assert reader.wait(TIMEOUT) == -number
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU])
def test_other_signals_cost_a_recorder_nothing(pgflt, workload, number):
    target = Faulter(pgflt, workload, "target")
    recorder = pgflt.attach("record", "-p", target.pid)
    target.fault(300)
    recorder.send_signal(number)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(TIMEOUT) == 0
    assert len(pgflt.trace("-i", "pgflt.data").faults) >= 300


def is_full(pipe):
    waiting = bytearray(4)
    fcntl.ioctl(pipe, 0x541b, waiting)  # FIONREAD
    return int.from_bytes(waiting, "little") > 60000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_signal_ends_a_run_whose_output_is_stalled(pgflt, workload, number):
    target = Faulter(pgflt, workload, "target")
    tracer = pgflt.attach("trace", "-p", target.pid)
    target.fault(5000)
    until(lambda: is_full(tracer.stdout))
    tracer.send_signal(number)
    with pytest.raises(subprocess.TimeoutExpired):
        tracer.wait(0.3)
    tracer.send_signal(number)
    assert tracer.wait(TIMEOUT) == 128 + number


def test_but_one_that_is_being_read_is_drained(pgflt, workload):
    target = Faulter(pgflt, workload, "target")
    tracer = pgflt.attach("trace", "-p", target.pid)
    target.fault(5000)
    until(lambda: is_full(tracer.stdout))
    tracer.send_signal(signal.SIGTERM)
    tracer.send_signal(signal.SIGINT)
    assert tracer.stdout.read().count("minfault") >= 5000 and tracer.wait(TIMEOUT) == 0


@pytest.mark.parametrize("words", ["trace -o /dev/full", "record -o big", "export -o big.ctf"])
def test_a_failed_write_lets_the_command_finish(pgflt, workload, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))

    script = f"{workload('storm')} 100000 1; read line; echo finished"
    tracer = pgflt.start(*words.split(), "--", "sh", "-c", script, preexec_fn=limit)
    assert any("left to finish" in line for line in iter(tracer.stderr.readline, ""))
    assert tracer.communicate("\n", timeout=TIMEOUT)[0].endswith("finished\n")
    assert tracer.returncode == OWN_FAILURE


def test_it_says_when_it_ends_a_command_or_leaves_one(pgflt):
    assert "was ended with SIGTERM" in pgflt.run("record", "--for", "50ms", "sleep", 60).stderr
    target = pgflt.start("record", "--for", "50ms", "cat",
                         preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN))
    assert "is left running" in target.stderr.readline()
    assert target.communicate("still here\n", timeout=TIMEOUT)[0] == "still here\n"
