"""This machine's systemd and pgflt, packed to run in a guest."""
import platform
import re
import shutil
import subprocess
import tarfile

import pytest

from harness import BINARY, PROJECT


def pack(folder, unit, libraries):
    """A tar file of them, their libraries, pgflt's unit of that name, and the units in `folder`."""
    systemd = shutil.which("systemd", path="/usr/lib/systemd")
    if platform.machine() != "x86_64" or not systemd:
        pytest.skip("needs an x86-64 machine with systemd, to copy into the guest")
    template = (PROJECT / f"packaging/{unit}.in").read_text()
    (folder / unit).write_text(template.replace("@BINDIR@", "/usr/bin"))
    # Later versions start services through a second program.
    executor = shutil.which("systemd-executor", path="/usr/lib/systemd")
    programs = [systemd, *(f"/usr/lib/x86_64-linux-gnu/lib{name}.so.1" for name in libraries),
                *filter(None, [executor])]
    listed = subprocess.check_output(["ldd", BINARY, *programs], text=True)
    with tarfile.open(folder / "root.tar", "w", dereference=True) as archive:
        for path in {*programs, *re.findall(r"(/\S+) \(0x", listed)}:
            archive.add(path)
        archive.add(BINARY, "usr/bin/pgflt")
        for service in folder.glob("*.service"):
            archive.add(service, f"etc/systemd/system/{service.name}")
    return folder / "root.tar"
