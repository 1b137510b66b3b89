"""`path` by function_graph: in an instance on Linux 6.12, and at the top level on 6.1."""
import json
import re

import pytest

from call_trees import check_times, faults_in, functions, walk
from harness import counts_live_faults, parse_lines

TOP_LEVEL_AND_INSTANCE = pytest.mark.guests("arm64-6.1", "arm64-6.12-16k")
HELPERS = """
    T=/sys/kernel/tracing
    settings() {
        (cd $T; ls instances; grep -H '' current_tracer tracing_on trace_clock set_ftrace_pid \\
            set_graph_function options/function-fork buffer_size_kb || true)
    }
    # Any tracer makes the kernel's buffer grow to its full size for good.
    mount_tracefs() { mount -t tracefs none $T; echo 512 >$T/buffer_size_kb; }
    # start_target COMMAND...: sets $target to what `paths` prints. `go` lets it run.
    start_target() {
        mkfifo gate
        "$@" <gate >said &
        exec 3>gate
        await_text ready said
        target=$(head -n 1 said)
    }
    go() { echo >&3; }
    start_path() {
        pgflt path "$@" 2>remarks & tracer=$!
        until grep -qs tracing remarks; do
            kill -0 $tracer || { cat remarks >&2; exit 1; }
            sleep 0.1
        done
    }
"""


def run(guest, script, **options):
    return guest.run(HELPERS + script, workloads=["paths", "anon"], **options)


def check_paths(output, function, known, foreign):
    assert len(faults_in(output, function)) == 4
    for fault in faults_in(output, function):
        assert known & functions(fault), function
        assert not foreign & functions(fault), function
        assert "handle_mm_fault" in functions(fault) and not fault["calls_missing"]
        check_times(fault)


def check_worker(output):
    assert (output["engine"], output["partial"]) == ("function_graph", False)
    check_paths(output, "new_page", {"do_anonymous_page", "page_add_new_anon_rmap",
                                     "folio_add_new_anon_rmap"}, {"do_wp_page", "do_swap_page"})
    check_paths(output, "copied_page", {"do_wp_page"}, {"do_anonymous_page", "do_swap_page"})


@counts_live_faults
def test_each_kind_of_fault_shows_its_own_functions(guest):
    result = run(guest, """
        echo 1 >/sys/block/zram0/reset
        echo 16M >/sys/block/zram0/disksize
        mkswap /dev/zram0 && swapon /dev/zram0
        start_target paths swap
        start_path -t $target --format json -o out
        go
        wait $tracer
        grep -c tracefs /proc/mounts || true
    """, modules=["zsmalloc", "lzo-rle", "lz4", "zram"])
    output = json.loads(result.text("out"))
    check_worker(output)
    check_paths(output, "swapped_page", {"do_swap_page"}, {"do_anonymous_page", "do_wp_page"})
    assert {fault["tid"] for fault in output["faults"]} == {int(result.text("said").split()[0])}
    for fault in output["faults"]:
        assert "shmem_fault" not in functions(fault)
        assert not {"scheduler_tick", "sched_tick", "hrtimer_interrupt"} & functions(fault)
        assert all(call.get("interrupt", False) == (call["function"] == "[interrupt]")
                   for call in walk(fault["calls"]))
    assert result.stdout.split()[-1] == "0"


@TOP_LEVEL_AND_INSTANCE
def test_settings_are_put_back_on_exit_on_a_signal_and_after_a_kill(guest):
    result = run(guest, """
        mount_tracefs
        echo global >$T/trace_clock
        settings >before
        pgflt path -s -o summary anon 20
        settings >after_exit
        start_target paths
        start_path -t $target -o out
        settings >during
        kill -TERM $tracer; wait $tracer
        settings >after_signal
        rm remarks
        start_path -t $target -o out
        kill -KILL $tracer; wait $tracer || true
        pgflt path -s -o out true 2>recovery
        settings >after_kill
        echo local >$T/trace_clock
    """)
    for name in ("after_exit", "after_signal", "after_kill"):
        assert result.text(name) == result.text("before"), name
    assert ("current_tracer:nop" in result.text("during")) == ("6.12" in guest.name)
    assert "put back" in result.text("recovery")
    assert "* do_mem_abort" in result.text("summary")


@pytest.mark.guests("arm64-6.1")
def test_settings_are_put_back_however_it_is_stopped(guest):
    result = run(guest, """
        mount_tracefs
        settings >before
        start_target paths
        for signal in INT HUP; do
            start_path -t $target -o out
            kill -$signal $tracer; wait $tracer
            settings >after_$signal
            rm remarks
        done
        pgflt path -o - anon 20 | true
        settings >after_PIPE
        status_of said pgflt path -o /dev/full anon 5
        settings >after_failing
    """)
    for name in ("INT", "HUP", "PIPE", "failing"):
        assert result.text(f"after_{name}") == result.text("before"), name


