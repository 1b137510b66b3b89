"""A prefetch never adds faults, whether a program reads its file in order, sparsely, or both."""
import os
import re

import pytest

from cold_starts import cached_pages, evict, faults_of, make_file, on_overlay
from harness import PAGE, counts_live_faults

MIB = 1 << 20
SIZE = 32 * MIB
# How many bytes each reads in order, before it goes on at a stride.
READERS = {"sequential": SIZE, "sparse": 0, "mixed": SIZE // 2}


def listed_pages(runner, data):
    entry = re.search(rf"^file {re.escape(str(data))}\n((?:.+\n)*)",
                      (runner.folder / "list").read_text(), re.MULTILINE)
    return {page for start, length in re.findall(r"range (\d+) (\d+)", entry[1] if entry else "")
            for page in range(int(start) // PAGE, (int(start) + int(length)) // PAGE)}


def make_list(runner, *words):
    runner.run("record", *words)
    return runner.run("prefetch", "-o", "list").stderr


@counts_live_faults
@pytest.mark.parametrize("dense", READERS.values(), ids=READERS)
def test_the_list_from_a_plain_cold_start_fits_the_reader(pgflt, workload, dense):
    data = make_file(pgflt, pages=SIZE // PAGE)
    command = (workload("strides"), data, dense, MIB)
    evict(data)
    make_list(pgflt, "--", *command)
    read_by_the_kernel = set(cached_pages(data))
    touched = {*range(dense // PAGE), *range(dense // PAGE, SIZE // PAGE, MIB // PAGE)}
    listed = listed_pages(pgflt, data)
    assert touched <= listed
    assert len(listed) <= max(len(read_by_the_kernel), len(touched) + 4 * MIB // PAGE)


@counts_live_faults
@pytest.mark.parametrize("dense", READERS.values(), ids=READERS)
def test_a_cached_files_list_has_all_that_was_read_or_says_why_not(pgflt, workload, dense):
    data = pgflt.folder / "data"
    with open(data, "wb", buffering=0) as file:
        for _ in range(SIZE // MIB):
            file.write(bytes(MIB))
    said = make_list(pgflt, "--", workload("strides"), data, dense, MIB)
    listed = listed_pages(pgflt, data)
    if "whole or at a stride" in said:
        assert "--every-page" in said and len(listed) <= 2 * MIB // PAGE
    else:
        assert listed >= set(range(dense // PAGE)) and len(listed) * PAGE <= dense + 4 * MIB


@counts_live_faults
@pytest.mark.parametrize("is_overlay", [False, True], ids=["disk", "overlayfs"])
def test_a_long_range_is_mapped_in_as_few_faults_as_without(pgflt, workload, is_overlay):
    data = make_file(pgflt, pages=SIZE // PAGE)
    within, seen = on_overlay(pgflt, data) if is_overlay else ((), data)
    (pgflt.folder / "list").write_text(f"file {seen}\nrange 0 32M\n")
    command = (*within, workload("strides"), seen, SIZE, MIB)
    evict(data)
    cold = faults_of(pgflt, *command)
    evict(data)
    pgflt.run_program(*within, pgflt.binary, "prefetch", "-i", "list")
    assert len(cached_pages(data)) == SIZE // PAGE
    prefetched = faults_of(pgflt, *command)
    # The processes' own faults vary. Folios of one page would add 300.
    assert prefetched.major == 0 and prefetched.minor <= cold.minor + 80


def test_a_list_holds_no_argument(pgflt):
    make_list(pgflt, "--", "sh", "-c", ": --password=hunter2")
    text = (pgflt.folder / "list").read_text()
    assert "-- sh [ARGUMENTS]" in text and "hunter2" not in text


def test_a_list_that_is_reached_through_a_link(pgflt):
    (pgflt.folder / "app").mkdir()
    data, decoy = make_file(pgflt, "app/data"), make_file(pgflt)
    (pgflt.folder / "app/list").write_text(f"file data\nrange {PAGE} 1\n")
    os.symlink("app/list", pgflt.folder / "link")
    evict(data, decoy)
    pgflt.run("prefetch", "-i", "link")
    assert (cached_pages(data), cached_pages(decoy)) == ([1], [])


def test_a_file_that_is_named_often_is_read_once_and_skips_are_summed(pgflt):
    make_file(pgflt)
    (pgflt.folder / "list").write_text("".join(
        f"file {'./' * number}data\nrange 0 1G\nfile gone{number}\nrange 0 1\n"
        for number in range(300)))
    said = pgflt.run("prefetch", "-i", "list").stderr
    assert said.count("it has gone") == 100 and "skipped 200 more" in said
    assert f"prefetched {256 * PAGE // MIB}.00 MiB of 1 file" in said


def test_a_wrong_list_leaves_no_copy(pgflt):
    (pgflt.folder / "list").write_text("file a\nrange 0 1\n" * 10000 + "file " + "a" * 5000)
    said = pgflt.run("prefetch", "-i", "list", "-o", "copy", status=125).stderr
    assert "line 20001: a path is at most" in said and os.listdir(pgflt.folder) == ["list"]


@pytest.mark.parametrize("options, words, gap", [
    (("--filter", "mode == user"), "only some chosen faults", "filtered"),
    (("--max-events", 20), "was cut short", "cut"),
    (("-c", 3), "is a sample", "sampled")])
def test_the_inputs_gaps_are_said_and_kept(pgflt, options, words, gap):
    assert words in make_list(pgflt, *options, "--", "true")
    assert re.search(rf"^# Its input had these gaps: .*{gap}", (pgflt.folder / "list").read_text(),
                     re.MULTILINE)
