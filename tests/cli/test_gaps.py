"""totals.gaps: every way of losing or choosing faults sets it, and check never passes for it."""
import json
import os
import random
import shutil
import signal

import pytest

import perf_files
from demand import Faulter
from harness import NOBODY, TESTS, TIMEOUT, has_feature, heavy
from perf_files import needs_perf

pytestmark = heavy("time")
WITHIN, OVER, UNSURE = 0, 1, 2


def report(runner, *words, **options):
    runner.run("report", "-o", "report.json", *words, **options)
    return json.loads((runner.folder / "report.json").read_text())


def gaps(runner, *words, **options):
    """Without the one that only says who ran the test."""
    return set(report(runner, *words, **options)["totals"]["gaps"]) - {"user-only"}


def verdict(runner, *words):
    return runner.run("check", *words, status=None).returncode


def test_a_whole_run_has_none_but_what_is_hidden_from_the_user(anyone):
    script = "echo $(ls | sort); (true); sleep 0.01 & wait"
    assert report(anyone, "--", "sh", "-c", script)["totals"]["gaps"] == (
        [] if anyone.is_root else ["user-only"])


@pytest.mark.parametrize("words, expected", [
    ("-c 10", {"sampled"}), ("--max-events 20", {"cut"}), ("--filter mode==user", {"filtered"}),
    ("--duration 1", {"filtered"}), ("-e major-faults", {"filtered"}), ("-D 20s", {"cut"}),
    ("--no-inherit", {"children-left-out"}), ("--for 20s", set()), ("-D 1us", set())])
def test_each_survives_every_conversion(pgflt, workload, words, expected):
    pgflt.run("record", *words.split(), "--", "sh", "-c", f"{workload('anon')} 500; sleep 0.1")
    pgflt.run("record", "-i", "pgflt.data", "-o", "again")
    paths = ["pgflt.data", "again"]
    if has_feature("ctf"):
        pgflt.run("export", "-i", "again", "-o", "out.ctf")
        pgflt.run("record", "-i", "out.ctf", "-o", "back")
        paths += ["out.ctf", "back"]
    assert [gaps(pgflt, "-i", path) for path in paths] == [expected] * len(paths)


@pytest.mark.parametrize("words", ["--for 2ms", "-D 1", "--filter refault"])
def test_a_choice_among_saved_faults_is_a_gap_in_what_is_made_of_them(pgflt, words):
    choice = ["-i", TESTS / "recordings/kinds.data", *words.split()]
    assert gaps(pgflt, *choice) == set()
    assert json.loads(pgflt.run("export", *choice).stdout.splitlines()[-1])["gaps"] == ["filtered"]
    pgflt.run("record", *choice)
    assert gaps(pgflt, "-i", "pgflt.data") == {"filtered"}


@pytest.mark.parametrize("name, expected", [
    ("kinds.data", set()), ("kinds-filtered.data", {"filtered"}),
    ("storm-sampled.data", {"sampled"}), ("kinds-cut.data", {"cut"}),
    ("kinds-window.data", {"filtered"})])
def test_those_of_the_first_releases_recordings_are_worked_out(pgflt, name, expected):
    """The last two are kinds.data after that release's `record -i`, with --max-events or --for."""
    assert gaps(pgflt, "-i", TESTS / "recordings" / name) == expected


@needs_perf
@pytest.mark.parametrize("words, expected", [
    ("-e faults -c 1", set()), ("-e faults -c 50", {"sampled"}),
    ("-e major-faults -c 1", {"filtered"}), ("-e minor-faults -c 1", {"filtered"}),
    ("-e faults:k -c 1", {"filtered"}), ("-e faults:u -c 1", {"user-only"}),
    ("-e minor-faults:u,major-faults:u,major-faults:k -c 1", {"filtered"}),
    ("-e faults -c 1 --no-inherit", {"children-left-out"})])
def test_those_of_a_perf_data_follow_from_its_events(root, workload, words, expected):
    path = perf_files.record(root, *words.split(), "-d", "--", "sh", "-c",
                             f"{workload('anon')} 500; true")
    assert set(report(root, "-i", path)["totals"]["gaps"]) == expected
    passes = verdict(root, "-i", path, "--traced-only", "--max", "faults=9999,major=9999") == WITHIN
    assert passes == (expected <= {"user-only"})


@needs_perf
def test_major_faults_alone_settle_a_budget_of_major_faults(root, workload):
    path = perf_files.record(root, "-e", "major-faults", "-c", 1, "-d", "--", workload("anon"), 500)
    assert verdict(root, "-i", path, "--traced-only", "--max", "major=50") == WITHIN
    assert verdict(root, "-i", path, "--filter", "type == major", "--max", "faults=50") == WITHIN
    assert verdict(root, "-i", path, "--filter", "weight > 0", "--max", "faults=50") == UNSURE


@needs_perf
def test_after_counts_from_the_start_of_a_perf_data(root, workload):
    path = perf_files.record(root, *perf_files.FAULTS, "--", workload("stages"), "touch=500",
                             "sleep=1500")
    assert verdict(root, "-i", path, "--traced-only", "--after", "1s", "--max", "faults=99") == 0


