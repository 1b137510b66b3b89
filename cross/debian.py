"""debian.py ARCH: unpacks Debian's libraries for ARCH, and prints a Meson file that locates them.

Packages come from this machine's own apt sources, through a private state folder, so nothing is
installed and root isn't needed. They are kept under $XDG_CACHE_HOME/pgflt, for every checkout.
"""
import contextlib
import fcntl
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

CROSS = pathlib.Path(__file__).resolve().parent
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "pgflt"
# Most of a kernel package is drivers for hardware that a virtual machine lacks.
KEPT_MODULES = ("arch", "crypto", "fs", "lib", "mm", "net/9p", "drivers/block", "drivers/virtio")


class FetchError(Exception):
    pass


@contextlib.contextmanager
def locked(path: pathlib.Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class Apt:
    """apt for one architecture. Its user holds that architecture's lock."""

    def __init__(self, arch: str):
        self.arch = arch
        state = CACHE / arch / "apt"
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        self.config = state / "apt.conf"
        self.config.write_text(f"""
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            APT::Architecture "{arch}";
            APT::Architectures {{ "{arch}"; }};
            Acquire::Languages "none";
            Acquire::Retries "3";
            Dir::State "{state}";
            Dir::State::status "{state}/status";
            Dir::Cache "{state}";
        """)
        # A source that lacks this architecture matters only if a package then goes missing.
        self.complaints = self._run("apt-get", "-qq", "update").stderr

    def _run(self, tool: str, *words: str, cwd: str | None = None) -> subprocess.CompletedProcess:
        return subprocess.run([tool, "-c", self.config, *words], cwd=cwd, text=True,
                              capture_output=True, env={**os.environ, "LC_ALL": "C"})

    def _failure(self, package: str, said: str) -> FetchError:
        return FetchError(f"cannot fetch {package} for {self.arch}: apt's sources must include "
                          f"Debian 12's, with its security updates\n{said}{self.complaints}")

    def dependency(self, package: str, pattern: str) -> str:
        result = self._run("apt-cache", "depends", package)
        found = re.search(rf"Depends: ({pattern})$", result.stdout, re.MULTILINE)
        if not found:
            raise self._failure(package, result.stderr)
        return found[1]

    @contextlib.contextmanager
    def download(self, packages: list[str]) -> Iterator[list[pathlib.Path]]:
        print(f"Fetching for {self.arch}:", *packages, file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            result = self._run("apt-get", "-qq", "download", *packages, cwd=folder)
            if result.returncode:
                raise self._failure(" ".join(packages), result.stderr)
            yield sorted(pathlib.Path(folder).glob("*.deb"))


def keep_links_inside(root: pathlib.Path) -> None:
    for link in filter(pathlib.Path.is_symlink, root.rglob("*")):
        target = os.readlink(link)
        if os.path.isabs(target):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.lstrip("/"), link.parent))


def sysroot(arch: str) -> pathlib.Path:
    """A root folder that holds the packages in cross/packages."""
    root = CACHE / arch / "sysroot"
    unpacked = root / "unpacked"
    wanted = re.sub("#.*", "", (CROSS / "packages").read_text()).split()
    with locked(CACHE / arch / "lock"):
        present = unpacked.read_text().split() if unpacked.exists() else []
        missing = [package for package in wanted if package not in present]
        if missing:
            with Apt(arch).download(missing) as files:
                for file in files:
                    subprocess.run(["dpkg-deb", "-x", file, root], check=True)
            keep_links_inside(root)
            unpacked.write_text("\n".join(present + missing))
    return root


def kernel(arch: str, meta_package: str) -> pathlib.Path:
    """A folder with the `vmlinuz`, `config` and `modules` of the kernel that a package names."""
    folder = CACHE / arch / meta_package
    with locked(CACHE / arch / "lock"):
        if folder.exists():
            return folder
        apt = Apt(arch)
        with apt.download([apt.dependency(meta_package, r"linux-image-\d\S+")]) as (file,):
            root, kept = file.parent, file.parent / "kept"
            subprocess.run(["dpkg-deb", "-x", file, root], check=True)
            (kept / "modules").mkdir(parents=True)
            for name in ("vmlinuz", "config"):
                next(root.glob(f"boot/{name}-*")).rename(kept / name)
            modules = next(root.glob("**/lib/modules/*/kernel"))
            for part in KEPT_MODULES:
                for module in list((modules / part).rglob("*.ko*")):
                    module.rename(kept / "modules" / module.name.replace("-", "_"))
            kept.rename(folder)
    return folder


def meson_constants(arch: str) -> pathlib.Path:
    """A cross file with the constants that cross/ARCH.ini uses."""
    path = CACHE / arch / "constants.ini"
    launcher = ["ccache"] if shutil.which("ccache") else []
    text = f"[constants]\nsysroot = '{sysroot(arch)}'\nlauncher = {launcher}\n"
    with locked(CACHE / arch / "lock"):
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
    return path


if __name__ == "__main__":
    choices = sorted(file.stem for file in CROSS.glob("*.ini"))
    if len(sys.argv) != 2 or sys.argv[1] not in choices:
        sys.exit(f"ARCH must be one of: {', '.join(choices)}. For another, give CROSS=FILE.")
    try:
        print(meson_constants(sys.argv[1]))
    except FetchError as error:
        sys.exit(str(error))
