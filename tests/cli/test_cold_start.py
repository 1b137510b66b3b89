"""--cold, the start-up view, and the cold-file finding's fix."""
import csv
import json
import mmap
import os
import pathlib
import re
import subprocess
import tempfile

import pytest

from cold_starts import (TOUCHED, cached_pages, evict, major_faults, make_file, on_overlay,
                         private_copy)
from harness import NOBODY, PAGE, PYTHON, counts_live_faults, heavy, needs_feature


def startup(runner, *words):
    """The start-up view, with its files by name, and what was said meanwhile."""
    output = runner.new_output()
    said = runner.run("report", "--startup", "--format", "json", "-o", output, *words).stderr
    view = json.loads(output.read_text())
    view["files"] = {pathlib.Path(file["file"]).name: file for file in view["files"]}
    return view, said


def named_after(said, words):
    return re.search(words + ": (.*)", said)[1].split(", ")


def with_library(runner, workload, library_folder="$ORIGIN"):
    private_copy(runner, workload("touches", "-shared", "-fPIC"), "libmine.so")
    (runner.folder / "main.c").write_text("int main(void) { return 0; }")
    runner.run_program("cc", "main.c", "-o", "program", "-L.", "-Wl,--no-as-needed", "-lmine",
                       f"-Wl,-rpath,{library_folder}")
    return runner.folder / "program"


def test_the_program_and_its_library_are_evicted_and_nothing_else(anyone, workload):
    program = with_library(anyone, workload)
    bystander = make_file(anyone)
    warm, _ = startup(anyone, "--", program)
    assert not warm["cold"]
    assert (warm["files"]["libmine.so"]["major"], warm["files"]["program"]["read"]) == (0, None)

    cold, said = startup(anyone, "--cold", "--", program)
    assert cold["cold"]
    assert cold["files"]["libmine.so"]["major"] > 0 and cold["files"]["program"]["read"] > 0
    assert "libc.so.6" in named_after(said, "another process has them mapped")
    assert cold["files"]["libc.so.6"]["read"] is None
    assert len(cached_pages(bystander)) == 256


def test_a_library_from_the_environment(pgflt, workload):
    program = with_library(pgflt, workload, "/nowhere")
    pgflt.run("record", "--cold", "--", program, env={"LD_LIBRARY_PATH": str(pgflt.folder)})
    assert startup(pgflt)[0]["files"]["libmine.so"]["major"] > 0


@pytest.mark.parametrize("first_line", ["#!{folder}/shell -e", "#!/usr/bin/env -S A=1 shell -e"])
def test_a_scripts_interpreter(pgflt, first_line):
    private_copy(pgflt, "/bin/sh", "shell")
    script = pgflt.folder / "script"
    script.write_text(first_line.format(folder=pgflt.folder) + "\nexit 0\n")
    script.chmod(0o755)
    pgflt.run("record", "--cold", "--", "script", env={"PATH": f"{pgflt.folder}:/usr/bin"})
    assert startup(pgflt)[0]["files"]["shell"]["read"] > 0


def test_a_file_that_another_process_has_mapped_stays_whole(anyone, workload):
    program, data = private_copy(anyone, workload("touches")), make_file(anyone)
    anyone.start_waiting(PYTHON, "-c", "import mmap, os; pages = mmap.mmap(os.open('data', 2), 0);"
                                       "pages[0]; print('ready', flush=True); input()")
    view, said = startup(anyone, "--evict", data, "--", program, "private", data)
    assert "data" in named_after(said, "another process has them mapped")
    assert (view["files"]["data"]["major"], view["files"]["data"]["read"]) == (0, None)
    assert len(cached_pages(data)) == 256


