"""The flags of perf's report, script and record, beside the real perf."""
import csv
import json
import os
import re
import struct

import pytest

from harness import TESTS, counts_live_faults, heavy, needs_feature, release
from perf_files import FAULTS, FINISHED_ROUND, LOST, PAIRED, SAMPLE, PerfFile, needs_perf, record

pytestmark = heavy("time")
OWN_FAILURE, UNSURE = 125, 2
KINDS = TESTS / "recordings/kinds.data"
COLUMNS = ("--ns", "-F", "tid,time,ip")


@pytest.fixture
def mixed(pgflt, bare, workload):
    """Several programs, one with two threads, and pgflt's own copy of that as own.data."""
    path = record(pgflt, *FAULTS, "--sample-cpu", "--timestamp-boundary", "sh", "-c",
                  f"{bare}; ls / >/dev/null; {workload('storm')} 2000 2")
    pgflt.run("record", "-i", path, "-o", "own.data")
    return path


def perf(runner, command, path, *words):
    return runner.run_program("perf", command, "-i", path, *words).stdout


def report(runner, path, *words):
    return json.loads(runner.run("report", "-i", path, "--format", "json", *words).stdout)


def refusal(runner, *words, **options):
    return runner.run(*words, status=OWN_FAILURE, **options).stderr


def samples_in(text):
    """Two threads can fault in the same nanosecond, and then either may come first."""
    return sorted(line.split() for line in text.splitlines())


def assert_same_samples(runner, path, *words):
    theirs = samples_in(perf(runner, "script", path, *COLUMNS, *words))
    # perf report merges samples into rows before it filters, so its keys must tell them apart.
    table = perf(runner, "report", path, "--stdio", "-n", "-s", "pid,comm,dso,sym,cpu", *words)
    counted = sum(map(int, re.findall(r"^ +[\d.]+% +(\d+)", table, re.MULTILINE)))
    assert theirs, words
    for source in path, "own.data":
        assert samples_in(runner.run("script", "-i", source, *COLUMNS, *words).stdout) == theirs
        assert report(runner, source, *words)["totals"]["matched"] == counted, words


@needs_perf
def test_threads_and_cpus_are_chosen_as_by_perf(pgflt, mixed):
    listing = perf(pgflt, "script", mixed, "-F", "pid,tid,cpu")
    rows = re.findall(r"(\d+)/(\d+) +\[0*(\d+)\]", listing)
    pid, tid, cpu = next(row for row in rows if row[0] != row[1])
    (pgflt.folder / "names").write_text("ls\nbare\n")
    for words in (["--comms", "bare,storm"], ["-cls"], ["--comms=file://names,sh"],
                  ["--pid", pid], [f"--tid={tid},{rows[0][1]}"],
                  ["--pid", pid, "--tid", f"{tid},{rows[0][1]}"],
                  [f"-C{cpu}"], ["--cpu", f"0-{cpu}", "-c", "storm", "-f"]):
        assert_same_samples(pgflt, mixed, *words)


@needs_perf
@needs_feature("elf")
def test_code_is_chosen_as_by_perf(pgflt, mixed, bare):
    objects = "bare,[kernel.kallsyms]"
    for words in (["-S", "touch,storm_pages"], ["--symbols=touch", "--dsos", bare],
                  ["--dsos", objects], ["--dsos", "libc.so.6"]):
        assert_same_samples(pgflt, mixed, *words)
    assert (report(pgflt, mixed, "-d", objects)["rows"]
            == report(pgflt, mixed, "--filter", "object == bare || object == kernel")["rows"])
    elsewhere = pgflt.run("script", "-i", mixed, "--dsos", "/elsewhere/bare")
    assert not elsewhere.stdout and "no fault was selected" in elsewhere.stderr


@needs_perf
@needs_feature("elf")
def test_a_symbol_is_any_of_its_aliases_and_none_of_its_clones(pgflt):
    (pgflt.folder / "named.c").write_text("""
        static volatile char pages[9 << 16];
        void fill(void) { for (int i = 1; i < 4; i++) pages[i << 16] = 1; }
        void fill_by_its_longer_name(void) __attribute__((alias("fill")));
        void piece(void) __asm__("fill.part.0");
        void piece(void) { for (int i = 4; i < 9; i++) pages[i << 16] = 1; }
        int main(void) { fill(); piece(); }""")
    pgflt.run_program("cc", "named.c", "-o", "named")
    path = record(pgflt, *FAULTS, "./named")
    pgflt.run("record", "-i", path, "-o", "own.data")
    for name in "fill_by_its_longer_name", "fill.part.0":
        assert_same_samples(pgflt, path, "-S", name)
    theirs = perf(pgflt, "script", path, "-F", "ip", "-S", "fill_by_its_longer_name")
    assert report(pgflt, path, "-S", "fill")["totals"]["matched"] == len(theirs.split())


