"""`check` and `diff` by caller: what they show, and that missing evidence never passes."""
import re

import pytest

from harness import WORKLOADS, counts_live_faults, needs_feature
from test_check import check

pytestmark = [needs_feature("elf"), counts_live_faults]

LIMIT = ["--max", "faults=10"]


def line_of(text):
    lines = (WORKLOADS / "optimised.c").read_text().splitlines()
    return f"optimised.c:{next(i for i, line in enumerate(lines, 1) if text in line)}"


STORE = line_of("inlined store")
MEMSET = line_of("\t\t\tmemset(")
CLEARER = line_of("memset(pages")


@pytest.fixture
def program(workload):
    return workload("optimised", "-O2", "-fomit-frame-pointer", compiler="gcc")


@pytest.mark.parametrize("expression, step, status", [
    ("caller == inlined", "inlined", 1), ("caller == main", "inlined", 0),
    ("caller == main", "memset", 1), ("caller == outer", "memset", 0),
    ("caller == allocator", "allocator", 1), (f"caller_source == {STORE}", "inlined", 1),
    (f"caller_source == {STORE}", "memset", 0), ("caller == clearer", "clearer", 2),
    (f"caller_source == {CLEARER}", "clearer", 2)])
def test_a_filter_on_the_caller(pgflt, program, expression, step, status):
    check(pgflt, *LIMIT, "--filter", expression, "--", program, step, status=status)


@pytest.mark.parametrize("expression, options, reason", [
    ("caller == main", ["--no-callers"], "may not reach your own code"),
    ("caller != null", ["--no-callers"], "may not reach your own code"),
    (f"caller_source == {STORE}", ["--light"], "may not reach your own code"),
    ("allocated_in == allocator", [], "--allocations"),
    (f"allocated_source == {STORE}", [], "--allocations"),
    ("allocation_size > 100", [], "--allocations"),
    ("caller == alocator", [], "did you mean 'allocator'"),
    ("caller == malloc", [], "no function of your own"),
    ("allocated_in == alocator && region == [stack]", [], "did you mean 'allocator'"),
    ("caller_source == optimized.c:19", [], "no line of your own code")])
def test_no_pass_without_evidence_or_with_a_wrong_name(pgflt, program, expression, options, reason):
    verdict = check(pgflt, *LIMIT, *options, "--filter", expression, "--", program, "allocator",
                    status=2)
    assert reason in "\n".join(verdict["reasons"])


def test_a_stripped_caller_may_be_the_one(pgflt, workload):
    verdict = check(pgflt, *LIMIT, "--filter", "caller == main", "--",
                    workload("optimised", "-O2", "-s"), "memset", status=2)
    assert "no symbol" in verdict["reasons"][-1]


@needs_feature("allocations")
def test_a_filter_on_the_allocation(pgflt, workload, program):
    words = ["--max", "faults=60", "--allocations", "--filter", "allocated_in == allocator", "--"]
    check(pgflt, *words, program, "allocator", status=1)
    check(pgflt, *words, program, "burst", status=0)
    verdict = check(pgflt, *words, workload("optimised", "-static"), "table", status=2)
    assert "not all of them were followed" in verdict["reasons"][-1]


def test_an_offender_leads_with_its_caller(anyone, program):
    """memset may write the first and last of the 40 pages with other instructions."""
    text = anyone.run("check", *LIMIT, "--", program, "memset", status=1).stderr
    assert re.search(rf"^[34]\d faults .* from main at {MEMSET}, such as:\n.* minfault", text, re.M)
    text = anyone.run("check", *LIMIT, "--no-callers", "--", program, "memset", status=1).stderr
    assert re.search(r"^[34]\d faults .* here, such as:", text, re.M)


def test_a_difference_matches_rows_whose_lines_have_shifted(pgflt):
    source = (WORKLOADS / "optimised.c").read_text()
    for name, shift, steps in ("old", 0, 1), ("new", 7, 3):
        (pgflt.folder / "optimised.c").write_text("\n" * shift + source)
        pgflt.run_program("cc", "-O1", "-g", "-I", WORKLOADS, "optimised.c", "-o", "optimised")
        pgflt.run("record", "-o", name, "--", "./optimised", *["memset"] * steps)
    pgflt.run("record", "-o", "bare", "--no-callers", "--", "./optimised", "memset")
    shifted = f"optimised.c:{int(MEMSET.split(':')[1]) + 7}"
    # Where libc has no names, main's other calls into it share the row.
    row = rf"^ +4\d +12\d +\+[78]\d .* main +{shifted}( and \d more)? +\S*(memset|libc)"
    assert re.search(row, pgflt.run("diff", "old", "new").stdout, re.M)
    text = pgflt.run("diff", "bare", "new").stdout
    assert "caller" not in text and re.search(r"^ +\d+ +\d+ +\+\d\d .* libc", text, re.M)
    assert "shifted" in pgflt.run("diff", "old", "new", "--by", "caller_source").stderr
