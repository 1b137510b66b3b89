"""Where perf's own options end and its command begins, with or without `--`."""
import gzip
import json
import shlex
import struct

import pytest

from harness import has_feature
from perf_files import COMM, EXIT, FAULTS, FINISHED_ROUND, PerfFile, needs_perf, record

pytestmark = needs_perf
COMMAND_LINE = 11
# Every argument is like one of perf's options.
COMMAND = "true -C 3 --filter=SECRET --switch-output --for 1 --max-events 1 -- --password=SECRET"
USER_FAULTS = ("-e", "exceptions:page_fault_user", "-c", 1)


def command_of(runner, path):
    described = json.loads(runner.run("doctor", "-i", path, "--format", "json").stdout)
    return described["command"]


def gaps_of(runner, path):
    totals = json.loads(runner.run("report", "-i", path, "--format", "json").stdout)["totals"]
    return set(totals["gaps"]) - {"user-only"}


def passed_on(runner, path):
    for name in "out.svg", "out.html", "out.json", "out.pb.gz", "out.list":
        runner.run("prefetch" if name == "out.list" else "export", "-i", path, "-o", name)
        content = (runner.folder / name).read_bytes()
        is_packed = name.endswith("gz") and has_feature("zlib")
        yield (gzip.decompress(content) if is_packed else content).decode("latin-1")


def retold(runner, line, events=FAULTS, program=("true",), change=lambda file: None):
    """A real file with another line, for other perfs and for what would trace whole CPUs."""
    file = PerfFile.read(record(runner, *events, *program))
    words = [word.encode() + b"\0" for word in ["/usr/bin/perf", *shlex.split(line)]]
    file.features[COMMAND_LINE] = struct.pack("<I", len(words)) + b"".join(
        struct.pack("<I", len(word)) + word for word in words)
    change(file)
    return file.write(runner.folder / "retold.data")


def forget_execs(file):
    file.records = [item for item in file.records if item[0] != COMM]


@pytest.mark.parametrize("options", [
    "-e faults -c 1 -d", "-e faults -c 1 -d --", "-qdefaults -Tc1", "-de faults -Tc 1",
    "--event=faults --count=1 --data", "--data --event faults --count 1",
    "-d --ev faults --cou 1", "-de faults -c 1 --sample-c", "-de faults -c 1 --aio",
    "-de faults -c 1 -z", "-de faults -c 1 -z1", "-de faults -c 1 --no-buildid-cache"])
def test_the_command_is_found_after_any_form_of_option(pgflt, options):
    path = record(pgflt, *options.split(), *COMMAND.split())
    assert command_of(pgflt, path) == COMMAND and not gaps_of(pgflt, path)
    pgflt.run("check", "-i", path, "--traced-only", "--max", "faults=9999")


@pytest.mark.parametrize("events", [FAULTS, (*USER_FAULTS, "-d")])
def test_exports_name_the_program_alone(root, events):
    for text in passed_on(root, record(root, *events, "/bin/true", *COMMAND.split()[1:])):
        assert "/bin/true" in text and "SECRET" not in text


def test_a_pipe_is_read_the_same_way(pgflt):
    with open(pgflt.folder / "piped.data", "w") as file:
        record(pgflt, *FAULTS, "--sample-c", *COMMAND.split(), name="-", stdout=file)
    assert command_of(pgflt, "piped.data") == COMMAND


@pytest.mark.parametrize("line", [
    "record --new", "record --new 5", "record --new=5", "record --new -o x", "record -X",
    "record -qX 5", "record -XY5", "record --new --", "record -o --", "trace record -e x",
    "trace -F all record -e x", "mem record -p", "mem -t load rec --ldlat 30 -- -e faults",
    "kvm --host record -e faults"])
def test_the_first_exec_settles_what_unknown_options_leave_open(pgflt, line):
    path = retold(pgflt, f"{line} {COMMAND}")
    assert command_of(pgflt, path) == COMMAND and not gaps_of(pgflt, path)


def test_a_long_name_matches_its_comm(pgflt):
    (pgflt.folder / "a-name-of-more-than-15-bytes").symlink_to("/bin/true")
    command = "./a-name-of-more-than-15-bytes x"
    assert command_of(pgflt, retold(pgflt, f"record --new {command}",
                                    program=command.split())) == command


def test_the_first_exec_is_the_earliest_wherever_it_lies(pgflt):
    def move_it_last(file):
        first = next(item for item in file.records if item[0] == COMM and b"env\0" in item[2])
        file.records = [item for item in file.records
                        if item is not first and item[0] != FINISHED_ROUND] + [first]

    path = retold(pgflt, "record --new env true", program=("env", "true"), change=move_it_last)
    assert command_of(pgflt, path) == "env true"


@pytest.mark.parametrize("line, change", [
    ("record --new true SECRET", forget_execs), ("mem record true -- SECRET", forget_execs),
    ("record --new true /SECRET/true", None), ("record --new other SECRET", None),
    ("record -- -d SECRET", None), ("inject -i true -o SECRET", None)])
def test_a_program_in_doubt_goes_unnamed(pgflt, line, change):
    path = retold(pgflt, line, change=change or (lambda file: None))
    assert command_of(pgflt, path) is None
    assert not any("SECRET" in text for text in passed_on(pgflt, path))


@pytest.mark.parametrize("line", [
    "record -C 0 true", "record -C0 true", "record -qdC0 true", "record -qC 0 true",
    "record --cpu 0 true", "record --cpu=0 true", "record --cp 0 true", "record -C '0, 1' true",
    "record -o -- -C 0 true", "record --new -C 0 true", "record --new 5 -C 0 true",
    "record -XC0 true", "trace -C 0 record true", "mem record -- -C 0 true", "record -C 0"])
def test_perfs_own_choice_of_cpus_is_never_missed(pgflt, line):
    said = pgflt.run("check", "-i", retold(pgflt, line), "--traced-only", "--max", "faults=9999",
                     status=2).stdout
    assert "cpu in 0" in said


@pytest.mark.parametrize("option", ["--filter {}", "--filter={}", "--filt {}", "--fi={}"])
def test_nor_is_its_filter(root, option):
    path = record(root, *USER_FAULTS, *option.format("error_code==6").split(), "true")
    assert "error_code==6" in root.run("check", "-i", path, "--traced-only", "--max",
                                       "faults=9999", status=2).stdout


@pytest.mark.parametrize("line", [
    "record --new true -C SECRET", "record --new true --filter=SECRET", "mem record true -CSECRET"])
def test_a_choice_that_may_be_either_s_counts_but_is_not_quoted(root, line):
    path = retold(root, line, USER_FAULTS, change=forget_execs)
    assert "filtered" in gaps_of(root, path)
    assert not any("SECRET" in text for text in passed_on(root, path))


@pytest.mark.parametrize("line", ["inject -i a -o b", "record " + "-q " * 5000 + "--filter x true"],
                         ids=["replaced", "too long"])
def test_a_line_that_does_not_show_all_of_perfs_options_rules_no_filter_out(root, line):
    assert "--filter" in root.run("check", "-i", retold(root, line, USER_FAULTS), "--traced-only",
                                  "--max", "faults=9999", status=2).stdout


@pytest.mark.parametrize("words", ["true --for 1", "true --format x", "--new x --for 1", "-- true"])
def test_no_word_excuses_a_file_that_ends_before_its_command(pgflt, words):
    def drop_exits(file):
        file.records = [item for item in file.records if item[0] != EXIT]

    assert "cut" in gaps_of(pgflt, retold(pgflt, f"record {words}", change=drop_exits))
