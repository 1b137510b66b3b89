"""Runs pgflt on a chosen engine."""
import functools
import subprocess

import pytest

ENGINES = ("perf", "bpf")
LIVE_COMMANDS = ("trace", "record", "report", "check", "top", "metrics")
# What the machine or the build may lack. A verifier's refusal isn't here: that is a failure.
LACKS = ("has no BTF", "may not load BPF", "has no BPF programs", "ARM alone", "cannot load libbpf")


@functools.cache
def why_no_bpf(binary):
    said = subprocess.run([binary, "metrics", "--engine", "bpf", "--textfile", "-", "--", "true"],
                          capture_output=True, text=True).stderr
    return said.splitlines()[0] if any(lack in said for lack in LACKS) else None


def need_bpf(runner):
    if why_no_bpf(runner.binary):
        pytest.skip(why_no_bpf(runner.binary))


def on_engine(runner, engine, *flags):
    """Makes the runner add --engine and the flags to each command that has no saved input."""
    if engine == "bpf":
        need_bpf(runner)

    def adding_engine(launch):
        def launch_with_engine(*words, **options):
            words = list(words)
            if runner.binary in words and "-i" not in words:
                command = words.index(runner.binary) + 1
                if words[command] in LIVE_COMMANDS:
                    words[command + 1:command + 1] = ["--engine", engine, *flags]
            return launch(*words, **options)
        return launch_with_engine

    runner.run_program = adding_engine(runner.run_program)
    runner.start_program = adding_engine(runner.start_program)
    runner.engine = engine
    return runner