@counts_live_faults
@pytest.mark.guests("arm64-6.1")
@pytest.mark.parametrize("target", ["-p $process", "-G /mine"])
def test_each_thread_of_a_target_has_its_own_paths(guest, target):
    result = run(guest, f"""
        set_online 1 1
        # The kernel gives cgroups their perf_event state only once some controller is enabled.
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir -p /sys/fs/cgroup/mine
        start_target sh -c 'echo $$ >/sys/fs/cgroup/mine/cgroup.procs; exec paths'
        process=$!
        start_path {target} --filter 'function ~ "*_page"' --format json -o out
        go
        wait $process
        kill -INT $tracer || true
        wait $tracer
    """)
    output = json.loads(result.text("out"))
    check_worker(output)
    check_paths(output, "sibling_page", {"shmem_fault"}, {"do_anonymous_page"})


@counts_live_faults
@pytest.mark.guests("armhf-6.1")
def test_text_and_folded_stacks_of_chosen_faults(guest):
    result = run(guest, """
        chosen() { pgflt path --filter 'function == write_pages' "$@" anon 5; }
        chosen --max-events 2 --depth 3 -o text
        chosen --format folded -o folded
    """)
    text = result.text("text")
    assert text.startswith("Method: function_graph") and len(parse_lines(text)) == 2
    calls = re.findall(r"^ +[\d.]+ [mun]?s  ( *)(\S+)$", text, re.M)
    assert calls.count(("", "do_DataAbort")) == 2
    assert {indent for indent, _ in calls} == {"", "  ", "    "}
    assert re.search(r"^\w+;do_DataAbort;.*;handle_mm_fault;\S+ [1-9]\d*$", result.text("folded"),
                     re.M)


@pytest.mark.guests("arm64-6.1")
def test_function_tracers_that_are_switched_off_are_not_used(guest):
    result = run(guest, """
        trap "sysctl -qw kernel.ftrace_enabled=1" EXIT
        sysctl -qw kernel.ftrace_enabled=0
        pgflt path --format json -o out anon 5
        status_of said pgflt path --method function_graph anon 5
        pgflt doctor >doctor
    """)
    assert json.loads(result.text("out"))["engine"] == "tracepoints"
    assert result.stdout == "125\n"
    for name in ("said", "doctor"):
        assert "sudo sysctl kernel.ftrace_enabled=1" in result.text(name)


@pytest.mark.guests("armhf-6.1")
def test_hidden_kernel_symbols_are_refused_with_the_reason(guest):
    result = run(guest, """
        trap "sysctl -qw kernel.kptr_restrict=0" EXIT
        sysctl -qw kernel.kptr_restrict=2
        status_of said pgflt path touch ran
    """)
    assert result.stdout == "125\n" and "kptr_restrict" in result.text("said")
    assert not (result.folder / "ran").exists()


@TOP_LEVEL_AND_INSTANCE
def test_another_user_of_ftrace_is_left_alone(guest):
    result = run(guest, """
        mount_tracefs
        echo sched:sched_process_exec >$T/set_event
        settings >before
        status_of said pgflt path --format json -o out anon 5
        settings >after
        grep -q pgflt $T/trace
        echo >$T/set_event; echo >$T/trace
    """)
    assert result.text("after") == result.text("before")
    if "6.12" in guest.name:
        assert len(faults_in(json.loads(result.text("out")), "write_pages")) == 5
    else:
        assert result.stdout == "125\n" and "someone else is using ftrace" in result.text("said")


@counts_live_faults
@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_pid_namespaces(guest):
    result = run(guest, """
        echo | pgflt path --format json -o target_inside unshare -pf paths
        echo | unshare -pf --mount-proc pgflt path --format json -o both_inside paths
    """)
    for name in ("target_inside", "both_inside"):
        output = json.loads(result.text(name))
        check_worker(output)
        check_paths(output, "sibling_page", {"shmem_fault"}, {"do_anonymous_page"})


# With Debian's armhf kernel, most tracepoints' call chains don't reach the fault's entry.
@pytest.mark.guests("arm64-6.1", "arm64-6.12-16k", "amd64-6.1")
def test_tracepoints_give_part_of_the_path(guest):
    result = run(guest, "pgflt path --method tracepoints --format json -o out anon 8")
    faults = faults_in(json.loads(result.text("out")), "write_pages")
    assert [{"handle_mm_fault", "kmem:mm_page_alloc"} <= functions(fault)
            for fault in faults] == [True] * 8
