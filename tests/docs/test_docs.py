"""The manual is true: its examples run, its options exist, and its links lead somewhere."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import pytest

from examples import examples_in
from harness import BINARY, PROJECT, WORKLOADS, Runner, counts_live_faults


def name_of(page):
    return str(page.relative_to(PROJECT))


PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/*/*.md"))]
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=name_of)
# Tests trace only what they started.
OTHERS_PROCESSES = re.compile(r"pgflt \w+( (?!-- )\S+)* (-a|-C|-u|-G|-[pt] \d)\b"
                              r"|pgflt (top|metrics)(?!.* (--|-i|-p) )")


def words_in(text):
    return set(re.findall(r"\b[a-z]{4,}\b", text))


@pytest.fixture
def reader():
    """Someone with pgflt installed, in an empty folder on disk."""
    if os.geteuid() != 0:
        pytest.skip("some examples need root")
    with tempfile.TemporaryDirectory(prefix="pgflt-", dir="/var/tmp") as name:
        folder = pathlib.Path(name)
        folder.chmod(0o755)
        (folder / "bin").mkdir()
        (folder / "bin/sudo").symlink_to("/usr/bin/env")
        (folder / "tests").symlink_to(PROJECT / "tests")
        if os.environ.get("PGFLT_CORPUS"):
            (folder / "corpus").symlink_to(pathlib.Path(os.environ["PGFLT_CORPUS"]).resolve())
        yield Runner(shutil.copy(BINARY, folder / "bin/pgflt"), folder, drop_root=False)


def provide_workloads(reader, command):
    """An example may name a file in tests/workloads, or ./PROGRAM for one that is built."""
    for source in WORKLOADS.iterdir():
        if re.search(rf"(?<![\w/]){re.escape(source.name)}\b", command):
            for needed in (source, *WORKLOADS.glob("*.h")):
                shutil.copy(needed, reader.folder)
        if (source.suffix == ".c" and re.search(rf"\./{source.stem}\b", command)
                and not (reader.folder / source.stem).exists()):
            reader.run_program("cc", "-O1", "-g", "-pthread", "-fno-omit-frame-pointer", source,
                               "-o", source.stem)


def run_in_shell(reader, command):
    # Not to a pipe, which perf would send its recording to.
    with tempfile.TemporaryFile("a+", errors="replace") as output:
        result = reader.run_program(
            "bash", "-c", command, status=None, stdout=output, stderr=output,
            env={"PATH": f"{reader.folder}/bin:/usr/bin:/bin:/usr/sbin:/sbin"})
        output.seek(0)
        return result.returncode, output.read()


def with_marks(page):
    """A budget from a baseline allows no major fault more, which a reclaimed page would add."""
    return pytest.param(page, marks=[counts_live_faults] * ("--baseline" in page.read_text()))


@pytest.mark.parametrize("page", [with_marks(page) for page in PAGES
                                  if examples_in(page.read_text())], ids=name_of)
def test_examples_run_and_print_what_is_shown(page, reader):
    every = examples_in(page.read_text())
    examples = [example for example in every if not example.not_run]
    if not examples:
        pytest.skip(f"the examples need {every[0].not_run}")
    if any("corpus/" in example.command for example in examples):
        if not (reader.folder / "corpus").exists():
            pytest.skip("PGFLT_CORPUS doesn't name the folder of other tools' traces")
    exports = ""
    for example in examples:
        where = f"{page.name}:{example.line}: {example.command}\n"
        assert not OTHERS_PROCESSES.search(example.command), where
        provide_workloads(reader, example.command)
        status, output = run_in_shell(reader, exports + example.command)
        assert status == example.status, where + output[-2000:]
        if example.command.startswith("export "):
            exports += example.command + "\n"
        # Figures and names differ from run to run, so most of the words must do.
        shown = words_in(example.shown)
        assert len(shown & words_in(output)) >= len(shown) // 2, where + output[-4000:]


def test_options_in_the_docs_and_in_help_exist():
    commands = json.loads(subprocess.check_output([BINARY, "--help=json"]))["commands"]
    flags = {command["name"]: {name for flag in command["flags"] for name in flag["names"].split()}
             for command in commands}
    texts = {path.name: path.read_text() for path in (*PAGES, *PROJECT.glob("man/*.scd"))}
    texts.update({command["name"] + " --help": command["examples"] for command in commands})
    used = [(where, command, flag) for where, text in texts.items()
            for command, rest in re.findall(rf"pgflt ({'|'.join(flags)})( [^`|;&\n]*)", text)
            for flag in re.findall(r" (--[a-z][a-z-]+)", rest.split(" -- ")[0])]
    assert len(used) > 50
    assert [use for use in used if use[2] not in flags[use[1]]] == []


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@EVERY_PAGE
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_in(target)), (path, anchor)


def test_the_readme_lists_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [page for page in PROJECT.glob("docs/*/*.md") if name_of(page) not in readme] == []


def test_the_reference_of_commands_is_what_their_tables_give():
    made = subprocess.check_output([sys.executable, PROJECT / "man/generate.py", BINARY], text=True)
    assert (PROJECT / "docs/reference/commands.md").read_text() == made, "run: make reference"


@pytest.mark.parametrize("path", ["docs/reference/fields.md", "fleet/duckdb/load.sql",
                                  "fleet/spark/load.sql"])
def test_every_field_is_there(path):
    fields = json.loads(subprocess.check_output([BINARY, "--help=json"]))["fields"]
    assert set(fields) <= set(re.findall(r"\w+", (PROJECT / path).read_text()))
