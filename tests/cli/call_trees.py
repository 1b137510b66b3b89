"""Reads the trees of calls that `path --format json` prints."""


def walk(calls):
    for call in calls:
        yield call
        yield from walk(call["calls"])


def functions(fault):
    return {call["function"] for call in walk(fault["calls"])}


def faults_in(output, function):
    """Those on data: a function's first instruction may fault too."""
    return [fault for fault in output["faults"]
            if fault["function"] == function and fault["address"] != fault["ip"]]


def check_times(fault):
    for call in walk(fault["calls"]):
        assert call["duration_ns"] >= sum(inner["duration_ns"] for inner in call["calls"])
