"""The flight recorder's unit, under a real systemd, beside the service that it follows."""
import pytest

from systemd_root import pack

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
    (tmp_path / "shop.service").write_text(SHOP)
    return pack(tmp_path, "pgflt-record@.service", ["bpf", "dw"])


@pytest.mark.guests("amd64-6.1")
def test_it_catches_another_users_stall_with_its_names(guest, systemd_root):
    result = guest.run(BOOT, workloads=["slow"], files=[systemd_root])
    stalled, = result.trace("out").where(function="wait_for_page")
    assert stalled["duration_ns"] >= 20e6 and stalled["comm"] == "slow"
    assert "warning" not in result.text("log")
