"""The names are those of the file that ran, or there are none and pgflt says why."""
import contextlib
import json
import os
import pathlib
import resource
import shutil
import time

import pytest

from harness import TIMEOUT, Trace, counts_live_faults, heavy, need_program, needs_feature, release
from symbol_inputs import build_id, tool

pytestmark = [needs_feature("elf"), heavy("time")]
# pgflt is stopped meanwhile, so it sees the mappings only after the processes have gone.
UNSEEN = "kill -STOP $PPID; {}; kill -CONT $PPID"
# Long enough for the coarse clock that stamps files to move on.
TICK = "sleep 0.05"


@pytest.fixture(params=["sha1", "none"])
def twins(request, workload, pgflt):
    """./app, whose function is old_name, and ./new, the same but for new_name."""
    for file, name in [("app", "old_name"), ("new", "new_name")]:
        shutil.copy(workload("anon", f"-DNAME={name}", f"-Wl,--build-id={request.param}"),
                    pgflt.folder / file)
        (pgflt.folder / file).chmod(0o777)
    return pgflt.folder / "app", pgflt.folder / "new"


def names(trace):
    """The function of each run's 64 faults, in order."""
    found = [fault["function"] for fault in trace.where(object="app", region="[anon]")]
    assert found and found == [name for name in found[::64] for _ in range(64)]
    return found[::64]


@pytest.mark.parametrize("change", ["replaced", "deleted"])
def test_changed_before_attaching(anyone, twins, change):
    app, new = twins
    target = anyone.start_waiting(app, 64, "wait")
    new.rename(app) if change == "replaced" else app.unlink()
    assert names(anyone.trace_attached(target, "-p", target.pid)) == ["old_name"]


def test_library_replaced_before_attaching(anyone, workload):
    library = pathlib.Path(shutil.copy(
        workload("anon", "-DNAME=old_name", "-shared", "-fPIC"), anyone.folder / "app"))
    tool("cc", "-xc", "/dev/null", "-xnone", library, "-o", anyone.folder / "main")
    target = anyone.start_waiting("./main", 64, "wait")
    library.unlink()
    shutil.copy(workload("anon", "-DNAME=new_name", "-shared", "-fPIC"), library)
    trace = anyone.trace_attached(target, "-p", target.pid)
    if anyone.is_root:
        assert names(trace) == ["old_name"]
    else:
        assert names(trace) == [None] and "not the one that ran" in trace.result.stderr


@pytest.mark.parametrize("change", ["mv new app", "rm app; cp new app", "cp new app",
                                    "cp -p new app"])
@pytest.mark.parametrize("manner", ["{}", UNSEEN], ids=["seen", "unseen"])
def test_changed_between_runs(pgflt, twins, change, manner):
    trace = pgflt.trace("--", "sh", "-c", manner.format(f"./app; {TICK}; {change}; {TICK}; ./app"))
    first, second = names(trace)
    assert second == "new_name"
    assert first == "old_name" or (first is None and "not the one that ran" in trace.result.stderr)


def test_short_lived(anyone, twins):
    assert names(anyone.trace("--", "sh", "-c", UNSEEN.format("./app"))) == ["old_name"]
    trace = anyone.trace("--", "sh", "-c", UNSEEN.format("./app; rm app"))
    assert names(trace) == [None] and "can't be found" in trace.result.stderr


def test_first_thread_has_gone(root, workload):
    app = pathlib.Path(shutil.copy(workload("leaderless"), root.folder / "app"))
    target = root.start_waiting(app)
    app.unlink()
    assert names(root.trace_attached(target, "-p", target.pid)) == ["write_pages"]


def test_mount_namespace(root, twins):
    target = root.start_waiting("unshare", "--mount", "sh", "-c",
                                "mount --bind new app && exec ./app 64 wait")
    assert names(root.trace_attached(target, "-p", target.pid)) == ["new_name"]


def test_mount_namespace_that_has_gone(root, twins):
    trace = root.trace("--", "sh", "-c", UNSEEN.format(
        "unshare --mount sh -c 'mount --bind new app && ./app'"))
    assert names(trace) == [None] and "warning: " in trace.result.stderr


def make_container(folder, workload):
    """A root with a stripped /app. Gives where its debug file belongs, and one to put there."""
    program = workload("anon", "-static")
    identity = build_id(program)
    place = folder / f"usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    place.parent.mkdir(parents=True)
    tool("strip", program, "-o", folder / "app")
    return place, program


@pytest.mark.parametrize("link_leads", ["inside", "out"])
def test_debug_files_of_a_container(root, workload, link_leads):
    container = root.folder / "container"
    place, debug = make_container(container, workload)
    shutil.copy(debug, container / "debug")
    place.symlink_to("/debug" if link_leads == "inside" else debug)
    target = root.start_waiting("chroot", container, "/app", 64, "wait")
    assert names(root.trace_attached(target, "-p", target.pid)) == [
        "write_pages" if link_leads == "inside" else None]


