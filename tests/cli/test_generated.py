"""Names of generated code: those that come late, from a parent, or from a jitdump."""
import collections
import json
import pathlib
import re
import select
import shutil
import signal

import pytest

from harness import TIMEOUT, counts_live_faults, heavy, need_program, release

pytestmark = counts_live_faults
GENERATED = ("--filter", 'object == "[jit]"')
ROWS = ("--format", "json", "--top", 0, *GENERATED)


@pytest.fixture
def tidy():
    """Takes what a runtime printed, and deletes its processes' maps after the test."""
    pids = []
    yield lambda text: pids.extend(re.findall(r"^pid (\d+)", text, re.M)) or pids
    for pid in pids:
        pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.fixture
def runtime(workload):
    return lambda steps: [workload("runtime"), *steps.split()]


def rows_of(path, *fields):
    """Faults by the fields' values."""
    rows = json.loads(path.read_text())["rows"]
    keys = [tuple(row[field] for field in fields) for row in rows]
    return {key if len(fields) > 1 else key[0]: row["faults"] for key, row in zip(keys, rows)}


@pytest.fixture
def report(pgflt, tidy):
    def run(*words, by="function"):
        result = pgflt.run("report", "--by", by, "-o", "rows", *ROWS, *words)
        tidy(result.stdout)
        return rows_of(pgflt.folder / "rows", *by.split(",")), result.stderr
    return run


@pytest.fixture
def source_of(pgflt, tidy):
    """The words that make a report read a command's faults in this way."""
    def make(way, command):
        if way == "live":
            return "--", *command
        if way == "recording":
            tidy(pgflt.run("record", "-o", "saved", "--", *command).stdout)
        else:
            clock = ("-k", "mono") if way == "perf" else ()
            tidy(pgflt.run_program(need_program("perf"), "record", "-e", "faults", "-c", 1, "-d",
                                   "-N", *clock, "-o", "saved", *command).stdout)
        return "-i", "saved"
    return make


def test_a_map_that_is_written_at_exit(report, runtime):
    rows, said = report("--", *runtime("write 0 run 0 5000 sleep 150 map 0 late"))
    assert rows == {"late": 5000} and "no function name" not in said


def test_a_recording_has_names_that_came_after_its_faults(pgflt, report, runtime, tidy):
    recorder = pgflt.start("record", "-o", "-", "--", "sh", "-c", '"$@" >&2', "-",
                           *runtime("write 0 run 0 70000 await map 0 late"), text=False)
    tidy(recorder.stderr.readline().decode())
    # A full chunk of faults has been saved once there are this many bytes.
    saved = recorder.stdout.read(20000)
    recorder.stdin.write(b"\n")
    recorder.stdin.close()
    saved += recorder.stdout.read()
    (pgflt.folder / "saved").write_bytes(saved)
    assert report("-i", "saved")[0] == {"late": 70000}
    pgflt.run("report", "--by", "function", "-o", "piped", *ROWS, "-i", "-", input=saved,
              text=False)
    assert rows_of(pgflt.folder / "piped", "function") == {"late": 70000}


def test_a_flight_recorder_saves_names_that_were_in_a_buffer(pgflt, report, runtime, tidy):
    tidy(pgflt.run("record", "--keep", "1m", "--trigger", "function == last", "-o", "saved", "--",
                   *runtime("dump write 0 load 0 late run 0 100 sleep 100 write 2 load 2 last "
                            "flush run 2 1")).stdout)
    saved, = pgflt.folder.glob("saved*")
    assert report("-i", saved)[0] == {"late": 100, "last": 1}


def test_a_later_piece_names_the_faults_of_an_earlier(pgflt, report, runtime, tidy):
    tidy(pgflt.run("record", "--switch-output", "50ms", "-o", "saved", "--",
                   *runtime("write 0 run 0 100 sleep 200 map 0 late")).stdout)
    pieces = [word for piece in sorted(pgflt.folder.glob("saved*")) for word in ("-i", piece)]
    assert report(*pieces)[0] == {"late": 100}


