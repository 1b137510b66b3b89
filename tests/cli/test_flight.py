"""record --keep: what a dump holds, when one is written, and what it admits to lacking."""
import ctypes.util
import json
import os
import re
import resource
import signal

import pytest

from demand import until
from engines import ENGINES, on_engine
from harness import NOBODY, PROJECT, counts_live_faults, heavy, need_program, needs_feature
from left_on import LeftOn, as_inputs, exported, files_of, phases_in, read


def dump_without(on, phase):
    """The first dump that the phase has grown too old for."""
    def probe():
        trace = read(on.runner, on.ask())
        return phase not in phases_in(trace) and trace
    return until(probe)


def unsaved_in(said):
    match = re.search(r"warning: ([\d,]+) faults? that passed the trigger \w+ in no dump", said)
    return int(match[1].replace(",", "")) if match else 0


@counts_live_faults
def test_a_signal_dumps_what_came_before_it_and_nothing_else_does(anyone, workload):
    on = LeftOn(anyone, workload, "--keep", "1h")
    on.do("a 300")
    first = on.ask()
    on.do("b 200")
    second = on.ask()
    on.do("a 5")
    assert on.stop() == [first, second] and "wrote 2 dumps" in on.said
    assert sorted(path.name for path in anyone.folder.iterdir()) == [first, second]
    assert (anyone.folder / first).stat().st_mode & 0o777 == 0o600
    assert phases_in(read(anyone, first)) == {"phase_a": 300}
    trace = read(anyone, second)
    assert phases_in(trace) == {"phase_a": 300, "phase_b": 200}
    assert "window" in trace.totals["gaps"] and "cut" not in trace.totals["gaps"]
    assert trace.totals["faults"] == len(trace.faults) and trace.totals["untraced"] is None
    assert "on SIGUSR2" in trace.result.stderr
    assert "This is a window" in anyone.run("report", "-i", second).stdout


@counts_live_faults
def test_a_dump_has_only_the_last_time_and_stands_alone(pgflt, workload):
    on = LeftOn(pgflt, workload, "--keep", "400ms", "-g")
    on.do("a 300", "b 7", "r 50")
    idle = dump_without(on, "phase_r")
    assert idle.faults == [] and idle.totals["faults"] == 0
    # What these need was first defined in a part that is gone. A busy machine may age them too.
    trace = until(lambda: on.do("b 200", "r 50", "r 50") or (
        phases_in(found := read(pgflt, on.ask())) == {"phase_b": 200, "phase_r": 100} and found))
    assert trace.count_by("comm", function="phase_b") == {"phases": 200}
    assert trace.count_by("region", function="phase_b") == {"[anon]": 200}
    assert trace.totals["faults"] == len(trace.faults)
    # The window doesn't show whether the first fifty had faulted before.
    assert trace.count_by("refault", function="phase_r") == {None: 50, True: 50}
    assert "damaged" not in trace.result.stderr


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_stall_that_never_completes_is_told_of_and_triggers(anyone, workload, ending):
    program = workload("slow", "-DHOLD_US=600000000")
    tracer = anyone.start("record", "--keep", "1s", "--trigger", "duration > 110ms", "-o", "hung",
                          "--", "sh", "-c", f"echo $$; exec {program}")
    pid = int(tracer.stdout.readline())

    def dump_tells_of_it():
        seen = len(list(anyone.folder.glob("hung.*")))
        tracer.send_signal(signal.SIGUSR2)
        dumps = until(lambda: sorted(anyone.folder.glob("hung.*"))[seen:])
        return "lacks 1 fault still under way" in anyone.run("trace", "-i", dumps[0]).stderr

    until(dump_tells_of_it)
    if ending == "kill":
        os.kill(pid, signal.SIGKILL)
    else:
        tracer.terminate()
    assert re.search(rf"passed the trigger \(.* or more in slow/{pid}\)", tracer.communicate()[1])
    last = read(anyone, max(anyone.folder.glob("hung.*")))
    stalls = [fault for fault in last.where(tid=pid) if fault["type"] not in ("minor", "major")]
    assert len(stalls) == 1 and stalls[0]["duration_ns"] is None


@pytest.mark.parametrize("trigger", ["mode == kernel", "released_by == munmap", "kind == cow-copy"])
def test_a_trigger_that_only_root_could_see_pass_is_refused(user, trigger):
    words = ["record", "--keep", "1s", "--trigger"]
    assert "only root sees" in user.run(*words, trigger, "--", "true", status=125).stderr
    user.run(*words, f"{trigger} || type == major", "--", "true")


