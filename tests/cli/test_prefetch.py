"""prefetch reads the needed ranges and no others, from a recording or from a list."""
import os
import re
import subprocess

import pytest

from cold_starts import TOUCHED, cached_pages, evict, major_faults, make_file, private_copy
from harness import PAGE, heavy, need_program

# Pages either side of a touched one.
MARGIN = max(1, 8192 // PAGE)


def record_touches(runner, workload, *options, name="data"):
    program, data = private_copy(runner, workload("touches")), make_file(runner, name)
    runner.run("record", *options, "--", program, "private", data)
    return program, data


def prefetch_list(runner, text, **options):
    (runner.folder / "list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return runner.run("prefetch", "-i", "list", **options)


@pytest.mark.parametrize("source", ["pgflt.data", "list"])
def test_just_the_touched_pages_and_a_margin(anyone, workload, source):
    data = record_touches(anyone, workload, "--every-page")[1]
    evict(data)
    anyone.run("prefetch", "-o", "list")
    assert not cached_pages(data)
    assert "prefetched" in anyone.run("prefetch", "-i", source).stderr
    assert cached_pages(data) == list(range(TOUCHED[-1] + MARGIN + 1))


def test_an_ordinary_recording_covers_what_fault_around_hid(pgflt, workload):
    data = record_touches(pgflt, workload)[1]
    evict(data)
    assert "--every-page" in pgflt.run("prefetch").stderr
    assert set(TOUCHED) <= set(cached_pages(data)) < set(range(256))


def test_a_perf_data(pgflt, workload):
    data = make_file(pgflt)
    pgflt.run_program("perf", "record", "-N", "-e", "page-faults", "-c", 1, "-d", "-o", "perf.data",
                      "--", workload("touches"), "private", data)
    evict(data)
    pgflt.run("prefetch", "-i", "perf.data")
    assert set(TOUCHED) <= set(cached_pages(data))


def test_the_list_is_commented_ordered_and_merged(pgflt, workload):
    program, data = record_touches(pgflt, workload, "--every-page")
    text = pgflt.run("prefetch", "-o", "-").stdout
    assert text.startswith("# ") and f"-- {program} [ARGUMENTS]\n" in text
    assert "private" not in text
    files = re.findall(r"^file (.*)\n((?:.+\n)*)", text, re.MULTILINE)
    assert files[-1][0] == str(data) and str(program) in [path for path, _ in files[:2]]
    for path, lines in files:
        assert f"size {os.stat(path).st_size}\n" in lines
        edges = [edge for start, length in re.findall(r"range (\d+) (\d+)", lines)
                 for edge in (int(start), int(start) + int(length))]
        assert edges and edges == sorted(set(edges)) and edges[-1] <= os.stat(path).st_size
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    assert "build-id " + re.search(r"Build ID: (\w+)", notes)[1] in text


@pytest.mark.parametrize("name", ["two words", "trailing ", "a #b", "back\\slash", "new\nline",
                                  "größe", os.fsdecode(b"\xff")], ids=ascii)
def test_any_file_name_survives_the_list(pgflt, workload, name):
    data = record_touches(pgflt, workload, "-q", name=name)[1]
    pgflt.run("prefetch", "-o", "list")
    evict(data)
    pgflt.run("prefetch", "-i", "list")
    assert set(TOUCHED) <= set(cached_pages(data))


def test_the_command_takes_pgflts_place_and_nothing_is_said(anyone, workload):
    record_touches(anyone, workload, "--cold", "--every-page")
    script = ("grep -E '^(Sig(Blk|Ign)|TracerPid)' /proc/self/status; ls /proc/self/fd;"
              "ulimit -n; cat; echo $PPID; exit 9")
    options = {"input": "typed\n", "status": 9}
    result = anyone.run("prefetch", "--", "sh", "-c", script, **options)
    assert result.stdout == anyone.run_program("sh", "-c", script, **options).stdout
    assert result.stderr == ""
    anyone.run("prefetch", "--", "./missing", status=127)
    anyone.run("prefetch", "--", "./data", status=126)


@pytest.mark.parametrize("source", ["pgflt.data", "list"])
@pytest.mark.parametrize("change, reason", [
    ("rm data", "it has gone"),
    ("echo >>data", "it has changed"),
    ("touch -d yesterday data", "it has changed"),
    ("rm data; mkfifo data", "it is not a regular file"),
])
def test_a_file_that_has_changed_or_gone_is_skipped(pgflt, workload, source, change, reason):
    program, data = record_touches(pgflt, workload, "--every-page")
    pgflt.run("prefetch", "-o", "list")
    pgflt.run_program("sh", "-c", change)
    evict(program, *[data][:data.is_file()])
    result = pgflt.run("prefetch", "-i", source, "--", "echo", "ran")
    assert (result.stdout, result.stderr) == ("ran\n", f"pgflt: skipped {data}: {reason}\n")
    assert cached_pages(program) and not (data.is_file() and cached_pages(data))


def test_a_program_is_known_by_its_build_id(pgflt, workload):
    program = record_touches(pgflt, workload, "--every-page")[0]
    pgflt.run("prefetch", "-o", "list")
    contents = program.read_bytes()
    program.unlink()
    program.write_bytes(contents)
    assert "skipped" not in pgflt.run("prefetch", "-i", "list").stderr
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    program.write_bytes(contents.replace(build_id, build_id[::-1]))
    assert f"skipped {program}: it has changed" in pgflt.run("prefetch", "-i", "list").stderr


PLAIN = f"# A list.\nfile data\nsize {256 * PAGE}\nrange {2 * PAGE} {PAGE}\nrange {9 * PAGE} 1\n"


@pytest.mark.parametrize("text", [
    PLAIN,
    PLAIN.rstrip(),
    PLAIN.replace("\n", "\r\n"),
    PLAIN.replace("\n", "\r"),
    "\n" + PLAIN.replace("\n", "\n \n\n"),
    PLAIN.replace("\n", " \t\n  "),
    PLAIN.replace(" ", " \t "),
    "\ufeff" + PLAIN.split("\n", 1)[1],
    PLAIN.replace("\n", " # why\n"),
    PLAIN.replace("range", "Range").replace("file", "FILE"),
    PLAIN + f"range {2 * PAGE // 1024}K 1K\nrange 1G 4K\nrange 0 0\n",
    f"file data\nrange {2 * PAGE // 1024} KiB\t1.00  KiB\nrange {9 * PAGE} 1 B\n",
], ids=["plain", "unended", "crlf", "cr", "blank lines", "margins", "wide", "mark", "comments",
        "capitals", "units and overlaps", "units apart"])
def test_an_edited_list_works(pgflt, text):
    data = make_file(pgflt)
    evict(data)
    prefetch_list(pgflt, text)
    assert cached_pages(data) == [2, 9]


@pytest.mark.parametrize("text, line, words", [
    ("range 0 1\n", 1, "after a line that names a file"),
    ("\r\n\r\nfile data\r\nrnage 0 1\r\n", 4, "'rnage' is none of"),
    ("file data\nrange 0\n", 2, "an offset and a length"),
    ("file data\nrange 0 1 2\n", 2, "an offset and a length"),
    ("file data\nrange 64 KiB\n", 2, "an offset and a length"),
    ("file data\nrange 0 64 ms\n", 2, "'64 ms' is not a size"),
    ("file data\nrange 0 -1\n", 2, "-1"),
    ("file data\nrange 4,09 1\n", 2, "4,09"),
    ("file data\nrange 0 99999999999999999999\n", 2, ""),
    ("file data\nbuild-id xyz\n", 2, "hexadecimal"),
    ("file data\nmodified today\n", 2, "seconds since 1970"),
    ("file\n", 1, "needs a value"),
    ('file "data"\n', 1, "no quotes"),
    ("file a\\b\n", 1, "backslash"),
    ("file data\n".encode("utf-16"), 1, "UTF-8"),
])
def test_a_wrong_line_is_named(pgflt, text, line, words):
    said = prefetch_list(pgflt, text, status=125).stderr
    assert f"list, line {line}: " in said and words in said


def test_relative_paths_start_from_the_lists_folder(pgflt):
    (pgflt.folder / "app").mkdir()
    data = make_file(pgflt, "app/data")
    (pgflt.folder / "app/list").write_text(PLAIN)
    pgflt.run("prefetch", "-i", "app/list", "-o", "app/again")
    for source in ("app/list", "app/again"):
        evict(data)
        pgflt.run("prefetch", "-i", source)
        assert cached_pages(data) == [2, 9]


def test_a_list_of_many_files_on_standard_input(pgflt):
    files = [make_file(pgflt, f"data{number}", 4) for number in range(3)]
    evict(*files)
    text = "".join(f"file {file}\nrange {PAGE} 1\n" * 200 for file in files)
    pgflt.run_program("prlimit", "--nofile=200", pgflt.binary, "prefetch", "-i", "-", input=text)
    assert list(map(cached_pages, files)) == [[1]] * 3


def test_a_recording_isnt_replaced_by_its_list(pgflt):
    pgflt.run("record", "--", "true")
    before = (pgflt.folder / "pgflt.data").read_bytes()
    pgflt.run("prefetch", "-o", "./pgflt.data", status=125)
    assert (pgflt.folder / "pgflt.data").read_bytes() == before


@pytest.mark.parametrize("options, words", [(("-c", 7), "is a sample"),
                                            (("--filter", "pid == 1"), "nothing to prefetch")])
def test_an_input_that_cant_give_a_good_list_says_so(pgflt, options, words):
    pgflt.run("record", *options, "--", "true")
    assert words in pgflt.run("prefetch", "-q", "-o", "list").stderr


@pytest.mark.parametrize("name, arguments", [("node", ("-e", "0")),
                                             ("clang", ("-O2", "-c", "main.c"))])
@heavy("time")
def test_a_real_program_loses_its_major_faults(pgflt, name, arguments):
    """How many bytes that saves depends on the disk's read-ahead, so the benchmark has those."""
    original = need_program(name)
    libraries = re.findall(r"=> (\S+)", subprocess.check_output(["ldd", original], text=True))
    files = [private_copy(pgflt, path) for path in (original, *libraries)
             if path == original or os.stat(path).st_size > 20 << 20]
    (pgflt.folder / "main.c").write_text("int main(void) { return 0; }")
    command, options = (files[0], *arguments), {"env": {"LD_LIBRARY_PATH": str(pgflt.folder)}}
    pgflt.run("record", "--every-page", "--", *command, **options)
    pgflt.run("prefetch", "-o", "list")
    evict(*files)
    cold = major_faults(pgflt, *command, **options)
    evict(*files)
    prefetched = major_faults(pgflt, pgflt.binary, "prefetch", "-i", "list", "--", *command,
                              **options)
    assert cold > 0 and prefetched <= max(cold // 10, 3)
