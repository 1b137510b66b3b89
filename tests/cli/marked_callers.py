"""The callers that tests/workloads/callers.c is built to have, from the marks on its lines."""
import collections
import re

from harness import PAGE, WORKLOADS

IN_TURN = ["clears", "clears_too", "reads", "stores", "wrapper", "grows_frame"]
PAGES = 40


def place(source, function):
    lines = (WORKLOADS / source).read_text().splitlines()
    number, = (i + 1 for i, line in enumerate(lines) if line.endswith(f"/* {function} */"))
    return f"{source}:{number}"


def found(trace, said, page=PAGE):
    """For each function that main calls in turn, the callers of the faults on its pages."""
    start, size = map(int, re.search(r"pages (\d+) (\d+)", said).groups())
    callers = collections.defaultdict(set)
    for fault in trace.faults:
        offset = int(fault["address"], 16) - start
        if 0 <= offset < size:
            callers[IN_TURN[offset // page % len(IN_TURN)]].add(
                (fault["caller"], fault["caller_source"]))
    return callers


def expected(trace, **others):
    hidden = ["reads"] if "user-only" in trace.totals["gaps"] else []
    return {name: {(others.get(name, name), place("callers.c", others.get(name, name)))}
            for name in IN_TURN if name not in hidden}
