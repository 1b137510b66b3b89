"""Debian's kernels in QEMU, with no network. A guest boots once, and then runs every test's script.

    @pytest.mark.guests("arm64-6.1", "amd64-6.1")       # Without the mark: the usual ones.
    def test_counts(guest):
        result = guest.run("pgflt trace --format jsonl -o out -- anon 64", workloads=["anon"])
        assert len(result.trace("out").where(function="write_pages")) == 64

A script runs as root under `sh -e`, in an empty folder on ext4, and can call what prelude.sh
defines. Its processes, mounts, swap, online CPUs and perf_event_paranoid are undone afterwards.
"""
import dataclasses
import pathlib
import shutil
import subprocess
import textwrap
import time

import builds
import debian
from harness import TESTS, Trace
from initramfs import copy_modules, make_initramfs

# Seconds. On a quiet machine a boot or a script takes about a hundredth of this.
TIMEOUT = 600
# By serial number. Scripts run on the first, and the second takes 2 MB of writes a second.
DISKS = {"disk": 1 << 30, "slow": 32 << 20}

QEMU = {
    "arm64": "qemu-system-aarch64 -accel tcg -M virt",
    "armhf": "qemu-system-arm -accel tcg -M virt,highmem=off",
    # With a thread for each CPU, x86 guests hang at times.
    "amd64": "qemu-system-x86_64 -accel tcg,thread=single -M q35",
}
TWO_NODES = " ".join(f"-object memory-backend-ram,id=m{node},size=512M "
                     f"-numa node,memdev=m{node},cpus={node}" for node in range(2))


@dataclasses.dataclass(frozen=True)
class Machine:
    release: str
    arch: str
    package: str
    cpu: str
    page_size: int = 4096
    on_request: bool = False  # It runs only the tests whose mark names it.
    hardware: str = ""  # More of QEMU's options.


MACHINES = {
    "arm64-6.1": Machine("bookworm", "arm64", "linux-image-arm64", "cortex-a76"),
    "arm64-6.12-16k": Machine("trixie", "arm64", "linux-image-arm64-16k", "cortex-a76", 16384),
    # As in a Raspberry Pi 4: it has no hardware access flag.
    "arm64-6.1-a72": Machine("bookworm", "arm64", "linux-image-arm64", "cortex-a72",
                             on_request=True),
    "armhf-6.1": Machine("bookworm", "armhf", "linux-image-armmp", "cortex-a15"),
    "amd64-6.1": Machine("bookworm", "amd64", "linux-image-amd64", "qemu64"),
    # A large server's: five levels of page tables, and two nodes.
    "amd64-6.1-numa": Machine("bookworm", "amd64", "linux-image-amd64", "qemu64,+la57",
                              on_request=True, hardware=TWO_NODES),
    "amd64-5.10": Machine("bullseye", "amd64", "linux-image-amd64", "qemu64"),
    "arm64-5.10": Machine("bullseye", "arm64", "linux-image-arm64", "cortex-a76", on_request=True),
    "armhf-5.10": Machine("bullseye", "armhf", "linux-image-armmp", "cortex-a15", on_request=True),
}


@dataclasses.dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    folder: pathlib.Path  # A copy of the script's working folder, as it left it.

    def text(self, name):
        return (self.folder / name).read_text()

    def trace(self, name):
        """A file that `pgflt trace --format jsonl` wrote, parsed."""
        return Trace(self.text(name))


