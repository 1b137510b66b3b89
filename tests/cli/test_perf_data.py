"""perf.data files that the real perf writes, of programs whose faults are known."""
import csv
import json
import os
import shutil
import struct
import subprocess
import time

import pytest

from harness import ON_X86, TIMEOUT, counts_live_faults, needs_feature, release
from perf_files import (COMPRESSED, COMPRESSED2, FAULTS, FINISHED_ROUND, LOST, PAIRED, SAMPLE,
                        TRACEPOINTS, PerfFile, big_endian, needs_perf, record)

pytestmark = needs_perf


def doctor(runner, path, **options):
    return json.loads(runner.run("doctor", "-i", path, "--format", "json", **options).stdout)


def perf_count(runner, path):
    return len(runner.run_program("perf", "script", "-f", "-i", path, "-F", "tid").stdout.split())


def assert_anon(trace, pages=64):
    faults = trace.where(function="write_pages")
    assert len({fault["address"] for fault in faults}) == len(faults) == pages
    assert {(fault["region"], fault["comm"], fault["mode"]) for fault in faults} == {
        ("[anon]", "anon", "user")}


@counts_live_faults
def test_entries_alone_have_no_type_or_duration(anyone, workload):
    path = record(anyone, *FAULTS, "--", workload("anon"), 64)
    trace = anyone.trace("-i", path)
    assert_anon(trace)
    assert {(f["type"], f["duration_ns"], f["cpu"]) for f in trace.faults} == {
        ("unknown", None, None)}
    assert trace.totals["kernel_count"] is None
    described = doctor(anyone, path)
    assert described["samples"] == described["faults"] == perf_count(anyone, path)
    assert (described["format"], described["arch"], described["complete"]) == (
        "perf.data", os.uname().machine, True)
    assert described["user_only"] == (not anyone.is_root)
    # perf 7.2 leaves its arguments out of the file.
    header = anyone.run_program("perf", "report", "--header-only", "-i", path).stdout
    assert described["command"] == (f"{workload('anon')} 64" if "anon 64" in header else None)
    assert "lacks        durations" in anyone.run("doctor", "-i", path).stdout


@counts_live_faults
def test_paired_events_count_once_and_give_durations(pgflt, workload):
    path = record(pgflt, *PAIRED, "--data-page-size", workload("kinds"))
    trace = pgflt.trace("-i", path)
    assert trace.count_by("kind", function="new_anon") == {"anon": 64}
    assert trace.count_by("type", function="read_cold_file") == {"major": 64}
    assert trace.count_by("type", function="write_forbidden") == {"unfinished": 10}
    lines = pgflt.run_program("perf", "script", "-i", path, "--ns", "-F", "time,ip,sym").stdout
    times = [int(line.split(":")[0].replace(".", "")) for line in lines.splitlines()
             if line.endswith(" new_anon")]
    assert [fault["duration_ns"] for fault in trace.where(function="new_anon")] == [
        end - start for start, end in zip(times[::2], times[1::2])]


@counts_live_faults
def test_a_fault_whose_completion_was_not_recorded_is_not_called_unfinished(pgflt, workload):
    trace = pgflt.trace("-i", record(pgflt, "-e", "faults,major-faults", "-c", 1, "-d",
                                     workload("kinds")))
    assert trace.count_by("type", function="new_anon") == {"unknown": 64}
    assert trace.count_by("type", function="read_cold_file") == {"major": 64}


@counts_live_faults
@pytest.mark.parametrize("events", ["faults,page-faults",
                                    "faults:u,faults:k,minor-faults/period=7/",
                                    "cpu-clock/period=20000/,faults,context-switches"])
def test_no_mix_of_events_counts_a_fault_twice(root, workload, events):
    assert_anon(root.trace("-i", record(root, "-e", events, "-c", 1, "-d", workload("anon"), 64)))


@counts_live_faults
def test_events_sampled_apart_are_not_paired(pgflt, workload):
    path = record(pgflt, "-e", "faults,minor-faults,major-faults", "-c", 10, "-d",
                  "--per-thread", workload("anon"), 1000)
    trace = pgflt.trace("-i", path)
    faults = trace.where(function="write_pages")
    assert len(faults) == 100
    assert {(f["weight"], f["type"], f["duration_ns"]) for f in faults} == {(10, "minor", None)}
    assert "left out" in trace.result.stderr


