"""`top --batch`, on each engine and on /proc. test_top_screen.py has the screen."""
import collections
import json
import pathlib
import re
import signal

import pytest

import perf_files
from demand import Faulter, until
from engines import ENGINES, on_engine
from harness import TIMEOUT, counts_live_faults


@pytest.fixture(params=ENGINES)
def top(request, root):
    return on_engine(root, request.param)


def rows_of(text):
    *rows, totals = map(json.loads, text.splitlines())
    assert totals["event"] == "totals"
    assert totals["faults"] == sum(row["faults"] for row in rows)
    return rows


def sum_by(rows, key, figure="faults"):
    sums = collections.Counter()
    for row in rows:
        sums[row[key]] += row[figure]
    return sums


def stop(tracer):
    tracer.send_signal(signal.SIGINT)
    text, said = tracer.communicate(timeout=TIMEOUT)
    assert tracer.returncode == 0, said
    return text


def test_each_process_has_its_own_exact_count(top, workload, cgroup):
    big, small = (Faulter(top, workload, name, cgroup) for name in ("big", "small"))
    outsider = Faulter(top, workload, "outsider")
    tracer = top.attach("top", "--format", "jsonl", "-d", "50ms", "-G", cgroup)
    for _ in range(5):
        big.fault(700)
        small.fault(30)
        outsider.fault(10)
    rows = rows_of(stop(tracer))
    assert sum_by(rows, "pid") == {big.pid: 3500, small.pid: 150}
    assert {(row["comm"], row["cgroup"], row["major"]) for row in rows} == {
        ("big", f"/{cgroup.name}", 0), ("small", f"/{cgroup.name}", 0)}
    assert all(row["stall_ns"] > row["faults"] for row in rows)


@counts_live_faults
def test_threads_add_up_and_major_faults_and_stalls_are_told(top, workload):
    script = f"{workload('storm')} 8000 4 >&2; {workload('kinds')}; {workload('slow')} >took"
    rows = rows_of(top.run("top", "--format", "jsonl", "-o", "-", "--", "sh", "-c", script).stdout)
    assert 8000 <= sum_by(rows, "comm")["storm"] < 8200
    assert len({row["pid"] for row in rows if row["comm"] == "storm"}) == 1
    assert 64 <= sum_by(rows, "comm", "major")["kinds"] < 100
    assert sum_by(rows, "comm", "stall_ns")["slow"] >= 20e6


@pytest.mark.parametrize("order, first", [("faults", "storm"), ("major", "kinds"), ("pid", "sh"),
                                          ("command", "kinds")])
def test_text_is_ranked_and_says_what_it_left_out(pgflt, workload, order, first):
    script = f"{workload('storm')} 8000 1 >&2; {workload('kinds')}; exit 3"
    text = pgflt.run("top", "-d", "1h", "--order", order, "--top", 1, "-o", "-",
                     "--", "sh", "-c", script, status=3).stdout
    title, total, titles, row, rest = text.strip().splitlines()
    assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  from (bpf|perf)", title)
    assert re.fullmatch(r"[\d,]+ faults/s, [\d,.]+ major/s, stalled .+/s", total)
    assert titles.split()[:5] == ["pid", "command", "faults/s", "major/s", "stall/s"]
    assert row.split()[1] == first and re.fullmatch(r"and \d+ more", rest)


@counts_live_faults
def test_a_rate_is_the_count_over_the_interval(pgflt, workload):
    pgflt.run("record", "--", workload("anon"), 5000)
    (row,) = rows_of(pgflt.run("top", "-i", "pgflt.data", "-d", "1h", "--format", "jsonl").stdout)
    cells = pgflt.run("top", "-i", "pgflt.data", "-d", "1h").stdout.splitlines()[3].split()
    assert 5000 <= row["faults"] < 5200 and cells[1] == "anon"
    assert int(cells[2].replace(",", "")) == pytest.approx(
        row["faults"] * 1e9 / row["interval_ns"], abs=1)


def kernel_count(pid):
    """Of a process and the children that it has waited for, once it is asleep."""
    def fields():
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()

    until(lambda: fields()[0] == "S")
    return sum(map(int, fields()[7:11]))


