"""The workloads' known answers on both engines, in the guests that have BTF; top and metrics on a
whole machine; and the service under systemd."""
import collections
import json
import re

import pytest

import test_call_stacks
import test_faults
import test_targets
from harness import counts_live_faults
from stack_chains import NO_FRAME_POINTERS, chains_through
from systemd_root import pack
from test_engine_choice import EVIDENCE
from test_kinds import KINDS

GUESTS_WITH_BTF = ("arm64-6.1", "arm64-6.12-16k", "amd64-6.1")
WITH_BTF = pytest.mark.guests(*GUESTS_WITH_BTF)


class OnPerf:
    """A guest whose scripts trace with --engine perf. Unasked, they get BPF."""

    def __init__(self, guest):
        self._guest = guest

    def __getattr__(self, name):
        return getattr(self._guest, name)

    def run(self, script, **options):
        assert "pgflt trace" in script
        on_perf = script.replace("pgflt trace", "pgflt trace --engine perf")
        return self._guest.run(on_perf, **options)


def with_its_retries(test):
    marks = getattr(test, "pytestmark", [])
    return pytest.param(test, marks=[mark for mark in marks if mark.name == "flaky"])


@WITH_BTF
@pytest.mark.parametrize("test", map(with_its_retries, [
    test_faults.test_each_page_faults_once_and_has_a_duration,
    test_faults.test_every_type_of_fault_is_counted,
    test_faults.test_a_blocked_fault_lasts_as_long_as_the_program_waited,
    test_targets.test_the_whole_machine_has_old_and_new_processes,
    test_targets.test_chosen_cpus_have_only_their_own_faults,
    test_call_stacks.test_frame_pointers_on_arm64_run_through_the_kernel,
]), ids=lambda test: test.__name__)
def test_on_perf_too(guest, test):
    test(OnPerf(guest))


def on_both_engines(guest, command, workload, before=""):
    """The same answers from each, for the workload's own functions. Gives BPF's trace."""
    result = guest.run(f"""{before}
        for engine in perf bpf; do
            pgflt trace --engine $engine --format jsonl -o $engine -- {command}
        done
    """, workloads=[workload])
    assert "vaguer" not in result.stderr

    def answers(engine):
        return collections.Counter(
            tuple(fault[field] for field in EVIDENCE)
            for fault in result.trace(engine).where(object=workload)
            if fault["function"] != "main" and fault["access"] != "exec"
            and fault["region"] != "[stack]" and not fault["section"])

    assert answers("bpf") == answers("perf")
    return result.trace("bpf")


@counts_live_faults
@pytest.mark.guests(*GUESTS_WITH_BTF, "arm64-6.1-a72")
def test_both_engines_tell_every_kind(guest):
    trace = on_both_engines(guest, "kinds", "kinds")
    for function in ("new_anon", "read_untouched", "write_after_read", "child_copies"):
        assert trace.count_by("kind", function=function) == {KINDS[function][1]: 64}
        assert trace.count_by("page_size", function=function) == {guest.page_size: 64}


@counts_live_faults
@pytest.mark.parametrize("size", ["contiguous", "block"])
@pytest.mark.guests("arm64-6.1", "arm64-6.12-16k", "amd64-6.1")
def test_both_engines_size_reserved_huge_pages(guest, size):
    if size == "contiguous" and guest.arch != "arm64":
        pytest.skip("only ARM makes a page of contiguous entries")
    size = {"contiguous": {4096: 64 << 10, 16384: 2 << 20},
            "block": {4096: 2 << 20, 16384: 32 << 20}}[size][guest.page_size]
    pool = f"/sys/kernel/mm/hugepages/hugepages-{size >> 10}kB/nr_hugepages"
    trace = on_both_engines(guest, f"unusual_pages hugetlb {size}", "unusual_pages",
                            f"echo 3 >{pool}; trap 'echo 0 >{pool}' EXIT")
    assert trace.count_by("page_size", function="write_reserved") == {size: 2}
    assert trace.count_by("page_size", function="copy_reserved", kind="cow-copy") == {size: 1}


