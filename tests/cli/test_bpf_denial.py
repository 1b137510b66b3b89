"""When BPF is refused, the blame goes where it belongs, and the unit refuses nothing needed."""
import re
import shutil
import subprocess

import pytest

from engines import need_bpf
from harness import PROJECT, heavy

METRICS = ("metrics", "--textfile", "a.prom", "--engine", "bpf", "--", "true")


def refusal(root, *wrapper):
    need_bpf(root)
    said = root.run_program(*wrapper, root.binary, *METRICS, status=125).stderr
    assert "needs root" not in said and "run as root" not in said
    return said


def test_a_seccomp_filter_is_named(root, workload):
    said = refusal(root, workload("without_perf", "-DBLOCKED=SYS_bpf"))
    assert "a seccomp filter blocks bpf" in said


def test_root_is_told_what_it_lacks(root, user):
    # Debian's level of 3 refuses all tracing without CAP_SYS_ADMIN, and `user` skips there.
    assert "this root lacks CAP_BPF" in refusal(root, "setpriv", "--bounding-set=-bpf,-sys_admin")


def test_a_user_namespace_is_named(root):
    if subprocess.run(["unshare", "-r", "true"]).returncode:
        pytest.skip("needs user namespaces")
    assert "in a user namespace" in refusal(root, "unshare", "-r")


def calls_in(name):
    if not name.startswith("@"):
        return {name}
    listed = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True)
    return set().union(*map(calls_in, re.findall(r"^ +(@?[\w-]+)$", listed, re.M)))


@heavy("systemd")
def test_the_unit_allows_each_call_that_metrics_makes(root):
    if not shutil.which("systemd-analyze") or not shutil.which("strace"):
        pytest.skip("needs systemd and strace")
    need_bpf(root)
    allowed = set()
    unit = (PROJECT / "packaging/pgflt-metrics.service.in").read_text()
    for denies, names in re.findall(r"^SystemCallFilter=(~?)(.*)", unit, re.M):
        calls = set().union(*map(calls_in, names.split()))
        allowed = allowed - calls if denies else allowed | calls
    target = root.start_program("cat")
    root.run_program("strace", "-f", "-o", "calls", root.binary, *METRICS[:-2], "-p", target.pid,
                     "--for", "200ms", env={"ASAN_OPTIONS": "detect_leaks=0"})
    made = set(re.findall(r"^\d+ +(\w+)\(", (root.folder / "calls").read_text(), re.M))
    # From 1.4 on, libbpf makes a memfd for each map, so this holds whichever is installed.
    assert "bpf" in made and not (made | {"memfd_create"}) - allowed
