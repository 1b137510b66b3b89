"""`check` with filters on names, which compilers, linkers, strip and typing all get wrong."""
import shutil

import pytest

from harness import WORKLOADS, counts_live_faults, heavy, needs_feature
from test_check import check

pytestmark = [needs_feature("elf"), heavy("time")]

PAGES = 40
FAST = ("-O2", "-fomit-frame-pointer")
FOLDED = ("-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all")
# Each step of the workload takes PAGES faults, and its own code and stack a few more.
STRAY = 5
LIMIT = ["--max", f"faults={STRAY}"]


def judge(runner, expression, *words, status):
    return check(runner, *LIMIT, "--filter", expression, *words, status=status)


def reasons(verdict):
    return "\n".join(verdict["reasons"])


@pytest.mark.parametrize("expression, step", [
    ("stack == inlined", "inlined"), ("function == inlined", "inlined"),
    ("stack ~ cloned", "cloned"), ('function ~ "*loned"', "cloned"), ("stack == outer", "outer"),
    ("stack == first_jumper", "jumper"), ("stack == memset", "memset"),
    ("variable == busy_table", "table")])
@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("gcc", ("-flto",)), ("clang", ())])
def test_an_optimiser_hides_no_function(pgflt, workload, compiler, flags, expression, step):
    program = workload("optimised", *FAST, *flags, compiler=compiler)
    verdict = judge(pgflt, expression, "--", program, step, status=1)
    assert verdict["faults"]["at_least"] <= PAGES + STRAY


@pytest.mark.parametrize("expression", [
    "function == inlined", "stack == inlined", "stack == cloned", "stack == outer",
    'stack ~ "out*r"', "stack == jumper", "variable == idle_table", "region == [heap]",
    'source ~ "optimised.c:2?"', "object == optimised && function != leaf && kind == anon"])
def test_what_took_no_faults_passes(anyone, workload, expression):
    judge(anyone, expression, "--", workload("optimised", *FAST), "table", status=0)


@pytest.mark.parametrize("stacks", [[], ["-g"], ["--call-graph", "dwarf"]], ids=" ".join)
def test_a_recording_passes_only_with_the_evidence(anyone, workload, stacks):
    anyone.run("record", *stacks, "--", workload("optimised", *FAST), "outer", "inlined")
    saved = ["-i", "pgflt.data"]
    judge(anyone, "function == cloned", *saved, status=0)
    judge(anyone, "stack == cloned", *saved, status=0)
    judge(anyone, "function == inlined", *saved, status=1)
    judge(anyone, "stack == outer", *saved,
          status=1 if "dwarf" in stacks and anyone.is_root else (1, 2))
    if not stacks:
        assert "--call-graph" in reasons(judge(anyone, "stack == jumper", *saved, status=2))


def test_a_recording_whose_program_is_gone(pgflt, workload):
    program = shutil.copy(workload("optimised", *FAST), pgflt.folder)
    pgflt.run("record", "--no-callers", "--", program, "inlined", "outer")
    pgflt.run("record", "--source", "-o", "lines.data", "--", program, "inlined", "outer")
    (pgflt.folder / "optimised").unlink()
    judge(pgflt, "function == inlined", "-i", "pgflt.data", status=2)
    judge(pgflt, "function == inlined", "-i", "lines.data", status=1)
    judge(pgflt, "function == leaf", "-i", "pgflt.data", status=1)
    check(pgflt, "--baseline", "pgflt.data", "--filter", "function == cloned", "--",
          workload("optimised", *FAST), status=0)


@pytest.mark.parametrize("stacks, sure", [("fp", (1, 2)), ("dwarf", 1)])
def test_perfs_stacks_without_frame_pointers(pgflt, workload, stacks, sure):
    pgflt.run_program("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "faults:u", "-c1", "-d",
                      "-m", 512, "--call-graph", stacks, "--user-callchains", "-o", "perf.data",
                      "--", workload("optimised", *FAST), "outer")
    for function in "middle", "outer":
        judge(pgflt, f"stack == {function}", "-i", "perf.data", status=sure)
    judge(pgflt, "stack == cloned", "-i", "perf.data", status=0)


def test_a_stack_that_was_cut_decides_nothing(pgflt, workload):
    words = ["--max-stack", 1, "--", workload("optimised"), "outer"]
    assert "may lack frames" in reasons(judge(pgflt, "stack == outer", *words, status=2))
    judge(pgflt, "stack != outer && function == leaf", *words, status=2)


def test_a_tail_call_may_hide_the_function(pgflt, workload):
    verdict = judge(pgflt, "stack == jumper", "--", workload("optimised", *FAST), "jumper",
                    status=2)
    assert "tail calls" in reasons(verdict) and verdict["faults"]["at_most"] >= PAGES


def test_the_library_function_that_chooses_another(pgflt, workload):
    judge(pgflt, "function == memset", "--", workload("optimised"), "memset", status=(1, 2))


