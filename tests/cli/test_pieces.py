"""record --switch-output and --max-size, and reading pieces with several -i."""
import re
import resource
import shutil
import signal
import time

import pytest

from harness import Runner, counts_live_faults
from left_on import LeftOn, as_inputs, exported, files_of, phases_in, read


@pytest.fixture(scope="module")
def split(binary, stage, workload):
    """A folder with the recording `whole`, of several processes, and its pieces."""
    runner = Runner(binary, stage / "split", drop_root=False)
    runner.folder.mkdir()
    script = f"for i in 1 2; do echo 'r 900\nm 9\nr 900' | {workload('phases')}; done; true"
    runner.run("record", "-g", "-o", "whole", "--", "sh", "-c", script,
               env={"MALLOC_MMAP_THRESHOLD_": "65536"})
    runner.run("record", "-i", "whole", "-o", "out", "--switch-output", "6K")
    assert len(files_of(runner)) >= 4
    return runner


def without_clock(output):
    """Metrics say when they were written, which is no fact of the input."""
    return re.sub(r"(?m)^pgflt_last_write_timestamp_seconds .*", "", output)


@pytest.mark.parametrize("words", [
    ["trace", "--format", "jsonl", "-g"], ["report", "--format", "json"], ["report"],
    ["script", "--show-mmap-events"], ["script", "--time", "10%-60%"],
    ["export", "--format", "csv"], ["export", "--format", "folded"],
    ["top", "--format", "jsonl"], ["check", "--max", "faults=1000000"],
    ["doctor", "--format", "json"], ["prefetch", "-o", "-"], ["metrics", "--textfile", "-"],
], ids=" ".join)
def test_pieces_in_any_order_give_what_one_file_does(split, words):
    first, *rest = files_of(split)
    whole = split.run(*words, "-i", "whole", status=None)
    joined = split.run(*words, *as_inputs(*reversed(rest), first), status=whole.returncode)
    assert whole.returncode != 125 and whole.stdout
    assert without_clock(joined.stdout) == without_clock(whole.stdout)


def test_pieces_join_into_one_recording_that_is_no_window(split):
    split.run("record", "-o", "joined", *as_inputs(*files_of(split)))
    assert read(split, "joined").events == read(split, "whole").events


def test_each_piece_stands_alone_and_concludes_nothing_false(split):
    pieces = [read(split, name) for name in files_of(split)]
    whole = read(split, "whole")
    faults = [fault for piece in pieces for fault in piece.faults]
    assert sum(piece.totals["faults"] for piece in pieces) == len(faults) == len(whole.faults)
    for piece in pieces:
        assert set(piece.totals["gaps"]) == {"window", *whole.totals["gaps"]}
        assert "warning" not in piece.result.stderr and piece.totals["untraced"] is None
    for fault, truth in zip(faults, whole.faults):
        for name, value in truth.items():
            if name.startswith(("refault", "release", "access")):
                assert fault[name] in (value, None)
            elif name == "kind":
                assert fault[name] in (value, "unknown") or value.startswith(fault[name])
            elif name != "time_ns":
                assert fault[name] == value


def test_some_pieces_are_a_window_and_keep_the_time_of_day(split):
    names = files_of(split)
    parts = [exported(split, *inputs) for inputs in (names[:1], names[1:3], names[3:])]
    whole = exported(split, "whole")
    assert ([row["wall_time_ns"] for part in parts for row in part]
            == [row["wall_time_ns"] for row in whole])
    assert len({rows[0]["recording_id"] for rows in (*parts, whole)}) == 4
    for inputs in (names[:-1], names[1:]):
        assert "This is a window" in split.run("report", *as_inputs(*inputs)).stdout


def test_inputs_that_are_no_unbroken_stretch_are_refused(split, pgflt):
    one, two, three, *_ = (split.folder / name for name in files_of(split))
    pgflt.run("record", "-i", split.folder / "whole", "-o", "out", "--switch-output=6K")
    shutil.copy(one, pgflt.folder / "copy")
    (pgflt.folder / "text").write_text("words\n")
    for inputs, message in [
            ((one, three), "1 piece is missing between"),
            ((one, two, one), "was given twice"),
            ((one, "copy"), "are the same piece"),
            ((one, files_of(pgflt)[1]), "pieces of different runs"),
            ((one, split.folder / "whole"), "whole is not a piece"),
            ((one, "text"), "text is not a recording"),
            ((one, "."), ". is not a recording"),
            ((one, "absent"), "cannot open absent")]:
        assert message in pgflt.run("report", *as_inputs(*inputs), status=125).stderr
    piped = pgflt.run("report", "-i", one, "-i", "-", input=two.read_bytes(), text=False,
                      status=125)
    assert b"is a pipe" in piped.stderr
    said = pgflt.run("record", *as_inputs(two, "copy"), "-o", "copy", status=125).stderr
    assert "would destroy the input" in said


def test_a_piece_that_is_cut_costs_only_its_own_faults(split, pgflt):
    first, second, *rest = (split.folder / name for name in files_of(split))
    (pgflt.folder / "cut").write_bytes(second.read_bytes()[:-400])
    trace = read(pgflt, first, "cut", *rest)
    assert "cut is cut short" in trace.result.stderr and "cut" in trace.totals["gaps"]
    assert len(trace.faults) == sum(len(read(pgflt, name).faults) for name in (first, "cut", *rest))
    assert trace.totals["untraced"] is None


