"""Which engine a live command gets unasked, and that the choice changes no answer."""
import collections
import json

import pytest

from engines import need_bpf
from harness import PYTHON, Trace, counts_live_faults, needs_feature
from stack_chains import DWARF
from test_kinds import check_never_wrong

EVIDENCE = ("function", "type", "kind", "mode", "access", "region", "page_size", "refault",
            "released_by", "released_in")


@pytest.fixture
def root(runner_for):
    runner = runner_for("root")
    need_bpf(runner)
    return runner


def engine_of(runner, *flags, wrapper=()):
    said = runner.run_program(*wrapper, runner.binary, "record", "-q", *flags, "--", "true").stderr
    assert "BPF" not in said and "engine" not in said
    return json.loads(runner.run("doctor", "-i", "pgflt.data", "--format", "json").stdout)["engine"]


@pytest.mark.parametrize("flags, engine", [
    ([], "bpf"), (["-g"], "bpf"), (["--light"], "bpf"), (["-c", 4], "bpf"),
    (["--duration", 1], "bpf"), (["--engine", "perf"], "perf"),
    (["-c", 4, "-e", "major-faults"], "perf"),
    pytest.param(DWARF, "perf", marks=needs_feature("elf")),
], ids=str)
def test_root_gets_bpf_unless_it_would_give_less(root, flags, engine):
    assert engine_of(root, *flags) == engine


def test_an_ordinary_user_gets_perf(user):
    assert engine_of(user) == "perf"


def test_check_stays_on_perf(root):
    def loads_bpf(*flags):
        # Causes take a few BPF programs on either engine.
        result = root.run("check", "--max", "faults=9999", "--no-causes", *flags, "--",
                          "sh", "-c", "ls -l /proc/$PPID/fd; true")
        return "bpf-prog" in result.stdout + result.stderr

    assert loads_bpf("--engine", "bpf") and not loads_bpf()


@pytest.mark.parametrize("call, action, engine", [
    ("bpf", "(SECCOMP_RET_ERRNO|EPERM)", "perf"),
    ("io_uring_setup", "SECCOMP_RET_KILL_PROCESS", "bpf"),
])
def test_a_seccomp_filter_does_no_harm(root, workload, call, action, engine):
    wrapper = [workload("without_perf", f"-DBLOCKED=SYS_{call}", f"-DACTION={action}")]
    assert engine_of(root, wrapper=wrapper) == engine


@needs_feature("elf")
@counts_live_faults
def test_where_the_walk_fails_its_check_perf_is_chosen_and_bpf_claims_less(root, workload):
    # With memory said to be one page long, no page table can be found in it.
    (root.folder / "zones").write_text("        spanned  1\n  start_pfn:           0\n")
    wrapper = ["unshare", "-m", "sh", "-c", 'mount --bind zones /proc/zoneinfo && exec "$@"', "sh"]
    if root.run_program(*wrapper, "true", status=None).returncode:
        pytest.skip("needs mount namespaces")
    assert engine_of(root, wrapper=wrapper) == "perf"
    said = root.run_program(*wrapper, root.binary, "trace", "--engine", "bpf", "--format", "jsonl",
                            "-o", "out", "--", workload("kinds")).stderr
    trace = Trace((root.folder / "out").read_text())
    assert "kinds are vaguer" in said and set(trace.count_by("page_size")) == {None}
    check_never_wrong(trace)


def answers(runner, engine, *words):
    chosen = ["--engine", engine] if engine else []
    # Where things are decides which pages are shared, and which are mapped with their neighbours.
    runner.run_program("setarch", "-R", runner.binary, "trace", *chosen, "--format", "jsonl",
                       "-o", "out", *words, env={"PYTHONHASHSEED": "1"})
    return collections.Counter(tuple(fault[field] for field in EVIDENCE)
                               for fault in Trace((runner.folder / "out").read_text()).faults)


@needs_feature("elf")
@counts_live_faults
@pytest.mark.parametrize("choice", [[], ["--access"], ["-F", "min"], ["--duration", "0.000001"]],
                         ids=str)
def test_both_engines_say_the_same_of_a_real_program(root, choice):
    words = [*choice, "--", PYTHON, "-S", "-c", "for _ in range(3): b'x' * (40 << 20)"]
    answers(root, "perf", *words)
    on_perf, unasked = answers(root, "perf", *words), answers(root, None, *words)
    assert any(answer[EVIDENCE.index("released_by")] for answer in on_perf)
    # The kernel's own writes to a thread's memory depend on when it is preempted.
    assert [answer for answer in (on_perf - unasked) + (unasked - on_perf)
            if answer[EVIDENCE.index("mode")] == "user"] == []
