"""Tables and trees give each part its share, where stacks or durations are missing."""
import json
import re

import pytest

from harness import counts_live_faults, needs_feature

pytestmark = needs_feature("elf")


def tree_share(text, function):
    return float(re.search(rf"([\d.]+)% .*@{function}$", text, re.MULTILINE)[1])


@counts_live_faults
def test_thinned_stacks_keep_their_shares(user, workload):
    user.run("record", "--call-graph", "dwarf", "--", workload("paces"))
    chosen = ("--filter", "function == touch")
    found = json.loads(user.run("report", "--format", "json", "--by", "stack", *chosen).stdout)
    assert "thinned-stacks" in found["totals"]["gaps"]
    by_caller = {row["stack"][1]["function"]: row["faults"] for row in found["rows"]}
    # One stack stands for up to 331 faults, so the change of caller may be placed that far off.
    assert 300 <= by_caller["trickle"] <= 300 + 331
    total = sum(by_caller.values())
    assert total == 3000

    tree = user.run("report", "--by", "stack", "--order", "faults", *chosen).stdout
    assert tree_share(tree, "trickle") == pytest.approx(100 * by_caller["trickle"] / total, abs=0.1)
    folded = user.run("export", "--format", "folded", *chosen).stdout
    assert {caller: int(count) for caller, count in
            re.findall(r";(\w+);touch (\d+)", folded)} == by_caller
    assert user.trace("-i", "pgflt.data", *chosen).where(stack=None)


@counts_live_faults
def test_faults_that_end_in_a_handled_signal_are_in_every_table(pgflt, workload):
    pgflt.run("record", "-g", "--", workload("returns"), "guard")
    overview = pgflt.run("report", "-g").stdout
    assert re.search(r" 3,300  unfinished ", overview)
    assert re.search(r" 3,000  mutate at returns.c:\d+$", overview, re.MULTILINE)
    assert re.search(r"\? .*returns@mutate \(3,000 unfinished\)$", overview, re.MULTILINE)
    for order in ("stall", "faults", "major", "refaults", "pages", "p99", "max"):
        rows = json.loads(pgflt.run("report", "--format", "json", "--by", "function", "--top", 3,
                                    "--order", order).stdout)["rows"]
        assert len(rows) == 3, order
        assert ("mutate", 3000) in [(row["function"], row["faults"]) for row in rows], order
    assert ";mutate 3000\n" in pgflt.run("export", "--format", "folded").stdout