class Guest:
    def __init__(self, name, folder):
        self.name = name
        self.arch = MACHINES[name].arch
        self.linux = tuple(map(int, name.split("-")[1].split(".")))  # Such as (6, 1).
        self.page_size = MACHINES[name].page_size
        self.kernel = debian.kernel(MACHINES[name].release, self.arch, MACHINES[name].package)
        # The guest's programs and libraries at their own paths, as --symfs wants them.
        self.root = folder / "root"
        self._folder = folder
        self._shared = folder / "shared"
        self._console = folder / "console"
        self._initramfs = make_initramfs(self.arch, self.kernel, self.root)
        self._qemu = None
        self._failure = None
        self._jobs = 0
        self._shared.mkdir()
        shutil.copy(builds.static_pgflt(self.arch), self._shared)

    def workload(self, name, *flags):
        """Builds tests/workloads/NAME.c for this guest, and gives its path on the host."""
        return builds.workload(self.arch, name, *flags)

    def run(self, script, workloads=(), files=(), modules=(), status=0):
        """Runs a shell script, and checks its status unless that is None.

        workloads: names in tests/workloads, or paths of programs, to put in PATH (/opt/bin).
        files: paths to copy into the working folder.
        modules: kernel modules to load first. They stay loaded.
        """
        job = self._new_job(textwrap.dedent(script), workloads, files, modules)
        if not self._qemu:
            self._boot()
        self._execute(job)
        ending, stdout, stderr = ((job / name).read_text(errors="replace")
                                  for name in ("status", "stdout", "stderr"))
        result = Result(int(ending), stdout, stderr, job / "files")
        assert status in (None, result.status), (
            f"the script's status is {result.status}\n{stdout[-4000:]}{stderr[-4000:]}")
        return result

    def stop(self):
        if self._qemu:
            self._qemu.kill()
            self._qemu.communicate()
            self._qemu = None
            for name in DISKS:
                (self._folder / name).unlink()

    def _new_job(self, script, workloads=(), files=(), modules=()):
        self._jobs += 1
        job = self._shared / str(self._jobs)
        for folder in (job / "root/bin", job / "root/job", self.root / "opt/bin"):
            folder.mkdir(parents=True, exist_ok=True)
        for program in workloads:
            program = self.workload(program) if isinstance(program, str) else program
            shutil.copy(program, job / "root/bin")
            shutil.copy(program, self.root / "opt/bin")
        for file in files:
            shutil.copy(file, job / "root/job")
        loads = "".join(f"[ -d /sys/module/{file[:-3]} ] || insmod /host/{job.name}/{file}\n"
                        for file in copy_modules(self.kernel, modules, job))
        (job / "script").write_text((TESTS / "vm/prelude.sh").read_text() + loads + script)
        return job

    def _boot(self):
        assert not self._failure, self._failure
        for name, size in DISKS.items():
            with open(self._folder / name, "wb") as file:
                file.truncate(size)
            subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", "-O", "^has_journal",
                            "-E", "lazy_itable_init=0", self._folder / name], check=True)
        bus, console = ("pci", "ttyS0") if self.arch == "amd64" else ("device", "ttyAMA0")
        # A busy host stalls a guest for long enough to trip the checks that these turn off.
        tolerance = "no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1"
        with open(self._console, "wb") as log:
            self._qemu = subprocess.Popen([
                "setpriv", "--pdeathsig", "KILL", *QEMU[self.arch].split(),
                "-cpu", MACHINES[self.name].cpu, "-smp", "2", "-m", "1024", "-nodefaults",
                *MACHINES[self.name].hardware.split(),
                "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
                "-kernel", self.kernel / "vmlinuz", "-initrd", self._initramfs,
                "-append", f"console={console} quiet panic=-1 oops=panic maxcpus=1 {tolerance} "
                           "cryptomgr.notests mitigations=off transparent_hugepage=madvise",
                "-fsdev", "local,id=host,path=shared,security_model=none",
                "-device", f"virtio-9p-{bus},fsdev=host,mount_tag=host",
                "-drive", "if=none,id=disk,file=disk,format=raw,cache=unsafe",
                "-device", f"virtio-blk-{bus},drive=disk,serial=disk",
                "-drive", "if=none,id=slow,file=slow,format=raw,throttling.bps-write=2000000",
                "-device", f"virtio-blk-{bus},drive=slow,serial=slow",
            ], cwd=self._folder, stdin=subprocess.PIPE, stdout=log, stderr=log, bufsize=0)
        self._await("boot", lambda: b"ready for jobs" in self._console.read_bytes())

    def _execute(self, job):
        self._qemu.stdin.write(f"{job.name}\n".encode())
        self._await("finish the script", (job / "status").exists, job / "stderr")

    def _await(self, what, is_done, *logs):
        deadline = time.monotonic() + TIMEOUT
        while not is_done():
            ended = self._qemu.poll() is not None
            if ended or time.monotonic() > deadline:
                self.stop()
                said = "".join(log.read_text(errors="replace")[-4000:]
                               for log in (self._console, *logs) if log.exists())
                why = "it stopped" if ended else f"it hung for {TIMEOUT} s"
                # It is not booted again, so that a second try can't hide this.
                self._failure = f"{self.name} didn't {what}: {why}\n{said}"
                raise AssertionError(self._failure)
            time.sleep(0.05)