@needs_perf
def test_times_are_chosen_as_by_perf(pgflt, mixed):
    at = re.findall(r"[\d.]+", perf(pgflt, "script", mixed, "--ns", "-F", "time"))
    for ranges in (f"{at[10]},{at[90]}", f",{at[50]}", f"{at[-50]},",
                   f"{at[5]},{at[9]} {at[100]},{at[200]} {at[-9]},",
                   "0%-10%", "50%", "50%/2", "12.5%/1,12.5%/8", "0%-5%,60%-100%"):
        assert_same_samples(pgflt, mixed, "--time", ranges)
    words = (*COLUMNS, "--reltime", "--time", f"0.000000001,{float(at[99]) - float(at[0]):.9f}")
    theirs = samples_in(perf(pgflt, "script", mixed, *words))
    assert theirs and samples_in(pgflt.run("script", "-i", mixed, *words).stdout) == theirs


@needs_perf
def test_shares_of_time_span_other_events_samples_too(pgflt):
    # The loop runs on after the last fault.
    path = record(pgflt, "-e", "faults/period=1/,cpu-clock/period=1000000/", "--timestamp-boundary",
                  "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done")
    words = ("--ns", "-F", "time,event", "--time", "0%-50%")
    theirs = [line for line in samples_in(perf(pgflt, "script", path, *words))
              if line[1].startswith("faults")]
    assert theirs and samples_in(pgflt.run("script", "-i", path, *words).stdout) == theirs


@needs_perf
def test_choosing_leaves_a_fault_s_samples_apart(pgflt, bare):
    path = record(pgflt, *PAIRED, "--sample-cpu", "--timestamp-boundary", bare)
    cpu = re.search(r"\[0*(\d+)\]", perf(pgflt, "script", path, "-F", "cpu"))[1]
    for words in ["-C", cpu, "--show-mmap-events"], ["--time", "50%/2"]:
        words = ["-F", "tid,cpu,time,event", *words]
        assert (pgflt.run("script", "-i", path, *words).stdout.split()
                == perf(pgflt, "script", path, *words).split())


def test_choices_combine_with_a_filter_and_leave_a_gap(pgflt):
    faults = pgflt.trace("-i", KINDS).faults
    pid = faults[0]["pid"]
    own = [fault for fault in faults if fault["pid"] == pid]
    major = [fault for fault in own if fault["type"] == "major"]
    assert major and len(own) < len(faults)
    assert pgflt.trace("-i", KINDS, "-p", pid).faults == own
    chosen = report(pgflt, KINDS, "--pid", pid, "--filter", "type == major || pid == 1",
                    "--time", "0%-100%", "--comms", "kinds")
    assert chosen["totals"]["matched"] == len(major)
    assert report(pgflt, KINDS, "--time", "1%")["unchecked"]
    pgflt.run("record", "-i", KINDS, "--pid", pid)
    assert "filtered" in report(pgflt, "pgflt.data")["totals"]["gaps"]


def test_a_list_is_read_as_editors_save_it(pgflt):
    every = report(pgflt, KINDS, "--filter", "comm == kinds")["totals"]["matched"]
    others = "".join(f"other{number}\r\n" for number in range(5000))
    (pgflt.folder / "names").write_bytes(f"\ufeffkinds \r\n\r\n{others}".encode())
    for names in "file://names", "other, kinds,":
        assert report(pgflt, KINDS, "--comms", names)["totals"]["matched"] == every > 0
    (pgflt.folder / "names").write_bytes("kinds\n".encode("utf-16"))
    assert "UTF-8" in refusal(pgflt, "report", "-i", KINDS, "--comms", "file://names")


@pytest.mark.parametrize("words, said", [
    (["--comms", "kind"], "--by comm"), (["-S", "mai*"], "--filter with ~"),
    (["--tid", 1], "--by tid"), (["-C", 4000], "--by cpu"), (["--time", ",0.5"], "runs from")])
