"""Counts, durations, totals and the line, for a launched command."""
import csv
import io
import json
import os
import pty
import re

import pytest

from harness import (LINE, PAGE, PYTHON, counts_live_faults, need_program, needs_feature,
                     parse_lines, release)

FIELDS = """time_ns duration_ns blocked_ns pid tid comm cpu cgroup type kind mode access ip object
    function function_offset source stack address region file file_offset section variable
    page_size refault weight""".split()


def assert_adds_up(trace):
    totals = trace.totals
    assert totals["faults"] == len(trace.faults) == totals["matched"]
    for fault_type in ("minor", "major", "unfinished", "unknown"):
        assert totals[fault_type] == len(trace.where(type=fault_type))
    assert totals["stall_ns"] == sum(fault["duration_ns"] or 0 for fault in trace.faults)
    assert totals["kernel_count"] == (totals["minor"] + totals["major"] + totals["lost"]
                                      + totals["untraced"])


def test_each_page_is_one_fault_with_a_duration(anyone, workload):
    trace = anyone.trace("--", workload("anon"), 500)
    faults = trace.where(function="write_pages")
    first = int(faults[0]["address"], 16)
    assert [int(fault["address"], 16) for fault in faults] == [first + PAGE * i for i in range(500)]
    assert {(fault["type"], fault["mode"], fault["object"], fault["comm"], fault["region"])
            for fault in faults} == {("minor", "user", "anon", "anon", "[anon]")}
    assert all(fault["duration_ns"] > 0 for fault in faults)
    assert set(FIELDS) <= set(faults[0])
    assert_adds_up(trace)


@counts_live_faults
def test_a_storm_on_many_threads_is_counted_exactly(anyone, workload):
    trace = anyone.trace("--", workload("storm"), 24000, 6)
    assert sorted(trace.count_by("tid", function="storm_pages").values()) == [4000] * 6
    assert all(fault["duration_ns"] for fault in trace.where(function="storm_pages"))
    assert trace.totals["lost"] == trace.totals["unfinished"] == 0
    assert_adds_up(trace)


def test_faults_come_in_the_order_in_which_they_began(pgflt, workload):
    trace = pgflt.trace("--", workload("storm"), 8000, 4)
    # Only a fault that was open for long may come late.
    times = [fault["time_ns"] for fault in trace.faults if fault["duration_ns"] < 50e6]
    late = sum(later < earlier for earlier, later in zip(times, times[1:]))
    assert len(times) > 7000 and late <= 2


def test_a_slow_fault_takes_as_long_as_the_program_says(anyone, workload):
    trace = anyone.trace("--", workload("slow"))
    [fault] = trace.where(function="wait_for_page")
    assert 20e6 <= fault["duration_ns"] <= int(trace.result.stdout)
    assert 0.5 * fault["duration_ns"] < fault["blocked_ns"] <= fault["duration_ns"]


@counts_live_faults
def test_types_and_faults_that_raise_no_event(anyone, workload):
    trace = anyone.trace("--", workload("kinds"))
    assert trace.count_by("type", function="read_cold_file") == {"major": 64}
    assert trace.count_by("type", function="write_forbidden") == {"unfinished": 10}
    assert trace.count_by("duration_ns", function="write_forbidden") == {None: 10}
    in_kernel = len(trace.where(mode="kernel"))
    hidden = 0 if anyone.is_root else 64
    assert in_kernel >= 64 if anyone.is_root else in_kernel == 0
    assert 1000 + hidden <= trace.totals["untraced"] < 1100 + hidden
    assert "went untraced" in trace.result.stderr
    assert "MAP_POPULATE" in trace.result.stderr or "1,000 in madvise" in trace.result.stderr
    assert ("run as root" in trace.result.stderr) != anyone.is_root
    assert_adds_up(trace)


def test_the_kernel_count_is_what_getrusage_says(anyone):
    script = ("import os, resource\n"
              "os.system('ls / >/dev/null')\n"
              "counts = [resource.getrusage(who) for who in (0, -1)]\n"
              "os.write(1, b'%d' % sum(c.ru_minflt + c.ru_majflt for c in counts))\n"
              "os._exit(0)")
    trace = anyone.trace("--", PYTHON, "-c", script)
    # The process faults a little before tracing begins, and after it reads its counters.
    assert abs(trace.totals["kernel_count"] - int(trace.result.stdout)) < 250
    assert_adds_up(trace)


