"""Options as people type them: what pgflt prints is accepted, and a slip gets help."""
import csv
import json
import os

import pytest

from harness import PAGE, TESTS

OWN_FAILURE = 125
KINDS = TESTS / "recordings/kinds.data"


def refusal(pgflt, *words):
    said = pgflt.run(*words, status=OWN_FAILURE).stderr
    assert not os.listdir(pgflt.folder)
    return said


@pytest.mark.parametrize("typed, passes", [
    ("duration > 10 us", lambda fault: (fault["duration_ns"] or 0) > 10000),
    ("duration >= 1.50 µs && mode == user",
     lambda fault: (fault["duration_ns"] or 0) >= 1500 and fault["mode"] == "user"),
    ("(duration_ns > 5,000)", lambda fault: (fault["duration_ns"] or 0) > 5000),
    ("duration_ns > 10", lambda fault: (fault["duration_ns"] or 0) > 10),
    ("page_size == 4.00 KiB", lambda fault: fault["page_size"] == 4096),
    ("time < 2 ms||weight > 1,000", lambda fault: fault["time_ns"] < 2000000)])
def test_filters_take_what_is_printed(pgflt, typed, passes):
    expected = list(filter(passes, pgflt.trace("-i", KINDS).faults))
    assert expected and pgflt.trace("-i", KINDS, "--filter", typed).faults == expected


def test_and_so_do_options(pgflt):
    assert "needs a unit" in refusal(pgflt, "check", "--max", "stall=5,000", "--", "true")
    assert (pgflt.trace("-i", KINDS, "--duration", " 1,500 ns").faults
            == pgflt.trace("-i", KINDS, "--duration", "0.0015").faults)
    assert len(pgflt.trace("-i", KINDS, "--max-events", "5,000").faults) == 804
    verdict = json.loads(pgflt.run("check", "-i", KINDS, "--format", "json", "--max",
                                   "faults=5,000,major=1,000, stall=1,500 ms", status=None).stdout)
    assert [verdict[item]["limit"] for item in ("faults", "major", "stall_ns")] == [
        5000, 1000, 1500000000]
    pgflt.run("trace", "-m", f"{64 * PAGE // 1024} KiB", "--", "true")


@pytest.mark.parametrize("typed", ["1,5", "0,500", "1,50", "1234,567", "1,0000"])
def test_a_decimal_comma_is_no_thousand(pgflt, typed):
    assert typed in refusal(pgflt, "trace", "-i", KINDS, "--duration", typed)


@pytest.mark.parametrize("typed", ["duration > 10", "blocked >= 1.5", "time < 2",
                                   "duration > 0x10", "duration > 0XA", "time < 1,000"])
def test_a_bare_time_in_a_filter_is_refused_with_the_units(pgflt, typed):
    number = typed.split()[-1]
    said = refusal(pgflt, "trace", "-i", KINDS, "--filter", typed)
    assert f"{number}us, {number}ms" in said and f"{typed.split()[0]}_ns" in said


@pytest.mark.parametrize("typed, plain", [
    ("duration > 0x10ns", "duration > 16ns"), ("duration_ns > 0x10", "duration > 16ns"),
    ("duration > 0x0", "duration > 0ns")])
def test_but_a_hexadecimal_one_with_a_unit_is_taken(pgflt, typed, plain):
    assert (pgflt.trace("-i", KINDS, "--filter", typed).faults
            == pgflt.trace("-i", KINDS, "--filter", plain).faults)


@pytest.mark.parametrize("name", ["x.ctf/", "x.CTF//"])
def test_a_folders_name_may_end_in_a_slash(pgflt, name):
    assert "pgflt export writes that" in refusal(pgflt, "report", "-i", KINDS, "-o", name)
    refusal(pgflt, "export", "-i", KINDS, "-o", "x.svg/")
    for _ in "new", "replaced":
        pgflt.run("export", "-i", KINDS, "-o", name)
        assert (pgflt.folder / name / "metadata").read_text().startswith("/* CTF")


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def table(text):
    rows = list(csv.reader(text.splitlines()))
    return len(rows) > 1 and len(rows[0]) > 3 and {len(row) for row in rows} == {len(rows[0])}


@pytest.mark.parametrize("command, name, parse", [
    ("report -i", "x.json", json.loads), ("report -i", "X.CSV", table),
    ("trace -i", "x.csv", table), ("trace -i", "x.jsonl", json_lines),
    ("top -i", "x.ndjson", json_lines), ("doctor -i", "x.json", json.loads),
    ("check --max faults=9999 -i", "x.json", json.loads), (f"diff {KINDS}", "x.json", json.loads)])
def test_an_outputs_extension_chooses_its_format(pgflt, command, name, parse):
    pgflt.run(*command.split(), KINDS, "-o", name)
    assert parse((pgflt.folder / name).read_text())
    pgflt.run(*command.split(), KINDS, "-o", name, "--format", "text")
    assert not (pgflt.folder / name).read_text().startswith("{")


@pytest.mark.parametrize("command, name, writer", [
    ("report", "x.html", "export"), ("report", "x.pb.gz", "export"), ("trace", "x.json", "report"),
    ("script", "x.csv", "trace"), ("record", "x.svg", "export"), ("top", "x.prom", "metrics")])
def test_one_that_it_cannot_write_gets_the_command_that_can(pgflt, command, name, writer):
    assert f"pgflt {writer}" in refusal(pgflt, command, "-o", name, "--", "touch", "ran")


@pytest.mark.parametrize("words", [
    ["trace", "--light", "--duration", "1"],
    ["record", "--engine", "perf", "-c", "10", "--duration", "1"],
    ["report", "--light", "--filter", "duration > 1ms || blocked > 0"],
    ["trace", "-F", "maj", "--filter", "type == minor"],
    ["record", "-e", "faults:u", "--filter", "mode == kernel"],
    ["trace", "--filter", "type == major", "--filter", "type == minor"],
    ["report", "--for", "1s", "--from", "2s"]])
def test_options_that_can_select_nothing_are_refused_at_once(pgflt, words):
    assert "nothing can be selected" in refusal(pgflt, *words, "--", "touch", "ran")


@pytest.mark.parametrize("typed", ["duration > 1ms || type == minor", "!(duration > 1ms)"])
def test_but_not_those_that_can(pgflt, typed):
    assert pgflt.trace("--light", "--filter", typed, "--", "true").faults


@pytest.mark.parametrize("words, advice", [
    (["report", KINDS], f"-i {KINDS}"), (["report", "-order", "faults"], "--order?"),
    (["trace", "-order", "faults"], "--order?"), (["record", "-output=x", "true"], "--output?"),
    (["report", "-input", KINDS], "--input?"), (["report", "-o", "--", "true"], "needs a value"),
    (["report", "-o", "--format", "json"], "needs a value"), (["prefetch", KINDS], "put -i"),
    (["report", "-ouput", "true"], "--output?"), (["reprot"], "report?"),
    (["report", "--fitler", "refault"], "--filter?")])
def test_slips_get_help(pgflt, words, advice):
    assert advice in refusal(pgflt, *words)


def test_so_do_words_that_are_no_command(pgflt):
    assert "--call-graph dwarf" in pgflt.run("record", "-g", "dwarf", "true", status=127).stderr
    assert "put -i" in pgflt.run("report", "absent.data", status=127).stderr


@pytest.mark.parametrize("words", [["stat"], ["list"], ["report", "--qux"], ["report", "--zz"],
                                   ["report", "--by", "page_colour"], ["report", "--by", "id"]])
def test_a_far_word_gets_no_guess(pgflt, words):
    assert "did you mean" not in refusal(pgflt, *words)
