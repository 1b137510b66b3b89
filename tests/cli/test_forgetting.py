"""Ids are retired and used again, and no name changes. `make bench` measures the memory."""
import json
import re
import shutil

import pytest

from engines import ENGINES, on_engine
from harness import Trace, needs_feature

pytestmark = needs_feature("elf")

# Each makes seven or more ids, and a round of forgetting comes after 4,096.
COUNT = 1500


def names_of(faults):
    # A page that the kernel moves faults twice.
    return list(dict.fromkeys((fault["comm"], fault["region"]) for fault in faults))


def numbered(count=COUNT):
    return [(f"n{number}", f"f{number}") for number in range(count)]


def rows_by(runner, fields, *words):
    return json.loads(runner.run("report", "--by", fields, "--top", 100000, "--format", "json",
                                 "--filter", "function == own_page", *words).stdout)["rows"]


@pytest.mark.parametrize("engine", ENGINES)
def test_live_names_stay_right(root, workload, engine):
    trace = on_engine(root, engine).trace(
        "--filter", 'function == own_page && comm ~ "n*[05]"', workload("turnover"), "threads",
        COUNT)
    assert names_of(trace.faults) == numbered()[::5]


def test_every_reader_of_a_recording_agrees(pgflt, workload):
    pgflt.run("record", workload("turnover"), "files", COUNT)
    pgflt.run("record", "-i", "pgflt.data", "-o", "copy.data")
    chosen = ("--filter", "function == own_page")
    for path in "pgflt.data", "copy.data":
        faults = pgflt.trace("-i", path, *chosen).faults
        assert names_of(faults) == numbered()
        # All of them are at one address, and a file that takes another's id is still another.
        assert sum(fault["refault"] is not False for fault in faults) < 10
    assert names_of(Trace(pgflt.run("export", *chosen).stdout).faults) == numbered()
    assert sorted(names_of(rows_by(pgflt, "comm,region"))) == sorted(numbered())
    for command, line in ((("trace", "-i", "pgflt.data"), r"(n\d+)/\d+ .* => (f\d+)"),
                          (("script", "-F", "comm,addr,dso"), r"(n\d+) .*/(f\d+)\)")):
        found = re.findall(line, pgflt.run(*command, *chosen).stdout)
        assert list(dict.fromkeys(found)) == numbered()


def test_stacks_stay_right(pgflt, workload):
    # Without mappings, only the frames make ids: about seven for each stack.
    pgflt.run("record", "-g", workload("turnover", "-fno-optimize-sibling-calls"), "stacks", 1500)
    spelled = [
        "".join({"left": "0", "right": "1"}.get(frame["function"], "") for frame in fault["stack"])
        for fault in pgflt.trace("-i", "pgflt.data", "--filter", "function == own_page").faults]
    assert list(dict.fromkeys(spelled)) == [f"{number:020b}"[::-1] + "0" for number in range(1500)]


def test_a_file_rewritten_while_forgotten_has_its_own_names(pgflt, workload):
    """1,024 files are kept from a command's start, and then the 256 programs that ran last."""
    # With a build id, the kernel itself would tell the two apart.
    program = workload("turnover", "-Wl,--build-id=none")
    renamed = workload("turnover", "-Wl,--build-id=none", "-Down_page=new_page")
    shutil.copy(program, pgflt.folder / "turnover")
    pgflt.run("record", "--", "sh", "-ec",
              f"./turnover files 1100; cp {program} changing; ./changing; ./turnover programs 400; "
              f"cat {renamed} >changing; ./changing")
    # A flame graph names its code last, when the recording has given both names.
    stacks = pgflt.run("export", "--format", "folded", "--filter", "object == changing").stdout
    assert "own_page" in stacks and "new_page" in stacks
