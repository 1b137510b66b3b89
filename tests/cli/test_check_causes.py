"""`check` on faults whose causes are known, and on those for which the evidence is missing."""
import pytest

import slow_faults
from test_check import check

# The crafted recording has one fault a second, and only the last lacks root's evidence.
KNOWN = "time < 7.5s && "


def judge(runner, expression, status, sought=True, limit="faults=0"):
    return check(runner, "-i", slow_faults.write(runner.folder, sought), "--max", limit,
                 "--filter", expression, status=status)


def test_offenders_have_their_causes_and_holders(pgflt):
    offender, = judge(pgflt, "cause == mmap-lock", 1)["offenders"]
    assert [offender["example"][name] for name in ("cause", "holder", "holder_call")] == [
        "mmap-lock", slow_faults.HOLDER, "mprotect"]
    said = pgflt.run("check", "-i", slow_faults.write(pgflt.folder), "--max", "faults=0",
                     "--filter", "cause == mmap-lock", status=1).stdout
    assert f"cause: mmap-lock, held by {slow_faults.HOLDER_SHOWN} in mprotect\n" in said


def test_throttling_counts_as_stall(pgflt):
    judge(pgflt, "weight > 0", 0, limit=f"stall={slow_faults.STALL_NS}ns")
    offender, = judge(pgflt, "weight > 0", 1,
                      limit=f"stall={slow_faults.STALL_NS - 1}ns")["offenders"]
    assert offender["example"]["cause"] == "memory-high"


@pytest.mark.parametrize("expression", [
    "cause == swap", "holder_call == munmap", 'holder ~ "server/*"', "runqueue_ns > 7ms",
    "throttled_ns > 1s"])
def test_a_filter_passes_only_with_the_evidence(pgflt, expression):
    judge(pgflt, KNOWN + expression, 0)
    judge(pgflt, KNOWN + expression, 2, sought=False)
    # No wait for a CPU is longer than its fault.
    judge(pgflt, expression, 0 if "runqueue" in expression else 2)


@pytest.mark.parametrize("expression", ["cause != null", "holder != null", "cause != disk"])
def test_a_negated_test_is_unsure_too(pgflt, expression):
    judge(pgflt, expression, 1)
    judge(pgflt, expression, 2, sought=False)


def test_an_ordinary_user_cannot_rule_throttling_out(user):
    check(user, "--max", "faults=0", "--filter", "cause == memory-high", "--", "true", status=2)
