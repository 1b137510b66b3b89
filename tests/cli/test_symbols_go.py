"""Names and lines of stripped Go programs, from the runtime's own table."""
import os
import random

import pytest

from harness import ON_X86, WORKLOADS, counts_live_faults, heavy, need_program, needs_feature
from symbol_inputs import faults_in, inlined_calls, marked_line, symbols, tool

pytestmark = [needs_feature("elf"), heavy("Go")]
# Each release lays its table out in its own way, so PGFLT_GO may list more of them.
RELEASES = os.environ.get("PGFLT_GO", "go").split(":")


@pytest.fixture(params=RELEASES)
def go_build(request, pgflt, stage):
    def build(*flags, **variables):
        program = pgflt.folder / "fill"
        tool(need_program(request.param), "build", "-o", program, *flags, WORKLOADS / "fill.go",
             env={"GOCACHE": str(stage / "go"), "GOPATH": str(stage / "go"), "CC": "cc",
                  "PATH": os.environ["PATH"], **variables})
        return program
    return build


@counts_live_faults
@pytest.mark.parametrize("mode, linker", [
    ("exe", ""), ("pie", ""), ("pie", "-linkmode=external -extldflags=-fuse-ld=lld")])
def test_stripped_go_has_functions_lines_and_inlined_calls(pgflt, go_build, mode, linker):
    if linker:
        need_program("ld.lld")
    program = go_build(f"-buildmode={mode}", f"-ldflags=-s -w {linker}",
                       CGO_ENABLED="1" if linker else "0")
    assert "main.fill" not in tool("readelf", "-sW", program)
    faults = pgflt.trace("--source", "-g", "--", program).where(
        function="main.fill", region="[anon]", source=marked_line("fill.go", "store"))
    assert len(faults) == 200
    assert inlined_calls(faults[0]) == [
        ("main.poke", marked_line("fill.go", "store")),
        ("main.pokePage", marked_line("fill.go", "inner call")),
        ("main.fill", marked_line("fill.go", "outer call"))]
    pgflt.run("check", "--max", "faults=199", "--filter", "function == main.fill", "--", program,
              status=1)


def test_stripped_go_is_unwound_to_the_caller(anyone, go_build):
    faults = anyone.trace("--", go_build("-ldflags=-s -w")).where(caller="main.clears")
    assert sum(fault["function"].startswith("runtime.memclr") for fault in faults) >= 200


@ON_X86
def test_the_table_agrees_with_symbols_and_dwarf(pgflt, go_build):
    program = go_build(CGO_ENABLED="0")
    tool("strip", program, "-o", pgflt.folder / "bare")
    functions = [entry for entry in symbols(program) if entry[2] and "[" not in entry[0]
                 and entry[0].startswith("runtime.")]
    chosen = [(name, address + size // 3)
              for name, address, size in random.Random(1).sample(functions, 200)]
    theirs = tool("llvm-symbolizer", "--no-inlines", "--functions=none", "--output-style=GNU",
                  "--basenames", f"--obj={program}", *(hex(address) for _, address in chosen))
    ours = faults_in(pgflt, pgflt.folder / "bare", [address for _, address in chosen], "--source")
    assert [fault["function"] for fault in ours] == [
        name.removesuffix(".abi0") for name, _ in chosen]
    assert [os.path.basename(fault["source"]) for fault in ours] == theirs.split()
