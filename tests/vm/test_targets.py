"""The targets and privileges that need a whole machine: -a, -C, -u, CPUs and paranoia levels."""
import pytest
from harness import counts_live_faults

TRACE = "pgflt trace --format jsonl"


def pages_written(trace, field):
    return trace.count_by(field, function="write_pages")


def test_the_whole_machine_has_old_and_new_processes(guest):
    result = guest.run(f"""
        mkfifo go
        anon 100 wait 0<>go >ready & old=$!
        await_text ready ready
        {TRACE} -o out -a 2>said & tracer=$!
        await_text tracing said
        echo >go
        anon 200 & new=$!
        wait $old $new
        kill -INT $tracer
        wait $tracer
        echo $old $new $tracer
    """, workloads=["anon"])
    old, new, tracer = map(int, result.stdout.split())
    trace = result.trace("out")
    assert pages_written(trace, "pid") == {old: 100, new: 200}
    assert not trace.where(pid=tracer)
    assert trace.totals["lost"] == 0


@pytest.mark.guests("armhf-6.1")
def test_a_command_only_sets_how_long_the_machine_is_traced(guest):
    result = guest.run(f"""
        mkfifo go done
        (read line <go; anon 70; echo >done) &
        status_of said {TRACE} -o out -a -- sh -c 'echo >go; read line <done; anon 30; exit 3'
    """, workloads=["anon"])
    assert result.stdout == "3\n"
    assert sorted(pages_written(result.trace("out"), "pid").values()) == [30, 70]


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_chosen_cpus_have_only_their_own_faults(guest):
    result = guest.run(f"""
        set_online 1 1
        for cpus in 0 1 0-1; do
            {TRACE} -o out$cpus -C $cpus -- sh -c 'taskset 1 anon 100; taskset 2 anon 200'
        done
    """, workloads=["anon"])
    for cpus, expected in (("0", {0: 100}), ("1", {1: 200}), ("0-1", {0: 100, 1: 200})):
        trace = result.trace("out" + cpus)
        assert pages_written(trace, "cpu") == expected
        assert set(trace.count_by("cpu")) == set(expected)
        assert trace.totals["kernel_count"] is None


@pytest.mark.guests("arm64-6.12-16k")
def test_a_mapping_made_on_another_cpu_has_its_name(guest):
    trace = guest.run(f"""
        set_online 1 1
        mkfifo go
        {TRACE} -o out -C 1 -- taskset 1 sh -ec '
            anon 100 wait 0<>go >ready &
            until grep -qs ready ready; do sleep 0.1; done
            taskset -p 2 $!
            echo >go
            wait'
    """, workloads=["anon"]).trace("out")
    assert pages_written(trace, "region") == {"[anon]": 100}


def test_two_cpus_pair_every_fault(guest):
    trace = guest.run(f"""
        set_online 1 1
        {TRACE} -o out -- sh -c 'taskset 1 anon 1000 & taskset 2 anon 1000 & storm 4000 4; wait'
    """, workloads=["anon", "storm"]).trace("out")
    assert pages_written(trace, "cpu") == {0: 1000, 1: 1000}
    storm = trace.where(function="storm_pages", type="minor")
    assert len(storm) == 4000
    assert all(fault["duration_ns"] > 0 for fault in storm)
    assert trace.totals["lost"] == 0


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
def test_a_user_has_old_and_new_processes_and_nobody_elses(guest):
    result = guest.run(f"""
        mkfifo -m 666 go
        as_user sh -c 'anon 100 wait; anon 150' 0<>go >ready & old=$!
        await_text ready ready
        {TRACE} --run-as user -o out -u user 2>said & tracer=$!
        await_text tracing said
        anon 999
        echo >go
        wait $old
        # A newcomer waits until the tracer has found it.
        as_user sh -c '
            printf newcomer >/proc/self/comm
            until grep -qs "comm.:.newcomer" out; do sleep 0.1; done
            anon 200'
        # An orphan has inherited the events, and is then found as if it were new.
        as_user sh -c '
            printf parent >/proc/self/comm
            until grep -qs "comm.:.parent" out; do sleep 0.1; done
            (sleep 1; anon 250; echo >go) &'
        read line <go
        kill -INT $tracer
        wait $tracer
    """, workloads=["anon"])
    assert sorted(pages_written(result.trace("out"), "pid").values()) == [100, 150, 200, 250]
    assert "becomes this user's" in result.text("said")


