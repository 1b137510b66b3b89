"""Three hosts' exports go through fleet/'s SQL, whose answers must be those of `pgflt report`."""
import collections
import gzip
import json
import os
import re
import shutil
import subprocess

import pytest

import slow_faults
from harness import PAGE, PROJECT, WORKLOADS
from sql_engines import SQL, DuckDB, Failed, Spark

PGFLT = os.environ.get("PGFLT", PROJECT / "build/pgflt")
# Taken for numbers, these two would be one.
OLD, NEW = "1.1", "1.10"
# Release, host, record's options, and the pages that `growing` and `shrinking` touch.
RUNS = [(OLD, "web1", ["-g"], 100, 900), (OLD, "web2", [], 120, 800), (OLD, "db1", [], 80, 1000),
        (NEW, "web1", [], 400, 100), (NEW, "web2", ["--light"], 600, 100),
        ("2", "db1", ["-c", "10"], 100, 100)]
QUESTIONS = {
    "stalls": (SQL / "stalls.sql").read_text(),
    "changes": f"CREATE TEMPORARY VIEW compared AS SELECT '{OLD}' AS old_release, "
               f"'{NEW}' AS new_release;\n" + (SQL / "changes.sql").read_text(),
    "callers": (SQL / "callers.sql").read_text(),
    "causes": (SQL / "causes.sql").read_text().replace("LIMIT 20", ""),
    "throttled": "CREATE OR REPLACE TEMPORARY VIEW compared AS SELECT '2' AS old_release, "
                 "'slow' AS new_release;\n" + (SQL / "changes.sql").read_text(),
    "recordings": "SELECT release, host, sum(weight), min(wall_time_ns), min(day), "
                  "count(stack) > 0 FROM faults GROUP BY release, host, recording_id;",
}

Recording = collections.namedtuple("Recording", "release host rows first")