OVERLAY = "mount -t overlay x m -o"
MOUNTS = {
    "overlay": f"mkdir up work && {OVERLAY} lowerdir=low,upperdir=up,workdir=work",
    "layers": f"mkdir up && mount -t tmpfs x up && {OVERLAY} lowerdir=up:low",
    "xino": f"mkdir up && mount -t tmpfs x up && {OVERLAY} lowerdir=up:low,xino=on",
    "btrfs": "truncate -s 128M disk && mkfs.btrfs -q disk && mount -o loop disk m && cp app m",
    "tmpfs": "mount -t tmpfs x m && cp app m"}


@pytest.mark.parametrize("kind", MOUNTS)
def test_file_systems_with_their_own_device_numbers(root, twins, kind):
    script = f'mkdir m low; cp app low; ({MOUNTS[kind]}) >&2 || exit 77; exec "$@"'
    result = root.run_program(
        "unshare", "--mount", "sh", "-ec", script, "sh",
        root.binary, "trace", "--format", "jsonl", "-o", "-", "--", "sh", "-c",
        UNSEEN.format("m/app"), status=None)
    if result.returncode == 77:
        pytest.skip(f"can't mount this here: {result.stderr}")
    assert names(Trace(result.stdout)) == ["old_name"]


# Each program is the first file of a file system of its own, under an overlay at the same path.
LAYERS = """
mkdir m old new.d; mkfifo ready go
for layer in old new.d; do mount -t tmpfs x $layer; mkdir $layer/a $layer/b; done
cp app old/a/app; cp new new.d/a/app
test $(stat -c %i old/a/app) = $(stat -c %i new.d/a/app) || exit 77
echo 'mount -t overlay x m -o lowerdir=$1/a:$1/b && exec m/app 64 $2' > box
unshare --mount sh box old >&2 || exit 77
exec "$@"
"""
BOX = "unshare --mount sh box"
WAITING = f"{BOX} new.d wait <&3 >ready & read line <ready"


@counts_live_faults
@pytest.mark.parametrize("script, runs_by_turn", [
    (UNSEEN.format(f"{BOX} old; {WAITING}"), [2]),
    (f"{WAITING}; read turn; " + UNSEEN.format(f"{BOX} old"), [1, 2])],
    ids=["one after the other", "side by side"])
def test_containers_whose_programs_share_a_path_and_an_inode(root, twins, script, runs_by_turn):
    """The program with old_name has ended before pgflt sees it, and the other waits to be seen."""
    tracer = root.start_program(
        "unshare", "--mount", "sh", "-ec", LAYERS, "sh", root.binary, "trace", "--format", "jsonl",
        "-o", "-", "--", "sh", "-c", f"exec 3<>go 4<>ready; {script}; read turn; echo >go; wait")
    lines, seen = [], set()
    for runs in runs_by_turn:
        # A run's faults show that pgflt has dealt with its mappings.
        while len(seen) < runs:
            lines.append(tracer.stdout.readline())
            if not lines[-1] and tracer.wait() == 77:
                pytest.skip("can't make such overlays here")
            event = json.loads(lines[-1])
            seen |= {event["pid"]} if event.get("object") == "app" else set()
        release(tracer)
    assert names(Trace("".join(lines) + tracer.stdout.read())) == [None, "new_name"]
    said = tracer.stderr.read()
    assert "m/app: the file that ran can't be found" in said and "for app, use" not in said