def test_a_mapping_that_this_user_cant_see_is_still_noticed(root, user, workload):
    program, data = private_copy(user, workload("touches")), make_file(root)
    with open(data, "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        assert pages[0]
        said = startup(user, "--evict", data, "--", program, "private", data)[1]
    assert "data" in named_after(said, "another process has them mapped")


@counts_live_faults
def test_anothers_file_is_evicted_but_its_reads_are_unknown(root, user, workload):
    program, data = private_copy(user, workload("touches")), make_file(root)
    file = startup(user, "--evict", data, "--", program, "random", data)[0]["files"]["data"]
    assert (file["major"], file["read"]) == (len(TOUCHED), None)


@pytest.mark.parametrize("is_overlay", [False, True], ids=["disk", "overlayfs"])
def test_anothers_file_that_may_be_warm_is_not_called_cold(root, user, workload, is_overlay):
    """Its first page is out, and another is held by a mapping that this user can't see."""
    program, data = private_copy(root, workload("touches")), make_file(root)
    root.folder.chmod(0o755)
    within, seen = on_overlay(root, data) if is_overlay else ((), data)
    evict(data)
    with open(data, "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        assert pages[30 * PAGE]
        result = root.run_program(
            *within, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
            root.binary, "report", "--startup", "--format", "json", "-o", "-", "--evict", seen,
            "--", program, "random", seen)
    assert "data" in named_after(result.stderr, "owner or writer can check")
    assert json.loads(result.stdout)["cold"] is None


def test_the_loader_lists_libraries_as_the_commands_user(root):
    (root.folder / "loader.c").write_text("""
        #include <stdio.h>
        #include <unistd.h>
        int main(int count, char **words)
        {
            if (count == 3)
                fprintf(fopen("ids", "w"), "%d %d", geteuid(), getegid());
        }""")
    (root.folder / "main.c").write_text("int main(void) { return 0; }")
    root.folder.chmod(0o777)
    root.run_program("cc", "-static", "loader.c", "-o", "loader")
    root.run_program("cc", "main.c", f"-Wl,--dynamic-linker={root.folder}/loader")
    root.run("record", "--cold", "--run-as", "nobody", "--", "./a.out", status=None)
    assert (root.folder / "ids").read_text() == f"{NOBODY} {NOBODY}"


def test_files_that_cant_be_evicted_are_named(root, user, workload):
    program = private_copy(user, workload("touches"))
    make_file(root, "secret").chmod(0o600)
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as in_memory:
        os.chmod(in_memory.name, 0o644)
        said = startup(user, "--evict", "secret", "--evict", in_memory.name, "--",
                       program, "private", make_file(user))[1]
    assert named_after(said, "may not read them") == ["secret"]
    assert named_after(said, "file system is in memory") == [os.path.basename(in_memory.name)]


def test_a_library_chosen_later_is_named_and_its_folder_can_be_evicted(anyone, workload):
    program = private_copy(anyone, workload("touches"))
    (anyone.folder / "plugins/deep").mkdir(parents=True)
    library = private_copy(anyone, workload("touches", "-shared", "-fPIC"), "plugins/deep/late.so")
    command = ("--", program, "dlopen", library)
    said = startup(anyone, "--cold", *command)[1]
    assert named_after(said, "only chose them as it ran") == [str(library)] and "--evict" in said
    view, said = startup(anyone, "--evict", "plugins", *command)
    assert view["files"]["late.so"]["major"] > 0 and "as it ran" not in said


def test_evicting_what_isnt_there_runs_nothing(pgflt):
    said = pgflt.run("trace", "--evict", "missing", "--", "touch", "ran", status=125).stderr
    assert "cannot evict missing" in said and not (pgflt.folder / "ran").exists()


@counts_live_faults
def test_a_file_that_was_just_written_keeps_its_contents(pgflt, workload):
    program, data = private_copy(pgflt, workload("touches")), pgflt.folder / "data"
    contents = os.urandom(256 * PAGE)
    data.write_bytes(contents)
    view = startup(pgflt, "--evict", data, "--", program, "random", data)[0]
    assert view["files"]["data"]["major"] == len(TOUCHED)
    assert data.read_bytes() == contents


@counts_live_faults
@pytest.mark.parametrize("saved", [False, True])
def test_the_view_has_the_figures_of_a_known_program(anyone, workload, saved):
    program, data = private_copy(anyone, workload("touches")), make_file(anyone)
    words = ("--evict", data, "--every-page", "--", program, "random", data)
    if saved:
        anyone.run("record", *words)
    view = (startup(anyone) if saved else startup(anyone, *words))[0]
    file = view["files"]["data"]
    assert view["cold"] and view["every_page"]
    assert cached_pages(data) == TOUCHED
    assert (file["size"], file["touched"], file["read"], file["major"], file["waits"]) == (
        256 * PAGE, len(TOUCHED) * PAGE, len(TOUCHED) * PAGE, len(TOUCHED), len(TOUCHED))
    assert 0 < file["waited_ns"] <= view["totals"]["stall_ns"]

    order = list(view["files"])
    assert order.index("touches") < order.index("libc.so.6") < order.index("data")
    times = [file["first_ns"] for file in view["files"].values()]
    assert times == sorted(times)


@counts_live_faults
@needs_feature("elf")
def test_sections_and_functions(pgflt, workload):
    program, data = private_copy(pgflt, workload("touches")), make_file(pgflt)
    pgflt.run("record", "--evict", data, "--every-page", "--", program, "random", data)
    cached = cached_pages(program)
    view = startup(pgflt)[0]
    file = view["files"]["touches"]
    sections = {section["section"]: section for section in file["sections"]}
    listed = re.findall(r"\] (\.\S+) +(\w+) +\w+ \w+ (\w+) \w+ +\w*A",
                        subprocess.check_output(["readelf", "-SW", program], text=True))
    assert {name: section["size"] for name, section in sections.items()} == {
        name: int(size, 16) for name, kind, size in listed if kind != "NOBITS"}
    # Its strings share the section with its table.
    assert 0 <= sections[".rodata"]["touched"] / PAGE - len(TOUCHED) <= 3
    assert sections[".rodata"]["touched"] <= sections[".rodata"]["read"] <= file["read"]
    assert file["read"] <= len(cached) * PAGE

    (function,) = [one for one in view["functions"] if one["function"] == "touch_file"]
    assert (function["object"], function["major"]) == ("touches", len(TOUCHED))
    waits = [one["waited_ns"] for one in view["functions"]]
    assert waits == sorted(waits, reverse=True)

    text = pgflt.run("report", "--startup").stdout
    assert re.search(rf" data +\S+ .iB +(\S+ .iB) +\1 +{len(TOUCHED)} ", text)
    assert ".rodata" in text and "touch_file" in text
    rows = csv.DictReader(pgflt.run("report", "--startup", "--format", "csv").stdout.splitlines())
    assert [row["read"] for row in rows if row["file"] == str(data)] == [str(len(TOUCHED) * PAGE)]


def test_pgflts_own_reading_warms_nothing(pgflt, workload):
    """The file's first page, which tells whether it has symbols, isn't touched."""
    data = make_file(pgflt)
    python = private_copy(pgflt, PYTHON)
    script = ("import mmap, os; pages = mmap.mmap(os.open('data', os.O_RDWR), 0);"
              f"pages.madvise(mmap.MADV_RANDOM); pages[100 * {PAGE}]")
    pgflt.run("record", "--evict", data, "--", python, "-c", script)
    assert cached_pages(data) == [100]
    assert startup(pgflt)[0]["files"]["data"]["read"] == PAGE


@heavy("time")
def test_what_wasnt_measured_isnt_zero(pgflt, workload):
    command = ("--", workload("touches"), "private", make_file(pgflt))
    assert startup(pgflt, "--light", *command)[0]["files"]["data"]["waited_ns"] is None

    perf = ("perf", "record", "-N", "-e", "page-faults", "-c", 1)
    pgflt.run_program(*perf, "-d", "-o", "entries.data", *command)
    file = startup(pgflt, "-i", "entries.data")[0]["files"]["data"]
    assert file["touched"] > 0
    assert {file[name] for name in ("size", "read", "waits", "major", "waited_ns")} == {None}
    assert "doesn't say which faults waited" in " ".join(
        pgflt.run("report", "--startup", "-i", "entries.data").stdout.split())

    pgflt.run_program(*perf, "-o", "code.data", *command)
    assert pgflt.run("report", "--startup", "-i", "code.data").stdout.startswith(
        "No fault is known to have been on a file.")


def test_the_view_has_its_own_rows(pgflt):
    assert "without --by" in pgflt.run("report", "--startup", "--by", "pid", status=125).stderr


def cold_file_fix(runner, *words):
    output = runner.new_output()
    runner.run("report", "--format", "json", "-o", output, *words)
    (fix,) = [finding["fix"] for finding in json.loads(output.read_text())["findings"]
              if finding["id"] == "cold-file"]
    return fix


def paste(runner, line):
    """Runs a line in a shell that finds pgflt, and gives its major faults."""
    return major_faults(runner, "sh", "-ec", line,
                        env={"PATH": f"{os.path.dirname(runner.binary)}:/usr/bin:/bin"})


@pytest.mark.parametrize("saved", [False, True])
def test_the_findings_fix_works_as_pasted(anyone, workload, saved):
    program, data = private_copy(anyone, workload("touches")), make_file(anyone, "it's $a b")
    words = ("--evict", data, "--", program, "random", data.name)
    if saved:
        anyone.run("record", "-o", "cold start", *words)
    fix = cold_file_fix(anyone, *(("-i", "cold start") if saved else words))
    text = anyone.run("report", "-o", "-", *(("-i", "cold start") if saved else words)).stdout
    assert set(fix.splitlines()) <= set(map(str.strip, text.splitlines()))

    *preparations, start = fix.splitlines()
    for line in (*preparations, start):
        paste(anyone, line)
    evict(data)
    assert major_faults(anyone, program, "random", data) >= len(TOUCHED)
    evict(data)
    assert paste(anyone, start) <= len(TOUCHED) // 10


def test_the_fix_for_an_attached_process_has_no_command(pgflt):
    data = make_file(pgflt)
    evict(data)
    target = pgflt.start_waiting(PYTHON, "-c", f"""if True:
        import mmap, os
        pages = mmap.mmap(os.open('data', os.O_RDWR), 0)
        pages.madvise(mmap.MADV_RANDOM)
        print('ready', flush=True)
        input()
        pages[::{3 * PAGE}]""")
    recorder = pgflt.attach("record", "-p", target.pid)
    target.communicate("\n")
    recorder.communicate()
    fix = cold_file_fix(pgflt)
    assert fix == "pgflt prefetch -i pgflt.data"
    evict(data)
    paste(pgflt, fix)
    assert set(cached_pages(data)) >= set(range(0, 256, 3))
