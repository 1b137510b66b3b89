"""Asks pgflt about chosen addresses, by way of a perf.data stream with one fault at each."""
import itertools
import re
import struct
import subprocess

from harness import WORKLOADS

LOAD_BASE = 0x10000000
KERNEL, USER, HAS_BUILD_ID = 1, 2, 1 << 14
MMAP, SAMPLE, MMAP2, KSYMBOL, HEADER_ATTR = 1, 9, 10, 17, 64
PID = 4242


def tool(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, text=True, capture_output=True,
                          **options).stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]


def symbols(path, *flags):
    """(name, address, size) of each function that nm lists."""
    lines = tool("nm", "-S", "--defined-only", *flags, path)
    return [(name, int(address, 16), int(size or "0", 16)) for address, size, name
            in re.findall(r"^(\w+) (?:(\w+) )?[tTwWi] ([^@$\s][^@\s]*)", lines, re.M)]


def record(kind, misc, body):
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def mapping(path, start, size, offset=0, identity="", pid=PID, misc=USER):
    known = bytes.fromhex(identity)
    return record(MMAP2, misc | (HAS_BUILD_ID if known else 0),
                  struct.pack("=iiQQQB3x20sII", pid, pid, start, size, offset, len(known), known,
                              5, 2) + str(path).encode() + b"\0")


def kernel_mapping(text_address, identity=""):
    return mapping("[kernel.kallsyms]_stext", text_address, 1 << 24, text_address, identity,
                   pid=-1, misc=KERNEL)


def faults_at(runner, records, ips, *options, mode=USER):
    software, page_faults, ip_tid_time_address = 1, 2, 0xf
    attributes = struct.pack("=IIQQQ", software, 64, page_faults, 1, ip_tid_time_address)
    samples = [record(SAMPLE, mode, struct.pack("=QiiQQ", ip, PID, PID, 1000 + i, 0x1000))
               for i, ip in enumerate(ips)]
    path = runner.folder / "chosen.data"
    path.write_bytes(b"".join([b"PERFILE2", struct.pack("=Q", 16),
                               record(HEADER_ATTR, 0, attributes.ljust(72, b"\0")),
                               *records, *samples]))
    trace = runner.trace("-i", path, *options)
    assert len(trace.faults) == len(ips)
    return trace


def faults_in(runner, path, addresses, *options):
    """One fault at each of a file's own addresses."""
    segments = [[int(number, 16) for number in numbers] for numbers in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ [RW ]{2}E", tool("readelf", "-lW", path))]
    records = [mapping(path, LOAD_BASE + address, size, offset)
               for offset, address, size in segments]
    return faults_at(runner, records, [LOAD_BASE + address for address in addresses],
                     *options).faults


def marked_line(workload, mark):
    """"file.c:12" for the line of a workload that has the comment `mark`."""
    lines = (WORKLOADS / workload).read_text().splitlines()
    number, = [number for number, text in enumerate(lines, 1) if f"/* {mark} */" in text]
    return f"{workload}:{number}"


def inlined_calls(fault):
    """(function, line) of each call at a fault's instruction, innermost first. Needs a stack."""
    frames = itertools.takewhile(lambda frame: frame["ip"] == fault["ip"], fault["stack"])
    return [(frame["function"], frame["source"]) for frame in frames]