def test_lines_are_not_kept_waiting_and_the_reason_is_given(pgflt, runtime, tidy):
    target = pgflt.start_program(*runtime("write 0 await run 0 64 await map 0 late"))
    tidy(target.stdout.readline())
    target.stdout.readline()
    tracer = pgflt.attach("trace", "--format", "jsonl", *GENERATED, "-p", target.pid)
    release(target)
    assert {json.loads(tracer.stdout.readline())["function"] for _ in range(64)} == {None}
    release(target)
    said = tracer.communicate(timeout=TIMEOUT)[1]
    assert "only after they had been shown" in said and "has no perf map" not in said


def test_a_pipe_is_not_kept_waiting_for_a_name_that_is_due(pgflt, runtime, tidy):
    target = pgflt.start_program(*runtime("dump write 0 load 0 buffered await run 0 64 await"))
    tidy(target.stdout.readline() + target.stdout.readline())
    tracer = pgflt.attach("trace", "--format", "jsonl", *GENERATED, "-p", target.pid)
    release(target)
    assert select.select([tracer.stdout], [], [], TIMEOUT)[0]
    assert json.loads(tracer.stdout.readline())["object"] == "[jit]" and target.poll() is None


@pytest.mark.parametrize("is_killed, reason", [(True, "ended without writing its perf map"),
                                               (False, "or first run: jcmd")])
def test_a_promised_map_that_never_comes(pgflt, runtime, tidy, is_killed, reason):
    """A JVM is known by its library's name, and its promise by its options."""
    program, *steps = runtime("write 0 await run 0 64 await")
    shutil.copy(program, pgflt.folder / "libjvm.so")
    target = pgflt.start_program("env", "JAVA_TOOL_OPTIONS=-XX:+DumpPerfMapAtExit", "./libjvm.so",
                                 *steps)
    tidy(target.stdout.readline() + target.stdout.readline())
    tracer = pgflt.attach("trace", "--format", "jsonl", *GENERATED, "-p", target.pid)
    release(target)
    assert target.stdout.readline() == "ready\n" and tracer.stdout.readline()
    (target if is_killed else tracer).send_signal(signal.SIGKILL if is_killed else signal.SIGINT)
    said = tracer.communicate(timeout=TIMEOUT)[1]
    assert reason in said and "give java" not in said


@heavy("a JVM")
@pytest.mark.parametrize("way", ["live", "recording"])
def test_a_jvm(pgflt, report, source_of, way):
    shutil.copy(pathlib.Path(__file__).parent.parent / "workloads/Fill.java", pgflt.folder)
    pgflt.run_program(need_program("javac"), "Fill.java")
    rows, _ = report(*source_of(way, [
        need_program("java"), "-Xbatch", "-XX:-UseTransparentHugePages",
        "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Fill"]))
    assert sum(faults for name, faults in rows.items() if "Fill.touch" in (name or "")) >= 5000


@pytest.mark.parametrize("steps, names", [
    ("write 0 map 0 inside await run 0 64", {"inside": 64}),
    ("write 0 await run 0 64 map 0 inside", {"inside": 64}),
    ("dump write 0 load 0 inside await run 0 64", {"inside": 64})],
    ids=["map", "map at exit", "jitdump"])
def test_a_container_that_ends_at_once(root, workload, steps, names):
    shutil.copy(workload("runtime"), root.folder)
    target = root.start_program("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                                f'mount -t tmpfs x /tmp; cp runtime /tmp; cd /tmp; '
                                f'exec ./runtime {steps}')
    assert target.stdout.readline() + target.stdout.readline() == "pid 1\nready\n"
    pid = pathlib.Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
    tracer = root.attach("report", "--by", "function", "-o", "rows", *ROWS, "-p", pid)
    # So it learns of the faults only when the container has gone.
    tracer.send_signal(signal.SIGSTOP)
    release(target)
    target.wait()
    tracer.send_signal(signal.SIGCONT)
    assert tracer.wait() == 0
    assert rows_of(root.folder / "rows", "function") == names