@pytest.mark.guests("amd64-6.1-numa")
def test_five_levels_and_numa_hints(guest):
    result = guest.run("""
        grep -q la57 /proc/cpuinfo
        [ $(cat /proc/sys/kernel/numa_balancing) = 1 ]
        pgflt trace --format jsonl -o bpf -- unusual_pages numa
        pgflt trace --engine perf --format jsonl -o perf -- unusual_pages numa
        pgflt trace --engine perf --access --format jsonl -o access -- unusual_pages numa
    """, workloads=["unusual_pages"])
    for name, kind in ("bpf", "numa"), ("perf", "protection"), ("access", "numa"):
        for function in ("read_hinted", "write_hinted"):
            assert set(result.trace(name).count_by("kind", function=function)) == {kind}, name
    assert result.trace("bpf").count_by("page_size", function="prepare", kind="anon") == {4096: 128}


@counts_live_faults
@WITH_BTF
def test_a_period_leaves_the_totals_exact_and_no_retry_timed_from_its_signal(guest):
    trace = guest.run("pgflt trace -c 13 --format jsonl -o out -- barrier 400 1",
                      workloads=["barrier"]).trace("out")
    completed = trace.where(function="write_guarded", type="minor")
    assert len(completed) >= 20 and not any(fault["blocked_ns"] for fault in completed)
    assert trace.totals["unfinished"] == 400 and 0 <= trace.totals["untraced"] < 20


@pytest.mark.guests("amd64-6.1")
def test_a_page_is_not_called_new_because_its_first_fault_was_left_out(guest):
    def trace(flags):
        return guest.run(f"pgflt trace --engine bpf --format jsonl -o out {flags} -- kinds",
                         workloads=["kinds"]).trace("out")

    # About half of the reads fall short of this, and the writes, which copy, take longer.
    reads = sorted(fault["duration_ns"] for fault in trace("").where(function="read_untouched"))
    assert "anon" not in trace(f"--duration {reads[32] / 1e6:f}").count_by(
        "kind", function="write_after_read")


@WITH_BTF
def test_faults_that_pass_a_threshold_have_dwarf_stacks(guest):
    trace = guest.run("pgflt trace --engine bpf --format jsonl -o out --call-graph dwarf "
                      "--duration 0.000001 -- stacks",
                      workloads=[guest.workload("stacks", *NO_FRAME_POINTERS)]).trace("out")
    assert chains_through(trace, "via_calls") == {("leaf", "middle", "via_calls", "main"): 4}


def count_of(text, command):
    return int(re.search(rf'^pgflt_faults_total.*command="{command}",type="minor"}} (\d+)',
                         text, re.M)[1])


@counts_live_faults
def test_top_and_metrics_watch_the_machine_with_the_best_engine(guest):
    result = guest.run("""
        mkfifo go
        on_demand 0<>go >ready &
        echo 0 >go
        await_text done ready
        pgflt metrics --textfile out.prom 2>metrics.said & metrics=$!
        pgflt top --format jsonl -o top 2>top.said & top=$!
        await_text tracing metrics.said
        await_text tracing top.said
        : >ready
        echo 777 >go
        await_text done ready
        kill $metrics $top
        wait $metrics $top
        status_of refusal pgflt trace --engine bpf -- true
    """, workloads=["on_demand"])
    has_bpf = guest.arch != "armhf" and guest.linux >= (5, 12)
    assert count_of(result.text("out.prom"), "on_demand") == 777
    assert f'engine="{"bpf" if has_bpf else "perf"}"' in result.text("out.prom")
    assert ("using perf's rings" in result.text("top.said")) != has_bpf
    rows = map(json.loads, result.text("top").splitlines())
    assert sum(row["faults"] for row in rows if row.get("comm") == "on_demand") == 777
    assert result.stdout == ("0\n" if has_bpf else "125\n")
    if not has_bpf:
        why = "64-bit ARM alone" if guest.arch == "armhf" else "need Linux 5.1"
        assert why in result.text("refusal") and "libbpf" not in result.text("refusal")


