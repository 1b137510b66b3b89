"""--filter, on the kinds workload, whose faults are known by function."""
import pytest

from harness import needs_feature


@needs_feature("elf")
@pytest.mark.parametrize("expression, count", [
    ("function == new_anon", 64),
    ('function ~ "read_*_file"', 65),
    ("function ~ 'read_*_file' && type == major", 64),
    ("function~read_*_file&&type!=major", 1),
    ("function == new_anon || function == write_shmem && type == major", 64),
    ("(function == new_anon || function == read_cold_file) && type == major", 64),
    ("!(function != write_forbidden) && duration == null", 10),
    ("function == write_forbidden && (duration < 1s || duration_ns >= 1s)", 0),
    ("function == new_anon && duration > 0.001us && duration <= 1h", 64),
    ("function == new_anon && region == [anon] && page_size >= 4K && address > 0x1000", 64),
    ("function == read_cold_file && file ~ */kinds.bin && file_offset < 1", 1),
    ("function == child_copies && kind ~ cow* && comm !~ db-*", 64),
])
def test_matches(pgflt, workload, expression, count):
    trace = pgflt.trace("--filter", expression, "--", workload("kinds"))
    assert len(trace.faults) == trace.totals["matched"] == count
    assert trace.totals["faults"] > 500


@needs_feature("elf")
def test_several_filters_must_all_hold(pgflt, workload):
    trace = pgflt.trace("--filter", "function == new_anon || function == read_cold_file",
                        "--filter", "type == minor", "--", workload("kinds"))
    assert trace.count_by("function") == {"new_anon": 64}


@pytest.mark.parametrize("expression, column, said", [
    ("type == major && duraton > 1ms", 18, "did you mean duration_ns?"),
    ("type == mayor", 9, "minor major unfinished"),
    ("duration > 5 parsecs", 14, "expected && or ||"),
    ("duration > 5kg", 12, "not a time"),
    ("comm = x", 6, "expected one of"),
    ("comm < x", 6, "is text"),
    ("pid ~ 1*", 5, "is a number"),
    ('comm == "open', 9, "never closed"),
    ("(pid == 1", 10, "expected )"),
    ("pid == 1 &&", 12, "name of a field"),
    ("", 1, "name of a field"),
])
def test_an_error_points_at_its_column(pgflt, expression, column, said):
    lines = pgflt.run("trace", "--filter", expression, "true", status=125).stderr.split("\n")
    assert f"column {column}:" in lines[0] and said in "\n".join(lines)
    assert lines[1] == "  " + expression and lines[2] == " " * (column + 1) + "^"


@pytest.mark.parametrize("expression", ["(" * 5000, "!" * 5000, "pid == 1 || " * 5000])
def test_an_absurd_filter_is_refused_by_its_limit(pgflt, expression):
    assert "limit" in pgflt.run("trace", "--filter", expression, "true", status=125).stderr
