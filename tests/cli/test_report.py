"""`report`: rows, figures, ranges, trees and the default screen."""
import collections
import csv
import fcntl
import io
import math
import os
import pty
import re
import shutil
import subprocess
import termios
import threading
import time

import pytest

from harness import PAGE, PYTHON, counts_live_faults, needs_feature
from reports import report, rows_by

ASCII = {"LC_ALL": "C"}
FIGURES = ["faults", "major", "refaults", "pages", "stall_ns", "p50_ns", "p99_ns", "max_ns"]


@pytest.fixture
def recorded(pgflt, workload):
    """pgflt, with a recording of `kinds` as pgflt.data."""
    pgflt.run("record", "--", workload("kinds"))
    return pgflt


@needs_feature("elf")
def test_a_row_has_its_fields_and_figures(anyone, workload):
    result = report(anyone, "--by", "function,object", "--", workload("storm"), 6000, 2)
    assert result["schema"] == 1
    (row,) = [row for row in result["rows"] if row["function"] == "storm_pages"]
    assert list(row) == ["function", "object", *FIGURES, "bytes", "bytes_at_most"]
    assert [row[name] for name in ("object", "faults", "major", "refaults", "pages")] == [
        "storm", 6000, 0, 4000, 2000]
    assert 0 < row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["stall_ns"]
    for figure in ("faults", "stall_ns"):
        assert sum(row[figure] or 0 for row in result["rows"]) == result["totals"][figure]


@needs_feature("elf")
def test_rows_agree_with_single_faults_for_every_field(recorded):
    faults = recorded.trace("-i", "pgflt.data").faults
    for field in set(faults[0]) - {"event", "stack", "source"}:
        rows = rows_by(recorded, field)
        assert {value: row["faults"] for value, row in rows.items()} == collections.Counter(
            fault[field] for fault in faults), field
    row = rows_by(recorded, "function")["read_cold_file"]
    times = sorted(one["duration_ns"] for one in faults if one["function"] == "read_cold_file")
    assert [row[name] for name in FIGURES] == [
        64, 64, 0, 64, sum(times), times[31], times[math.ceil(64 * 0.99) - 1], times[-1]]


@needs_feature("elf")
@pytest.mark.parametrize("order", ["faults", "major", "pages", "stall", "p99_ns", "max"])
def test_order_and_top(recorded, order):
    figure = order if order in FIGURES else order + "_ns"
    rows = report(recorded, "--by", "function", "--order", order)["rows"]
    values = [-1 if row[figure] is None else row[figure] for row in rows]
    assert len(rows) > 15 and values == sorted(values, reverse=True)
    assert report(recorded, "--by", "function", "--order", order, "--top", 3)["rows"] == rows[:3]


def test_top_of_many_rows(pgflt, workload):
    pgflt.run("record", "--", workload("anon"), 5000)
    assert (report(pgflt, "--by", "address", "--top", 7)["rows"]
            == report(pgflt, "--by", "address")["rows"][:7])


@needs_feature("elf")
def test_a_filter_changes_rows_and_not_totals(recorded):
    result = report(recorded, "--by", "kind", "--filter", "function == write_forbidden")
    assert [(row["kind"], row["faults"], row["stall_ns"]) for row in result["rows"]] == [
        ("unfinished", 10, None)]
    assert result["totals"] == {**report(recorded)["totals"], "matched": 10}
    assert "None of them" in recorded.run("report", "--filter", "pid == 0").stdout


@counts_live_faults
def test_time_ranges_and_intervals(recorded):
    times = sorted(fault["time_ns"] for fault in recorded.trace("-i", "pgflt.data").faults)
    start, end = times[100], times[300]
    expected = sum(start <= at < end for at in times)
    for words in (["--from", f"{start}ns", "--to", f"{end}ns"],
                  ["-D", f"{start}ns", "--for", f"{end - start}ns"]):
        assert sum(row["faults"] for row in report(recorded, *words)["rows"]) == expected
    assert [(row["time_ns"], row["faults"]) for row in report(recorded, "--interval", "1ms")["rows"]
            ] == sorted(collections.Counter(at - at % 10**6 for at in times).items())


def test_perfs_options_and_keys(recorded):
    assert (report(recorded, "--stdio", "-n", "--sort", "dso,sym,symbol_daddr,dso_daddr,srcline")
            == report(recorded, "--by", "object,function,variable,region,source"))
    assert list(report(recorded, "--mem-mode")["rows"][0])[:4] == [
        "function", "object", "variable", "region"]