def test_an_empty_choice_is_never_silent(pgflt, words, said):
    for command in "script", "report":
        warning = pgflt.run(command, "-q", "-i", KINDS, *words).stderr
        assert "no fault was selected" in warning and said in warning


def test_check_passes_nothing_for_an_id_that_is_not_there(pgflt):
    pid = pgflt.trace("-i", KINDS).faults[0]["pid"]
    words = ("check", "-i", KINDS, "--traced-only", "--max", "faults=1000000")
    for choice in ["--pid", 1], ["--pid", f"{pid},1"], ["--tid", f"1,{pid}"], ["-C", 4000]:
        assert "id may be wrong" in pgflt.run(*words, *choice, status=UNSURE).stdout
    for choice in ["--pid", pid, "--filter", "address == 1"], ["-C", "0-4000"]:
        assert "warning" not in pgflt.run(*words, *choice).stderr
    assert "--thread" in refusal(pgflt, "check", "-i", KINDS, "--baseline", KINDS, "--pid", pid)


@needs_perf
def test_what_the_input_lacks_is_an_error(pgflt, bare):
    path = record(pgflt, *FAULTS, bare)
    pgflt.run("record", "-i", path, "-o", "own.data")
    for command, source in ("script", path), ("report", path), ("report", "own.data"):
        result = pgflt.run(command, "-i", source, "-C", 0, status=OWN_FAILURE)
        assert "--sample-cpu" in result.stderr and not result.stdout
    untimed = record(pgflt, "-e", "faults", "-c", 1, "--per-thread", "--no-timestamp", bare)
    assert "perf record -T" in refusal(pgflt, "report", "-i", untimed, "--time", "1,")


def test_a_pipe_has_times_but_no_shares(pgflt):
    def piped(ranges, status):
        return pgflt.run_program("sh", "-c", 'cat "$1" | "$0" script -i - --time "$2"',
                                 pgflt.binary, KINDS, ranges, status=status)

    assert piped("1,", 0).stdout == pgflt.run("script", "-i", KINDS).stdout
    assert "save the input to a file" in piped("10%", OWN_FAILURE).stderr


@pytest.mark.parametrize("line, said", [
    ("report --time 5", "START,STOP"), ("report --time 1s,2s", "--from and --to"),
    ("script --time 2,1", "end after"), ("script --time 1,2,3", "not a range"),
    ("script --time 1.0000000001,", "not a range"), ("script --time 10%/11", "outside"),
    ("script --time 10%/0", "outside"), ("script --time 20%-10%", "end after"),
    ("report --comms ,", "names nothing"), ("report -S file://absent", "cannot open absent"),
    ("script -S 0x4007a0", "ip == 0x4007a0"), ("report -C 3-1", "list of CPUs"),
    ("report -g folded", "export --format folded"), ("report -g graph,1,5", "--percent-limit"),
    ("report --call-graph up", "--tree"), ("report -t ,", "--format csv"),
    ("report --hierarchy", "--by"), ("report --header --format json", "doctor"),
    ("report --children --startup", "--children"), ("script -G shop", "cgroup ~"),
    ("report -g callerz", "'callerz' was taken for a command"),
    ("script --addr-range 9", "--filter"), ("record -k mono", "keeps the clock")])
def test_refusals_say_what_to_type(pgflt, line, said):
    command, *words = line.split()
    assert said in refusal(pgflt, command, "-i", KINDS, *words)


@pytest.mark.parametrize("line, said", [
    ("script -c ls", "--comms"), ("report --time 1,2", "--for"), ("script --header-only", "doctor"),
    ("script -G no/such/group", "cgroup"), ("report -Gno/such/group", "cgroup"),
    ("report --pid 2147483000", "no process"), ("report --pid 1 --tid 1", "another target"),
    ("record -k realtime", "only the clock monotonic"), ("record --clockid=4", "perf record -k 4"),
    ("record -k sundial", "no clock"), ("record --all-user --all-kernel", "rule each other out"),
    ("record --phys-data", "perf itself")])
def test_live_refusals_run_nothing(pgflt, line, said):
    assert said in refusal(pgflt, *line.split(), "--", "touch", "ran")
    assert not os.listdir(pgflt.folder)


