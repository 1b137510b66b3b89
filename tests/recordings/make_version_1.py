"""Made version-1.data, which must never change, from docs/reference/recording-format.md alone.

It tells of an imagined run on a 32-bit ARM board, and has every type of chunk and of record.
tests/cli/test_recording_sample.py says what a reader must find in it. Needs the zstd command.
"""
import pathlib
import struct
import subprocess
import zlib
from typing import NamedTuple, Optional, Sequence, Union

DEFINITIONS, EVENTS, END = 1, 2, 3
(STRING, TASK, OBJECT, MAPPING, SITE, FRAME, CODE_NAME, SOURCE_LINE, SOURCE, SEGMENT, SECTION,
 LAYOUT, VARIABLE, DESCRIPTION, REMARK, TOTALS, SHAPE, FILE_STATE, DISK_READ) = range(1, 20)
LOSS, SYSTEM_CALL, MAP, RELEASE, FORK, NEW_NAME, EXEC, EXIT = range(64, 72)
MINOR, MAJOR, UNFINISHED = 1, 2, 3
USER, KERNEL = 1, 2
READ, WRITE = 1, 2
ABSENT, PRESENT, FRAME_CHANGED, NO_FRAME, OWN_FRAME = 1, 2, 4, 16, 32
START = 5_000_000_000
MS = 1_000_000
BUILD_ID = bytes(range(1, 21))

Member = Union[int, str]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def difference(new: int, old: int) -> bytes:
    signed = (new - old + 2**63) % 2**64 - 2**63
    return varint(2 * signed if signed >= 0 else -2 * signed - 1)


def optional(number: Optional[int]) -> int:
    return 0 if number is None else number + 1


class Records:
    """One list of records. A member given as text stands for its string's id."""

    def __init__(self, recording: "Recording") -> None:
        self.recording = recording
        self.content = b""
        self.last: dict[int, list[int]] = {}

    def add(self, tag: int, *members: Member, data: bytes = b"") -> None:
        numbers = [self.recording.string(one) if isinstance(one, str) else one for one in members]
        before = self.last.get(tag, [0] * len(numbers))
        self.last[tag] = numbers
        self.content += (varint(tag) + varint(len(numbers))
                         + b"".join(map(difference, numbers, before)) + varint(len(data)) + data)


class Shape(NamedTuple):
    ip: int
    site: int
    mapping: int
    frame: int
    task: int
    cpu: int
    weight: int
    type: int
    mode: int
    page_shift: int
    access: int
    evidence: int


class Fault(NamedTuple):
    shape: Shape
    ms: int
    address: int
    duration: Optional[int]
    blocked: Optional[int] = 0


class Recording:
    def __init__(self) -> None:
        self.file = b"\x89PGFLT\r\n" + struct.pack("<I", 1)
        self.sequence = 0
        self.faults = 0
        self.strings: dict[str, int] = {}
        self.definitions = Records(self)

    def string(self, text: str) -> int:
        if text not in self.strings:
            self.strings[text] = 3 * len(self.strings) + 2  # Ids need not be dense.
            self.definitions.add(STRING, self.strings[text], data=text.encode())
        return self.strings[text]

    def add_chunk(self, kind: int, content: bytes, faults: int = 0) -> None:
        frame = subprocess.run(["zstd", "-q", "--check", f"--stream-size={len(content)}"],
                               input=content, stdout=subprocess.PIPE, check=True).stdout
        self.sequence += 1
        header = struct.pack("<4sIIIIQ", b"\xf7PGC", kind, self.sequence, len(frame), faults,
                             self.faults)
        chunk = header + struct.pack("<I", zlib.crc32(header)) + frame
        self.file += chunk * (2 if kind == DEFINITIONS else 1)
        self.faults += faults

    def add_events(self, notices: Records, faults: Sequence[Fault]) -> None:
        self.add_chunk(DEFINITIONS, self.definitions.content)
        self.definitions = Records(self)
        shapes = Records(self)
        pages: dict[Shape, int] = {}
        columns = [b""] * 6
        page = clock = 0
        for fault in faults:
            number = len(pages) - list(pages).index(fault.shape) if fault.shape in pages else 0
            if not number:
                shapes.add(SHAPE, 0, *fault.shape)
            time = START + fault.ms * MS
            cells = (varint(number), difference(fault.address >> 12, pages.get(fault.shape, page)),
                     varint(fault.address & 4095), varint(optional(fault.blocked)),
                     varint(optional(fault.duration)), difference(time, clock))
            columns = [column + cell for column, cell in zip(columns, cells)]
            page = pages[fault.shape] = fault.address >> 12
            clock = time + (fault.duration or 0)
        self.add_chunk(EVENTS, b"".join(varint(len(column)) + column for column in
                                        [notices.content, shapes.content, *columns]), len(faults))


def describe(recording: Recording) -> None:
    # Durations, stacks, exact mappings, followed from exec, no NUMA balancing, privileged, cold.
    flags = sum(1 << bit for bit in (0, 1, 3, 4, 6, 7, 12))
    recording.definitions.add(
        DESCRIPTION, 0, "live", "perf", "0123456789abcdef", "board", "6.1.0-sample", "armv7l",
        "/opt/sample/player song", "pgflt record --cold -g --syscalls -- /opt/sample/player song",
        "never", flags, 4096, 1, START, 1_700_000_000 * 10**9, 0, 0, 0, 0)


