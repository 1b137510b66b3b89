"""What SECURITY.md promises, on files that each test plants itself."""
import os
import shutil
import stat

import pytest

import crafted
from harness import NOBODY, TIMEOUT, Trace, needs_feature, release

OWN_FAILURE = 125
# Each is followed by the path to write to.
FILE_WRITERS = ["trace -i in -o", "report -i in -o", "script -i in -o",
                "check --max faults=9 -i in -o", "diff in in -o", "doctor -o", "doctor -i in -o",
                "top --batch -i in -o", "prefetch -i in -o", "export --format csv -i in -o"]
RECORD, METRICS, CTF = "record -i in -o", "metrics -i in --textfile", "export --format ctf -i in -o"


@pytest.fixture
def vault(root):
    """A folder of root's with a file in it, which must both stay as they are."""
    folder = root.folder / "vault"
    folder.mkdir(mode=0o700)
    (folder / "file").write_text("precious")
    (root.folder / "in").write_bytes(crafted.one_fault_in("/nowhere"))
    yield folder
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("file", "precious")]


def plant(path, target):
    path.symlink_to(target)
    os.lchown(path, NOBODY, NOBODY)


def refusal(runner, writer, path):
    return runner.run(*writer.split(), path, status=OWN_FAILURE).stderr


@pytest.mark.parametrize("writer", [*FILE_WRITERS, RECORD, METRICS, CTF])
def test_no_output_goes_through_a_planted_link(root, vault, writer):
    plant(root.folder / "to-folder", "vault")
    plant(root.folder / "to-file", "vault/file")
    plant(root.folder / "to-nothing", vault / "new")
    (root.folder / "own").symlink_to("to-file")
    (root.folder / "own-folder").symlink_to("to-folder")
    paths = ["to-folder/file", "to-folder/new", "to-folder/./new", "own-folder/new"]
    for path in paths + ([] if writer == METRICS else ["to-file", "to-nothing", "own"]):
        assert "another user's symbolic link" in refusal(root, writer, path)


@pytest.mark.parametrize("writer", FILE_WRITERS[:2])
def test_nor_through_a_hard_link_or_another_users_fifo(root, vault, writer):
    os.link(vault / "file", root.folder / "hard")
    assert "a hard link" in refusal(root, writer, "hard")
    os.mkfifo(root.folder / "fifo")
    os.chown(root.folder / "fifo", NOBODY, NOBODY)
    assert "another user's FIFO" in refusal(root, writer, "fifo")


@pytest.mark.parametrize("link", [plant, lambda path, target: os.link(target, path)])
def test_what_is_replaced_by_name_leaves_a_links_target_alone(root, vault, link):
    (root.folder / "out").write_text("earlier")
    link(root.folder / "out.old", vault / "file")
    root.run(*RECORD.split(), "out")
    assert (root.folder / "out.old").read_text() == "earlier"
    link(root.folder / "out.prom", vault / "file")
    root.run(*METRICS.split(), "out.prom")
    assert "pgflt_" in (root.folder / "out.prom").read_text()

    root.run(*CTF.split(), "ctf")
    streams = list((root.folder / "ctf").glob("faults*"))
    for path in [*streams, root.folder / "ctf/.metadata.new"]:
        path.unlink(missing_ok=True)
        link(path, vault / "file")
    root.run(*CTF.split(), "ctf")
    assert streams and all(path.read_bytes() != b"precious" for path in streams)


def test_harmless_links_are_followed(root, vault):
    for name in ("theirs", "private"):
        (root.folder / name).mkdir(mode=0o700)
    os.chown(root.folder / "theirs", NOBODY, NOBODY)
    plant(root.folder / "to-theirs", "theirs")
    (root.folder / "own").symlink_to(root.folder / "private/../private/new")
    (root.folder / "private/twin").write_text("a longer text than will replace it\n" * 99)
    os.link(root.folder / "private/twin", root.folder / "private/hard")
    expected = root.run("trace", "-i", "in").stdout
    for path, place in [("to-theirs/new", "theirs/new"), ("own", "private/new"),
                        ("private/hard", "private/twin")]:
        root.run("trace", "-i", "in", "-o", path)
        assert (root.folder / place).read_text() == expected
    for path in ("/dev/stdout", "/dev/fd/1"):
        assert root.run("trace", "-i", "in", "-o", path).stdout == expected
    (root.folder / "loop").symlink_to("loop")
    for path in ("loop", "loop/new"):
        assert "symbolic link" in refusal(root, FILE_WRITERS[0], path).lower()


@pytest.mark.parametrize("writer", [
    "trace -i in -o", "report -i in -o", "script -i in -o", "export --format csv -i in -o",
    "record -i in -o", "prefetch -i in -o", "diff in other -o", "diff other in -o",
    "check --baseline in -i other -o", "metrics -i in --textfile"])