@pytest.mark.parametrize("words, said", [
    (["--by", "functoin"], "did you mean function"), (["--by", ","], "no field"),
    (["--order", "size"], "the figures are"), (["--from", "2s", "--to", "1s"], "later"),
    (["--top", "many"], "whole number"), (["--format", "jsonl"], "json"),
    (["--percent-limit", "nan"], "percentage"), ([], "pgflt.data")])
def test_bad_usage(pgflt, words, said):
    assert said in pgflt.run("report", *words, status=125).stderr


def test_a_commands_status_passes_through(pgflt):
    assert "faults" in pgflt.run("report", "--", "sh", "-c", "exit 3", status=3).stderr


@needs_feature("elf")
def test_what_was_not_measured_is_not_zero(pgflt, workload):
    storm = ["--", workload("storm"), 3000, 1]
    light = rows_by(pgflt, "function", "--light", *storm)["storm_pages"]
    assert [light[name] for name in FIGURES] == [3000, 0, None, 1000, None, None, None, None]
    sampled = rows_by(pgflt, "function", "--engine", "perf", "-c", 10, *storm)["storm_pages"]
    assert 2900 <= sampled["faults"] <= 3100
    assert sampled["pages"] is sampled["refaults"] is sampled["stall_ns"] is None
    screen = pgflt.run("report", "--light", *storm).stderr
    assert "no durations" in screen and "Latency" not in screen and " ns" not in screen


@needs_feature("elf")
def test_perf_data_that_has_only_beginnings(root, workload):
    root.run_program("perf", *"record -q -e faults -c 1 -d -N -B --no-bpf-event".split(),
                     "-o", "perf.data", workload("anon"), 300)
    row = rows_by(root, "function", "-i", "perf.data")["write_pages"]
    assert [row[name] for name in FIGURES] == [300, None, 0, 300, None, None, None, None]


def test_csv_matches_json_and_holds_no_formula(pgflt, workload):
    shutil.copy(workload("anon"), pgflt.folder / '=1+2,"x"')
    pgflt.run("record", "--", './=1+2,"x"', 50)
    by = ["--by", "comm,function,address"]
    rows = list(csv.DictReader(io.StringIO(pgflt.run("report", "--format", "csv", *by).stdout)))
    assert {row["comm"] for row in rows} == {'\'=1+2,"x"'}
    assert [{**row, "comm": row["comm"][1:]} for row in rows] == [
        {name: "" if value is None else str(value) for name, value in row.items()
         if name != "bytes_at_most"}
        for row in report(pgflt, *by)["rows"]]


@needs_feature("elf")
def test_the_default_screen(anyone, workload):
    screen = anyone.run("report", "--top", 20, "--", workload("kinds"), env=ASCII).stderr
    assert re.search(r"faults \(.* minor, \d+ major, 10 unfinished\) in ", screen)
    assert re.search(r"stalled for .* of the run", screen)
    assert re.search(r"1,\d\d\d more went untraced: (MAP_POPULATE|[\d,]+ in m\w+)", screen)
    assert ("run as root" in " ".join(screen.split())) != anyone.is_root
    assert re.search(r" 64  read_cold_file at kinds.c:\d+\n", screen)
    places = [screen.index(title) for title in
              ("Kind", "Memory", "Code", "Latency", "Faults over time", "Findings")]
    assert places == sorted(places)
    assert screen.isascii()


def test_the_histogram_holds_every_timed_fault(recorded):
    durations = [fault["duration_ns"] for fault in recorded.trace("-i", "pgflt.data").faults
                 if fault["duration_ns"] is not None]
    units = {"us": 10**3, "ms": 10**6, "s": 10**9}
    lines = recorded.run("report").stdout.split("Latency\n")[1].split("\n\n")[0].splitlines()
    counted = 0
    for line in lines:
        count, label = re.search(r"([\d,]+)  ((under|\d+ \w+ (to|or)) .*)", line).groups()[:2]
        limits = [int(number) * units[unit] for number, unit in re.findall(r"(\d+) (\w+)", label)]
        low, high = ([0] * label.startswith("under") + limits + [math.inf])[:2]
        assert int(count.replace(",", "")) == sum(low <= took < high for took in durations)
        counted += int(count.replace(",", ""))
    assert counted == len(durations)