@pytest.mark.parametrize("own_pids", [[], ["--pid", "--fork", "--kill-child"]],
                         ids=["mounts", "pids too"])
@pytest.mark.parametrize("after, names, reason", [
    (":", {"one": 64, "two": 40}, ""), ("umount /tmp", {None: 104}, "before pgflt could look")],
    ids=["maps last", "maps go"])
def test_processes_that_come_and_go_unseen(root, workload, own_pids, after, names, reason):
    shutil.copy(workload("runtime"), root.folder)
    target = root.start_waiting("unshare", "--mount", *own_pids, "sh", "-c", f"""
        mount -t tmpfs x /tmp; echo ready; read go
        ./runtime write 0 map 0 one run 0 64; ./runtime write 0 map 0 two run 0 40
        {after}; echo done; read end""")
    shell = pathlib.Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
    tracer = root.attach("report", "--by", "function", "-o", "rows", *ROWS, "--max-events", 104,
                         "-p", shell or target.pid)
    tracer.send_signal(signal.SIGSTOP)
    release(target)
    assert [target.stdout.readline() for _ in range(3)][-1] == "done\n"
    tracer.send_signal(signal.SIGCONT)
    assert reason in tracer.communicate(timeout=TIMEOUT)[1]
    assert rows_of(root.folder / "rows", "function") == names


@pytest.mark.parametrize("steps, names, reason", [
    ("write 0 map 0 old fork run 0 70 end reap", {"old": 70}, None),
    ("write 0 map 0 old fork fork run 0 70 end reap end reap", {"old": 70}, None),
    ("write 0 fork run 0 70 end reap map 0 old", {"old": 70}, None),
    ("write 0 map 0 old fork write 1 map 1 new run 0 70 run 1 40 end reap",
     {"old": 70, "new": 40}, None),
    ("write 0 map 0 old fork write 0 map 0 new run 0 70 end reap", {"new": 70}, None),
    ("write 0 map 0 old fork run 0 70 write 0 map 0 new run 0 40 end reap",
     {"old": 70, "new": 40}, None),
    ("write 0 map 0 old fork map 0 renamed run 0 70 end reap", {"renamed": 70}, None),
    ("write 0 map 0 old fork run 0 70 write 0 run 0 40 end reap",
     {"old": 70, None: 40}, "after a fork"),
    ("write 0 fork hear run 0 70 end write 0 map 0 new tell reap", {None: 70}, "after a fork"),
    ("dump write 0 load 0 old fork hear run 0 70 end write 0 load 0 new tell run 0 40 reap",
     {"old": 70, "new": 40}, None)],
    ids=["child", "grandchild", "listed later", "both maps", "own map first", "each in turn",
         "child renames", "child rewrites", "parent rewrites", "jitdump"])
def test_a_parents_code_in_its_child(report, runtime, steps, names, reason):
    rows, said = report("--", *runtime(steps))
    assert rows == names
    assert reason in said if reason else "no function name" not in said


def test_a_parent_that_begins_its_map_again_lends_no_new_name(report, runtime):
    rows, _ = report("--", *runtime(
        "write 0 map 0 old fork hear run 0 70 end write 0 unmap map 0 new tell reap"))
    assert rows in ({"old": 70}, {None: 70})


def test_a_child_that_was_forked_before_the_trace(pgflt, runtime, tidy):
    target = pgflt.start_program(*runtime(
        "write 0 map 0 old fork await run 0 64 await write 0 run 0 32 end reap"))
    child = tidy("".join(target.stdout.readline() for _ in range(3)))[1]
    tracer = pgflt.attach("trace", "--format", "jsonl", *GENERATED, "-p", child)
    for name, faults in ("old", 64), (None, 32):
        release(target)
        assert {json.loads(tracer.stdout.readline())["function"] for _ in range(faults)} == {name}


CHANGING = ("dump write 0 load 0 first run 0 10 write 0 load 0 second run 0 20 {}"
            "move 0 2 run 2 30 run 0 40 load 0 third run 0 50 sleep 60")


@pytest.mark.parametrize("way, flush", [("live", ""), ("live", "flush "), ("recording", ""),
                                        ("perf", "")])