class Brood:
    """tests/workloads/brief.c in a cgroup of its own."""

    def __init__(self, runner, workload, cgroup, name, pages):
        self.process = runner.start_waiting(workload("brief"), name, pages)
        self.folder = cgroup / name
        self.folder.mkdir()
        (self.folder / "cgroup.procs").write_text(str(self.process.pid))
        self.path = f"/{cgroup.name}/{name}"
        self.fork(1)

    def fork(self, children):
        """Gives the faults that it took, by the kernel's count."""
        before = kernel_count(self.process.pid)
        self.process.stdin.write(f"{children}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"
        return kernel_count(self.process.pid) - before


@pytest.fixture
def broods(root, workload, cgroup):
    pair = [Brood(root, workload, cgroup, *words) for words in (("cc", 7), ("as", 3))]
    yield pair
    root.clean_up()
    for brood in pair:
        brood.folder.rmdir()


@counts_live_faults
@pytest.mark.parametrize("by", ["pid", "comm", "cgroup"])
def test_thousands_of_brief_processes_add_up_exactly(top, broods, cgroup, by):
    tracer = top.attach("top", "--by", by, "--format", "jsonl", "-d", "1h", "-G", cgroup)
    counted = {brood.path: brood.fork(1000) for brood in broods}
    rows = rows_of(stop(tracer))
    if by != "comm":
        assert sum_by(rows, "cgroup") == counted
    if by != "cgroup":
        assert sum_by(rows, "comm") == {
            "cc": 7000, "as": 3000, "brief": sum(counted.values()) - 10_000}
    if by != "pid":
        assert len(rows) == len(sum_by(rows, by))
        assert {row["event"] for row in rows} == {by}
        assert set(rows[0]) == {"event", "time_ns", "interval_ns", by, "faults", "major",
                                "stall_ns", "cause", "cause_ns"}


@counts_live_faults
def test_a_recording_is_summed_too(root, broods, cgroup):
    recorder = root.attach("record", "-G", cgroup)
    counted = {brood.path: brood.fork(50) for brood in broods}
    stop(recorder)

    def frame(*words):
        return root.run("top", "-i", "pgflt.data", "-d", "1h", *words).stdout

    assert sum_by(rows_of(frame("--by", "cgroup", "--format", "jsonl")), "cgroup") == counted
    for by, title, expected in (("cgroup", "cgroup", counted), ("comm", "command", {
            "cc": 350, "as": 150, "brief": sum(counted.values()) - 500})):
        titles, *rows = map(str.split, frame("--by", by, "--order", "command").splitlines()[2:-1])
        assert titles == [title, "faults/s", "major/s", "stall/s", "all", "faults"]
        assert [(row[0], row[-1]) for row in rows] == [
            (name, f"{count:,}") for name, count in sorted(expected.items())]


def test_an_input_without_cgroups_says_so(pgflt, workload):
    perf_files.record(pgflt, "-e", "faults", "-c", 1, "-d", workload("anon"))
    result = pgflt.run("top", "-i", "perf.data", "--by", "cgroup", "--format", "jsonl")
    assert {row["cgroup"] for row in rows_of(result.stdout)} == {None}
    assert "no fault's cgroup is known" in result.stderr


def test_a_number_of_frames_ends_it_and_the_target_runs_on(top, workload):
    idle = Faulter(top, workload, "idle")
    text = top.run("top", "--batch", "-d", "50ms", "-n", 3, "-p", idle.pid).stdout
    assert text.count("0 faults/s, 0 major/s") == 3 and idle.process.poll() is None


def test_a_filter_counts_only_what_passes(top, workload):
    text = top.run("top", "--format", "jsonl", "-o", "-", "--filter", "region == '[anon]'",
                   "--", workload("anon"), 900).stdout
    *rows, totals = map(json.loads, text.splitlines())
    assert 900 <= sum_by(rows, "comm")["anon"] == totals["matched"] < totals["faults"]


def test_light_claims_no_stall(top, workload):
    rows = rows_of(top.run("top", "--light", "--format", "jsonl", "-o", "-",
                           "--", workload("anon"), 900).stdout)
    assert sum_by(rows, "comm")["anon"] >= 900 and {row["stall_ns"] for row in rows} == {None}


@pytest.mark.parametrize("by", ["-p", "-G"])
def test_without_privilege_the_counts_come_from_proc(root, user, workload, cgroup, by):
    others = Faulter(root, workload, "others", cgroup)
    tracer = user.start("top", "--format", "jsonl", "-d", "50ms",
                        by, others.pid if by == "-p" else cgroup)
    assert "come from /proc" in tracer.stderr.readline()
    others.fault(1234)
    rows = rows_of(stop(tracer))
    assert sum_by(rows, "comm") == {"others": 1234}
    assert sum_by(rows, "cgroup") == {f"/{cgroup.name}": 1234}
    assert {row["stall_ns"] for row in rows} == {None}


@pytest.mark.parametrize("words, said", [
    (["-d", "1ms"], "between 50ms and a day"), (["--order", "size"], "faults"),
    (["--format", "csv"], "jsonl"), (["-n", "0"], "-n"), (["--by", "tid"], "pid|comm|cgroup"),
    (["--by", "comm", "--order", "pid"], "no pid")])
def test_bad_usage(pgflt, words, said):
    assert said in pgflt.run("top", *words, "--", "touch", "ran", status=125).stderr
    assert not (pgflt.folder / "ran").exists()
