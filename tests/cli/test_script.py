"""`script` beside the real `perf script`: byte for byte, where that is perf 6.1."""
import datetime
import re
import time

import pytest

from harness import counts_live_faults, needs_feature, release
from perf_files import FAULTS, PAIRED, TRACEPOINTS, needs_perf, perf_is_newer, record

EVERYTHING = ("--sample-cpu", "-W", "--data-page-size", "--code-page-size", "--user-regs", "-I",
              "-k", "monotonic")
LINE = re.compile(r" +anon +\d+ +\d+\.\d{6}: {10}1 (?P<event>[a-z:-]+):  +[0-9a-f]+ "
                  r"write_pages\+0x[0-9a-f]+ \(/\S+/anon\)")


def in_any_layout(text):
    """Later perfs pad ids wider, word data_src otherwise, and may not give frames as offsets."""
    text = re.sub(r"^\t *[0-9a-f]*([0-9a-f]{3})\b", r"\t\1", text, flags=re.MULTILINE)
    return re.sub(r" +", " ", text.replace("N/A or N/A", "N/A")).replace("\n ", "\n").lstrip(" ")


def both(runner, path, *words):
    theirs = runner.run_program("perf", "script", "-i", path, *words).stdout
    ours = runner.run("script", "-i", path, *words).stdout
    return (in_any_layout(ours), in_any_layout(theirs)) if perf_is_newer() else (ours, theirs)


def assert_same(runner, path, *words, having=""):
    ours, theirs = ([line for line in text.split("\n") if having in line]
                    for text in both(runner, path, *words))
    assert ours == theirs and len(ours) > 1, words


@needs_perf
@needs_feature("elf")
def test_the_default_layout(anyone, bare):
    path = record(anyone, *FAULTS, bare)
    for words in ([], ["--ns"], ["--show-mmap-events"], ["--reltime"], ["--deltatime"]):
        assert_same(anyone, path, *words)


@needs_perf
@needs_feature("elf")
def test_every_field(root, bare):
    path = record(root, *PAIRED, *EVERYTHING, "--phys-data", bare)
    for fields in ("comm", "pid", "tid", "pid,tid", "cpu", "time", "period", "event", "misc", "tod",
                   "addr", "addr,ip,dso", "data_src", "weight,ins_lat", "ip", "iregs", "uregs",
                   "phys_addr", "data_page_size,code_page_size", "sym", "-tid,-period,-symoff",
                   "+pid,+misc,+tod,+flags,+data_src,+weight,+uregs,+phys_addr,+ipc", "sw:ip,sym"):
        assert_same(root, path, "-F", fields, *([] if "sym" in fields else ["--show-mmap-events"]))
    assert_same(root, path, "-F", "+addr", having=" touch+")
    assert_same(root, path, "-F", "ip,srcline", having="bare.c:")


@counts_live_faults
@needs_perf
@needs_feature("elf")
def test_a_program_with_libraries(pgflt, workload):
    """perf leaves out the name of one kind of PLT entry."""
    ours, theirs = both(pgflt, record(pgflt, *FAULTS, workload("storm"), 2000, 2))
    # Line by line, because pytest takes many minutes to show how two long texts differ.
    for our_line, their_line in zip(ours.splitlines(), theirs.splitlines(), strict=True):
        assert re.sub(r"\S*@plt", "@plt", our_line) == re.sub(r"\S*@plt", "@plt", their_line)
    assert ours.count(" storm_pages+") == 2000


@needs_perf
@needs_feature("elf")
def test_call_chains(pgflt, bare):
    path = record(pgflt, *FAULTS, "-g", bare)
    for words in ([], ["-F", "ip"], ["-F", "comm,tid"], ["-F", "+pid", "--show-mmap-events"],
                  ["--max-stack", 2], ["--hide-call-graph"]):
        assert_same(pgflt, path, *words)


@needs_perf
@needs_feature("elf")
def test_unwound_stacks_show_inlined_calls(pgflt, bare):
    path = record(pgflt, "-e", "faults:u", "-c", 1, "--call-graph", "dwarf", bare)
    for words, names in (([], "touch touch_all outer _start"),
                         (["--no-inline"], "touch outer _start")):
        ours, theirs = ([sample for sample in text.split("\n\n") if " touch+" in sample][-8:]
                        for text in both(pgflt, path, *words))
        assert ours == theirs
        assert re.findall(r" (\w+)\+0x", ours[-1]) == names.split()


@needs_perf
@pytest.mark.parametrize("options", [["-e", "faults", "-c", 1], ["-e", "faults", "-F", 3000],
                                     ["-e", "minor-faults", "-c", 2, "-d", "--buildid-mmap"],
                                     [*FAULTS, "-z"], [*FAULTS, "--threads"]],
                         ids=["no addresses", "frequency", "build ids", "compressed", "folder"])