def test_a_run_with_no_dump_says_so(pgflt):
    said = pgflt.run("record", "--keep", "1s", "--trigger", "duration > 1h", "--", "true").stderr
    assert "no fault passed the trigger" in said and not list(pgflt.folder.iterdir())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_dump_holds_its_trigger_even_if_that_outlasted_the_window(root, workload, engine):
    on = LeftOn(on_engine(root, engine), workload, "--keep", "50ms", "--trigger", "duration>400ms")
    on.do("a 100", "s 450")
    trace = read(root, on.next_file())
    stalled, = trace.where(function="stalled_page")
    assert stalled["duration_ns"] >= 450e6 and "phase_a" not in phases_in(trace)
    assert re.search(rf"1 fault that passed the trigger \(.* in phases/{on.target.pid}\)", on.said)
    assert len(on.stop()) == 1


def test_a_trigger_may_name_a_conclusion_and_its_dump_waits_no_longer_than_the_run(pgflt, workload):
    on = LeftOn(pgflt, workload, "--keep", "1h", "--trigger", "refault == true")
    on.do("r 1", "r 1")
    on.next_file()
    on.do("b 9", "r 1")
    assert phases_in(read(pgflt, on.stop()[-1])) == {"phase_r": 3, "phase_b": 9}


@counts_live_faults
@needs_feature("elf")
def test_a_storm_of_triggers_makes_few_dumps_and_counts_the_rest(pgflt, workload):
    on = LeftOn(pgflt, workload, "--keep", "20ms", "--trigger", "function == \"phase_a\"")
    made = 0
    while len(files_of(pgflt)) < 5:
        on.do("a 50")
        made += 50
    on.do("a 50")
    on.hear("only counted")
    on.ask()
    names = on.stop()
    held = {row["wall_time_ns"] for name in names for row in exported(pgflt, name)
            if row["function"] == "phase_a"}
    assert len(names) <= 7 and unsaved_in(on.said) > 0
    assert len(held) + unsaved_in(on.said) == made + 50


@counts_live_faults
@pytest.mark.parametrize("engine", ENGINES)
def test_totals_and_losses_are_those_of_the_window(root, workload, engine):
    on = LeftOn(on_engine(root, engine), workload, "--keep", "700ms", "-m", "4")
    on.do("a 1", "b 1")
    dump_without(on, "phase_a")
    on.recorder.send_signal(signal.SIGSTOP)
    on.do("a 20000")
    on.recorder.send_signal(signal.SIGCONT)
    trace = read(root, on.ask())
    assert "lost" in trace.totals["gaps"] and trace.totals["lost"] > 0
    assert abs(trace.totals["lost"] + trace.totals["faults"] - 20000) <= 2
    later = until(lambda: (found := read(root, on.ask())).totals["lost"] == 0 and found)
    assert set(later.totals["gaps"]) - {"thinned-stacks"} == {"window"}


@counts_live_faults
@pytest.mark.parametrize("engine", ENGINES)
def test_totals_count_what_was_filtered_out_of_the_window(root, workload, engine):
    on = LeftOn(on_engine(root, engine), workload, "--keep", "500ms", "--duration", "10s")
    on.do("a 300")
    assert 300 <= read(root, on.ask()).totals["faults"] < 350
    until(lambda: read(root, on.ask()).totals["faults"] == 0)


def test_parts_have_the_right_names_after_ids_were_reused(pgflt, workload):
    for flags in (["--switch-output", "20K"], ["--keep", "100ms", "--trigger", "comm == n1199"]):
        name = flags[0].strip("-")
        pgflt.run("record", "-o", name, *flags, "--", workload("turnover"), "threads", 1200)
        faults = read(pgflt, files_of(pgflt, name)[-1]).where(function="own_page")
        assert all(fault["comm"][1:] == fault["region"][1:].split()[0] for fault in faults)
        assert name != "keep" or faults[-1]["comm"] == "n1199"


