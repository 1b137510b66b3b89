"""Runs pgflt on a chosen engine."""
import pytest

LIVE_COMMANDS = ("trace", "record", "report", "check", "top", "metrics")
# What the machine or the build may lack. A verifier's refusal isn't here: that is a failure.
LACKS = ("has no BTF", "may not load BPF", "has no BPF programs", "ARM alone", "cannot load libbpf")


def on_engine(runner, engine):
    """Makes the runner add --engine to each command that has no saved input."""
    if engine == "bpf":
        said = runner.run("metrics", "--engine", "bpf", "--textfile", "-", "--", "true",
                          status=None).stderr
        if any(lack in said for lack in LACKS):
            pytest.skip(said.splitlines()[0])

    def adding_engine(launch):
        def launch_with_engine(*words, **options):
            words = list(words)
            if runner.binary in words and "-i" not in words:
                command = words.index(runner.binary) + 1
                if words[command] in LIVE_COMMANDS:
                    words[command + 1:command + 1] = ["--engine", engine]
            return launch(*words, **options)
        return launch_with_engine

    runner.run_program = adding_engine(runner.run_program)
    runner.start_program = adding_engine(runner.start_program)
    runner.engine = engine
    return runner
