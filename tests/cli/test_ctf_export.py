"""export --format ctf, read by babeltrace2 and by pgflt."""
import collections
import json
import os
import re
import signal
import time

import pytest

from ctf_traces import babeltrace
from harness import NOBODY, PAGE, TIMEOUT, counts_live_faults, heavy, needs_feature, release


def export(runner, *words, name="ctf", **options):
    runner.run("export", "--format", "ctf", "-o", name, *words, **options)
    return runner.folder / name


def in_any_order(faults):
    return sorted(json.dumps(fault) for fault in faults)


@needs_feature("elf")
def test_babeltrace_shows_each_fault_with_lttngs_fields(anyone, workload):
    began_ns = time.time_ns()
    events, warnings = babeltrace(export(anyone, "--", workload("anon"), 300))
    own = [event for event in events if event["function"] == "write_pages"]
    assert [event["address"] - own[0]["address"] for event in own] == [
        page * PAGE for page in range(300)]
    for event in own:
        assert (event["name"], event["procname"], event["object"], event["kind"], event["region"],
                event["variable"]) == ("page_fault_user", "anon", "anon", "anon", "[anon]",
                                       "unknown")
        assert event["pid"] == event["tid"] > 0 and event["duration_ns"] > 0
        assert event["error_code"] == 0x6 & event["error_code_known"]
        assert began_ns < event["time_ns"] < time.time_ns()
    assert warnings == ""


@needs_feature("elf")
def test_error_codes_are_x86s(root, workload):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86 tells reads from writes")
    events, _ = babeltrace(export(root, "--lttng-names", "--", workload("kinds")))
    codes = collections.Counter((event["function"], event["error_code"]) for event in events)
    assert codes["new_anon", 0x6] == codes["read_untouched", 0x4] == 64
    assert codes["write_after_read", 0x7] == 64
    assert {event["name"] for event in events} == {"x86_exceptions_page_fault_user",
                                                   "x86_exceptions_page_fault_kernel"}


def test_it_is_a_kernel_trace_to_viewers(pgflt):
    metadata = (export(pgflt, "--", "true") / "metadata").read_text()
    assert metadata.startswith("/* CTF 1.8 */")
    for setting in ('domain = "kernel"', 'tracer_name = "lttng-modules"', "tracer_major = 2"):
        assert setting in metadata


@pytest.mark.parametrize("options", [["-g"], ["--light"], ["-c", 7]])
@needs_feature("ctf")
def test_an_export_reads_back_with_nothing_lost(anyone, workload, options):
    anyone.run("record", *options, "--", "sh", "-c",
               f"{workload('kinds')}; {workload('places')}; {workload('storm')} 4000 2")
    recorded = anyone.trace("-i", "pgflt.data")
    read_back = anyone.trace("-i", export(anyone))
    assert len(recorded.faults) > 500
    assert in_any_order(read_back.faults) == in_any_order(recorded.faults)
    assert read_back.totals == recorded.totals


@counts_live_faults
@needs_feature("ctf")
@needs_feature("elf")
def test_names_with_any_bytes_stay_text(pgflt, workload):
    name = os.fsdecode(b'a"\x1b\xff\\b')
    os.link(workload("anon"), pgflt.folder / name)
    folder = export(pgflt, "--", "./" + name)
    events, _ = babeltrace(folder)
    assert sum(event["function"] == "write_pages" for event in events) == 64
    assert pgflt.trace("-i", folder).count_by("comm", function="write_pages") == {
        'a"\x1b\\xff\\b': 64}


