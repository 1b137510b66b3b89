"""Names and lines of code that was folded, discarded or overloaded."""

import pytest

from harness import ON_X86, WORKLOADS, counts_live_faults, heavy, needs_feature

pytestmark = [needs_feature("elf"), heavy("time")]


def linked_by(linker):
    return "-ffunction-sections", f"-fuse-ld={linker}"


@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("step", ["twin", "other_twin"])
def test_folded_code_has_every_name_and_no_line(pgflt, workload, linker, step):
    program = workload("optimised", *linked_by(linker), "-Wl,--icf=all")
    pgflt.run("record", "--source", "--", program, step)
    trace = pgflt.trace("--source", "-i", "pgflt.data", "--filter", f"function == {step}")
    assert len(trace.faults) >= 40
    assert {(fault["function"], fault["source"]) for fault in trace.faults} == {
        ("other_twin or twin [shared]", None)}


@counts_live_faults
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_discarded_code_lends_no_lines(pgflt, workload, linker, compiler, version):
    program = workload("discarded", "-O0", f"-gdwarf-{version}", "-pie", "-fPIE",
                       *linked_by(linker), "-Wl,--gc-sections", compiler=compiler)
    lines = (WORKLOADS / "discarded.c").read_text().splitlines()
    store = next(number for number, text in enumerate(lines, 1) if "/* store */" in text)
    trace = pgflt.trace("--source", "-g", "--", program)
    assert trace.count_by("source", function="fill", region="[anon]") == {
        f"discarded.c:{store}": 100}
    assert not any(frame["function"] == "unused_step"
                   for fault in trace.faults for frame in fault["stack"] or [])


@counts_live_faults
@needs_feature("demangle")
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_only_overloads_keep_their_parameters(pgflt, workload, compiler):
    trace = pgflt.trace("--", workload("overloads.cpp", compiler=compiler))
    assert trace.count_by("function", object="overloads", region="[anon]") == {
        "store::Table::Table()": 10, "store::Table::Table(store::Table const&)": 20,
        "store::Table::operator()(int)": 30, "store::Table::operator()(int) const": 40,
        "store::Table::grow": 50, "fill(char*, int)": 60, "fill(store::Table*)": 70, "main": 80}


@ON_X86
def test_a_stack_leads_out_of_init_which_has_no_unwind_table(pgflt, workload):
    library = workload("anon", "-shared", "-fPIC", "-Wl,-z,separate-code")
    trace = pgflt.trace("-g", "--", "env", f"LD_PRELOAD={library}", "true")
    fault, = trace.where(object="anon", function="_init", function_offset=0)
    assert fault["stack"][1]["object"].startswith("ld-")
