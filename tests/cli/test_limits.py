"""Inputs past the limits of docs/reference/limits.md are refused by name, under a cap on memory."""
import re
import struct
import zlib

import pytest

import crafted as c
import perf_files
from harness import needs_feature

OWN_FAILURE = 125
MIB = 2**20
# Far below what any of these inputs claims, with room for a sanitizer's own.
CAP = {"PGFLT_MAX_MEMORY": "700M"}
PIPE_HEADER = b"PERFILE2" + struct.pack("<Q", 16)
ATTR = c.perf_attr(2, 0xf)
PIPED_ATTR = perf_files.pack_record(64, ATTR)


def read(pgflt, contents, *command, status=OWN_FAILURE, env=CAP):
    """What pgflt says on reading these bytes."""
    (pgflt.folder / "in").write_bytes(contents)
    return pgflt.run(*(command or ["report"]), "-i", "in", status=status, env=env).stderr


def test_a_chunk_that_claims_a_terabyte_is_damage(pgflt):
    file = c.recording((c.DEFINITIONS, 0, c.zstd_frame(b"x", claimed=2**40)),
                       (c.END, 0, c.zstd_frame()))
    assert "1 chunk lost" in read(pgflt, file, status=0)


def test_a_recording_that_unpacks_without_end(pgflt):
    file = c.recording(*[(9, 0, c.zstd_frame(zeros=16 * MIB))] * 2000)
    assert "limit of 64.0 MiB plus 2,000 times its size" in read(pgflt, file)


def test_a_recording_of_endless_definitions(pgflt):
    frame = c.zstd_frame(c.records((c.DISK_READ, 0)), zeros=15 * MIB)
    assert "more definitions than the limit" in read(pgflt, c.recording((c.DEFINITIONS, 0, frame)))