@needs_perf
def test_top_shows_no_major_faults_that_it_did_not_measure(root):
    path = perf_files.record(root, *perf_files.FAULTS, "--", "true")
    assert "? major/s" in root.run("top", "-i", path).stdout
    rows = root.run("top", "-i", path, "--format", "jsonl").stdout.splitlines()[:-1]
    assert {json.loads(row)["major"] for row in rows} == {None}


@pytest.fixture
def set_id(root, workload):
    path = root.folder / "set-id"
    shutil.copy(workload("stages"), path)
    os.chown(path, 0, NOBODY - 1)
    path.chmod(0o2755)
    if os.statvfs(path).f_flag & os.ST_NOSUID:
        pytest.skip("needs a file system that honours set-id")
    return path


@pytest.mark.parametrize("launcher", [[], ["env"], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_set_id_exec_is_told_of(anyone, set_id, launcher):
    command = ["--", *launcher, set_id, "touch=3000", "sleep=300"]
    assert verdict(anyone, "--max", "faults=1000", "--filter", "mode == user", *command) == UNSURE
    said = anyone.run("record", *command).stderr
    assert "ended at an exec" in said and "MAP_POPULATE" not in said
    assert not anyone.is_root or "root" not in said
    assert gaps(anyone, "-i", "pgflt.data") == {"privileged-exec"}
    assert "MAP_POPULATE" not in anyone.run("report").stdout


def test_however_brief_it_is(anyone, set_id):
    assert verdict(anyone, "--max", "faults=300", "--traced-only", "--", "sh", "-c",
                   f"{set_id} touch=400; true") == UNSURE


@pytest.mark.parametrize("words", ["top --batch", "metrics --textfile -", "trace --light"])
def test_and_whatever_watches_it(anyone, set_id, words):
    assert "ended at an exec" in anyone.run(*words.split(), "--", set_id, "touch=9").stderr


@needs_perf
def test_and_in_a_perf_data(root, set_id):
    path = perf_files.record(root, *perf_files.FAULTS, "--", "sh", "-c", f"{set_id} touch=9; true")
    assert gaps(root, "-i", path) == {"privileged-exec"}


def test_a_thread_that_calls_exec_is_no_such_thing(anyone, workload):
    assert gaps(anyone, "--", workload("stages"), "exec=/bin/true") == set()


def test_children_left_running(anyone, workload):
    script = f"exec 3<&0; (read line <&3; {workload('anon')} 2000) &"
    for words, status in [(["check", "--max", "faults=1000"], UNSURE), (["record"], 0)]:
        tracer = anyone.start(*words, "--", "sh", "-c", script)
        assert tracer.wait(TIMEOUT) == status
        assert "left running" in tracer.communicate("\n", timeout=TIMEOUT)[1]
    assert gaps(anyone, "-i", "pgflt.data") == {"children-left-out"}


@needs_perf
def test_and_left_running_by_a_command_of_perfs(root):
    path = perf_files.record(root, *perf_files.FAULTS, "--", "sh", "-c", "sleep 3 >&- 2>&- &")
    assert gaps(root, "-i", path) == {"children-left-out"}


def test_children_from_before_an_attach(anyone, workload):
    parent = anyone.start_waiting("sh", "-c", f"{workload('on_demand')}; true")
    with open(f"/proc/{parent.pid}/task/{parent.pid}/children") as children:
        child = int(children.read())
    attach = ["--for", "50ms", "-p", parent.pid]
    assert f"-p {child}" in anyone.run("report", *attach).stderr
    assert gaps(anyone, *attach) == {"children-left-out"}
    assert gaps(anyone, *attach, "-p", child) == set()
    assert [verdict(anyone, "--max", "faults=99", *attach, *words) for words in (
        [], ["--no-inherit"], ["--thread", "sh"], ["--filter", f"pid == {parent.pid}"])] == [
            UNSURE, WITHIN, WITHIN, WITHIN]


@pytest.mark.parametrize("end, number, status", [
    (["--for", "1m"], signal.SIGTERM, UNSURE), (["--for", "1m"], signal.SIGINT, UNSURE),
    ([], signal.SIGHUP, UNSURE), ([], signal.SIGINT, WITHIN)])
def test_a_signal_before_the_end_of_an_attach(pgflt, workload, end, number, status):
    target = Faulter(pgflt, workload, "target")
    checker = pgflt.attach("check", "--max", "faults=99", "-p", target.pid, *end)
    checker.send_signal(number)
    assert checker.wait(TIMEOUT) == status


def test_a_signal_that_a_command_takes_well(pgflt):
    checker = pgflt.start("check", "--max", "faults=9999", "--", "sh", "-c",
                          "trap 'exit 0' TERM; echo ready; read line")
    assert checker.stdout.readline() == "ready\n"
    checker.terminate()
    assert checker.wait(TIMEOUT) == UNSURE


def test_a_delay_past_the_end(pgflt):
    pgflt.run("record", "--", "true")
    for words in (["--", "true"], ["-i", "pgflt.data"]):
        assert verdict(pgflt, "--max", "faults=0", "--traced-only", "-D", "20s", *words) == UNSURE


def test_a_baseline_must_be_made_as_the_run_is(pgflt, workload):
    pgflt.run("record", "--every-page", "-o", "every", "--", "true")
    assert "--every-page" in pgflt.run("check", "--baseline", "every", "--", "true",
                                       status=UNSURE).stderr
    pgflt.run("record", "-o", "other", "--", workload("anon"), 500)
    assert "another program" in pgflt.run("check", "--baseline", "other", "--", "true").stderr


def heading(runner, *words, **options):
    runner.run("report", "-o", "report.txt", *words, **options)
    return " ".join((runner.folder / "report.txt").read_text().split("\n\n")[0].split())


def test_the_heading_of_a_report(pgflt, workload):
    assert "cut short" in heading(pgflt, "--max-events", 9, "--", workload("anon"))
    assert "failed, with status 3" in heading(pgflt, "--", "sh", "-c", "exit 3", status=3)
    assert "MAP_POPULATE" not in heading(pgflt, "-c", 1000, "--", workload("anon"), 1800)


def test_diff_counts_untraced_faults(pgflt, workload):
    for name in ("touch", "populate"):
        pgflt.run("record", "-o", name, "--", workload("stages"),
                  "touch=1000" if name == "touch" else "populate=8000")
    result = pgflt.run("diff", "touch", "populate")
    figures = {line.split()[0]: [int(word.replace(",", "")) for word in line.split()[1:4:2]]
               for line in result.stdout.splitlines()[2:4]}
    assert 1000 < figures["faults"][0] < 1300 and 8000 < figures["faults"][1] < 8300
    assert figures["traced"][1] < 300 and "differ" not in result.stderr


@pytest.mark.parametrize("words, said", [
    ("--light", "has durations"), ("-c 5", "gap sampled"), ("--max-events 9", "gap cut"),
    ("--filter mode==user", "gap filtered"), ("--every-page", "--every-page"), ("-g", "stacks")])
def test_and_says_how_its_inputs_differ(pgflt, words, said):
    pgflt.run("record", "--", "true")
    pgflt.run("record", *words.split(), "--", "true")
    assert said in pgflt.run("diff").stderr


def spoil(pgflt, rng, path, name):
    """Makes `name` from `path` in one of the ways that may lose faults."""
    choice = rng.choice([
        [], ["--max-events", rng.randrange(1, 900)], ["--for", f"{rng.randrange(1, 9000)}us"],
        ["-D", f"{rng.randrange(1, 9000)}us"], ["--filter", rng.choice(
            ["mode == kernel", "type == major", "kind != anon", "duration > 5us", "weight > 0"])]])
    way = rng.choice(["record", "truncate", "scribble"] + ["ctf"] * has_feature("ctf"))
    writer = ["export", "--format", "ctf"] if way == "ctf" else ["record"]
    if pgflt.run(*writer, "-i", path, "-o", name, *choice, status=None).returncode:
        return path
    if way in ("truncate", "scribble"):
        data = (pgflt.folder / name).read_bytes()
        at = rng.randrange(len(data))
        (pgflt.folder / name).write_bytes(data[:at] + (b"" if way == "truncate"
                                                       else bytes(40) + data[at + 40:]))
    return name


@pytest.mark.parametrize("seed", range(4))
def test_check_never_passes_part_of_what_fails_as_a_whole(pgflt, workload, seed):
    """The workload touches 600 pages in all, in its second thread, so each question fails."""
    rng = random.Random(seed)
    command = ["--", workload("stages"), "name=worker", "touch=300", "sleep=2", "touch=300"]
    questions = [["--max", "faults=599", *words] for words in (
        [], ["--traced-only"], ["--thread", "worker"], ["--filter", "kind == anon"],
        ["--filter", "mode == user && comm == worker"], ["--filter", "!refault"])]
    captures = [[], ["--light"], ["-c", 7], ["--no-inherit"], ["--max-events", 400],
                ["-e", "major-faults"], ["--duration", "5us"]]
    sources = [f"source{index}" for index in range(len(captures))]
    for source, words in zip(sources, captures):
        pgflt.run("record", "-o", source, *words, *command)
    for words in ["-e faults -c 1", "-e faults -c 9", "-e major-faults -c 1",
                  "-e faults -c 1 -i"] if shutil.which("perf") else []:
        sources.append(perf_files.record(pgflt, *words.split(), "-d", *command,
                                         name=f"source{len(sources)}"))
    assert verdict(pgflt, "-i", sources[0], *questions[0]) == OVER
    for trial in range(20):
        path = rng.choice([sources[0], rng.choice(sources)])
        for step in range(rng.randrange(4)):
            path = spoil(pgflt, rng, path, f"trial{trial}.{step}")
        for question in rng.sample(questions, 3):
            assert verdict(pgflt, "-i", path, *question) in (OVER, UNSURE, 125), (path, question)