def pgflt(*words):
    return subprocess.run([PGFLT, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """The folder of exports, and what `report` makes of each recording."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to give each recording a host name of its own")
    folder = tmp_path_factory.mktemp("fleet")
    recordings, made = [], []
    for release, host, options, *pages in RUNS:
        subprocess.run(["cc", "-O1", "-g", "-pthread", "-fno-omit-frame-pointer",
                        "-DOLD" if release == OLD else "-DNEW", WORKLOADS / "release.c",
                        "-o", folder / "server"], check=True)
        data = folder / f"{host}-{release}.data"
        subprocess.run(["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host, PGFLT,
                        "record", "-q", "-o", data, *options, folder / "server", *map(str, pages)],
                       check=True)
        made.append((release, host, data))
    made.append(("slow", slow_faults.HOST, slow_faults.write(folder)))
    for release, host, data in made:
        lines = pgflt("export", "--format", "jsonl", "-i", data)
        exports = folder / f"exports/release={release}"
        exports.mkdir(parents=True, exist_ok=True)
        if host == "web1":
            (exports / f"{host}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
            (exports / "again.jsonl").write_text("".join(lines.splitlines(True)[:50]))
        else:
            (exports / f"{host}.jsonl").write_text(lines)
        report = json.loads(pgflt("report", "-i", data, "--by", "object,function", "--format=json"))
        recordings.append(Recording(
            release, host, {(row["object"], row["function"]): row for row in report["rows"]},
            json.loads(lines.partition("\n")[0])))
    return folder / "exports", recordings


def engine_with(kind, exports, folder):
    shutil.copytree(exports, folder / "exports")
    return kind(folder)


@pytest.fixture(scope="session", params=[DuckDB, Spark])
def asked(request, fleet, tmp_path_factory):
    """An engine and its answers. It loads twice, which must change nothing."""
    engine = engine_with(request.param, fleet[0], tmp_path_factory.mktemp(request.param.name))
    return engine, engine.ask(engine.file("load.sql") * 2 + engine.file("open.sql"), **QUESTIONS)


def total(recordings, key, figure):
    values = [one.rows[key][figure] for one in recordings if key in one.rows]
    measured = [value for value in values if value is not None]
    return sum(measured) if measured or not values else None


def number(cell):
    return None if cell is None else float(cell)


def test_each_recording_is_loaded_whole_and_once(fleet, asked):
    assert sorted((release, host, int(faults), int(first_ns), has_stacks)
                  for release, host, faults, first_ns, _, has_stacks in asked[1]["recordings"]
                  ) == sorted(
        (one.release, one.host, sum(row["faults"] for row in one.rows.values()),
         one.first["wall_time_ns"], "true" if one.first["stack"] else "false") for one in fleet[1])


def test_parquet_is_partitioned_by_release_and_day(asked):
    engine, answers = asked
    for release, _, _, first_ns, day, _ in answers["recordings"]:
        date = subprocess.check_output(["date", "-uI", f"-d@{first_ns[:-9]}"], text=True)
        assert day == date.strip()
        assert list(engine.folder.glob(f"parquet/release={release}/day={day}/*.parquet"))


def test_the_columns_are_the_exports_and_the_manuals(fleet, asked):
    keys = set(fleet[1][0].first) - {"event"}
    reader = DuckDB(asked[0].folder)
    answers = reader.ask(reader.file("open.sql"),
                         names="SELECT column_name FROM (DESCRIBE faults);")
    assert {name for name, in answers["names"]} == keys | {"release", "day"}
    schema = (PROJECT / "docs/reference/fields.md").read_text()
    assert keys <= set(re.findall(r"`(\w+)`", schema))


def test_which_functions_stall_most_and_on_which_hosts(fleet, asked):
    recordings, rows = fleet[1], asked[1]["stalls"]
    keys = {key for one in recordings for key in one.rows}
    stalls = sorted((total(recordings, key, "stall_ns") or 0 for key in keys), reverse=True)
    shown = {(row[0], row[1]): int(row[2]) for row in rows}
    assert list(shown.values()) == stalls[:20]
    for key, fleet_stall_ns in shown.items():
        assert fleet_stall_ns == total(recordings, key, "stall_ns")
        hosts = {one.host: [each for each in recordings if each.host == one.host]
                 for one in recordings if key in one.rows}
        assert {row[3]: (number(row[4]), number(row[6])) for row in rows if tuple(row[:2]) == key
                } == {host: (total(own, key, "faults"), total(own, key, "stall_ns"))
                      for host, own in hosts.items()}
    assert [row[4:6] for row in rows if row[1] == "steady" and row[3] == "web2"] == [
        ["6000", "3000"]]


def test_what_changed_with_this_release(fleet, asked):
    rows = asked[1]["changes"]
    assert [(row[1], *map(number, row[2:5])) for row in rows[:4]] == [
        ("shrinking", 900, 100, -800), ("growing", 100, 500, 400), ("removed", 90, 0, -90),
        ("added", 0, 70, 70)]
    for row in rows:
        for release, faults, stall_ns in (OLD, row[2], row[5]), (NEW, row[3], row[6]):
            own = [one for one in fleet[1] if one.release == release]
            timed = [one for one in own if one.first["duration_ns"] is not None]
            key = tuple(row[:2])
            assert number(faults) == pytest.approx(total(own, key, "faults") / len(own), abs=0.06)
            assert number(stall_ns) == pytest.approx(total(timed, key, "stall_ns") / len(timed),
                                                     abs=1)


def test_which_lines_stall_most(asked):
    lines = (WORKLOADS / "release.c").read_text().splitlines()
    rows = {tuple(row[:3]): row[3:] for row in asked[1]["callers"]}
    place = f"release.c:{lines.index('WRITER(steady)') + 1}"
    faults, size, *_, hosts, _ = rows[OLD, "steady", place]
    assert (int(faults), int(size), int(hosts)) == (9000, 9000 * PAGE, 3)


def test_why_faults_were_slow_and_who_held_the_lock(asked):
    rows = {tuple(row[:3]): row[3:] for row in asked[1]["causes"]}
    assert rows["mmap-lock", slow_faults.NAME, "mprotect"] == [
        "2", "50000000", "1", "40000000", slow_faults.HOST]
    assert rows["memory-high", None, None] == ["1", "200010000", "1", "200010000", slow_faults.HOST]
    assert sum(number(row[6]) for row in asked[1]["throttled"]) == slow_faults.STALL_NS


def test_spark_had_two_workers_on_loopback_and_duckdb_reads_its_parquet(asked):
    engine, answers = asked
    if engine.name == "spark":
        assert len(engine.executors) == 2 and engine.addresses
    reader = DuckDB(engine.folder)
    again = reader.ask(reader.file("open.sql"), recordings=QUESTIONS["recordings"])
    assert sorted(again["recordings"]) == sorted(answers["recordings"])


@pytest.mark.parametrize("kind", [DuckDB, Spark])
def test_an_export_that_is_cut_short_stops_the_load(fleet, tmp_path, kind):
    engine = engine_with(kind, fleet[0], tmp_path)
    path = tmp_path / f"exports/release={OLD}/db1.jsonl"
    os.truncate(path, path.stat().st_size - 100)
    with pytest.raises(Failed, match="db1.jsonl"):
        engine.ask(engine.file("load.sql"))