@counts_live_faults
def test_more_objects_than_descriptors(pgflt, workload):
    limit = 64 + 16 * os.cpu_count()
    for number in range(limit * 2):
        shutil.copy(workload("anon"), pgflt.folder / f"copy{number}")
    trace = pgflt.trace(
        "--filter", "function == write_pages", "--", "sh", "-c",
        "for again in 1 2; do for copy in copy*; do ./$copy 1; done; done",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    assert len(trace.where(region="[anon]")) == limit * 4


def perf_record(runner, *words):
    runner.run_program("perf", "record", "-q", "-e", "faults", "-c", 1, "-d",
                       "--no-bpf-event", "--synth=no", "-o", "perf.data", *words)
    return "perf.data"


def overwrite(runner):
    runner.run_program("sh", "-c", f"{TICK}; cp app old; cp new app")


def test_recording_keeps_its_names(pgflt, twins):
    pgflt.run("record", "--", "./app")
    overwrite(pgflt)
    assert names(pgflt.trace("-i", "pgflt.data")) == ["old_name"]


def test_perf_data_of_a_file_that_changed(root, twins):
    data = perf_record(root, "--no-buildid-cache", "./app")
    assert names(root.trace("-i", data)) == ["old_name"]
    overwrite(root)
    trace = root.trace("-i", data)
    assert names(trace) == [None] and "not the one that ran" in trace.result.stderr

    copy = root.folder / "symfs" / twins[0].relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(root.folder / "old", copy)
    trace = root.trace("-i", data, "--symfs", "symfs")
    assert names(trace) == ["old_name"]
    assert ("can't be verified" in trace.result.stderr) == ("Build ID" not in tool(
        "readelf", "-n", copy))


def test_perfs_build_id_cache(root, workload):
    app = pathlib.Path(shutil.copy(workload("anon"), root.folder / "app"))
    data = perf_record(root, app)
    app.unlink()
    assert names(root.trace("-i", data)) == ["write_pages"]


def test_recording_gains_names_from_a_debug_file_alone(pgflt, workload):
    place, debug = make_container(pgflt.folder / "symfs", workload)
    app = (pgflt.folder / "symfs/app").rename(pgflt.folder / "app")
    pgflt.run("record", "--", app)
    app.unlink()
    assert names(pgflt.trace("-i", "pgflt.data")) == [None]
    tool("objcopy", "--only-keep-debug", debug, place)
    trace = pgflt.trace("-i", "pgflt.data", "--symfs", "symfs", "--source")
    assert names(trace) == ["write_pages"]
    assert trace.where(function="write_pages")[0]["source"].startswith("anon.c:")


@contextlib.contextmanager
def jit_map(pid):
    path = pathlib.Path(f"/tmp/perf-{pid}.map")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def test_node(pgflt):
    script = """
        function fillFreshPages(bytes) { for (let i = 0; i < bytes.length; i += 4096) bytes[i] = 1 }
        const untilCompiled = new Uint8Array(1 << 20)
        for (let i = 0; i < 2000; i++) fillFreshPages(untilCompiled)
        for (let i = 0; i < 20; i++) fillFreshPages(new Uint8Array(1 << 20))
        console.log(process.pid)"""
    trace = pgflt.trace("--", need_program("node"), "--perf-basic-prof",
                        "--no-concurrent-recompilation", "--no-concurrent-osr", "-e", script)
    with jit_map(int(trace.result.stdout)) as path:
        entries = [line.split(" ", 2) for line in path.read_text().splitlines()]
    faults = [fault for fault in trace.where(object="[jit]") if fault["function"]]
    assert sum("fillFreshPages" in fault["function"] for fault in faults) >= 256
    assert {(int(fault["ip"], 16) - fault["function_offset"], fault["function"])
            for fault in faults} <= {(int(start, 16), name) for start, _, name in entries}


def generated_name(runner, target, write_map):
    """What the generated code is called, and what pgflt said."""
    place = target.stdout.readline().strip()
    assert target.stdout.readline() == "ready\n"
    pid = write_map(place) or target.pid
    tracer = runner.attach("trace", "--format", "jsonl", "-p", pid, "--max-events", 64,
                           "--filter", 'object == "[jit]"')
    release(target)
    output, said = tracer.communicate(timeout=TIMEOUT)
    (name, count), = Trace(output).count_by("function").items()
    assert count == 64
    return name, said


@pytest.mark.parametrize("contents, expected, remark", [
    ("{} two words\r\n", "two words", ""),
    ("junk\n\0\xff\n0 ffffffffffffffff all\n1 2\n" + "x" * 200000 + "\n0x{} kept\nzz", "kept", ""),
    ("10 8 filler\n" * 300000 + "{} last\n", "last", ""),
    ("{} half writ", None, ""),
    ("{0} one\n{0} another\n", None, "several functions")],
    ids=["plain", "garbled", "huge", "unfinished", "reused"])
def test_jit_maps(pgflt, workload, contents, expected, remark):
    target = pgflt.start_program(workload("generated"))
    with jit_map(target.pid) as path:
        def write(place):
            path.write_text(contents.format(place))

        name, said = generated_name(pgflt, target, write)
    assert name == expected and remark in said


def test_a_reused_jit_address_loses_the_name_that_it_had(pgflt, workload):
    target = pgflt.start_program(workload("generated"), "again")
    place = target.stdout.readline().strip()
    assert target.stdout.readline() == "ready\n"
    tracer = pgflt.attach("trace", "--format", "jsonl", "-p", target.pid,
                          "--filter", 'object == "[jit]"')
    seen = []
    with jit_map(target.pid) as path:
        for name in "first", "second":
            with path.open("a") as file:
                file.write(f"{place} {name}\n")
            time.sleep(0.01)  # A map is trusted for a millisecond after it was read.
            release(target)
            seen.append({json.loads(tracer.stdout.readline())["function"] for _ in range(64)})
    assert seen == [{"first"}, {None}]


@pytest.mark.parametrize("flaw, remark", [("stale", "older than the process"),
                                          ("foreign", "another user"), ("fifo", "perf map")])
def test_jit_maps_that_are_not_the_processes(root, workload, flaw, remark):
    target = root.start_program(workload("generated"))
    with jit_map(target.pid) as path:
        def write(place):
            if flaw == "fifo":
                return os.mkfifo(path)
            path.write_text(f"{place} planted\n")
            return os.utime(path, (1e9, 1e9)) if flaw == "stale" else os.chown(path, 12345, 12345)

        name, said = generated_name(root, target, write)
    assert name is None and remark in said


def test_jit_map_in_a_container(root, workload):
    shutil.copy(workload("generated"), root.folder)
    target = root.start_program("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                                "mount -t tmpfs x /tmp && exec ./generated")

    def write(place):
        pid = pathlib.Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
        pathlib.Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{place} inside\n")
        return pid

    assert generated_name(root, target, write)[0] == "inside"
