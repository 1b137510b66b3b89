"""doctor, on kernels whose abilities are known from their configuration."""
import json

import pytest


def answers(result, name):
    return {check["id"]: check["available"] for check in json.loads(result.text(name))["checks"]}


def test_root_is_told_what_each_kernel_has(guest):
    result = guest.run("""
        pgflt doctor --format json -o said
        mount -t tracefs tracefs /sys/kernel/tracing
        cat /sys/kernel/tracing/current_tracer
    """)
    lacking = {"coresight", "libraries"}
    if guest.arch != "amd64":
        lacking |= {"x86-tracepoints"}
    if guest.arch == "armhf":
        lacking |= {"bpf", "page-sizes", "physical-addresses"}
    if guest.linux < (5, 11):
        lacking |= {"bpf", "page-sizes", "physical-addresses"}
    said = answers(result, "said")
    assert {name for name in said if said[name] is not True} == lacking, result.text("said")
    assert result.stdout == "nop\n"


@pytest.mark.guests("arm64-6.1")
def test_the_fix_that_it_gives_a_user_works(guest):
    result = guest.run("""
        for step in 0 1 2 3; do
            as_user pgflt doctor --format json -o said$step
            fix=$(grep -o 'sysctl kernel.perf_event_paranoid=[0-9]' said$step | head -n 1)
            [ -z "$fix" ] || sysctl -w "${fix#sysctl }"
        done
    """)
    steps = [answers(result, f"said{step}") for step in range(4)]
    assert [[said[name] for name in ("fault-events", "kernel-faults", "whole-machine")]
            for said in steps] == [[False, None, None], [True, False, False], [True, True, False],
                                   [True, True, True]]
