"""The call chains of tests/workloads/stacks.c, which are the same on every machine."""
import collections

DWARF = ("--call-graph", "dwarf")
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
OWN = ("leaf", "middle", "compare", "handler", "grow_stack", "misleading", "main")


def functions(fault):
    return [frame["function"] for frame in fault["stack"] or []]


def chains_through(trace, function):
    """Counts the stacks that hold `function`, with only the workload's own frames."""
    return collections.Counter(
        tuple(name for name in functions(fault) if name in OWN or (name or "").startswith("via_"))
        for fault in trace.faults if function in functions(fault))


def check_dwarf_chains(trace):
    for callers in (["via_calls"], ["compare", "via_qsort"], ["handler", "via_signal"],
                    ["via_recursion"] * 200):
        chains = chains_through(trace, callers[-1])
        assert chains[("leaf", "middle", *callers, "main")] == 4, chains
    assert chains_through(trace, "via_memset")[("via_memset", "main")] >= 4
    assert chains_through(trace, "via_thread")[("leaf", "middle", "via_thread")] == 4

    crash, null = trace.where(type="unfinished")
    assert functions(crash)[:4] == ["leaf", "middle", "via_crash", "main"]
    assert functions(null)[:3] == [None, "via_null", "main"]

    on_the_stack = trace.where(function="grow_stack")
    assert on_the_stack and all("via_thread" in functions(fault) for fault in on_the_stack)