@needs_feature("elf")
def test_other_recordings(pgflt, bare, options):
    assert_same(pgflt, record(pgflt, *options, bare), "--show-mmap-events")


@needs_perf
@pytest.mark.parametrize("stacks", [[], ["-g"]], ids=["plain", "stacks"])
@needs_feature("elf")
def test_tracepoints(root, bare, stacks):
    path = record(root, "-e", TRACEPOINTS, *stacks, bare)
    assert_same(root, path)
    assert_same(root, path, "-F", "trace:time,period,trace,ip,sym")


@needs_perf
@needs_feature("elf")
def test_other_events_are_left_out_with_a_remark(root, bare):
    path = record(root, "-e", "faults,context-switches", "-c", 1, "sh", "-c", f"sleep 0.01; {bare}")
    assert_same(root, path, "--comms", "bare", having=" faults: ")
    result = root.run("script", "-i", path)
    assert "context-switches" in result.stderr and "context-switches" not in result.stdout


@counts_live_faults
@needs_perf
@needs_feature("elf")
def test_filters(pgflt, bare, workload):
    path = record(pgflt, *PAIRED, "sh", "-c", f"{bare}; {workload('storm')} 2000 2")
    threads = pgflt.run_program("perf", "script", "-i", path, "-F", "pid,tid").stdout
    pid, tid = next(ids for ids in re.findall(r"(\d+)/(\d+)", threads) if ids[0] != ids[1])
    for words in (["--comms", "bare,storm"], ["--pid", pid], ["--tid", f"{tid},1"],
                  ["--symbols", "touch"], ["--dsos", bare]):
        assert_same(pgflt, path, "-F", "comm,pid,tid,time,event,ip", *words)
    joined = pgflt.run("script", "-i", path, "--filter", "function == storm_pages && duration > 0")
    assert len(joined.stdout.splitlines()) == 2000


@needs_perf
def test_fields_that_cannot_be_shown(pgflt, bare):
    path = record(pgflt, "-e", "faults", "-c", 1, bare)
    for fields, said in (("+addr", "perf record -d"), ("cpu", "--sample-cpu"), ("tod", "-k"),
                         ("symoff", "add sym"), ("adr", "did you mean addr"), ("+ip,sym", "mixes"),
                         ("insn", "use perf script"), ("soft:ip", "no type")):
        assert said in pgflt.run("script", "-i", path, "-F", fields, status=125).stderr


@needs_perf
@pytest.mark.parametrize("options", [FAULTS, ("-e", "minor-faults", "-c", 1, "-d", "--sample-cpu")],
                         ids=["faults", "minor-faults"])
@needs_feature("elf")
def test_swapping_perf_for_pgflt_changes_only_ids_and_times(anyone, bare, options):
    def steady(text):
        return [re.sub(r" +\d+ +(\[)?(\d+\] +)?\d+\.\d{6}:", r" TID \1 TIME:", line)
                for line in text.splitlines() if " touch+" in line and " table+" in line]

    anyone.run("record", *options, bare)
    path = record(anyone, *options, bare)
    theirs = anyone.run_program("perf", "script", "-F", "+addr", "-i", path)
    ours = steady(anyone.run("script", "-F", "+addr").stdout)
    assert ours == steady(theirs.stdout) and len(ours) == 8


@counts_live_faults
@needs_feature("elf")
def test_own_recordings_have_stacks_and_mappings(pgflt, workload):
    program = workload("anon")
    pgflt.run("record", "-g", program, 5)
    text = pgflt.run("script", "--show-mmap-events").stdout
    assert len(re.findall(r"^anon +\d+ +\d+\.\d{6}: +1 faults(:u)?: \n\t +[0-9a-f]+ write_pages\+"
                          r".*\n\t +[0-9a-f]+ main\+", text, re.MULTILINE)) == 5
    assert re.search(rf"PERF_RECORD_MMAP2 \d+/\d+: \[0x.*\]: r-xp {program}\n", text)
    assert "doesn't hold" in pgflt.run("script", "-F", "+phys_addr", status=125).stderr


def test_own_captures_have_the_time_of_day(pgflt):
    began = time.time()
    pgflt.run("record", "true")
    for words in [], ["-o", "-", "--", "true"]:
        line = pgflt.run("script", "-F", "tod", *words, env={"TZ": "UTC"}).stdout.splitlines()[0]
        shown = datetime.datetime.fromisoformat(line.strip() + "+00:00").timestamp()
        assert began - 1 < shown < time.time() + 1


@needs_feature("elf")
def test_live_targets(anyone, workload):
    launched = anyone.run("script", "-o", "-", "--", workload("anon"), 7).stdout
    assert len(LINE.findall(launched)) == 7
    target = anyone.start_waiting(workload("anon"), 9, "wait")
    tracer = anyone.attach("script", "-p", target.pid)
    release(target)
    assert LINE.findall(tracer.communicate()[0]) == ["faults" if anyone.is_root else "faults:u"] * 9