def test_released_meanings_stay(pgflt, workload):
    sampled = pgflt.run("script", "-c", 7, "-F", "period", "-o", "-", "--", workload("anon"), 99)
    assert set(sampled.stdout.split()) == {"7"}
    ignored = pgflt.run("script", "-i", KINDS, "-c", 7)
    assert ignored.stdout == pgflt.run("script", "-i", KINDS).stdout and "--comms" in ignored.stderr
    (pgflt.folder / "caller").write_text("#!/bin/sh\necho launched\n")
    (pgflt.folder / "caller").chmod(0o755)
    assert pgflt.run("report", "-g", "caller", env={"PATH": "."}).stdout == "launched\n"
    target = pgflt.start_waiting(workload("anon"), 900, "wait")
    tracer = pgflt.attach("report", "--pid", target.pid, "--format", "json")
    release(target)
    assert json.loads(tracer.communicate()[0])["totals"]["matched"] >= 900


@needs_perf
def test_capital_g_hides_stacks(pgflt, bare):
    path = record(pgflt, *FAULTS, "-g", bare, name="pgflt.data")
    theirs = perf(pgflt, "script", path, "-G", *COLUMNS).split()
    assert theirs != perf(pgflt, "script", path, *COLUMNS).split()
    for words in ["-G", "-i", path, *COLUMNS], [*COLUMNS, "-G"], ["-fG", *COLUMNS]:
        assert pgflt.run("script", *words).stdout.split() == theirs


@needs_feature("elf")
def test_perf_s_call_graphs_are_trees(pgflt, bare):
    def drawn(*words):
        return pgflt.run("report", "-s", "function", *words).stdout

    pgflt.run("record", "-g", bare)
    outermost, innermost = drawn("--tree", "callees"), drawn("--tree", "callers")
    assert re.search(r"@_start\n.*@outer\n.*@touch\n", outermost) and outermost != innermost
    for words in (["-g", "caller"], ["-gcaller"], ["--call-graph=caller"], ["-G"], ["--inverted"],
                  ["-qg", "graph,2,caller", "-i", "pgflt.data"]):
        assert drawn(*words) == outermost, words
    assert drawn("-g", "callee") == drawn("-gq") == innermost
    assert drawn("-g", "none") == drawn() != innermost


@needs_perf
@needs_feature("elf")
def test_children_are_perf_s(pgflt):
    (pgflt.folder / "deep.c").write_text("""
        static volatile char pages[40 << 16];
        static int next;
        void leaf(int count) { while (count--) pages[++next << 16] = 1; }
        void recurse(int depth) { pages[++next << 16] = 1; depth ? recurse(depth - 1) : leaf(7); }
        int main(void) { recurse(4); leaf(11); }""")
    pgflt.run_program("cc", "-fno-omit-frame-pointer", "deep.c", "-o", "deep")
    path = record(pgflt, "-e", "faults:u", "-c", 1, "-g", "./deep")
    table = perf(pgflt, "report", path, "--stdio", "--children", "-g", "none", "-s", "sym")
    found = report(pgflt, path, "--children")
    rows = {row["function"]: row for row in found["rows"]}
    text = pgflt.run("report", "-i", path, "--children", "--top", 0).stdout
    every = found["totals"]["matched"]
    for name in "main", "recurse", "leaf":
        shares = re.search(rf"([\d.]+)% +([\d.]+)% +\[\.\] {name}\b", table).groups()
        counts = [round(float(share) * every / 100) for share in shares]
        assert [rows[name]["faults"], rows[name]["self_faults"]] == counts
        assert re.search(rf" {name} +{100 * counts[0] / every:.1f}% +{counts[0]} +"
                         rf"{100 * counts[1] / every:.1f}%", text)
    assert rows["recurse"]["faults"] >= rows["recurse"]["self_faults"] + 7
    chosen = report(pgflt, path, "--children", "-S", "main,recurse", "--dsos", "deep")
    assert chosen["rows"] == [rows["main"], rows["recurse"]]
    assert "no frame was" in pgflt.run("report", "-i", path, "--children", "-S", "mai").stderr
    assert report(pgflt, path, "--children", "--no-children") == report(pgflt, path)


