"""How perf chose among the faults, in files that lack its command line, as perf 7.2's do."""
import json
import struct

import pytest

from perf_files import COMM, FAULTS, TRACEPOINTS, PerfFile, needs_perf, record

pytestmark = needs_perf
WITHIN, UNSURE = 0, 2
ID_INDEX = 69
CPU_COUNTS, COMMAND_LINE = 7, 11


def without_arguments(runner, *events):
    file = PerfFile.read(record(runner, *events, "env", "true"))
    file.features[COMMAND_LINE] = struct.pack("<II64s", 1, 64, b"/usr/bin/perf")
    return file


def judge(runner, file, status):
    """A copy in pgflt's own format must get the same verdict. Gives the reasons and the gaps."""
    path = file.write(runner.folder / "changed.data")
    runner.run("record", "-i", path, "-o", "own.data")
    for source in "own.data", path:
        said = runner.run("check", "-i", source, "--traced-only", "--max", "faults=100000",
                          status=status).stdout
    totals = json.loads(runner.run("report", "-i", path, "--format", "json").stdout)["totals"]
    return said, totals["gaps"]


def test_an_event_that_was_opened_on_some_cpus_is_filtered(pgflt):
    file = without_arguments(pgflt, *FAULTS)
    if ID_INDEX not in {kind for kind, _, _ in file.records}:
        pytest.skip("needs a perf that lists its events' CPUs, from 5.19")
    assert "filtered" not in judge(pgflt, file, WITHIN)[1]
    present, online = struct.unpack_from("<II", file.features[CPU_COUNTS])
    file.features[CPU_COUNTS] = struct.pack("<II", present + 1, online)
    judge(pgflt, file, WITHIN)
    file.features[CPU_COUNTS] = struct.pack("<II", present + 1, online + 1)
    said, gaps = judge(pgflt, file, UNSURE)
    assert "choice of CPUs" in said and "filtered" in gaps


def test_a_file_that_lacks_its_command_s_start_is_not_the_whole_run(pgflt):
    file = without_arguments(pgflt, *FAULTS)
    # The exec of true stays, as a later file has those of later programs.
    file.records = [item for item in file.records if item[0] != COMM or item[2][8:12] != b"env\0"]
    said, gaps = judge(pgflt, file, UNSURE)
    assert "--switch-output" in said and "unobserved" in gaps


def test_a_tracepoint_s_filter_is_not_ruled_out(root):
    assert "--filter" in judge(root, without_arguments(root, "-e", TRACEPOINTS), UNSURE)[0]
    judge(root, without_arguments(root, "-e", TRACEPOINTS, *FAULTS), WITHIN)
