"""Recordings with no faults count in the fleet's means, and those that lack faults don't."""
import gzip
import json
import os
import subprocess

import pytest

from harness import PROJECT, WORKLOADS
from sql_engines import SQL, DuckDB, Spark

PGFLT = os.environ.get("PGFLT", PROJECT / "build/pgflt")
ONLY_WRITES = ["--filter", "function == write_pages"]
# Releases, with the pages that each host's program writes and the options that record it.
RELEASES = {
    "old": [(1000, [])] * 4,
    "idle": [(1000, []), (0, []), (0, []), (0, [])],
    "some-cut": [(1000, []), (1000, ["--max-events", "300"])],
    "all-cut": [(1000, ["--max-events", "300"])],
    "untimed": [(1000, ["--light"]), (0, ["--light"])],
    "unlike": [(1000, ["--filter", "type == major"])],
    "some-halved": [(1000, []), (1000, [])],
    "of-0.1": [(1000, []), (0, []), (0, []), (0, [])],
}


def export(folder, pages, options):
    data = folder / "host.data"
    subprocess.run([PGFLT, "record", "-q", "-o", data, *options, folder / "anon", str(pages)],
                   capture_output=True)
    return subprocess.check_output([PGFLT, "export", "-q", "-i", data, *ONLY_WRITES], text=True)


@pytest.fixture(scope="module", params=[DuckDB, Spark])
def answers(request, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("needs root, for recordings that have no gaps")
    folder = tmp_path_factory.mktemp("gaps")
    subprocess.run(["cc", "-O1", "-pthread", WORKLOADS / "anon.c", "-o", folder / "anon"],
                   check=True)
    for release, hosts in RELEASES.items():
        exports = folder / f"exports/release={release}"
        exports.mkdir(parents=True)
        for number, host in enumerate(hosts):
            rows = [{**json.loads(line), "host": release}
                    for line in export(folder, *host).splitlines()]
            if release == "of-0.1":
                rows.pop()
            if release == "some-halved" and number:
                del rows[500:]
            text = "".join(json.dumps(row) + "\n" for row in rows)
            (exports / f"{number}.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    engine = request.param(folder)
    changes = {release: "CREATE OR REPLACE TEMPORARY VIEW compared AS SELECT "
                        f"'{release if release == 'of-0.1' else 'old'}' AS old_release, "
                        f"'{release}' AS new_release;\n" + (SQL / "changes.sql").read_text()
               for release in RELEASES if release != "old"}
    stalls = (SQL / "stalls.sql").read_text().replace("host_rank <= 5", "host_rank <= 9")
    return engine.ask(engine.file("load.sql") + engine.file("open.sql"), stalls=stalls, **changes)


@pytest.mark.parametrize("release, mean, counted, left_out", [
    ("idle", 250, 4, 0), ("of-0.1", 250, 4, 0), ("untimed", 500, 2, 0), ("some-cut", 1000, 1, 1),
    ("some-halved", 1000, 1, 1), ("all-cut", None, 0, 1), ("unlike", None, 0, 1)])
def test_a_mean_is_over_the_recordings_that_could_have_shown_faults(
        answers, release, mean, counted, left_out):
    (row,) = answers[release]
    assert (row[3] and float(row[3]), int(row[8]), int(row[9])) == (mean, counted, left_out)
    assert (row[4] is None) == (mean is None)
    assert (row[6] is None) == (mean is None or release == "untimed")


def test_stalls_says_how_many_of_a_hosts_recordings_have_gaps(answers):
    with_gaps = {row[3]: row[7] for row in answers["stalls"]}
    assert (with_gaps["idle"], with_gaps["some-cut"], with_gaps["of-0.1"]) == ("4", "2", None)
