"""Cross-builds pgflt and the workloads, once for each run of the tests."""
import functools
import hashlib
import os
import subprocess

import debian
from harness import PROJECT, WORKLOADS

BUILD = PROJECT / os.environ.get("PGFLT_BUILD", "build")
TRIPLES = {"arm64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf",
           "amd64": "x86_64-linux-gnu"}


def run(*words):
    result = subprocess.run(words, cwd=PROJECT, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout[-8000:]


@functools.cache
def static_pgflt(arch, features="auto"):
    """What `make static` gives: with every library in the sysroot, or with them "disabled"."""
    run("make", "static", f"ARCH={arch}", f"FEATURES={features}", f"BUILD={BUILD}")
    return BUILD / (f"static-{arch}" + ("" if features == "disabled" else f"-{features}")) / "pgflt"


@functools.cache
def workload(arch, name, *flags):
    """tests/workloads/NAME.c, linked against the sysroot's shared libc unless `flags` object."""
    root = debian.sysroot(arch)
    source = WORKLOADS / (name if "." in name else name + ".c")
    variant = hashlib.sha256(" ".join(flags).encode()).hexdigest()[:8]
    program = BUILD / "workloads" / arch / variant / source.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    run("clang", f"--target={TRIPLES[arch]}", f"--sysroot={root}", f"--gcc-toolchain={root}/usr",
        "-fuse-ld=lld", "-O1", "-g", "-pthread", "-fno-omit-frame-pointer", "-Wl,--build-id",
        source, "-o", program, *flags)
    return program