def test_headers_that_each_claim_the_rest_of_the_file(pgflt):
    head = b"\xf7PGC" + struct.pack("<IIIIQ", c.EVENTS, 1, 17 * MIB, 0, 0)
    file = c.recording() + (head + struct.pack("<I", zlib.crc32(head))) * (MIB // 2)
    assert "cut short" in read(pgflt, file, status=0)


def test_a_stack_deeper_than_the_limit_is_damage(pgflt):
    frames = c.records(*[(c.FRAME, depth, depth, 0, depth - 1) for depth in range(1, 1026)])
    file = c.recording((c.DEFINITIONS, 0, c.zstd_frame(frames)), (c.END, 0, c.zstd_frame()))
    assert "damaged" in read(pgflt, file, status=0)


def test_the_cap_on_memory(pgflt):
    fault = c.events([(c.SHAPE, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1)],
                     [(0, 1, 1, 1)] + [(1, 1, 1, 1)] * 59999)
    file = c.recording(*[(c.EVENTS, 60000, c.zstd_frame(fault))] * 2)
    command = ["report", "--by", "time", "--top", "1"]
    said = read(pgflt, file, *command, env={"PGFLT_MAX_MEMORY": "4M"})
    assert "limit of 4.00 MiB" in said and "PGFLT_MAX_MEMORY" in said
    read(pgflt, file, *command, env={"PGFLT_MAX_MEMORY": "0"}, status=0)
    assert "PGFLT_MAX_MEMORY" in read(pgflt, file, env={"PGFLT_MAX_MEMORY": "lots"})


def test_a_perf_data_that_unpacks_without_end(pgflt):
    # Every byte is 0x80, which makes records of an unknown type, each 0x8080 bytes long.
    frame = c.zstd_frame(zeros=1024 * MIB, fill=b"\x80")
    file = PIPE_HEADER + PIPED_ATTR + perf_files.pack_record(perf_files.COMPRESSED, frame)
    assert "unpacks to more than the limit" in read(pgflt, file)


def test_a_perf_data_of_too_many_events(pgflt):
    assert "limit of 65536 events" in read(pgflt, PIPE_HEADER + PIPED_ATTR * 65537)


def perf_header(events_size, data_at):
    return perf_files.HEADER.pack(b"PERFILE2", 104, len(ATTR) + 16, 104, events_size, data_at, 8, 0,
                                  0, bytes(32))


def test_perf_events_that_all_list_the_same_ids(pgflt):
    entries = (ATTR + struct.pack("<QQ", 0, MIB)) * 8000
    assert "event ids" in read(pgflt, perf_header(len(entries), 104) + entries)


def test_a_perf_section_that_a_sparse_file_does_hold(pgflt):
    with open(pgflt.folder / "in", "wb") as file:
        file.write(perf_header(4096 * MIB, 104))
        file.truncate(4097 * MIB)
    said = pgflt.run("report", "-i", "in", status=OWN_FAILURE, env=CAP).stderr
    assert "limit of 256" in said


@pytest.mark.parametrize("text, limit", [
    ("(" * 101 + "refault" + ")" * 101, "deeper than the limit"),
    ("!" * 50000 + "refault", "deeper than the limit"),
    ("||".join(["refault"] * 5000), "terms than the limit")],
    ids=["brackets", "negations", "terms"])
def test_filters(pgflt, text, limit):
    assert limit in read(pgflt, c.one_fault_in("/app"), "trace", "--filter", text)


def test_an_endless_prefetch_list(pgflt):
    assert "at most 64" in pgflt.run("prefetch", "-i", "/dev/zero", status=OWN_FAILURE).stderr


@needs_feature("opencsd")
@pytest.mark.parametrize("lines, limit", [("; padding\n" * 110000, "limit of 1.00 MiB"),
                                          ("a=core.ini\n" * 4097, "limit of 4096 devices")],
                         ids=["size", "devices"])
def test_snapshots(pgflt, lines, limit):
    (pgflt.folder / "snapshot.ini").write_text("[trace]\nmetadata=x\n[device_list]\n" + lines)
    (pgflt.folder / "core.ini").write_text("[device]\nclass=core\n")
    assert limit in pgflt.run("trace", "-i", ".", status=OWN_FAILURE, env=CAP).stderr


@needs_feature("elf")
@pytest.mark.parametrize("form", ["compressed", "older", "sparse"])
def test_debug_sections_that_claim_gigabytes(pgflt, form):
    name = ".zdebug_info" if form == "older" else ".debug_info"
    claim = 4096 * MIB
    head = (b"ZLIB" + struct.pack(">Q", claim) if form == "older" else
            struct.pack("<3Q", 1, claim, 1))
    file = bytearray(c.elf(62, True, {".text": (1, 0x200, 0, bytes(16)), name: (1, 0, 0, head)}))
    header = len(file) - 2 * 64
    if form == "compressed":
        struct.pack_into("<Q", file, header + 8, 0x800)
    with open(pgflt.folder / "app", "wb") as program:
        if form == "sparse":
            struct.pack_into("<Q", file, header + 32, claim)
            program.truncate(claim + MIB)
        program.write(file)
    said = read(pgflt, c.one_fault_in("/app", layout_of=file), "trace", "--format", "jsonl",
                "--source", "--symfs", ".", status=0)
    assert "debug sections are over the limit" in said


@needs_feature("ctf")
def test_a_ctf_export_of_endless_definitions(pgflt):
    read(pgflt, c.one_fault_in("/app"), "export", "--format", "ctf", "-o", "ctf", status=0)
    metadata = pgflt.folder / "ctf/metadata"
    frame = c.zstd_frame(zeros=12 * MIB)
    metadata.write_text(re.sub(r'(?<=catalog_0 = ")\w+', frame.hex(), metadata.read_text()))
    assert "more definitions than the limit" in pgflt.run("trace", "-i", "ctf", env=CAP).stderr


@needs_feature("ctf")
def test_a_search_for_ctf_traces_that_stops_says_so(pgflt):
    (pgflt.folder / "top").joinpath(*"abcdefghijklm").mkdir(parents=True)
    read(pgflt, c.one_fault_in("/app"), "export", "--format", "ctf", "-o", "top/ctf", status=0)
    assert "12 deep" in pgflt.run("trace", "-i", "top").stderr


def test_a_jit_map_is_read_only_so_far(pgflt):
    definitions = c.records((c.STRING, 1, b"jit"), (c.OBJECT, 1, 3, 1, 0, 0, 0, 0, 8),
                            (c.SITE, 1, 0x200, 1))
    fault = c.events([(c.SHAPE, 0, 0x200, 1, 0, 0, 0, 1, 1, 1, 1)], [(0, 0, 100, 100)])
    file = c.recording((c.DEFINITIONS, 0, c.zstd_frame(definitions)),
                       (c.EVENTS, 1, c.zstd_frame(fault)))
    (pgflt.folder / "tmp").mkdir()
    with open(pgflt.folder / "tmp/perf-7.map", "w") as names:
        names.write("200 10 early\n")
        names.truncate(2**40)
    assert "limit of 512" in read(pgflt, file, "trace", "--symfs", ".", status=0)
