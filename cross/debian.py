"""debian.py ARCH: unpacks Debian's libraries for ARCH, and prints a Meson file that locates them.

Packages come from a named release, whichever this machine runs, on the mirrors in its apt sources.
apt checks their signatures, in a private state folder, so nothing is installed and root isn't
needed. They are kept under $XDG_CACHE_HOME/pgflt, for every checkout.
"""
import contextlib
import fcntl
import functools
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
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The release whose names and layout cross/packages and the guests expect: Debian 12.
SYSROOT_RELEASE = "bookworm"
# These get no more security updates, and the old ones may leave the mirrors at any time.
RETIRED = ("bullseye",)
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
    """apt with a state of its own, on this machine's sources unless others are given."""

    def __init__(self, state: pathlib.Path, arch: str, sources: str | None = None):
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        self.config = state / "apt.conf"
        settings = f"""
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
        """
        if sources:
            (state / "sources.list").write_text(sources)
            settings += f'Dir::Etc::SourceList "{state}/sources.list"; Dir::Etc::SourceParts "-";'
        self.config.write_text(settings)
        # A source that fails matters only if something then goes missing.
        self.complaints = self.run("apt-get", "-qq", "update").stderr

    def run(self, tool: str, *words: str, cwd: str | None = None) -> subprocess.CompletedProcess:
        return subprocess.run([tool, "-c", self.config, *words], cwd=cwd, text=True,
                              capture_output=True, env={**os.environ, "LC_ALL": "C"})


@functools.cache
def own_sources() -> list[list[str]]:
    """The label, suite and address of each source that this machine's apt has."""
    if not shutil.which("apt-get"):
        raise FetchError("Debian's libraries and kernels are fetched with apt, which isn't here.\n"
                         "make static can use a toolchain of your own instead: give CROSS=FILE.")
    arch = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    with locked(CACHE / "lock"):
        apt = Apt(CACHE / "apt", arch)
        listed = apt.run("apt-get", "indextargets", "--format",
                         "$(LABEL)\t$(CODENAME)\t$(REPO_URI)", "Created-By: Packages").stdout
    sources = [line.split("\t") for line in listed.splitlines()]
    if not any(label == "Debian" for label, _, _ in sources):
        raise FetchError(f"apt's sources must include a mirror of Debian\n{apt.complaints}")
    return sources


def sources_of(release: str) -> str:
    """Asks this machine's mirrors for a release, and for its security updates if it has those."""
    lines = []
    for wanted_label, wanted_suite in (("Debian", release),
                                       ("Debian-Security", f"{release}-security")):
        mirrors = {suite: address for label, suite, address in own_sources()
                   if label == wanted_label}
        if mirrors and (wanted_suite == release or release not in RETIRED):
            address = mirrors.get(wanted_suite) or next(iter(mirrors.values()))
            lines.append(f"deb [signed-by={KEYRING}] {address} {wanted_suite} main\n")
    return "".join(lines)


class Release:
    """One release's packages for one architecture. Its user holds that architecture's lock."""

    def __init__(self, name: str, arch: str):
        self.name = name
        self.arch = arch
        self.apt = Apt(CACHE / arch / name / "apt", arch, sources_of(name))

    def _failure(self, package: str, said: str) -> FetchError:
        return FetchError(f"cannot fetch {package} of Debian {self.name} for {self.arch}\n"
                          f"{said}{self.apt.complaints}If the mirror doesn't carry that release, "
                          "add one that does to apt's sources.")

    def dependency(self, package: str, pattern: str) -> str:
        result = self.apt.run("apt-cache", "depends", package)
        found = re.search(rf"Depends: ({pattern})$", result.stdout, re.MULTILINE)
        if not found:
            raise self._failure(package, result.stderr)
        return found[1]

    @contextlib.contextmanager
    def download(self, packages: list[str]) -> Iterator[list[pathlib.Path]]:
        print(f"Fetching from {self.name} for {self.arch}:", *packages, file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            result = self.apt.run("apt-get", "-qq", "download", *packages, cwd=folder)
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
            with Release(SYSROOT_RELEASE, arch).download(missing) as files:
                for file in files:
                    subprocess.run(["dpkg-deb", "-x", file, root], check=True)
            keep_links_inside(root)
            unpacked.write_text("\n".join(present + missing))
    return root


def kernel(release: str, arch: str, meta_package: str) -> pathlib.Path:
    """A folder with the `vmlinuz`, `config` and `modules` of the kernel that a package names."""
    folder = CACHE / arch / release / meta_package
    with locked(CACHE / arch / "lock"):
        if folder.exists():
            return folder
        source = Release(release, arch)
        with source.download([source.dependency(meta_package, r"linux-image-\d\S+")]) as (file,):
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
