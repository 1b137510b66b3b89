"""`path` by tracepoints. function_graph changes the whole machine, so tests/vm tests it."""
import json
import re

import pytest

from call_trees import check_times, faults_in, functions, walk
from harness import TIMEOUT, counts_live_faults, needs_feature, parse_lines, release

PATH = ("path", "--method", "tracepoints")
ALLOCATES = "kmem:mm_page_alloc"


def path_json(runner, *words, before=()):
    runner.run_program(*before, runner.binary, *PATH, "--format", "json", "-o", "out", *words)
    return json.loads((runner.folder / "out").read_text())


@counts_live_faults
@needs_feature("elf")
def test_one_threads_faults_each_have_their_own_path(root, workload):
    target = root.start_program(workload("paths"))
    tid = int(target.stdout.readline())
    assert target.stdout.readline() == "ready\n"
    tracer = root.attach(*PATH, "-t", tid, "--format", "json")
    release(target)
    output = json.loads(tracer.communicate(timeout=TIMEOUT)[0])
    assert (output["engine"], output["partial"]) == ("tracepoints", True)
    assert {fault["tid"] for fault in output["faults"]} == {tid}
    assert not any("shmem_fault" in functions(fault) for fault in output["faults"])
    for function, copies in (("new_page", False), ("copied_page", True)):
        assert len(faults_in(output, function)) == 4
        for fault in faults_in(output, function):
            assert {"handle_mm_fault", ALLOCATES} <= functions(fault)
            assert bool({"do_wp_page", "wp_page_copy"} & functions(fault)) == copies
            (outermost,) = fault["calls"]
            assert outermost["duration_ns"] == fault["duration_ns"]
            assert 0 < fault["tracing_ns"] <= fault["duration_ns"]
            check_times(fault)


@needs_feature("elf")
def test_a_wait_is_on_the_branch_that_slept(root, workload):
    output = path_json(root, "--filter", "function == wait_for_page", workload("slow"))
    (fault,) = faults_in(output, "wait_for_page")
    waits = [call for call in walk(fault["calls"]) if call["function"] == "handle_userfault"]
    assert sum(call["duration_ns"] for call in waits) >= fault["blocked_ns"] > 0


@counts_live_faults
@needs_feature("elf")
def test_text_has_the_method_the_line_and_the_tree(root, workload):
    text = root.run(*PATH, "-o", "-", "--filter", "function == write_pages", "--max-events", "2",
                    "--depth", "2", workload("anon"), "50").stdout
    assert re.search(r"Method: tracepoints.*only part of the path.*cost of tracing: about \d",
                     text, re.S)
    assert len(parse_lines(text)) == 2
    indents = re.findall(r"^ +[\d.]+ [mun]?s  ( *)\w+$", text, re.M)
    assert indents.count("") == 2 and set(indents) == {"", "  "}


@counts_live_faults
@needs_feature("elf")
def test_a_summary_has_a_tree_for_each_kind(root, workload):
    output = path_json(root, "--summary", "--filter", "function == new_anon || function == "
                       "write_shmem", workload("kinds"))
    kinds = {kind["kind"]: kind for kind in output["kinds"]}
    assert kinds["anon"]["faults"] == kinds["shmem"]["faults"] == 64
    assert "shmem_fault" in functions(kinds["shmem"]) - functions(kinds["anon"])
    for call in walk(output["kinds"]):
        times = [inner["duration_ns"] for inner in call["calls"]]
        assert times == sorted(times, reverse=True) and sum(times) <= call["duration_ns"]


@needs_feature("elf")
def test_a_summary_in_text_marks_the_slowest_branch(root, workload):
    text = root.run(*PATH, "-s", "-o", "-", "--filter", "function == wait_for_page",
                    workload("slow")).stdout
    assert re.search(r": 1 fault, .* the cost of tracing$", text, re.M)
    assert re.search(r"% +[\d.]+ m?s +1 \* +handle_userfault$", text, re.M)


@needs_feature("elf")
def test_folded_stacks(root, workload):
    root.run(*PATH, "--format", "folded", "-o", "out", "--filter", "function == write_pages",
             workload("anon"), "50")
    lines = (root.folder / "out").read_text().splitlines()
    assert all(re.fullmatch(r"anon(;[\w.:]+)+ [1-9]\d*", line) for line in lines)
    assert any(re.search(f";handle_mm_fault;.*;{ALLOCATES} ", line) for line in lines)


@pytest.mark.parametrize("inside", ["target", "pgflt"])
@needs_feature("elf")
def test_pid_namespaces(root, workload, inside):
    enter = ("unshare", "--pid", "--fork", "--mount-proc")
    output = path_json(root, *(enter if inside == "target" else ()), workload("anon"), "20",
                       before=enter if inside == "pgflt" else ())
    assert [ALLOCATES in functions(fault) for fault in faults_in(output, "write_pages")] == [
        True] * 20


def test_a_kernel_without_function_graph_gets_tracepoints_unasked(root):
    checks = json.loads(root.run("doctor", "--format", "json").stdout)["checks"]
    if any(check["id"] == "function-graph" and check["available"] for check in checks):
        pytest.skip("this kernel has function_graph, which only the guests may switch on")
    result = root.run("path", "--max-events", "1", "-o", "-", "true")
    assert result.stdout.startswith("Method: tracepoints")
    assert "so tracepoints are used" in result.stderr
    assert "--method tracepoints" in root.run("path", "--method", "function_graph", "true",
                                              status=125).stderr


def test_without_root_it_says_what_is_needed(user):
    result = user.run("path", "touch", "ran", status=125)
    assert "needs root" in result.stderr and "sudo" in result.stderr
    assert not (user.folder / "ran").exists()


def test_inputs_and_options_that_have_no_paths_are_refused(pgflt):
    pgflt.run("record", "--light", "true")
    assert "doesn't say what the kernel did" in pgflt.run("path", "-i", "pgflt.data",
                                                          status=125).stderr
    assert "leave out --light" in pgflt.run("path", "--light", "true", status=125).stderr


@pytest.mark.parametrize("event, sink", [("cs_etm/@tmc_etr0/", "@tmc_etr0"), ("cs_etm//u", ""),
                                         ("cs_etm/timestamp,@20070000.etr/k", "@20070000.etr")])
def test_recording_coresight_is_left_to_perf(pgflt, event, sink):
    said = pgflt.run("record", "-e", event, "--per-thread", "touch", "ran", status=125).stderr
    assert f"sudo perf record --kcore -e cs_etm/{sink}/uk --per-thread --tid TID\n" in said
    assert "sudo pgflt path -t TID" in said
    assert list(pgflt.folder.iterdir()) == []