def test_every_fault_is_one_row_s_own(pgflt, bare):
    pgflt.run("record", "-g", bare)
    totals = report(pgflt, "pgflt.data")["totals"]
    rows = list(csv.DictReader(pgflt.run("report", "--children", "--format", "csv").stdout
                               .splitlines()))
    assert sum(int(row["self_faults"]) for row in rows) == totals["matched"]
    assert sum(int(row["self_stall_ns"] or 0) for row in rows) == (totals["stall_ns"] or 0)
    pgflt.run("record", bare)
    assert "no call stacks" in pgflt.run("report", "--children").stderr


@needs_perf
def test_headers_agree_with_perf_s(pgflt, bare):
    path = record(pgflt, *FAULTS, "--timestamp-boundary", bare)
    theirs = perf(pgflt, "script", path, "--header-only")
    header = pgflt.run("script", "-i", path, "--header-only").stdout
    for key in ("hostname", "os release", "arch", "cmdline", "time of first sample",
                "time of last sample", "sample duration"):
        line = re.compile(rf"^# {key} :.*\S", re.MULTILINE)
        assert line.search(header)[0] == line.search(theirs)[0]
    assert "# event : name = faults" in header
    for command in "script", "report":
        assert pgflt.run(command, "-i", path, "--header-only").stdout == header
        assert (pgflt.run(command, "-i", path, "--header").stdout
                == header + pgflt.run(command, "-i", path).stdout)


def test_own_captures_have_headers(pgflt):
    pgflt.run("record", "--all-user", "true")
    pgflt.run("script", "--header-only", "-o", "header")
    header = (pgflt.folder / "header").read_text()
    assert "# captured on    : " in header and "# faults chosen by : mode == user\n" in header
    live = pgflt.run("script", "--header", "-o", "-", "--", "true").stdout
    assert f"# os release : {os.uname().release}\n" in live


@needs_perf
def test_losses_are_shown_as_by_perf(pgflt, bare):
    file = PerfFile.read(record(pgflt, *FAULTS, bare))
    samples = [body for kind, _, body in file.records if kind == SAMPLE]
    pid, tid, time = struct.unpack_from("<IIQ", samples[len(samples) // 2], 8)
    rounds = [item for item in file.records if item[0] != FINISHED_ROUND]
    file.records = [*rounds, (LOST, 0, struct.pack("<QQIIQ", 0, 1234, pid, tid, time + 1))]
    path = file.write(pgflt.folder / "lost.data")
    words = ("-F", "comm,pid,tid,time,event", "--show-lost-events")
    ours = pgflt.run("script", "-i", path, *words).stdout
    assert ours.split() == perf(pgflt, "script", path, *words).split() and "lost 1234\n" in ours
    assert "LOST" not in pgflt.run("script", "-i", path).stdout
    pgflt.run("record", "-i", path)
    assert "PERF_RECORD_LOST lost 1234\n" in pgflt.run("script", *words).stdout


@counts_live_faults
@needs_perf
@pytest.mark.parametrize("flag, mode", [("--all-user", "user"), ("--all-kernel", "kernel")])
def test_one_mode_alone_is_never_a_whole_run(root, bare, flag, mode):
    # perf adds to the environment, whose size decides which pages of the stack fault.
    command = ("setarch", "-R", "env", "-i", bare)
    root.run("record", "-o", "whole.data", *command)
    root.run("record", flag, "-k", "CLOCK_MONOTONIC", *command)
    theirs = perf(root, "script", record(root, *FAULTS, flag, *command), "-F", "comm,misc")
    faults = root.trace("-i", "pgflt.data").faults
    assert {fault["mode"] for fault in faults} == {mode}
    assert set(theirs.split()[1::2]) == {mode[0].upper()}
    assert [fault["comm"] for fault in faults].count("bare") == theirs.split().count("bare")
    assert "filtered" in report(root, "pgflt.data")["totals"]["gaps"]
    root.run("check", "-i", "pgflt.data", "--max", "faults=100000", status=UNSURE)
    assert "gap filtered" in root.run("diff", "whole.data", "pgflt.data").stderr


def test_kernel_mode_is_refused_where_it_is_hidden(user):
    user.run("record", "-k", "mono", "-o", "own.data", "true")
    if "user-only" not in report(user, "own.data")["totals"]["gaps"]:
        pytest.skip("this machine shows kernel-mode faults to every user")
    assert "hidden" in refusal(user, "record", "--all-kernel", "touch", "ran")
    assert "weren't recorded" in refusal(user, "record", "--all-kernel", "-i", "own.data")
    assert os.listdir(user.folder) == ["own.data"]