def test_a_build_is_followed_through_its_children(anyone, workload):
    (anyone.folder / "hello.c").write_text("#include <stdio.h>\nint main(void) { puts(\"hi\"); }\n")
    trace = anyone.trace("--", "gcc", "-O1", "hello.c", "-o", f"hello{anyone.is_root}")
    assert {"gcc", "cc1", "as", "ld"} <= set(trace.count_by("comm"))
    assert trace.totals["lost"] == 0
    assert trace.totals["untraced"] < trace.totals["kernel_count"] / 4
    assert_adds_up(trace)


def test_the_counts_agree_with_perf_stat(root, workload):
    trace = root.trace("--", need_program("perf"), "stat", "-x,", "-e", "minor-faults",
                       workload("anon"), 300)
    counted = int(trace.result.stderr.split(",minor-faults")[0].split()[-1].split(",")[0])
    assert len(trace.where(comm="anon", type="minor")) == counted


@pytest.mark.parametrize("script", ["{} 100 & exec sleep 0.2", "({} 100 &); sleep 0.2"])
def test_no_counter_covers_a_child_that_nobody_waits_for(pgflt, workload, script):
    totals = pgflt.trace("--", "sh", "-c", script.format(workload("anon"))).totals
    assert totals["kernel_count"] is None and totals["untraced"] is None


@counts_live_faults
@needs_feature("elf")
def test_the_line(anyone, workload):
    result = anyone.run("trace", "--", workload("anon"), 3)
    assert result.stdout == ""
    lines = [line for line in result.stderr.splitlines() if "write_pages" in line]
    assert len(lines) == 3
    for line in lines:
        assert re.fullmatch(r" *\d+\.\d{3} \( *\d+\.\d{3} ms\): anon/\d+ minfault "
                            r"\[anon@write_pages\+0x[0-9a-f]+\] => \[anon\]\+0x[0-9a-f]+ "
                            r"\(d\.\) anon", line)
        assert "( 0.000" not in line


def test_kernel_code_is_named(root, workload):
    lines = parse_lines(root.run("trace", "-q", "-o", "-", "--", workload("kinds")).stdout)
    with open("/proc/kallsyms") as symbols:
        known = {line.split()[2] for line in symbols}
    in_kernel = [line["code"] for line in lines if line["level"] == "k"]
    assert len(in_kernel) >= 64
    assert {re.fullmatch(r"kernel@(.+)\+0x[0-9a-f]+", code)[1] for code in in_kernel} <= known


@needs_feature("elf")
def test_a_crash_ends_with_the_address_that_killed_it(anyone, workload):
    result = anyone.run("trace", "-q", "--", workload("crash"), status=128 + 11)
    last = LINE.match(result.stderr.splitlines()[-1])
    assert (last["word"], last["data"], last["duration"]) == ("badfault", "0x1234", "?")
    assert (last["mapping"], last["kind"]) == ("?", "unfinished")
    assert last["code"].startswith("crash@write_wild+")


def test_a_caught_fault_shows_while_its_thread_sleeps(pgflt, workload):
    program = pgflt.start_waiting(workload("crash"), "caught")
    tracer = pgflt.attach("trace", "-p", program.pid)
    release(program)
    assert any("badfault" in line and "0x1234" in line for line in tracer.stdout)
    assert program.poll() is None


@needs_feature("elf")
def test_a_fault_shows_though_nothing_follows_it(pgflt, workload):
    tracer = pgflt.start("trace", "--", "sh", "-c", f"{workload('anon')} 1; read line")
    assert any("write_pages" in line for line in tracer.stderr)
    assert tracer.poll() is None


@needs_feature("elf")
def test_flags_that_shape_the_line(pgflt, workload):
    program = workload("anon")

    def first_line(*flags):
        lines = pgflt.run("trace", "-o", "-", *flags, "--", program, 1).stdout.splitlines()
        return next(line for line in lines if "write_pages" in line)

    assert f"[{program}@write_pages" in first_line("-v")
    assert re.search(r"ms\): \d+ minfault", first_line("--no-comm"))
    assert "anon/" in first_line("--no-comm", "--comm")
    with open("/proc/uptime") as uptime:
        assert float(first_line("-T").split()[0]) > float(uptime.read().split()[0]) * 1000 / 2
    assert "(     ? ms)" in first_line("--light")