def test_without_dwarf_any_function_may_have_been_inlined(pgflt, workload):
    bare = ["--", workload("optimised", *FAST, "-g0")]
    assert "-g" in reasons(judge(pgflt, "function == inlined", *bare, "inlined", status=2))
    assert "-g" in reasons(judge(pgflt, "function == leaf", *bare, "inlined", status=2))
    judge(pgflt, "function == cloned", *bare, "cloned", status=1)
    judge(pgflt, "function == cloned", *bare, status=0)


@pytest.mark.parametrize("expression", ["variable == busy_table", 'variable ~ "*"'])
def test_a_stripped_program_may_hold_the_variable(pgflt, workload, expression):
    verdict = judge(pgflt, expression, "--", workload("optimised", "-s"), "table", status=(1, 2))
    assert verdict["faults"]["at_most"] >= PAGES


@pytest.mark.parametrize("expression, status", [
    ("function == twin", 2), ("function == other_twin", 2), ("stack == twin", 2),
    ("function != twin && object == optimised", 2), ('function ~ "*twin"', 1),
    ("function == cloned", 0)])
def test_folded_code_is_either_function(pgflt, workload, expression, status):
    judge(pgflt, expression, "--", workload("optimised", *FOLDED), "twin", status=status)


@pytest.mark.parametrize("expression, nearest", [
    ("function == inlinde", "inlined"), ('stack ~ "clonned*"', "cloned"),
    ("variable == idle_tabel", "idle_table"), ("object == libc", "libc.so.6"),
    ("region == anon", "[anon]"), ("region == heap", "[heap]"), ("section == bss", ".bss"),
    ("comm == optimized", "optimised"), ("file == optimised", "/optimised"),
    ('source ~ "optimized.c:*"', "optimised.c:"), ('kind ~ "anno*"', "anon"),
    ("function == leaf || function == laef", "leaf"), ("!(function != laef)", "leaf"),
    ("released_in == midle", "middle"), ('region ~ "[stack:*]"', None)])
def test_a_name_that_matches_nothing(pgflt, workload, expression, nearest):
    said = reasons(judge(pgflt, expression, "--", workload("optimised", *FAST), status=2))
    assert "that was traced" in said
    assert not nearest or nearest in said.split("did you mean")[1].splitlines()[0]


def test_a_negated_name_that_matches_nothing_only_widens(pgflt, workload):
    said = pgflt.run("check", "--max", "faults=1000", "--filter", "function != laef", "--",
                     workload("optimised")).stderr
    assert "warning: no function" in said and "'leaf'" in said


@counts_live_faults
@needs_feature("demangle")
@pytest.mark.parametrize("expression, faults", [
    ("function == fill", 130), ('function == "fill(char*, int)"', 60),
    ('function == "store::Table::operator()"', 70), ('function ~ "*Table*"', 150),
    ('stack == "store::(anonymous namespace)::hidden"', 80)])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names(pgflt, workload, compiler, expression, faults):
    verdict = judge(pgflt, f"{expression} && region == [anon]", "--",
                    workload("overloads.cpp", compiler=compiler), status=1)
    assert verdict["faults"]["at_least"] == faults


@needs_feature("demangle")
def test_a_cpp_name_without_its_scope(pgflt, workload):
    verdict = judge(pgflt, "function == grow", "--", workload("overloads.cpp", compiler="g++"),
                    status=2)
    assert "did you mean 'store::Table::grow'?" in reasons(verdict)


def test_a_source_line(pgflt, workload):
    lines = (WORKLOADS / "optimised.c").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "inlined store" in text)
    words = [f'source == "optimised.c:{line}"', "--", workload("optimised")]
    judge(pgflt, *words, "inlined", status=1)
    judge(pgflt, *words, "outer", status=0)


def test_a_burst_that_outruns_dwarf_falls_back_on_frame_pointers(anyone, workload):
    judge(anyone, "stack == outer", "--", workload("optimised"), "burst", status=0)
    verdict = judge(anyone, "stack == outer", "--", workload("optimised"), "burst", "outer",
                    status=1)
    assert verdict["faults"]["at_least"] >= PAGES


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_call_that_dwarf_does_not_show(pgflt, workload, compiler):
    program = workload("optimised", *FAST, compiler=compiler)
    judge(pgflt, "stack == clearer", "--", program, "clearer", status=2)
    for name in ("inlined_caller", "clearer"):
        pgflt.run("record", "--", program, name)
        judge(pgflt, f"stack == {name}", "-i", "pgflt.data", status=2)


def test_a_burst_inside_malloc_leaves_no_doubt(anyone, workload):
    judge(anyone, "stack == outer", "--", workload("optimised"), "allocator", status=0)


def test_a_variable_whose_local_symbol_was_stripped(pgflt, workload):
    pgflt.run_program("strip", "-x", "-o", "partly", workload("optimised"))
    judge(pgflt, 'variable ~ "*_table"', "--", "./partly", "own_table", status=2)


def test_faults_inside_a_system_call_are_on_its_callers_stack(anyone, workload):
    command = ["--", workload("optimised"), "reader"]
    judge(anyone, "stack == reader", *command, status=1 if anyone.is_root else 2)
    judge(anyone, "stack == reader && mode == user", *command, status=0)