def test_periods_become_weights_in_frequency_mode(pgflt, workload):
    path = record(pgflt, "-e", "faults", "-F", 2000, "-d", workload("anon"), 5000)
    periods = pgflt.run_program("perf", "script", "-i", path, "-F", "period").stdout.split()
    trace = pgflt.trace("-i", path)
    assert [fault["weight"] for fault in trace.faults] == list(map(int, periods))
    assert trace.totals["faults"] == sum(map(int, periods)) > len(periods)
    assert "estimates" in trace.result.stderr


@counts_live_faults
@pytest.mark.parametrize("others", ["", ",faults", ",minor-faults,major-faults"])
def test_tracepoints_tell_reads_from_writes(root, workload, others):
    path = record(root, "-e", TRACEPOINTS + others, "-c", 1, "-d", "-g", workload("kinds"))
    trace = root.trace("-i", path)
    assert trace.count_by("access", function="new_anon") == {"write": 64}
    assert trace.count_by("access", function="read_untouched") == {"read": 64}
    for fault in trace.where(function="new_anon") + trace.where(mode="kernel"):
        assert fault["stack"][0]["ip"] == fault["ip"]
    assert (None not in trace.count_by("duration_ns", function="new_anon")) == ("minor" in others)
    assert len(trace.where(mode="kernel")) >= 64


@counts_live_faults
def test_a_file_without_addresses_gives_its_code(pgflt, workload):
    trace = pgflt.trace("-i", record(pgflt, "-e", "faults", "-c", 1, workload("anon"), 64))
    assert trace.count_by("address", function="write_pages") == {None: 64}
    assert "no addresses" in trace.result.stderr and "-c 1 -d" in trace.result.stderr


def test_a_file_without_faults_says_what_it_holds(pgflt):
    path = record(pgflt, "-e", "cpu-clock", "true")
    said = pgflt.run("report", "-i", path, status=125).stderr
    assert "only cpu-clock" in said and "perf record -e faults -c 1 -d" in said
    assert doctor(pgflt, path)["faults"] == 0


@counts_live_faults
@pytest.mark.parametrize("form", [["-z"], ["--threads"], ["--threads", "-z"], ["--buildid-mmap"]],
                         ids=" ".join)
def test_forms_keep_threads_in_order(pgflt, workload, form):
    # perf 6.1 can leave the end out of a file whose last write compresses to over 64 KiB.
    path = record(pgflt, *PAIRED, *form, "-m", 1024, workload("storm"), 4000, 4)
    trace = pgflt.trace("-i", path)
    assert trace.count_by("type", function="storm_pages") == {"minor": 4000}
    assert None not in trace.count_by("duration_ns", function="storm_pages")
    assert doctor(pgflt, path)["complete"]


@counts_live_faults
@pytest.mark.parametrize("form", [[], ["-z"]], ids=["plain", "compressed"])
def test_a_pipe_from_perf(pgflt, workload, form):
    perf = pgflt.start_program("perf", "record", "-q", "--no-bpf-event", *PAIRED, *form, "-o", "-",
                               workload("anon"), 64)
    trace = pgflt.trace("-i", "-", stdin=perf.stdout)
    assert_anon(trace)
    assert None not in trace.count_by("function", mode="kernel")


@counts_live_faults
def test_the_file_form_through_a_pipe(pgflt, workload):
    cat = pgflt.start_program("cat", record(pgflt, *FAULTS, workload("anon"), 64))
    assert_anon(pgflt.trace("-i", "-", stdin=cat.stdout))


@counts_live_faults
def test_the_second_kind_of_compressed_record(pgflt, workload):
    path = record(pgflt, *FAULTS, "-z", workload("anon"), 64)
    file = PerfFile.read(path)
    assert any(kind in (COMPRESSED, COMPRESSED2) for kind, _, _ in file.records)
    file.records = [(COMPRESSED2, misc, struct.pack("<Q", len(body)) + body + bytes(-len(body) % 8))
                    if kind == COMPRESSED else (kind, misc, body)
                    for kind, misc, body in file.records]
    assert_anon(pgflt.trace("-i", file.write(path)))


