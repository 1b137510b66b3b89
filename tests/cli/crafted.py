"""Builds inputs byte by byte, from their formats' descriptions, for what no tool would write."""
import collections
import struct
import zlib

DEFINITIONS, EVENTS, END = 1, 2, 3
(STRING, TASK, OBJECT, MAPPING, SITE, FRAME, CODE_NAME, SOURCE_LINE, SOURCE, SEGMENT, SECTION,
 LAYOUT, VARIABLE, DESCRIPTION, REMARK, TOTALS, SHAPE, FILE_STATE, DISK_READ) = range(1, 20)
MASK = 2**64 - 1


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def difference(number):
    number &= MASK
    return varint((number << 1 & MASK) ^ (MASK if number >> 63 else 0))


def records(*rows):
    """Each row is a tag, a subject, members, and perhaps bytes at the end."""
    last = collections.Counter()
    out = []
    for tag, *numbers in rows:
        data = numbers.pop() if isinstance(numbers[-1], bytes) else b""
        out += [varint(tag), varint(len(numbers))]
        for place, number in enumerate(numbers):
            out.append(difference(number - last[tag, place]))
            last[tag, place] = number
        out += [varint(len(data)), data]
    return b"".join(out)


def columns(shapes, faults, notices=(), delays=None):
    """A fault is a shape's age, a step in pages, a duration, and the time since the last."""
    later = [b"".join(bytes([0, len(own)]) + b"".join(map(varint, own)) for own in delays)
             ] if delays else []
    return [records(*notices), records(*shapes),
            b"".join(varint(fault[0]) for fault in faults),
            b"".join(difference(fault[1]) for fault in faults),
            bytes(len(faults)), bytes([1]) * len(faults),
            b"".join(varint(fault[2] + 1) for fault in faults),
            b"".join(difference(fault[3]) for fault in faults), *later]


def events(*arguments, **options):
    return b"".join(varint(len(column)) + column for column in columns(*arguments, **options))


def zstd_frame(content=b"", zeros=0, fill=b"\0", claimed=None):
    """`content` as it is, then that many zeros or `fill`, which take 4 bytes for each 128 KiB."""
    step = 128 * 1024
    blocks = [(0, len(content[at:at + step]), content[at:at + step])
              for at in range(0, len(content) or 1, step)]
    blocks += [(1, min(step, zeros - at), fill) for at in range(0, zeros, step)]
    size = len(content) + zeros if claimed is None else claimed
    return b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", size) + b"".join(
        struct.pack("<I", length << 3 | kind << 1 | (number == len(blocks)))[:3] + body
        for number, (kind, length, body) in enumerate(blocks, 1))


def recording(*chunks):
    """Each chunk is a type, a count of faults, and a zstd frame."""
    out, before = [b"\x89PGFLT\r\n\1\0\0\0"], 0
    for sequence, (kind, faults, frame) in enumerate(chunks, 1):
        head = b"\xf7PGC" + struct.pack("<IIIIQ", kind, sequence, len(frame), faults, before)
        out += [head, struct.pack("<I", zlib.crc32(head)), frame]
        before += faults
    return b"".join(out)


def elf(machine, wide, sections, entries=None):
    """One segment, loaded at 0. `sections` maps a name to its type, address, link and bytes."""
    word = "Q" if wide else "I"
    header = struct.Struct(f"<16sHHI3{word}I6H")
    section = struct.Struct(f"<II4{word}II2{word}")
    names = b"\0" + b"".join(name.encode() + b"\0" for name in [*sections, ".shstrtab"])
    image, table = bytearray(256), [bytes(section.size)]
    for name, (kind, address, link, data) in {**sections, ".shstrtab": (3, 0, 0, names)}.items():
        at = address or len(image)
        image += bytes(at - len(image)) + data + bytes(-len(data) % 8)
        flags = 0 if not address else 6 if name in (".text", ".plt") else 2
        table.append(section.pack(names.index(b"\0" + name.encode() + b"\0") + 1, kind, flags,
                                  address, at, len(data), link, 0, 4, (entries or {}).get(name, 0)))
    parts = [(1, 0, len(image))]
    parts += [(4, at, len(data)) for kind, at, _, data in sections.values() if kind == 7]
    segments = [struct.pack("<II6Q", kind, 5, at, at, at, size, size, 4) if wide else
                struct.pack("<8I", kind, at, at, at, size, size, 5, 4) for kind, at, size in parts]
    head = header.pack(b"\x7fELF" + bytes([1 + wide, 1, 1]), 3, machine, 1, 0, header.size,
                       len(image), 0, header.size, len(segments[0]), len(segments), section.size,
                       len(table), len(table) - 1) + b"".join(segments)
    return head + image[len(head):] + b"".join(table)


def perf_attr(config, sample_type, kind=1, registers=0):
    """Its flags ask for data mappings, the sample's id in every record, and context switches."""
    return struct.pack("<IIQQQQQ32xQ40x", kind, 128, config, 1, sample_type, 0,
                       1 << 17 | 1 << 18 | 1 << 26, registers)


def padded(text):
    return text + bytes(8 - len(text) % 8)


def one_fault_in(path, build_id=b"", layout_of=None):
    """A recording of one fault at offset 0x200 of a file, whose names it leaves to the reader."""
    definitions = records(
        (STRING, 1, str(path).encode()), (DESCRIPTION, 0), (TASK, 1, 8, 8, 0, 0, 1),
        (OBJECT, 1, 0, 1, build_id), (MAPPING, 1, 0, 0x1000, 0, 0, 1, 1, 1, 5), (SITE, 1, 0x200, 1))
    if layout_of:
        size, = struct.unpack_from("<Q", layout_of, 0x60)
        definitions += records((SEGMENT, 0, 0, size, 0, size, 5), (LAYOUT, 1))
    fault = events([(SHAPE, 0, 0x200, 1, 1, 0, 1, 1, 1, 1, 1)], [(0, 0, 100, 100)])
    return recording((DEFINITIONS, 0, zstd_frame(definitions)), (EVENTS, 1, zstd_frame(fault)),
                     (END, 0, zstd_frame(records((TOTALS, 0, 1000, 1)))))
