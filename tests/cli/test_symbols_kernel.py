"""Kernel names come only from the kernel that was traced."""
import bisect
import pathlib
import re
import struct

import pytest

from harness import needs_feature
from symbol_inputs import (KERNEL, KSYMBOL, build_id, faults_at, kernel_mapping, mapping, record,
                           tool)

TEXT, MODULE, BPF = 0xffffffff81000000, 0xffffffffc0100000, 0xffffffffc0400000
SLIDE = 0x4000000
KALLSYMS = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _stext
{TEXT + 0x100:x} t first
{TEXT + 0x100:x} T alias
{TEXT + 0x180:x} t $x
{TEXT + 0x200:x} T _etext
{TEXT + 0x1000:x} D data
{MODULE + 0x80:x} t module_last\t[snd_pcm]
{MODULE:x} t module_first\t[snd_pcm]
{BPF:x} t bpf_prog_0123456789abcdef_probe\t[bpf]
"""


def ask(runner, records, ips, *options):
    trace = faults_at(runner, records, ips, *options, mode=KERNEL)
    return [(fault["object"], fault["function"]) for fault in trace.faults], trace.result.stderr


@pytest.fixture(scope="module")
def running():
    """This kernel's functions: their addresses in order, and the names at each."""
    names = {}
    for address, name in re.findall(r"^(\w+) [tTwW] (\S+)",
                                    pathlib.Path("/proc/kallsyms").read_text(), re.M):
        names.setdefault(int(address, 16), set()).add(name)
    if len(names) < 2:
        pytest.skip("/proc/kallsyms hides its addresses")
    return sorted(names), names


@pytest.mark.parametrize("without", [[], ["setpriv", "--bounding-set=-bpf,-sys_admin"]],
                         ids=["asking", "listing"])
def test_running_kernel(root, runner_for, running, without):
    if without:
        runner_for("user")  # It skips where the level refuses all tracing without CAP_SYS_ADMIN.
    addresses, names = running
    root.run_program(*without, root.binary, "record", "-g", "--", "dd", "if=/dev/zero",
                     "of=/dev/null", "bs=1M", "count=1")
    faults = root.trace("-i", "pgflt.data", "-g").where(mode="kernel")
    frames = {(int(frame["ip"], 16), frame["function"], frame["function_offset"])
              for fault in faults for frame in fault["stack"] if frame["object"] == "kernel"}
    assert len(frames) >= 5
    for ip, function, offset in frames:
        start = addresses[bisect.bisect(addresses, ip - 1) - 1]
        assert function in names[start] and offset == ip - start


def running_build_id():
    notes = pathlib.Path("/sys/kernel/notes").read_bytes()
    return notes.split(struct.pack("=III", 4, 20, 3) + b"GNU\0")[1][:20].hex()


def test_this_kernel_lends_names_only_to_itself(root, running):
    addresses, names = running
    text = next(address for address in addresses if "_stext" in names[address])
    ip = addresses[len(addresses) // 8]
    (found,), _ = ask(root, [kernel_mapping(text, running_build_id())], [ip])
    assert found[1] in names[ip]
    for records in ([], [kernel_mapping(text)], [kernel_mapping(text, "ab" * 20)],
                    [kernel_mapping(text + SLIDE, running_build_id())]):
        found, said = ask(root, records, [ip] * 40)
        assert set(found) == {("kernel", None)} and "--kallsyms" in said


def test_kallsyms_with_modules_and_bpf(pgflt):
    (pgflt.folder / "kallsyms").write_text(KALLSYMS)
    ips = [TEXT + 0x190, TEXT + 0x210, MODULE + 1, MODULE + 0x90, MODULE + 0x2000, BPF + 4]
    assert ask(pgflt, [kernel_mapping(TEXT)], ips, "--kallsyms", "kallsyms")[0] == [
        ("kernel", "first"), ("kernel", None), ("snd_pcm", "module_first"),
        ("snd_pcm", "module_last"), ("kernel", None), ("bpf", "bpf_prog_0123456789abcdef_probe")]


def test_kallsyms_of_another_boot(pgflt):
    (pgflt.folder / "kallsyms").write_text(KALLSYMS)
    found, said = ask(pgflt, [kernel_mapping(TEXT + SLIDE)],
                      [TEXT + SLIDE + 0x110, MODULE + SLIDE + 1], "--kallsyms", "kallsyms")
    assert found == [("kernel", "first"), ("kernel", None)] and "another boot" in said


@pytest.mark.parametrize("contents", ["0000000000000000 T hidden\n", "\0junk" * 10000])
def test_useless_kallsyms(pgflt, contents):
    (pgflt.folder / "kallsyms").write_text(contents)
    found, said = ask(pgflt, [], [TEXT], "--kallsyms", "kallsyms")
    assert found == [("kernel", None)] and "shows no addresses" in said


def test_modules_and_programs_that_the_input_lists(pgflt):
    records = [mapping("/lib/modules/snd-pcm.ko", MODULE, 0x1000, pid=-1, misc=KERNEL),
               record(KSYMBOL, 0, struct.pack("=QIHH", BPF, 64, 1, 0) + b"bpf_prog_x\0")]
    assert ask(pgflt, records, [MODULE + 1, BPF + 1, BPF + 64])[0] == [
        ("snd_pcm", None), ("bpf", "bpf_prog_x"), ("kernel", None)]


@needs_feature("elf")
def test_vmlinux(pgflt):
    image = pgflt.folder / "vmlinux"
    (pgflt.folder / "fault.c").write_text("void _stext(void) {}\nvoid handle_fault(void) {}\n")
    tool("cc", "-g", "-nostdlib", "-static", "-Wl,--build-id,-e,_stext", "fault.c", "-o", image,
         cwd=pgflt.folder)
    linked = {name: int(address, 16) for address, name in re.findall(r"(\w+) T (\w+)",
                                                                     tool("nm", image))}
    ip = TEXT + linked["handle_fault"] - linked["_stext"]
    trace = faults_at(pgflt, [kernel_mapping(TEXT, build_id(image))], [ip], "--vmlinux", image,
                      "--source", mode=KERNEL)
    assert trace.where(function="handle_fault", source="fault.c:2")
    assert "vmlinux" not in trace.result.stderr

    found, said = ask(pgflt, [kernel_mapping(TEXT, "ab" * 20)], [ip], "--vmlinux", image)
    assert found == [("kernel", None)] and "build id is not" in said
    found, said = ask(pgflt, [kernel_mapping(TEXT)], [ip], "--vmlinux", image)
    assert found == [("kernel", "handle_fault")] and "can't be verified" in said