def test_tracing_goes_on_during_a_dump_and_a_short_window_says_so(pgflt, workload):
    (pgflt.folder / "disk-is-busy").touch()
    env = {"LD_PRELOAD": str(workload("slow_disk", "-shared", "-fPIC")),
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
    on = LeftOn(pgflt, workload, "--keep", "1h", "--max-size", "64K", env=env)
    on.recorder.send_signal(signal.SIGUSR2)
    until((pgflt.folder / "disk-was-asked").exists)
    on.do(*["a 10000"] * 6, "b 10")
    on.hear("fit in 64.0 KiB, which is less than --keep")
    assert files_of(pgflt) == []
    (pgflt.folder / "disk-is-busy").unlink()
    on.next_file()
    name = on.ask()
    trace = read(pgflt, name)
    assert 0 < phases_in(trace)["phase_a"] < 60000 and "less than --keep" in trace.result.stderr
    assert (pgflt.folder / name).stat().st_size < 96 * 1024


def test_a_full_disk_costs_one_dump_and_not_the_run(pgflt, workload):
    on = LeftOn(pgflt, workload, "--keep", "1h")
    on.do("a 5000")
    resource.prlimit(on.recorder.pid, resource.RLIMIT_FSIZE, (1000, -1))
    on.recorder.send_signal(signal.SIGUSR2)
    on.hear("a dump was lost: .*File too large")
    assert not list(pgflt.folder.iterdir())
    resource.prlimit(on.recorder.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert phases_in(read(pgflt, on.ask()))["phase_a"] >= 5000
    on.stop(status=125)
    assert "1 dump could not be written" in on.said


def test_dumps_belong_to_the_user_of_run_as_and_only_the_last_stay(root, workload):
    (root.folder / "out").write_text("mine")
    root.run("record", "-o", "out", "--run-as", "nobody", "--keep", "5ms", "--switch-max-files", 1,
             "--trigger", "type == minor", "--", workload("storm"), 30000, 1)
    name, = files_of(root)
    assert (root.folder / name).stat().st_uid == NOBODY
    assert (root.folder / "out").read_text() == "mine"


def test_a_window_still_knows_the_allocator_and_passes_no_check(user, workload):
    library = ctypes.util.find_library("jemalloc") or pytest.skip("needs libjemalloc")
    on = LeftOn(user, workload, "--keep", "500ms", target_env={
        "LD_PRELOAD": library, "MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"})
    on.do("a 1")
    dump_without(on, "phase_a")
    on.do("m 60")
    name = on.ask()
    report = json.loads(user.run("report", "-i", name, "--format", "json").stdout)
    churn, = (found for found in report["findings"] if found["id"] == "allocator-churn")
    assert "jemalloc" in churn["title"]
    checked = user.run("check", "-i", name, "--traced-only", "--max", "faults=1000000", status=None)
    assert checked.returncode not in (0, 1, 125) and "window" in checked.stdout + checked.stderr
    said = user.run("report", *as_inputs(name, name), status=125).stderr
    assert "is a dump from --keep" in said


@pytest.mark.parametrize("flags, message", [
    (["--trigger", "type == major"], "--trigger needs --keep"),
    (["--keep", "0"], "more than zero"),
    (["--keep", "1s", "--trigger", "duration >"], "--trigger: "),
    (["--keep", "1s", "--trigger", "duration > 1ms", "--light"], "measures no durations"),
    (["--keep", "1s", "--trigger", "type == minor", "-e", "major-faults"], "could pass --trigger"),
    (["--keep", "1s", "--switch-output"], "rule each other out"),
    (["--keep", "1s", "--max-size", "1K"], "at least 64K"),
    (["--keep", "1s", "--every-page"], "can't be saved in parts"),
    (["--keep", "1s", "-o", "-"], "series of files of standard output"),
    (["--keep", "1s", "-o", "/dev/null"], "series of files of /dev/null"),
    (["--keep", "1s", "-o", "absent/out"], "cannot create absent/out"),
    (["--keep", "1s", "-o", "/proc/out"], "cannot create /proc/out"),
    (["--switch-max-files", "2"], "needs --switch-output or --keep"),
    (["--switch-output", "10"], "give it a unit"),
    (["--switch-output=often"], "no size, time or 'signal'"),
    (["--switch-output=0K"], "more than zero"),
])
def test_what_could_not_work_is_refused_before_the_command_runs(pgflt, flags, message):
    assert message in pgflt.run("record", *flags, "--", "touch", "ran", status=125).stderr
    assert not list(pgflt.folder.iterdir())


@heavy("systemd")
def test_systemd_accepts_the_unit_and_finds_it_locked_down(pgflt):
    analyze = need_program("systemd-analyze")
    unit = pgflt.folder / "pgflt-record@shop.service"
    template = (PROJECT / "packaging/pgflt-record@.service.in").read_text()
    unit.write_text(template.replace("@BINDIR@", os.path.dirname(pgflt.binary)))
    (pgflt.folder / "shop.service").write_text("[Service]\nExecStart=/bin/true\n")
    assert "pgflt-record" not in pgflt.run_program(analyze, "verify", "--man=no", unit).stderr
    pgflt.run_program(analyze, "security", "--offline=true", "--threshold=35", unit)