@counts_live_faults
@pytest.mark.guests("arm64-6.1")
def test_top_shows_an_ordinary_user_the_machine_from_proc(guest):
    result = guest.run("""
        mkfifo go
        on_demand 0<>go >ready &
        echo 0 >go
        await_text done ready
        as_user pgflt top --format jsonl -o top 2>said &
        await_text 'come from /proc' said
        echo 777 >go
        until grep -qs '"faults":' top && [ $(grep -c done ready) = 2 ]; do sleep 0.1; done
        killall pgflt
        await_text totals top
    """, workloads=["on_demand"])
    rows = map(json.loads, result.text("top").splitlines())
    assert sum(row["faults"] for row in rows if row.get("comm") == "on_demand") == 777


@pytest.fixture(scope="module")
def systemd_root(tmp_path_factory):
    return pack(tmp_path_factory.mktemp("systemd"), "pgflt-metrics.service", ["bpf"])


BOOT_SYSTEMD = """
    echo {paranoid} >/proc/sys/kernel/perf_event_paranoid
    export name=service$$
    mkdir /tmp/$name
    mount -t tmpfs -o mode=755 none /tmp/$name
    tar -x -f root.tar -C /tmp/$name
    rm root.tar
    job=$PWD
    cd /tmp/$name
    units=etc/systemd/system
    mkdir -p proc sys dev run tmp var/tmp var/lib/prometheus/node-exporter $units/service.d
    echo [Unit] | tee $units/sysinit.target $units/basic.target >$units/shutdown.target
    printf '[Service]\\nStandardOutput=append:/log\\n{change}\\n' >$units/service.d/test.conf
    mount -o rbind /sys sys
    mount -o rbind /dev dev
    mkdir /sys/fs/cgroup/$name
    unshare -p -f -m sh -ec 'echo $$ >/sys/fs/cgroup/$name/cgroup.procs; mount --move . /
        container=other exec /bin/chroot . /usr/lib/systemd/systemd --unit=pgflt-metrics.service \\
            --log-target=console' &
    await_text 'tracing\\|cannot trace' log
    grep -q tracing log || await_text sysctl log
    cp log $job
    grep -q tracing log || exit 0
    # perf's events give no names for what is outside the tracer's pid namespace.
    {enter} anon 4321
    cp /proc/$(pidof pgflt)/status $job
    killall pgflt
    await_text '^pgflt_running.* 0$' var/lib/prometheus/node-exporter/pgflt.prom
    cp var/lib/prometheus/node-exporter/pgflt.prom $job
    stat -c %a var/lib/prometheus/node-exporter/pgflt.prom >$job/mode
"""
WITHOUT_ADMIN = "CapabilityBoundingSet=~CAP_SYS_ADMIN"


@counts_live_faults
@pytest.mark.guests("amd64-6.1", "amd64-5.10")
@pytest.mark.parametrize("paranoid, change", [(3, ""), (2, WITHOUT_ADMIN)])
def test_the_unit_works_under_systemd(guest, systemd_root, paranoid, change):
    engine = "bpf" if guest.linux >= (5, 12) else "perf"
    enter = "nsenter -t $(pidof pgflt) -p" if engine == "perf" else ""
    script = BOOT_SYSTEMD.format(paranoid=paranoid, change=change, enter=enter)
    result = guest.run(script, workloads=["anon"], files=[systemd_root])
    assert "tracing" in result.text("log")
    text = result.text("pgflt.prom")
    assert 4321 <= count_of(text, "anon") < 4500 and f'engine="{engine}",modes="all"' in text
    assert result.text("mode") == "644\n"
    status = dict(re.findall(r"(\w+):\s+(\S+)", result.text("status")))
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert bin(int(status["CapEff"], 16)).count("1") == (3 if change else 4)


@pytest.mark.guests("amd64-6.1")
def test_debians_default_is_why_the_unit_keeps_cap_sys_admin(guest, systemd_root):
    script = BOOT_SYSTEMD.format(paranoid=3, change=WITHOUT_ADMIN, enter="")
    said = guest.run(script, files=[systemd_root]).text("log")
    assert "perf_event_paranoid is 3, at which CAP_PERFMON isn't enough" in said
    # The test above has each of these.
    assert "systemctl edit: CapabilityBoundingSet=CAP_SYS_ADMIN\n" in said
    assert "sudo sysctl kernel.perf_event_paranoid=2\n" in said