@counts_live_faults
def test_choosing_by_type_and_duration(pgflt, workload):
    major = pgflt.trace("-F", "maj", "--", workload("kinds"))
    assert set(major.count_by("type")) == {"major"}
    assert major.totals["matched"] == major.totals["major"] >= 64
    assert major.totals["minor"] > 500
    assert set(pgflt.trace("--pf=min", "--", workload("kinds")).count_by("type")) == {"minor"}
    slow = pgflt.trace("--duration", "19.5", "--", workload("slow"))
    assert len(slow.where(function="wait_for_page")) == 1
    assert min(fault["duration_ns"] for fault in slow.faults) >= 19.5e6


@counts_live_faults
def test_one_fault_in_n_is_weighted(anyone, workload):
    trace = anyone.trace("--engine", "perf", "-c", 10, "--", workload("anon"), 5000)
    faults = trace.where(function="write_pages")
    assert abs(len(faults) - 500) <= os.cpu_count()
    assert {(fault["weight"], fault["duration_ns"]) for fault in faults} == {(10, None)}
    assert trace.totals["faults"] == 10 * len(trace.faults)
    assert trace.totals["stall_ns"] is None
    assert "one fault in 10" in trace.result.stderr


@counts_live_faults
def test_light_counts_every_fault_and_claims_no_duration(anyone, workload):
    trace = anyone.trace("--light", "--", workload("anon"), 200)
    assert trace.count_by("duration_ns", function="write_pages") == {None: 200}
    assert trace.totals["stall_ns"] is None


@counts_live_faults
@needs_feature("elf")
def test_csv_has_the_same_fields(pgflt, workload):
    text = pgflt.run("trace", "--format", "csv", "-o", "-", "--", workload("anon"), 7).stdout
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["function"] == "write_pages"]
    assert len(rows) == 7 and set(FIELDS) <= set(rows[0])
    assert (rows[0]["type"], rows[0]["file"], rows[0]["address"][:2]) == ("minor", "", "0x")


def test_json_on_standard_error_is_not_mixed_with_remarks(pgflt, workload):
    result = pgflt.run("trace", "--format", "jsonl", "--", workload("kinds"))
    assert [json.loads(line) for line in result.stderr.splitlines()][-1]["untraced"] >= 1000


def test_the_summary_agrees_with_the_faults(pgflt, workload):
    trace = pgflt.trace("-S", "--", workload("storm"), 3000, 3)
    assert len(trace.of("thread")) == 4
    for thread in trace.of("thread"):
        faults = trace.where(tid=thread["tid"])
        durations = sorted(fault["duration_ns"] for fault in faults)
        assert thread["minor"] + thread["major"] == len(faults)
        assert (thread["stall_ns"], thread["max_ns"]) == (sum(durations), durations[-1])
        for percent in (50, 99):
            exact = durations[-(-len(durations) * percent // 100) - 1]
            assert thread[f"p{percent}_ns"] == pytest.approx(exact, rel=0.02)


def test_the_summary_as_text(pgflt, workload):
    only = pgflt.run("trace", "-s", "-o", "-", "--", workload("storm"), 2000, 2).stdout
    assert re.search(r"thread +minor +major +stall +p50 +p99 +max\n", only)
    assert len(re.findall(r"^storm/\d+ +10\d\d ", only, re.MULTILINE)) == 2
    assert "minfault" not in only and "syscall" not in only
    both = pgflt.run("trace", "-S", "-o", "-", "--", workload("anon"), 2).stdout
    assert both.index("minfault") < both.index("p99")


@pytest.mark.parametrize("environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(pgflt, workload, environment, coloured):
    ours, theirs = pty.openpty()
    pgflt.run("trace", "--max-events", 3, "--", workload("anon"), stderr=theirs,
              env={"TERM": "xterm", **environment})
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"fault" in shown and (b"\033[" in shown) == coloured


@counts_live_faults
def test_an_old_kernel_gives_less_and_nothing_false(anyone, workload):
    shim = workload("old_kernel", "-shared", "-fPIC", "-ldl")
    trace = anyone.trace("--engine", "perf", "--", workload("kinds"),
                         env={"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    faults = trace.where(function="child_copies")
    assert len(faults) == 64 and all(fault["duration_ns"] for fault in faults)
    assert {fault["page_size"] for fault in faults} == {None}
    assert {fault["kind"] for fault in faults} <= {"unknown", "cow"}
    assert_adds_up(trace)
