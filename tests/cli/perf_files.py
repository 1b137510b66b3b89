"""Has the real perf record, and rewrites its files into forms that it can't make here."""
import functools
import re
import shutil
import struct
import subprocess

import pytest

needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")

FAULTS = ("-e", "faults", "-c", 1, "-d")
PAIRED = ("-e", "faults,minor-faults,major-faults", "-c", 1, "-d")
TRACEPOINTS = "exceptions:page_fault_user,exceptions:page_fault_kernel"

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2 = 1, 2, 3, 4, 7, 9, 10
CALLCHAIN_DEFERRED, FINISHED_ROUND, COMPRESSED, COMPRESSED2 = 22, 68, 81, 83
CONTEXT_KERNEL, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 640
HEADER = struct.Struct("<8s8Q32s")


@functools.cache
def perf_is_newer():
    """Than 6.1."""
    version = subprocess.run(["perf", "--version"], check=True, capture_output=True, text=True)
    return tuple(map(int, re.findall(r"\d+", version.stdout)[:2])) > (6, 1)


def record(runner, *words, name="perf.data", **options):
    """`perf record WORDS`, which gives the file. A tracepoint needs tracefs, so that is mounted."""
    # Newer kernels refuse an ordinary user who doesn't say this, and perf 6.1 doesn't.
    if not runner.is_root and {"-g", "--call-graph"} & set(words):
        words = ("--user-callchains", *words)
    command = ["perf", "record", "-q", "--no-bpf-event", "-o", name, *words]
    if any("exceptions:" in str(word) for word in words):
        mount = "mount -t tracefs none /sys/kernel/tracing; " \
                "test -d /sys/kernel/tracing/events/exceptions || exit 77; exec \"$@\""
        command = ["unshare", "--mount", "sh", "-c", mount, "sh", *command]
    result = runner.run_program(*command, status=None, **options)
    if result.returncode == 77:
        pytest.skip("needs x86's exceptions: tracepoints")
    assert result.returncode == 0, result.stderr
    return runner.folder / name


def pack_record(kind, body, misc=0, order="<"):
    return struct.pack(order + "IHH", kind, misc, len(body) + 8) + body


def deferring(attr):
    """The attributes with defer_callchain and defer_output, as --call-graph fp,defer sets them."""
    return attr[:44] + bytes([attr[44] | 0xc0]) + attr[45:]


def split_records(data):
    offset = 0
    while offset < len(data):
        kind, misc, size = struct.unpack_from("<IHH", data, offset)
        yield kind, misc, data[offset + 8:offset + size]
        offset += size


class PerfFile:
    """A little-endian perf.data, taken apart."""

    def __init__(self, attrs=(), records=(), features=None):
        self.attrs = list(attrs)  # Pairs of attributes and ids.
        self.records = list(records)  # Type, misc and body.
        self.features = features or {}

    @classmethod
    def read(cls, path):
        data = path.read_bytes()
        _, _, entry, attrs_at, attrs_size, data_at, data_size, _, _, bits = HEADER.unpack_from(data)

        def section(at):
            offset, size = struct.unpack_from("<QQ", data, at)
            return data[offset:offset + size]

        numbers = [bit for bit in range(256) if int.from_bytes(bits, "little") >> bit & 1]
        return cls([(data[at:at + entry - 16], section(at + entry - 16))
                    for at in range(attrs_at, attrs_at + attrs_size, entry)],
                   split_records(data[data_at:data_at + data_size]),
                   {bit: section(data_at + data_size + 16 * i) for i, bit in enumerate(numbers)})

    def write(self, path, order="<", long="Q"):
        """A record of four parts has a payload after it. `long` is the recorder's."""
        ids = b"".join(ids for _, ids in self.attrs)
        attrs, at = b"", HEADER.size
        for attr, own in self.attrs:
            attrs += attr + struct.pack(order + "QQ", at, len(own))
            at += len(own)
        data = b"".join(pack_record(kind, body, misc, order) + b"".join(payload)
                        for kind, misc, body, *payload in self.records)
        data_at = at + len(attrs)
        table, bodies = b"", b""
        for bit in sorted(self.features):
            offset = data_at + len(data) + 16 * len(self.features) + len(bodies)
            table += struct.pack(order + "QQ", offset, len(self.features[bit]))
            bodies += self.features[bit]
        bits = sum(1 << bit for bit in self.features).to_bytes(32, "little")
        head = HEADER.pack(b"PERFILE2", HEADER.size, len(self.attrs[0][0]) + 16, at, len(attrs),
                           data_at, len(data), 0, 0, bits)
        if order == ">":
            head = swap(head[:72], "") + swap(bits, long * (32 // struct.calcsize(long)))
        path.write_bytes(head + ids + attrs + data + table + bodies)
        return path


def swap(data, layout):
    """Turns the members that `layout` lists big-endian, and all that follows as 64-bit words."""
    layout += "Q" * ((len(data) - struct.calcsize("<" + layout)) // 8)
    return struct.pack(">" + layout, *struct.unpack("<" + layout, data))


def swap_attr(attr):
    flags = bytes(int(f"{byte:08b}"[::-1], 2) for byte in attr[40:48])
    return swap(attr[:40], "II") + flags + swap(attr[48:], "IIQQQQIIQIHH")


def swap_text(feature):
    return swap(feature[:4], "I") + feature[4:]


def big_endian(file):
    """What a big-endian machine would have written, for one event with no id or CPU in samples."""
    heads = {MMAP: "IIQQQ", COMM: "II", EXIT: "IIIIQ", FORK: "IIIIQ", MMAP2: "IIQQQIIQQII"}
    records = []
    for kind, misc, body in file.records:
        if kind in heads:
            text = len(body) - struct.calcsize("<" + heads[kind]) - 16
            records.append((kind, misc, swap(body, f"{heads[kind]}{text}sII")))
        elif kind in (SAMPLE, FINISHED_ROUND):
            records.append((kind, misc, swap(body, "QII") if body else body))
    features = {bit: swap_text(file.features[bit]) for bit in (3, 4, 6)}
    features[2] = b"".join(pack_record(kind, swap_text(body), misc, ">")
                           for kind, misc, body in split_records(file.features[2]))
    attrs = [(swap_attr(attr), swap(ids, "")) for attr, ids in file.attrs]
    return PerfFile(attrs, records, features)
