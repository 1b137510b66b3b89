"""What the tests of --cold, --every-page and prefetch share."""
import collections
import ctypes
import mmap
import os
import pathlib
import resource
import shutil

import pytest

from harness import NOBODY, PAGE

# The pages that tests/workloads/touches.c reads, of its file and of its table.
TOUCHED = list(range(0, 96, 3))
WAYS_TO_MAP = ["private", "shared", "mprotect", "mremap", "mremap-shared", "thread", "fork",
               "vfork", "thread-exec"]
DISTURBANCES = ["signals", "stops", "waits", "endings"]


def pages_touched(trace, function="touch_file", page=PAGE, **fields):
    """Page numbers from the first, in order, with any repeats. A moved mapping may have no name."""
    pairs = [(int(fault["address"], 16), int(fault["ip"], 16))
             for fault in trace.where(function=function, **fields)]
    # The function's own code and stack may fault too.
    addresses = [address for address, ip in pairs if address % page == 0 and abs(address - ip) > 16]
    return [(address - addresses[0]) // page for address in addresses]


def make_file(runner, name="data", pages=256):
    """A file of the runner's own, on the disk and in the page cache."""
    path = runner.folder / name
    path.write_bytes(b"x" * (pages * PAGE))
    give_to(runner, path)
    return path


def private_copy(runner, source, name=None):
    """Nothing else has it mapped, and evicting it costs nobody else anything."""
    path = pathlib.Path(shutil.copy(source, runner.folder / (name or pathlib.Path(source).name)))
    give_to(runner, path)
    return path


Faults = collections.namedtuple("Faults", "minor major")


def faults_of(runner, *command, **options):
    """As the kernel counts them."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    runner.run_program(*command, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Faults(after.ru_minflt - before.ru_minflt, after.ru_majflt - before.ru_majflt)


def major_faults(runner, *command, **options):
    return faults_of(runner, *command, **options).major


def on_overlay(runner, file):
    """Words that run a command where the file's folder is also an overlay, and its path there."""
    for name in ("lower", "empty", "merged"):
        (runner.folder / name).mkdir()
    os.link(file, runner.folder / "lower" / file.name)
    within = ("unshare", "--mount", "sh", "-c",
              'mount -t overlay -o lowerdir=lower:empty overlay merged && exec "$@"', "sh")
    if runner.run_program(*within, "true", status=None).returncode:
        pytest.skip("needs to mount an overlayfs")
    return within, runner.folder / "merged" / file.name


def give_to(runner, path):
    if os.geteuid() == 0 and not runner.is_root:
        os.chown(path, NOBODY, NOBODY)
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def cached_pages(path):
    """The numbers of a file's pages that are in the page cache, by mincore."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapping:
        states = ctypes.create_string_buffer(-(-len(mapping) // PAGE))
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapping)))
        assert ctypes.CDLL(None).mincore(start, ctypes.c_size_t(len(mapping)), states) == 0
    return [number for number, state in enumerate(states.raw) if state & 1]


def evict(*paths):
    for path in paths:
        # Pages that read-ahead is still filling are passed over.
        for _ in range(10000):
            with open(path, "rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            if not cached_pages(path):
                break
        else:
            raise AssertionError(f"cannot evict {path}")
