"""doctor with no input, against what pgflt and the kernel then do; and the x86 tracepoints."""
import json

import pytest

from harness import NOBODY, ON_X86, counts_live_faults, need_program, needs_feature


def checks(runner, *wrapper, **options):
    result = runner.run_program(*wrapper, runner.binary, "doctor", "--format", "json", **options)
    assert result.stderr == ""
    return {check["id"]: check for check in json.loads(result.stdout)["checks"]}


def unshare(root, *flags):
    if root.run_program("unshare", *flags, "true", status=None).returncode:
        pytest.skip("this machine refuses: unshare " + " ".join(flags))
    return ("unshare", *flags)


@needs_feature("elf")
def test_its_answers_are_what_the_commands_then_do(anyone, workload):
    said = checks(anyone)
    for name, words in (("fault-events", []), ("syscalls", ["--syscalls"]),
                        ("bpf", ["--engine", "bpf"])):
        status = anyone.run("trace", *words, "--", "true", status=None).returncode
        assert said[name]["available"] == (status == 0), name
    trace = anyone.trace("--access", "--", workload("kinds"))
    for name, fields in (("kernel-faults", {"mode": "kernel"}),
                         ("physical-addresses", {"kind": "cow-reuse"})):
        assert said[name]["available"] == bool(trace.where(**fields)), name
    # Without root, the instruction tells this read.
    assert said["x86-tracepoints"]["available"] == (
        "needs root" not in trace.result.stderr and
        bool(trace.where(function="read_cold_file", access="read")))
    addresses = anyone.run_program("grep", "-m1", " _stext", "/proc/kallsyms").stdout
    assert said["kernel-symbols"]["available"] == bool(int(addresses.split()[0], 16))


def test_a_user_learns_what_is_lost_and_the_fix(user):
    said = checks(user)
    assert said["kernel-faults"]["available"] is said["whole-machine"]["available"] is False
    assert "read()" in said["kernel-faults"]["lost"]
    assert "sudo sysctl kernel.perf_event_paranoid=1" in said["kernel-faults"]["fix"]
    assert "sudo sysctl kernel.perf_event_paranoid=0" in said["whole-machine"]["fix"]
    text = user.run("doctor").stdout
    for name, check in said.items():
        assert f"\n{'yes' if check['available'] else 'no':4} {name} " in text
        assert check["available"] or check["lost"] in " ".join(text.split())


def test_a_containers_filter_is_named_and_the_rest_is_not_guessed(pgflt, workload):
    said = checks(pgflt, workload("without_perf"))
    assert said["fault-events"]["available"] is said["seccomp"]["available"] is False
    assert "seccomp filter blocks perf_event_open" in said["fault-events"]["detail"]
    assert said["fault-events"]["fix"] == said["seccomp"]["fix"] is not None
    assert said["durations"]["available"] is None


def test_a_small_allowance_of_locked_memory_is_found(root, user):
    # A user's tracers share one allowance, so this user is one that nothing else runs as.
    said = checks(root, "prlimit", "--memlock=0", "setpriv", f"--reuid={NOBODY - 100}")
    assert said["locked-memory"]["available"] is False
    assert "perf_event_mlock_kb" in said["locked-memory"]["fix"]


@pytest.mark.parametrize("name, flags", [
    ("pid-namespace", ["--pid", "--fork", "--mount-proc"]),
    ("user-namespace", ["--map-root-user"]),
    ("time-namespace", ["--time", "--fork", "--monotonic", "1000"])])
def test_namespaces_are_found(root, name, flags):
    said = checks(root, *unshare(root, *flags))
    assert said[name]["available"] is False and said[name]["fix"]


def test_it_leaves_no_mount_behind(root):
    with open("/proc/mounts") as mounts:
        before = mounts.read().count(" tracefs ")
    checks(root)
    with open("/proc/mounts") as mounts:
        assert mounts.read().count(" tracefs ") == before


@counts_live_faults
@ON_X86
def test_the_x86_tracepoints_count_what_the_software_events_do(root, workload):
    need_program("perf")
    # perf mounts tracefs and leaves it so, hence the namespace.
    trace = root.trace("--", *unshare(root, "--mount"), "perf", "stat", "-x,", "-o", "counts", "-e",
                       "exceptions:page_fault_user,exceptions:page_fault_kernel,page-faults:u,"
                       "page-faults:k,minor-faults:u,major-faults:u", workload("kinds"))
    rows = [line.split(",") for line in (root.folder / "counts").read_text().splitlines()]
    count = {row[2]: int(row[0]) for row in rows if len(row) > 2}
    assert count["exceptions:page_fault_user"] == count["page-faults:u"] == len(
        trace.where(comm="kinds", mode="user"))
    assert count["exceptions:page_fault_kernel"] >= count["page-faults:k"] >= 64
    assert count["page-faults:u"] - count["minor-faults:u"] - count["major-faults:u"] == len(
        trace.where(comm="kinds", mode="user", type="unfinished")) == 10


def with_mock_coresight(runner, sinks, *words):
    """Runs a command that sees a cs_etm of the software events' type, which every kernel has."""
    pmu = runner.folder / "devices/cs_etm"
    (pmu / "sinks").mkdir(parents=True, exist_ok=True)
    (pmu / "type").write_text("1\n")
    for sink in sinks:
        (pmu / "sinks" / sink).touch()
    return (*unshare(runner, "--mount"), "sh", "-ec",
            'mount --bind devices /sys/bus/event_source/devices; exec "$@"', "sh", *words)


@pytest.mark.parametrize("sinks, chosen", [
    (["tmc_etf0", "tmc_etr0", "tmc_etr1"], "@tmc_etr0"), (["tmc_etf0", "tmc_etf1"], "@tmc_etf0"),
    (["tmc_etr0", "trbe2", "trbe10"], "")])
def test_coresights_sinks_are_listed_with_the_perf_command(root, sinks, chosen):
    said = checks(root, *with_mock_coresight(root, sinks))["coresight"]
    assert said["available"] and said["detail"].endswith("sinks: " + " ".join(sinks))
    assert said["command"] == (f"sudo perf record --kcore -e cs_etm/{chosen}/uk "
                               "--per-thread --tid TID")


def test_a_user_who_cant_use_coresight_still_gets_the_sinks(root, user):
    text = root.run_program(*with_mock_coresight(
        root, ["tmc_etr0"], "setpriv", f"--reuid={NOBODY}", root.binary, "doctor")).stdout
    assert "\nno   coresight " in text and "(sinks: tmc_etr0)" in " ".join(text.split())
    assert "use:  sudo perf record --kcore -e cs_etm/@tmc_etr0/uk --per-thread --tid TID\n" in text


def test_coresight_is_of_no_use_without_a_sink(root):
    said = checks(root, *with_mock_coresight(root, []))["coresight"]
    assert (said["available"], said["command"]) == (False, None) and "modprobe" in said["fix"]