def test_a_jitdump_tells_what_was_there_at_each_fault(report, source_of, runtime, way, flush):
    rows, _ = report(*source_of(way, runtime(CHANGING.format(flush))), by="function,source")
    assert rows == {("first", "app.src:10"): 10, ("second", "app.src:10"): 50, (None, None): 40,
                    ("third", "app.src:10"): 50}


def test_a_jitdump_on_another_clock_names_only_what_never_changed(report, source_of, runtime):
    rows, said = report(*source_of("perf's own clock", runtime(CHANGING.format(""))))
    assert rows == {"second": 30, None: 120} and "perf record -k mono" in said


def test_a_jitdump_that_was_moved(pgflt, report, source_of, runtime):
    saved = source_of("perf", runtime("dump write 0 load 0 first run 0 100"))
    (pgflt.folder / "copies").mkdir()
    for dump in pgflt.folder.glob("jit-*.dump"):
        dump.rename(pgflt.folder / "copies" / dump.name)
    rows, said = report(*saved)
    assert rows == {None: 100} and "the jitdump that the process mapped is gone" in said
    assert report(*saved, "--symfs", "copies")[0] == {"first": 100}


SCRIPT = """function fillFreshPages(bytes) {
    for (let i = 0; i < bytes.length; i += 4096) bytes[i] = 1
}
const untilCompiled = new Uint8Array(1 << 20)
for (let i = 0; i < 2000; i++) fillFreshPages(untilCompiled)
for (let i = 0; i < 20; i++) fillFreshPages(new Uint8Array(1 << 20))
"""


def node(runner, *options):
    (runner.folder / "fill.js").write_text(SCRIPT)
    return [need_program("node"), *options, "--no-concurrent-recompilation", "--no-concurrent-osr",
            "--no-turbo-inlining", "fill.js"]


@heavy("node")
@pytest.mark.parametrize("way", ["live", "recording", "perf"])
def test_nodes_jitdump(pgflt, report, source_of, way):
    rows, _ = report(*source_of(way, node(pgflt, "--perf-prof")), by="function,source")
    lines = collections.Counter({line: faults for (name, line), faults in rows.items()
                                 if re.search(r"\*fillFreshPages", name or "")})
    assert lines["fill.js:2"] >= 256


@heavy("node")
@pytest.mark.parametrize("way", ["live", "recording"])
def test_the_cure_is_the_runtimes_own(pgflt, report, source_of, way):
    assert "give node --perf-basic-prof" in report(*source_of(way, node(pgflt)))[1]


@pytest.mark.parametrize("steps, reason", [
    ("write 0 await run 0 64", "has no perf map"),
    ("write 0 map 2 other await run 0 64", "leaves that code out"),
    ("write 0 map 0 one map 0 another await run 0 64", "and no times"),
    ("write 0 write 2 map 2 one map 2 another await run 2 1 run 0 64", "leaves that code out")])
def test_the_reason_for_a_missing_name(pgflt, runtime, tidy, steps, reason):
    target = pgflt.start_program(*runtime(steps))
    tidy(target.stdout.readline() + target.stdout.readline())
    recorder = pgflt.attach("record", "-o", "saved", "-p", target.pid)
    release(target)
    assert recorder.wait() == 0
    said = pgflt.run("report", "--by", "function", "-i", "saved").stderr
    assert re.findall(r"64 faults in \[jit\] have no function name: .*", said)[0].count(reason)
    assert "node" not in said and said.count("no function name") == 1


def test_a_java_method_is_known_by_its_class_and_not_its_return_type(report, runtime):
    own = ["java.lang.String app.Names.of(int)", "void app.adapters.Disk.read()"]
    command = runtime("write 0 run 0 10 write 1 run 1 10 write 2 run 2 10")
    for place, name in enumerate([*own, "int java.lang.String.hashCode()"]):
        command += "map", str(place), name
    rows, _ = report("--", *command, by="function,caller")
    assert len(rows) == 3
    assert {function for function, caller in rows if caller == function} == {*own}