@pytest.mark.guests("armhf-6.1")
def test_an_offline_cpu_is_refused_by_name(guest):
    result = guest.run("status_of said pgflt trace -C 1 -- touch ran")
    assert result.stdout == "125\n"
    assert "CPU 1 is not online" in result.text("said")
    assert not (result.folder / "ran").exists()


@pytest.mark.guests("arm64-6.1")
@pytest.mark.parametrize("target", ["", "-a"])
def test_cpus_need_not_be_numbered_from_zero(guest, target):
    trace = guest.run(f"""
        set_online 1 1
        set_online 0 0
        {TRACE} -o out {target} -- anon 100
    """, workloads=["anon"]).trace("out")
    assert pages_written(trace, "cpu") == {1: 100}


@pytest.mark.guests("arm64-6.1", "amd64-6.1")
@pytest.mark.parametrize("target", ["", "-a"])
def test_a_cpu_that_comes_online_meanwhile_is_no_silent_gap(guest, target):
    result = guest.run(f"""
        {TRACE} -o out {target} 2>said -- sh -ec '
            anon 100
            echo 1 >/sys/devices/system/cpu/cpu1/online
            taskset 2 anon 200'
    """, workloads=["anon"])
    assert pages_written(result.trace("out"), "cpu") == {0: 100}
    assert "CPU 1 came online" in result.text("said")


@pytest.mark.guests("arm64-6.1")
def test_a_cpu_that_goes_offline_meanwhile_costs_the_others_nothing(guest):
    result = guest.run(f"""
        set_online 1 1
        {TRACE} -o out -a 2>said -- sh -ec '
            taskset 2 anon 200
            echo 0 >/sys/devices/system/cpu/cpu1/online
            anon 100'
    """, workloads=["anon"])
    assert pages_written(result.trace("out"), "cpu") == {0: 100, 1: 200}
    assert "CPU 1 went offline" in result.text("said")


def test_debians_default_refuses_a_user_and_says_what_to_do(guest):
    result = guest.run("status_of said as_user pgflt trace -- touch ran")
    assert result.stdout == "125\n"
    assert "kernel.perf_event_paranoid is 3" in result.text("said")
    assert "sudo sysctl kernel.perf_event_paranoid=2" in result.text("said")
    assert not (result.folder / "ran").exists()


@counts_live_faults
@pytest.mark.guests("arm64-6.12-16k", "amd64-6.1")
@pytest.mark.parametrize("level", [2, 1, 0, -1])
def test_each_paranoia_level_gives_a_user_what_it_allows(guest, level):
    result = guest.run(f"""
        echo {level} >/proc/sys/kernel/perf_event_paranoid
        as_user {TRACE} -o own -- kinds
        status_of said as_user {TRACE} -o all -a -- anon 100
    """, workloads=["kinds", "anon"])
    own = result.trace("own")
    assert own.count_by("type", function="new_anon") == {"minor": 64}
    in_kernel = len(own.where(mode="kernel"))
    assert in_kernel == 0 if level == 2 else in_kernel >= 64
    assert own.totals["untraced"] >= (1064 if level == 2 else 1000)
    if level > 0:
        assert result.stdout == "125\n"
        assert "sudo sysctl kernel.perf_event_paranoid=0" in result.text("said")
    else:
        assert result.stdout == "0\n", result.text("said")
        assert pages_written(result.trace("all"), "comm") == {"anon": 100}