@needs_feature("ctf")
def test_losses_become_discarded_events(pgflt, workload):
    target = pgflt.start_waiting(workload("anon"), 20000, "wait")
    recorder = pgflt.attach("record", "-m", 1, "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    release(target)
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    recorder.send_signal(signal.SIGCONT)
    recorder.communicate(timeout=TIMEOUT)
    totals = pgflt.trace("-i", "pgflt.data").totals
    folder = export(pgflt)
    events, warnings = babeltrace(folder)
    discarded = sum(map(int, re.findall(r"discarded (\d+) event", warnings)))
    assert discarded == totals["lost"] > 19000
    assert len(events) == totals["faults"]
    assert pgflt.trace("-i", folder).totals == totals


@needs_feature("ctf")
def test_a_trace_with_no_faults_is_valid(pgflt):
    folder = export(pgflt, "--filter", "pid == 0", "--", "true")
    assert babeltrace(folder) == ([], "")
    assert pgflt.trace("-i", folder).faults == []


@counts_live_faults
@needs_feature("ctf")
@needs_feature("elf")
def test_a_copy_that_babeltrace_trimmed_keeps_its_names(pgflt, workload):
    folder = export(pgflt, "--", workload("anon"), 300)
    own = [event for event in babeltrace(folder)[0] if event["function"] == "write_pages"]
    begin = "%d.%09d" % divmod(own[100]["time_ns"], 10**9)
    pgflt.run_program("babeltrace2", folder, "--begin", begin, "-o", "ctf", "-w", "trimmed")
    trace = pgflt.trace("-i", "trimmed")
    assert trace.count_by("region", function="write_pages") == {"[anon]": 200}
    assert "trimmed or damaged" in trace.result.stderr
    assert trace.totals["kernel_count"] is None


@needs_feature("ctf")
def test_an_export_without_its_catalog_still_has_its_faults(pgflt, workload):
    folder = export(pgflt, "--", workload("anon"))
    whole = pgflt.trace("-i", folder)
    metadata = folder / "metadata"
    metadata.write_text(re.sub(r'(pgflt_catalog_0 = ".{40})..', r"\1", metadata.read_text()))
    bare = pgflt.trace("-i", folder)
    assert "have no names" in bare.result.stderr
    for field in ("address", "duration_ns", "type", "tid", "comm"):
        assert bare.count_by(field) == whole.count_by(field)


@counts_live_faults
@needs_feature("ctf")
@needs_feature("elf")
def test_only_an_earlier_export_is_replaced(pgflt, workload):
    export(pgflt, "--", workload("anon"), 500)
    folder = export(pgflt, "--", workload("anon"), 20)
    assert sum(event["function"] == "write_pages" for event in babeltrace(folder)[0]) == 20
    said = pgflt.run("export", "--format", "ctf", "-i", folder, "-o", folder, status=125).stderr
    assert "would replace the input" in said
    (pgflt.folder / "mine").mkdir()
    (pgflt.folder / "mine/metadata").write_text("notes")
    said = pgflt.run("export", "--format", "ctf", "-i", folder, "-o", "mine", status=125).stderr
    assert "not empty" in said
    assert (pgflt.folder / "mine/metadata").read_text() == "notes"
    assert len(pgflt.trace("-i", folder).where(function="write_pages")) == 20


@pytest.mark.parametrize("name", ["link", "link/"])
def test_another_users_link_is_not_followed(root, name):
    (root.folder / "victim").mkdir()
    (root.folder / "link").symlink_to("victim")
    os.lchown(root.folder / "link", NOBODY, NOBODY)
    root.run("export", "--format", "ctf", "-o", name, "--", "true", status=125)
    assert not list((root.folder / "victim").iterdir())


@counts_live_faults
@needs_feature("ctf")
@needs_feature("elf")
@heavy("a daemon")
def test_it_merges_with_a_real_lttng_session_in_order(root, workload):
    # In namespaces of its own, the session can reach no other daemon, and ends with the script.
    root.run_program("unshare", "--mount", "--net", "--pid", "--mount-proc", "--kill-child",
                     "sh", "-ec", f"""
        mount -t tmpfs tmpfs /run
        mount -t tmpfs tmpfs /dev/shm
        export LTTNG_HOME=$PWD LTTNG_UST_REGISTER_TIMEOUT=-1
        nobody="setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
        $nobody lttng-sessiond --daemonize --no-kernel
        lttng="$nobody lttng --no-sessiond"
        $lttng create milestones --output "$PWD/session"
        $lttng enable-event --userspace 'lttng_ust_tracef:*'
        $lttng start
        {root.binary} record -- $nobody {workload("milestones", "-llttng-ust")} 50
        $lttng destroy
    """)
    said = root.run("report", "-i", "session", status=125).stderr
    assert "lttng enable-event --kernel x86_exceptions_page_fault_user" in said
    export(root, name="session/faults")
    events, _ = babeltrace(root.folder / "session")
    story = [event.get("msg", "fault") for event in events
             if "msg" in event or event["function"] == "touch_between"]
    assert story == [line for i in range(50) for line in (f"before {i}", "fault", f"after {i}")]
    assert len(root.trace("-i", "session").where(function="touch_between")) == 50