@pytest.mark.parametrize("width", [40, 60, 80, 132])
def test_text_fits_the_width(pgflt, workload, width):
    name = "界" * 12 + "long" * 30
    shutil.copy(workload("kinds"), pgflt.folder / name)
    pgflt.run("record", "-g", "--", "./" + name)
    for words in ([], ["--by", "object,function"], ["--by", "function", "-g"], ["--by", "stack"]):
        text = pgflt.run("report", *words, env={"COLUMNS": str(width), "LC_ALL": "C.utf8"}).stdout
        assert max(len(line) + line.count("界") for line in text.splitlines()) <= width, text


def on_terminal(runner, columns, *words, feed=None):
    """What a terminal is sent. `feed` is given the process, in a thread of its own."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    process = runner.start(*words, stdout=theirs, stderr=theirs, text=False,
                           env={"TERM": "xterm"}, stdin=subprocess.PIPE)
    os.close(theirs)
    shown = bytearray()
    feeder = threading.Thread(target=feed or (lambda *_: None), args=(process,))
    feeder.start()
    try:
        while chunk := os.read(ours, 65536):
            shown += chunk
    except OSError:
        pass  # That is how a terminal ends.
    feeder.join()
    os.close(ours)
    assert process.wait() == 0
    return shown.decode()


def test_a_terminals_own_width_is_used(recorded):
    shown = on_terminal(recorded, 50, "report", "-q")
    assert "\x1b[1m" in shown
    assert max(map(len, re.sub(r"\x1b\[\d*[mK]", "", shown).splitlines())) <= 50


def test_a_slow_input_shows_progress(pgflt, workload):
    pgflt.run("record", "--", workload("storm"), 100000, 1)
    content = (pgflt.folder / "pgflt.data").read_bytes()
    start, rest = content[:20000], content[20000:]

    def feed(process):
        for part in (start, rest):
            process.stdin.write(part)
            process.stdin.flush()
            while process.poll() is None and fcntl.ioctl(process.stdin, termios.FIONREAD,
                                                         bytes(4)) != bytes(4):
                time.sleep(0.02)
            time.sleep(0.7 if part is start else 0)
        process.stdin.close()

    shown = on_terminal(pgflt, 80, "report", "-i", "-", feed=feed)
    assert re.match(r"(\rread [\d,]+ faults\x1b\[K\r)+\r\x1b\[K\r.*storm", shown)


@pytest.fixture
def two_callers(pgflt):
    (pgflt.folder / "calls.c").write_text(f"""
        #include <stdlib.h>
        void touch(int pages) {{
            char *start = malloc(1 << 20);
            for (int i = 1; i <= pages; i++) start[i * {PAGE}] = 1;
        }}
        void heavy(void) {{ touch(12); }}
        void light(void) {{ touch(4); }}
        int main(void) {{ light(); heavy(); }}""")
    pgflt.run_program("cc", "-O0", "calls.c", "-o", "calls")
    pgflt.run("record", "-g", "--", "./calls")
    return ["report", "--filter", "function == touch", "--order", "faults"]


@counts_live_faults
@needs_feature("elf")
def test_call_trees(pgflt, two_callers):
    def tree(*words):
        return re.findall(r"^ +([\d.]+)%  ([ |`-]*)calls@([a-z]+)$",
                          pgflt.run(*two_callers, *words, env=ASCII).stdout, re.MULTILINE)

    assert tree("--by", "function", "-g") == [
        ("100", "", "touch"), ("75.0", "|- ", "heavy"), ("75.0", "|  ", "main"),
        ("25.0", "`- ", "light"), ("25.0", "   ", "main")]
    assert tree("--by", "stack") == tree("-g") == [
        ("100", "", "main"), ("75.0", "|- ", "heavy"), ("75.0", "|  ", "touch"),
        ("25.0", "`- ", "light"), ("25.0", "   ", "touch")]
    assert [name for _, _, name in tree("--by", "stack", "--percent-limit", 30)] == [
        "main", "heavy", "touch"]
    rows = report(pgflt, *two_callers[1:], "--by", "stack")["rows"]
    assert [([frame["function"] for frame in row["stack"][:3]], row["faults"]) for row in rows] == [
        (["touch", "heavy", "main"], 12), (["touch", "light", "main"], 4)]


def test_missing_stacks_are_explained(recorded):
    assert "no call stacks" in recorded.run("report", "-g").stderr


def test_several_programs_get_a_table_of_commands(pgflt):
    screen = pgflt.run("report", "--", "sh", "-c", f"{PYTHON} -c pass; ls").stderr
    assert re.search(r"Command\n(.+\n)*.* python3\n", screen)