@counts_live_faults
def test_a_signal_ends_a_piece_even_on_an_idle_target(anyone, workload):
    on = LeftOn(anyone, workload, "--switch-output")
    on.do("a 300", "r 40")
    on.ask()
    on.ask()
    on.do("b 200", "r 40")
    names = on.stop()
    assert [phases_in(read(anyone, name)) for name in names] == [
        {"phase_a": 300, "phase_r": 40}, {}, {"phase_b": 200, "phase_r": 40}]
    assert not (anyone.folder / "out").exists()
    assert read(anyone, names[2]).count_by("refault", function="phase_r") == {None: 40}
    joined = read(anyone, *names)
    assert joined.count_by("refault", function="phase_r") == {None: 40, True: 40}
    assert "window" not in joined.totals["gaps"] and joined.totals["untraced"] is not None


def test_a_fault_that_spans_pieces_is_in_one_with_its_true_time(pgflt, workload):
    on = LeftOn(pgflt, workload, "--switch-output", "50ms")
    on.do("s 400")
    names = on.stop()

    def stalls(*inputs):
        return [row["wall_time_ns"] for row in exported(pgflt, *inputs)
                if (row["duration_ns"] or 0) >= 400e6]

    assert len(names) > 2 and len(stalls(*names)) == 1
    assert [began for name in names for began in stalls(name)] == stalls(*names)
    assert "what was still under way" in read(pgflt, *filter(stalls, names)).result.stderr


@counts_live_faults
def test_no_fault_is_lost_or_doubled_between_pieces(pgflt, workload):
    pgflt.run("record", "-o", "out", "--switch-output=30K", "--", workload("storm"), 30000, 2)
    names = files_of(pgflt)
    assert len(names) >= 3
    assert all(30 << 10 <= (pgflt.folder / name).stat().st_size < 45 << 10 for name in names[:-1])
    trace = read(pgflt, *names)
    assert trace.count_by("function")["storm_pages"] == 30000


def test_only_this_runs_files_are_deleted_and_none_is_replaced(pgflt, workload):
    # Every name that the next minute could give.
    now = int(time.time())
    taken = [time.strftime("out.%Y%m%d%H%M%S", time.localtime(now + second)) + f"{step:02}"
             for second in range(60) for step in range(100)]
    others = ["out", "out.old", "out.2001010100000000", *taken]
    (pgflt.folder / "seed").write_text("mine")
    for name in others:
        (pgflt.folder / name).hardlink_to(pgflt.folder / "seed")
    on = LeftOn(pgflt, workload, "--switch-output=signal", "--switch-max-files", 2)
    replaced = pgflt.folder / on.ask()
    replaced.unlink()
    replaced.write_text("mine")
    made = [on.ask() for _ in range(3)]
    left = set(on.stop()) - {*others, replaced.name}
    assert len(left) == 2 and min(left) == made[-1]
    assert (pgflt.folder / "seed").stat().st_nlink == 1 + len(others)
    assert replaced.read_text() == (pgflt.folder / "seed").read_text() == "mine"


def test_a_piece_that_is_removed_meanwhile_stops_nothing(pgflt, workload):
    on = LeftOn(pgflt, workload, "--switch-output")
    (pgflt.folder / "out").unlink()
    on.recorder.send_signal(signal.SIGUSR2)
    on.hear("out was moved or removed")
    assert len(on.stop()) == 1


def test_after_a_full_disk_every_piece_still_opens(pgflt, workload):
    on = LeftOn(pgflt, workload, "--switch-output")
    on.do("a 300")
    first = on.ask()
    on.do("b 10")
    resource.prlimit(on.recorder.pid, resource.RLIMIT_FSIZE, (100_000, -1))
    on.do(*["b 10000"] * 6)
    on.stop(status=125)
    assert "cannot write to out" in on.said
    trace = read(pgflt, first, "out")
    assert phases_in(trace)["phase_a"] >= 300 and "cut" in trace.totals["gaps"]


def test_a_run_of_one_piece_is_whole_and_a_failed_one_leaves_nothing(pgflt):
    pgflt.run("record", "-o", "out", "--switch-output", "--", "./absent", status=127)
    assert not list(pgflt.folder.iterdir())
    pgflt.run("record", "-o", "out", "--switch-output=1d", "true")
    name, = files_of(pgflt)
    assert "window" not in read(pgflt, name).totals["gaps"]


def test_max_size_ends_the_recording_and_says_so(pgflt, workload):
    said = pgflt.run("record", "-o", "out", "--max-size", "50K", "--", workload("storm"), 10**9, 1,
                     status=None).stderr
    assert "reached --max-size" in said
    assert 50 << 10 <= (pgflt.folder / "out").stat().st_size < 60 << 10
    trace = read(pgflt, "out")
    assert "cut" in trace.totals["gaps"] and "filtered" not in trace.totals["gaps"]
    assert trace.totals["faults"] == len(trace.faults)
