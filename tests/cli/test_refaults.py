"""A refault is affirmed or denied only where the input shows it."""
import json

import pytest

from harness import counts_live_faults, needs_feature
from perf_files import needs_perf, record

pytestmark = needs_feature("elf")
PAGES = 300


def report(runner, *words):
    return json.loads(runner.run("report", "--format", "json", "-o", "-", *words).stdout)


def refaults_by_function(runner, *words):
    rows = report(runner, "--by", "function", *words)["rows"]
    return {row["function"]: row["refaults"] for row in rows}


@counts_live_faults
def test_a_live_trace_names_the_function_that_gave_the_pages_up(root, workload):
    trace = root.trace("--", workload("returns"), "twice")
    assert trace.count_by("refault", function="first") == {False: PAGES}
    assert trace.count_by("released_in", function="second", refault=True) == {"give": PAGES}


@counts_live_faults
def test_a_filtered_recording_denies_no_refault(pgflt, workload):
    pgflt.run("record", "--filter", "function == second", "--", workload("returns"), "twice")
    assert pgflt.trace("-i", "pgflt.data").count_by("refault") == {None: PAGES}
    assert refaults_by_function(pgflt) == {"second": None}


@counts_live_faults
def test_a_filter_at_reading_hides_nothing(pgflt, workload):
    pgflt.run("record", "--", workload("returns"), "twice")
    assert refaults_by_function(pgflt, "--filter", "function == first || function == second") == {
        "first": 0, "second": PAGES}


@counts_live_faults
def test_after_an_attach_only_new_processes_have_a_known_past(anyone, workload):
    target = anyone.start_waiting(workload("returns"), "await")
    trace = anyone.trace_attached(target, "-p", target.pid)
    assert trace.count_by("refault", function="second") == {None: PAGES}
    assert trace.count_by("refault", function="fill") == {False: PAGES}


@needs_perf
def test_major_faults_alone_deny_no_refault(pgflt, workload):
    record(pgflt, "-e", "major-faults", "-c", 1, "-d", workload("returns"), "together")
    assert set(pgflt.trace("-i", "perf.data").count_by("refault")) == {None}


@counts_live_faults
@pytest.mark.parametrize("flags", [(), ("--light",)])
def test_threads_that_wait_together_have_no_refaults(anyone, workload, flags):
    trace = anyone.trace(*flags, "--", workload("returns"), "together")
    refaults = trace.count_by("refault", function="read_together")
    if sum(refaults.values()) <= PAGES:
        pytest.skip("no two threads met on a page")
    assert set(refaults) <= ({False, None} if flags else {False})


@counts_live_faults
@pytest.mark.parametrize("at_a_time", [1, 3])
def test_memory_that_realloc_moved_is_not_churn(anyone, workload, at_a_time):
    found = report(anyone, "--by", "refault", "--", workload("returns"), "grow", at_a_time)
    assert {row["refault"] for row in found["rows"]} <= (
        {False} if anyone.is_root else {False, None})
    assert not [finding for finding in found["findings"] if "churn" in finding["id"]]


@counts_live_faults
def test_other_memory_at_the_same_address_is_no_refault(anyone, workload):
    rows = report(anyone, "--by", "function", "--", workload("returns"), "turns")["rows"]
    found = {row["function"]: (row["faults"], row["pages"], row["refaults"]) for row in rows}
    assert found["first"] == (4 * PAGES, 4 * PAGES, 0)
    assert found["second"] == (PAGES, PAGES, PAGES)


@counts_live_faults
@pytest.mark.parametrize("mode", ["move", "move-file"])
def test_a_page_takes_its_past_along_when_it_is_moved(root, workload, mode):
    root.run("record", "--", workload("returns"), mode)
    trace = root.trace("-i", "pgflt.data")
    assert trace.count_by("refault", function="fill") == {False: PAGES}
    assert trace.count_by("released_in", function="second", refault=True) == {"give": PAGES}


@counts_live_faults
def test_the_try_after_a_handled_signal_is_no_refault(pgflt, workload):
    trace = pgflt.trace("--", workload("returns"), "guard")
    assert trace.count_by("refault", function="first", type="minor") == {False: PAGES}