@counts_live_faults
def test_a_last_compressed_block_that_perf_left_half_written(pgflt, workload):
    path = record(pgflt, *FAULTS, "-z", workload("anon"), 64)
    file = PerfFile.read(path)
    block_of_1000_bytes = (1000 << 3 | 2 << 1).to_bytes(3, "little")
    file.records.append((COMPRESSED, 0, block_of_1000_bytes + bytes(500)))
    trace = pgflt.trace("-i", file.write(path))
    assert_anon(trace)
    assert "cut short" in trace.result.stderr and not doctor(pgflt, path)["complete"]


@counts_live_faults
@pytest.mark.parametrize("long", ["Q", "I"], ids=["64-bit", "32-bit"])
def test_big_endian_files(pgflt, workload, long):
    path = record(pgflt, *FAULTS, "-g", workload("anon"), 64)
    if 2 not in PerfFile.read(path).features:
        pytest.skip("needs a perf that lists build ids in its header")
    swapped = big_endian(PerfFile.read(path)).write(pgflt.folder / "swapped.data", ">", long)
    assert perf_count(pgflt, swapped) == perf_count(pgflt, path)
    trace = pgflt.trace("-i", swapped)
    assert_anon(trace)
    assert trace.faults == pgflt.trace("-i", path).faults
    assert doctor(pgflt, swapped)["arch"] == os.uname().machine


@counts_live_faults
def test_newer_attributes_samples_records_and_features(pgflt, workload):
    path = record(pgflt, *FAULTS, workload("anon"), 64)
    file = PerfFile.read(path)
    (attr, ids), = file.attrs
    attr = bytearray(attr + b"\xff" * 64)
    struct.pack_into("<I", attr, 4, len(attr))
    attr[24 + 5] |= 1
    file.attrs = [(bytes(attr), ids)]
    file.records = [(200, 0, bytes(24)), (40, 0, bytes(32))] + [
        (kind, misc, body + bytes(8 * (kind == SAMPLE))) for kind, misc, body in file.records]
    file.features[200] = b"new"
    assert_anon(pgflt.trace("-i", file.write(path)))
    assert doctor(pgflt, path)["complete"]


@ON_X86
@needs_feature("elf")
def test_a_vdso_without_a_build_id_is_named_only_on_the_same_kernel(root, workload):
    path = record(root, *FAULTS, workload("vdso_call"), input="\n")
    file = PerfFile.read(path)
    file.features[2] = file.features.get(2, b"").replace(b"[vdso]", b"[gone]")

    def names():
        return set(root.trace("-i", path).count_by("function", object="[vdso]", region="[anon]"))

    contents = file.write(path).read_bytes()
    assert names() in ({"time"}, {"__vdso_time"})
    kernel = bytes.fromhex(root.run_program("perf", "buildid-list", "--kernel").stdout)
    path.write_bytes(contents.replace(kernel, kernel[::-1]))
    assert names() == {None}


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
def test_more_disorder_than_memory_holds(pgflt, workload, piped):
    """All of one thread's faults come before all of another's, with no rounds to bound the wait."""
    file = PerfFile.read(record(pgflt, *FAULTS, workload("anon"), 1))
    _, misc, last = [entry for entry in file.records if entry[0] == SAMPLE][-1]
    ip, pid, _, start = struct.unpack_from("<QIIQ", last)
    count, rest = 150000, last[24:]
    file.records = [(SAMPLE, misc, struct.pack("<QIIQ", ip, pid, tid, start + 2 * i + tid) + rest)
                    for tid in (1, 0) for i in range(count)]
    path = file.write(pgflt.folder / "disordered.data")
    if piped:
        (attr, ids), = file.attrs
        file.records.insert(0, (64, 0, attr + ids))
        whole = file.write(path).read_bytes()
        at, size = struct.unpack_from("<QQ", whole, 40)
        path.write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + whole[at:at + size])
    stdin = pgflt.start_program("cat", path).stdout if piped else subprocess.DEVNULL
    tids = pgflt.run("script", "-i", "-" if piped else path, "-F", "tid", stdin=stdin).stdout
    assert tids.split() == ["0", "1"] * count