def define_the_player(recording: Recording) -> None:
    add = recording.definitions.add
    add(TASK, 1, optional(100), optional(100), "player", "/media", 1)
    add(OBJECT, 1, 0, "/opt/sample/player", 77, 1, 8, 2, 0, 0, "player", data=BUILD_ID)
    add(OBJECT, 2, 1, "[kernel.kallsyms]", 0, 0, 0, 0, 0, 0, "kernel")
    add(SEGMENT, 0, 0, 0x2000, 0, 0x2000, 5)
    add(SEGMENT, 0, 0x2000, 0x2000, 0x2000, 0x2000, 1)
    add(SECTION, 0, 0x1000, 0x1000, ".text")
    add(SECTION, 0, 0x2000, 0x2000, ".rodata")
    add(LAYOUT, 1, data=BUILD_ID)
    add(VARIABLE, 1, 0x2100, 0x1000, "sine_table")
    add(MAPPING, 1, 0x402000, 0x404000, 0x2000, 0x400000, 1, "player", 1, 1 | 16)
    add(MAPPING, 2, 0x500000, 0x510000, 0, 0, 0, "[heap]", 3, 1 | 2)
    add(SITE, 1, 0x1110, 1, 0)
    add(SITE, 2, 0x1020, 1, 1)
    add(SITE, 3, 0xc0100040, 2, 0)
    add(SITE, 4, 0x1208, 1, 1)
    add(CODE_NAME, 1, 0x1110, 0x10, "decode", "player")
    add(CODE_NAME, 2, 0x1020, 0x20, "main", "player")
    add(CODE_NAME, 3, 0xc0100040, 0x40, "arm_copy_to_user", "kernel")
    add(CODE_NAME, 4, 0x1208, 8, "drop_buffer", "player")
    add(SOURCE_LINE, 0, "mix", "mix.h:7")
    add(SOURCE_LINE, 0, "decode", "player.c:42")
    add(SOURCE, 1)
    add(FRAME, 1, 0x401020, 2, 0)
    add(FRAME, 2, 0x401110, 1, 1)
    add(FRAME, 3, 0x401208, 4, 1)


def add_totals(records: Records, ms: int, kernel_count: Optional[int] = None,
               kernel_major: Optional[int] = None) -> None:
    records.add(TOTALS, 0, START + ms * MS, optional(3), optional(kernel_count), 0, 0, 0, 0, 0, 0,
                optional(kernel_major))


def make() -> bytes:
    recording = Recording()
    describe(recording)
    define_the_player(recording)
    cpu = optional(1)
    write = Shape(0x401110, 1, 2, 2, 1, cpu, 1, MINOR, USER, 12, WRITE, ABSENT | OWN_FRAME)
    notices = Records(recording)
    notices.add(EXEC, 0, START, cpu, 1)
    notices.add(MAP, 0, START, cpu, 1, 2)
    notices.add(SYSTEM_CALL, 4, START + 10 * MS, cpu, 1, optional(9000), 0, "madvise",
                "start,len_in,behavior", 0x500000, 4096, 4, 0, 0, 0)
    notices.add(RELEASE, 4, START + 10 * MS, cpu, 1, 0x500000, 0x501000, 4, 3, 2)
    notices.add(LOSS, 5, START + 12 * MS, cpu, 0, optional(3), optional(6), START + 13 * MS)
    add_totals(notices, 13)
    recording.add_events(notices, [
        Fault(write, 1, 0x500008, 3000),
        Fault(write._replace(mapping=1, type=MAJOR, access=READ), 2, 0x402120, 2 * MS, 1_900_000),
        Fault(write, 5, 0x501010, 4000),
        Fault(write._replace(access=READ, evidence=ABSENT | NO_FRAME), 6, 0x503000, 1000),
        Fault(write, 11, 0x500ff0, 5000)])

    add = recording.definitions.add
    add(TASK, 2, optional(101), optional(101), "player", "/media", 2)
    add(TASK, 3, optional(101), optional(101), "mixér", "/media", 2)
    add(REMARK, 0, data=b"a remark that was made at the time")
    add(FILE_STATE, 0, 1, 0x4000, 1_600_000_000 * 10**9, 1)
    add(DISK_READ, 0, 1, 0x1000, 0x4000)
    notices = Records(recording)
    notices.add(FORK, 1, START + 21 * MS, cpu, 2, 1)
    notices.add(NEW_NAME, 1, START + 22 * MS, cpu, 3)
    notices.add(EXIT, 3, START + 25 * MS, cpu, 3, 1)
    notices.add(EXIT, 3, START + 30 * MS, cpu, 1, 1)
    add_totals(notices, 30)
    recording.add_events(notices, [
        Fault(write._replace(ip=0xc0100040, site=3, frame=0, mode=KERNEL), 20, 0x504000, 6000),
        Fault(write._replace(task=3, evidence=PRESENT | FRAME_CHANGED), 23, 0x501010, 7000),
        Fault(Shape(0x401110, 1, 0, 2, 3, 0, 1, UNFINISHED, USER, 0, 0, ABSENT), 24, 0, None,
              None)])

    end = Records(recording)
    add_totals(end, 30, kernel_count=22, kernel_major=1)
    recording.add_chunk(END, end.content)
    return recording.file


if __name__ == "__main__":
    pathlib.Path(__file__).with_name("version-1.data").write_bytes(make())
