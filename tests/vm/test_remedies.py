"""Each remedy for a refusal is applied as it was printed, and must then be enough."""
import json
import re

import pytest

OLD_AND_NEW = pytest.mark.guests("amd64-5.10", "amd64-6.1")
# The guest has no sudo, and its scripts are root's already.
SETTING = """
    sudo() {{ SUDO_USER=user "$@"; }}
    echo {level} >/proc/sys/kernel/perf_event_paranoid
    chmod 777 .
    su other -c 'exec sleep 1000' &
    until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.1; done
    echo $! >other
"""
OWN = "trace -q -o /dev/null -- true"
MACHINE = "trace -q -o /dev/null -a -- true"
OTHERS = "trace -q -o /dev/null -p $(cat other) -- true"
OTHER_USER = "trace -q -o /dev/null -u other -- true"
SYSCALLS = "trace -q -o /dev/null --syscalls -- true"
BPF = "trace -q -o /dev/null --engine bpf -- true"
KERNEL = "record -q -o /dev/null --all-kernel -- true"
PERFMON = "--cap-add PERFMON"
UNCONFINED = "--security-opt seccomp=unconfined"


def run(guest, level, script, **options):
    return guest.run(SETTING.format(level=level) + script, workloads=["contained"], **options)


def remedies_in(said):
    """Without the labels before them, or the remarks in brackets after them."""
    lines = [line.strip() for line in said.splitlines()[1:] if "--engine perf" not in line]
    return [re.sub(r"^(either|or): +(on the host: )?| +\(.*\)$", "", line) for line in lines]


def applied(remedy, launcher, words):
    """A script that follows the remedy."""
    if "sysctl" in remedy:
        return f"{remedy}\n{launcher} pgflt {words}"
    if remedy.startswith("sudo "):
        return re.sub(r"-p \d+", "-p $(cat other)", remedy)
    assert remedy.startswith("start the container with ")
    return f"{launcher} {remedy.split('with ')[1]} pgflt {words}"


def check_remedies(guest, level, launcher, words, cause, count):
    said = run(guest, level, f"{launcher} pgflt {words}", status=125).stderr
    assert cause in said.splitlines()[0]
    assert len(remedies_in(said)) == count, said
    for remedy in remedies_in(said):
        assert remedy.split("with ")[-1] not in launcher
        run(guest, level, applied(remedy, launcher, words))


@OLD_AND_NEW
@pytest.mark.parametrize("level, launcher, words, cause, count", [
    (3, "as_user", OWN, "paranoid is 3", 2),
    (3, "as_user", MACHINE, "paranoid is 3", 2),
    (3, "as_user", OTHERS, "paranoid is 3", 1),
    (3, "as_user", SYSCALLS, "paranoid is 3", 1),
    (3, "as_user", KERNEL, "paranoid is 3", 2),
    (2, "as_user", KERNEL, "kernel mode are hidden", 2),
    (2, "as_user", OTHER_USER, "another user's", 1),
    (3, f"contained {PERFMON}", MACHINE, "CAP_PERFMON isn't enough", 2),
    (3, "contained", OWN, "seccomp", 1),
    (3, "contained --user 1000", OWN, "seccomp", 1),
    (2, "contained", MACHINE, "seccomp", 1),
    (2, "contained --user 1000", OWN, "seccomp", 1),
    (2, "contained", SYSCALLS, "seccomp", 1),
    (2, "contained", OTHERS, "seccomp", 1),
    (2, f"contained {UNCONFINED}", MACHINE, "this root lacks CAP_PERFMON", 2),
    (2, f"contained {PERFMON}", SYSCALLS, "tracefs isn't mounted", 1),
    (2, f"contained {PERFMON}", "path -q -o /dev/null -- true", "tracefs isn't mounted", 1),
    (2, f"contained {PERFMON} --security-opt seccomp=old-docker", OWN, "seccomp", 1),
    (2, "contained --cap-add SYS_ADMIN --security-opt seccomp=old-podman", OWN, "seccomp", 1),
    (2, f"contained {PERFMON} --cap-add SYS_ADMIN --security-opt seccomp=strict", OWN, "seccomp",
     1),
])
def test_each_remedy_is_enough(guest, level, launcher, words, cause, count):
    check_remedies(guest, level, launcher, words, cause, count)


@pytest.mark.guests("amd64-6.1")
@pytest.mark.parametrize("launcher, words, cause", [
    ("contained", BPF, "seccomp"),
    (f"contained {PERFMON}", BPF, "this root lacks CAP_BPF"),
    (f"contained {PERFMON}", BPF.replace(" -- ", " --syscalls -- "), "this root lacks CAP_BPF")])
def test_each_remedy_is_enough_for_bpf(guest, launcher, words, cause):
    check_remedies(guest, 2, launcher, words, cause, 1)


@pytest.mark.guests("amd64-5.10")
def test_no_right_is_offered_for_bpf_on_a_kernel_that_cannot_load_it(guest):
    said = run(guest, 2, f"as_user pgflt {BPF}", status=125).stderr
    assert "need Linux 5.12" in said and "sudo" not in said


@OLD_AND_NEW
def test_the_root_of_a_user_namespace_is_given_no_capability(guest):
    said = run(guest, 3, f"unshare -r pgflt {MACHINE}", status=125).stderr
    assert "user namespace" in said and "CAP_" not in said and "--cap-add" not in said
    assert remedies_in(said)[0] == "run pgflt as root, outside this user namespace"
    run(guest, 3, applied(remedies_in(said)[1], "unshare -r", MACHINE))


@OLD_AND_NEW
def test_doctors_fixes_for_a_container_leave_nothing_refused(guest):
    launcher = "contained"
    for _ in range(3):
        said = run(guest, 3, f"{launcher} pgflt doctor --format json").stdout
        checks = json.loads(said)["checks"]
        options = re.findall(r"the container with (.*)", "\n".join(
            check["fix"] or "" for check in checks))
        if not options:
            break
        launcher += " " + options[0]
    assert launcher == f"contained {PERFMON} --cap-add SYS_ADMIN --cap-add SYSLOG"
    assert {"kernel-faults", "whole-machine", "syscalls", "kernel-symbols", "function-graph"} <= {
        check["id"] for check in checks if check["available"]}