def test_an_output_never_replaces_its_input(pgflt, writer):
    contents = crafted.one_fault_in("/nowhere")
    (pgflt.folder / "in").write_bytes(contents)
    (pgflt.folder / "other").write_bytes(contents)
    assert "destroy the input" in refusal(pgflt, writer, "./in")
    assert (pgflt.folder / "in").read_bytes() == contents


@pytest.fixture(params=["fifo", "device", "kernel's file"])
def trap(request, pgflt):
    """Puts at a path what would block a reader, feed it for ever, or isn't a stored file."""
    def make(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if request.param == "fifo":
            os.mkfifo(path)
        elif request.param == "kernel's file":
            path.symlink_to("/proc/self/status")
        else:
            try:
                os.mknod(path, stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
            except PermissionError:
                path.symlink_to("/dev/zero")
        return path

    return make


def test_a_trap_where_a_recording_says_that_a_binary_is(pgflt, trap):
    (pgflt.folder / "in").write_bytes(crafted.one_fault_in(trap(pgflt.folder / "app"), b"12345678"))
    trap(pgflt.folder / "symfs/app")
    trap(pgflt.folder / ".debug/.build-id/31/32333435363738/elf")
    trace = pgflt.trace("-i", "in", "--symfs", "symfs", "--source")
    assert [fault["function"] for fault in trace.faults] == [None]
    assert "can't be found" in trace.result.stderr
    assert "not a regular file" in pgflt.run("prefetch", "-i", "in").stderr


def test_a_trap_in_a_prefetch_list(pgflt, trap):
    (pgflt.folder / "list").write_text(f"file {trap(pgflt.folder / 'lib')}\nrange 0 1G\n")
    assert "not a regular file" in pgflt.run("prefetch", "-i", "list").stderr


@needs_feature("ctf")
def test_a_fifo_in_place_of_a_ctf_index(pgflt):
    (pgflt.folder / "in").write_bytes(crafted.one_fault_in("/nowhere"))
    pgflt.run(*CTF.split(), "ctf")
    (pgflt.folder / "ctf/index").mkdir()
    for stream in (pgflt.folder / "ctf").glob("faults*"):
        os.mkfifo(pgflt.folder / f"ctf/index/{stream.name}.idx")
    assert "not a regular file" in refusal(pgflt, "trace -i", "ctf")


@needs_feature("elf")
def test_a_trap_where_a_running_programs_files_were(anyone, workload, trap):
    program = anyone.folder / "program"
    anyone.run_program("objcopy", "--only-keep-debug", workload("anon"), "program.debug")
    anyone.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug",
                       workload("anon"), program)
    shutil.copy("/bin/sh", anyone.folder / "shell")
    target = anyone.start_waiting(anyone.folder / "shell", "-c",
                                  "echo ready; read a; ./program 50; read b")
    for name in ("shell", "shell (deleted)", "program.debug", ".debug/program.debug"):
        trap(anyone.folder / name)
    output = anyone.new_output()
    tracer = anyone.attach("trace", "--format", "jsonl", "--source", "-o", output, "-p", target.pid)
    release(target)
    release(target)
    assert tracer.wait(TIMEOUT) == 0
    faults = Trace(output.read_text()).where(object="program")
    assert len(faults) >= 50 and not any(fault["source"] for fault in faults)


@pytest.mark.parametrize("name", ["$(touch made)", "a; touch made", "%n%s%s", "\x1b]0;title\a"])
def test_a_path_in_a_recording_is_data(pgflt, name):
    (pgflt.folder / "in").write_bytes(crafted.one_fault_in(f"/../../{pgflt.folder}/{name}"))
    for command in ("trace -v", "report", "script", "doctor", "prefetch", "prefetch -o -"):
        result = pgflt.run(*command.split(), "-i", "in")
        assert "\x1b" not in result.stdout + result.stderr
    assert name.isprintable() == (name in pgflt.run("trace", "-v", "-i", "in").stdout)
    assert [path.name for path in pgflt.folder.iterdir()] == ["in"]


@needs_feature("elf")
@pytest.mark.parametrize("way, is_named", [("/inside", True), ("{outside}", False),
                                           ("../outside", False)])
def test_a_link_under_symfs_stays_under_it(pgflt, way, is_named):
    symbols = bytes(24) + b"\1\0\0\0\x12\0\1\0\0\2" + bytes(6) + b"\x10" + bytes(7)
    file = crafted.elf(62, True, {".text": (1, 0x200, 0, bytes(16)), ".symtab": (2, 0, 3, symbols),
                                  ".strtab": (3, 0, 0, b"\0secret\0")})
    (pgflt.folder / "symfs").mkdir()
    for place in ("outside", "symfs/inside"):
        (pgflt.folder / place).write_bytes(file)
    (pgflt.folder / "symfs/app").symlink_to(way.format(outside=pgflt.folder / "outside"))
    (pgflt.folder / "in").write_bytes(crafted.one_fault_in("/app", layout_of=file))
    fault, = pgflt.trace("-i", "in", "--symfs", "symfs").faults
    assert fault["function"] == ("secret" if is_named else None)