def test_a_killed_recording_gives_every_whole_record(pgflt, workload):
    target = pgflt.start_waiting(workload("anon"), 2000, "wait")
    os.mkfifo(pgflt.folder / "control")
    os.mkfifo(pgflt.folder / "reply")
    path = pgflt.folder / "perf.data"
    # The bystander keeps perf running once the workload has ended.
    perf = pgflt.start_program("perf", "record", "--no-bpf-event", *FAULTS, "--no-buffering", "-p",
                               f"{target.pid},{pgflt.start_program('cat').pid}",
                               "-o", path, "--control", "fifo:control,reply")
    pgflt.run_program("sh", "-c", "echo ping >control; head -c 3 reply")
    release(target)
    target.wait()
    deadline = time.monotonic() + TIMEOUT
    while doctor(pgflt, path)["samples"] < 2000:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    perf.kill()
    perf.wait()
    assert struct.unpack_from("<Q", path.read_bytes(), 48) == (0,)
    trace = pgflt.trace("-i", path)
    assert len(trace.where(function="write_pages")) > 1900
    assert "warning" in trace.result.stderr and "killed" in trace.result.stderr
    assert not doctor(pgflt, path)["complete"]


def test_a_cut_file_gives_what_it_has(pgflt, workload):
    whole = record(pgflt, *FAULTS, workload("anon"), 500).read_bytes()
    at, size = struct.unpack_from("<QQ", whole, 40)
    cut = pgflt.folder / "cut.data"
    counts = []
    for length in (at + size // 2 + 3, at + size - 1000, at + size + 20, len(whole) - 200):
        cut.write_bytes(whole[:length])
        trace = pgflt.trace("-i", cut)
        assert "cut short" in trace.result.stderr and not doctor(pgflt, cut)["complete"]
        counts.append(len(trace.where(function="write_pages")))
    assert 0 < counts[0] < counts[1] < counts[2] == counts[3] == 500
    for length in (9, 50, 110):
        cut.write_bytes(whole[:length])
        assert "cut short" in pgflt.run("report", "-i", cut, status=125).stderr


def test_damage_anywhere_is_survived(pgflt, workload):
    whole = record(pgflt, *PAIRED, "-g", workload("bare", "-static", "-nostartfiles")).read_bytes()
    for at in range(8, len(whole) - 8, len(whole) // 61):
        (pgflt.folder / "bad.data").write_bytes(whole[:at] + b"\xff" * 8 + whole[at + 8:])
        result = pgflt.run("script", "-i", "bad.data", "--show-mmap-events", "--kallsyms",
                           "/dev/null", status=None)
        assert result.returncode in (0, 125), result.stderr


def test_lost_records_are_not_passed_over(pgflt, workload):
    path = record(pgflt, *FAULTS, workload("anon"), 64)
    file = PerfFile.read(path)
    last = [body for kind, _, body in file.records if kind == SAMPLE][-1]
    file.records += [(LOST, 0, struct.pack("<QQ", 0, 1234) + last[8:24]), (FINISHED_ROUND, 0, b"")]
    trace = pgflt.trace("-i", file.write(path))
    assert trace.totals["lost"] is None and "1,234 records" in trace.result.stderr


@counts_live_faults
@needs_feature("elf")
def test_binaries_are_found_by_build_id(pgflt, workload):
    program = shutil.copy(workload("anon"), pgflt.folder / "anon")
    path = record(pgflt, *FAULTS, program, 64)
    os.unlink(program)
    shutil.copy(workload("anon", "-DNAME=impostor"), program)
    assert_anon(pgflt.trace("-i", path))
    shutil.rmtree(pgflt.folder / ".debug")
    assert not {"write_pages", "impostor"} & set(pgflt.trace("-i", path).count_by("function"))
    copy = pgflt.folder / "root" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(workload("anon"), copy)
    assert_anon(pgflt.trace("-i", path, "--symfs", "root"))


def test_kallsyms_names_the_kernel(root, workload):
    path = record(root, *FAULTS, workload("anon"), 1)
    fault = root.trace("-i", path).where(mode="kernel")[0]
    with open("/proc/kallsyms") as real:
        (root.folder / "kallsyms").write_text(
            real.read().replace(f" {fault['function']}\n", " renamed\n"))
    assert root.trace("-i", path, "--kallsyms", "kallsyms").where(ip=fault["ip"])[0][
        "function"] == "renamed"


def test_every_public_file(pgflt, corpus):
    with open(corpus / "perf-data/EXPECTED.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        described = doctor(pgflt, corpus / "perf-data" / row["file"])
        assert (described["samples"], described["faults"]) == (int(row["samples"]), 0), row["file"]
        assert described["complete"] == ("stderr text" not in row["covers"]), row["file"]
