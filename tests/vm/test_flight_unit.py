"""The flight recorder's unit, under a real systemd, beside the service that it follows."""
import platform
import re
import shutil
import subprocess
import tarfile

import pytest

from harness import BINARY, PROJECT

SHOP = """[Service]
User=65534
ExecStart=/bin/sh -c 'until [ -e /go ]; do /bin/sleep 0.1; done; exec /slow stay <>/fifo'
"""
BOOT = """
    echo 3 >/proc/sys/kernel/perf_event_paranoid
    # systemd does this when it has the whole machine. perf_event needs some controller on.
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    export name=recorder$$
    mkdir /tmp/$name /sys/fs/cgroup/$name
    mount -t tmpfs -o mode=755 none /tmp/$name
    tar -x -f root.tar -C /tmp/$name
    rm root.tar
    job=$PWD
    cd /tmp/$name
    units=etc/systemd/system
    mkdir -p bin proc sys dev run tmp var/tmp $units/service.d
    cp $(which slow) .
    cp $(which busybox) bin/sh
    ln bin/sh bin/sleep
    mkfifo -m 666 fifo
    echo [Unit] | tee $units/sysinit.target $units/basic.target >$units/shutdown.target
    printf '[Service]\\nStandardOutput=append:/log\\n' >$units/service.d/test.conf
    # This systemd's cgroups begin below the machine's root.
    sed -i "s|-G system|-G $name/system|" $units/pgflt-record@.service
    mount -o rbind /sys sys
    mount --make-rprivate sys
    mount -t tracefs none sys/kernel/tracing
    mount -o rbind /dev dev
    unshare -p -f -m sh -ec 'echo $$ >/sys/fs/cgroup/$name/cgroup.procs; mount --move . /
        container=other exec /bin/chroot . /usr/lib/systemd/systemd --log-target=console \\
            --unit=pgflt-record@shop.service' &
    await_text pgflt: log
    cat log
    grep -q 'pgflt: tracing' log
    touch go
    await_text ready log
    # An emulated machine may have stalled before, and then this dump comes at the stop.
    killall pgflt
    await_text '; wrote' log
    pgflt trace --format jsonl -o $job/out -i $(ls var/lib/pgflt/shop/dump.* | tail -1)
    cp log $job
"""


@pytest.fixture
def systemd_root(tmp_path):
    """A tar file of this machine's systemd and pgflt, with their libraries and both units."""
    systemd = shutil.which("systemd", path="/usr/lib/systemd")
    if platform.machine() != "x86_64" or not systemd:
        pytest.skip("needs an x86-64 machine with systemd, to copy into the guest")
    template = (PROJECT / "packaging/pgflt-record@.service.in").read_text()
    (tmp_path / "pgflt-record@.service").write_text(template.replace("@BINDIR@", "/usr/bin"))
    (tmp_path / "shop.service").write_text(SHOP)
    # Later versions start services through a second program.
    executor = shutil.which("systemd-executor", path="/usr/lib/systemd")
    libraries = [f"/usr/lib/x86_64-linux-gnu/lib{name}.so.1" for name in ("bpf", "dw")]
    programs = [systemd, *libraries, *filter(None, [executor])]
    listed = subprocess.check_output(["ldd", BINARY, *programs], text=True)
    with tarfile.open(tmp_path / "root.tar", "w", dereference=True) as archive:
        for path in {*programs, *re.findall(r"(/\S+) \(0x", listed)}:
            archive.add(path)
        archive.add(BINARY, "usr/bin/pgflt")
        for unit in tmp_path.glob("*.service"):
            archive.add(unit, f"etc/systemd/system/{unit.name}")
    return tmp_path / "root.tar"


@pytest.mark.guests("amd64-6.1")
def test_it_catches_another_users_stall_with_its_names(guest, systemd_root):
    result = guest.run(BOOT, workloads=["slow"], files=[systemd_root])
    stalled, = result.trace("out").where(function="wait_for_page")
    assert stalled["duration_ns"] >= 20e6 and stalled["comm"] == "slow"
    assert "warning" not in result.text("log")
