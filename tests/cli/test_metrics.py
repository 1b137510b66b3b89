"""`metrics`, on each engine, and on through the node exporter and Prometheus."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import urllib.error
import urllib.parse
import urllib.request

import pytest

from demand import Faulter, until
from engines import ENGINES, on_engine
from harness import PROJECT, TESTS, TIMEOUT, counts_live_faults, heavy, need_program, release

ALERTS = PROJECT / "packaging/alerts.yml"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    return need_program(name, f"{PROJECT}/build/prometheus/usr/bin:{os.environ['PATH']}")


@pytest.fixture(params=ENGINES)
def metrics(request, root):
    return on_engine(root, request.param)


class Samples:
    """One reading of the text format."""

    def __init__(self, text):
        lines = re.findall(r"^pgflt_(\w+)({.*})? (\S+)$", text, re.M)
        self.rows = [(name, dict(re.findall(r'(\w+)="((?:\\.|[^"])*)"', labels)), float(value))
                     for name, labels, value in lines]
        assert len(self.rows) == sum(not line.startswith("#") for line in text.splitlines())
        assert self.rows[-1][0] == "info"

    def sum(self, wanted, **chosen):
        return sum(value for name, labels, value in self.rows
                   if name == wanted and chosen.items() <= labels.items())

    def commands(self):
        return {labels["command"] for name, labels, _ in self.rows if name == "faults_total"}


class Watcher:
    """`metrics` on a running target."""

    def __init__(self, runner, *words, interval="50ms"):
        self.path = runner.folder / "pgflt.prom"
        self.process = runner.attach("metrics", "--textfile", self.path, "--interval", interval,
                                     *words)

    def read(self):
        return Samples(self.path.read_text())

    def wait(self, condition):
        until(lambda: condition(self.read()), self.path.read_text)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.said = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0, self.said
        return self.read()


def socket_inodes(process):
    links = []
    for fd in pathlib.Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(fd))
    return re.findall(r"socket:\[(\d+)\]", " ".join(links))


def start_server(runner, *words):
    """Starts it on a port of loopback that the kernel picks, and gives the address."""
    server = runner.start_program(*words, "--web.listen-address=127.0.0.1:0", "--log.level=error")

    def port():
        assert server.poll() is None, server.stderr.read()
        inodes = socket_inodes(server)
        for cells in map(str.split, pathlib.Path("/proc/net/tcp").read_text().splitlines()):
            if cells[3] == "0A" and cells[9] in inodes:
                return int(cells[1].split(":")[1], 16)

    return f"127.0.0.1:{until(port)}"


def promql(address, query):
    try:
        with DIRECT.open(f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}",
                         timeout=TIMEOUT) as reply:
            return [float(one["value"][1]) for one in json.load(reply)["data"]["result"]]
    except urllib.error.HTTPError as error:
        assert error.code == 503, error.read()  # It is still starting.


@counts_live_faults
@heavy("Prometheus")
def test_a_query_to_prometheus_returns_the_workloads_count(root, workload, cgroup):
    exporter = start_server(root, program("prometheus-node-exporter"),
                            "--collector.disable-defaults", "--collector.textfile",
                            f"--collector.textfile.directory={root.folder}")
    (root.folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}]}))
    server = start_server(root, program("prometheus"), "--config.file=prometheus.yml",
                          "--storage.tsdb.path=data")
    shop = Faulter(root, workload, "shop", cgroup)
    watcher = Watcher(root, "-G", cgroup)
    assert not socket_inodes(watcher.process)
    shop.fault(4321)
    watcher.stop()

    def answer(query):
        # A scrape that times out hides the series until the next.
        return until(lambda: promql(server, query))

    until(lambda: answer("pgflt_running") == [0])
    labels = f'{{cgroup="/{cgroup.name}",command="shop"}}'
    assert answer(f"sum(pgflt_faults_total{labels})") == [4321]
    assert answer(f"pgflt_stall_seconds_count{labels}") == [4321]
    assert 1e-7 < answer(f"histogram_quantile(0.5, pgflt_stall_seconds_bucket{labels})")[0] < 1e-3
    assert answer("node_textfile_scrape_error") == [0]


@counts_live_faults
def test_counts_by_cgroup_and_command_with_a_last_write(metrics, workload, cgroup):
    below = cgroup / "below"
    below.mkdir()
    try:
        faulters = [Faulter(metrics, workload, *where)
                    for where in (("db", cgroup), ("db", cgroup), ("db", below), ("web", below))]
        watcher = Watcher(metrics, "-G", cgroup, interval="1h")
        first = watcher.read()
        for faulter, pages in zip(faulters, (1000, 200, 30, 4)):
            faulter.fault(pages)
        last = watcher.stop()
    finally:
        metrics.clean_up()
        below.rmdir()
    assert (first.sum("running"), first.sum("faults_total"), last.sum("running")) == (1, 0, 0)
    for path, command, count in (("", "db", 1200), ("/below", "db", 30), ("/below", "web", 4)):
        labels = {"cgroup": f"/{cgroup.name}{path}", "command": command}
        assert last.sum("faults_total", type="minor", **labels) == count
        assert last.sum("stall_seconds_bucket", le="+Inf", **labels) == count
    assert (last.sum("counted_faults_total"), last.sum("lost_faults_total")) == (1234, 0)
    assert last.sum("info", engine=metrics.engine) == 1


@counts_live_faults
def test_types_and_the_histogram(metrics, workload):
    script = f"{workload('kinds')}; {workload('slow')} >took; {workload('crash')}; true"
    samples = Samples(metrics.run("metrics", "--textfile", "-", "--", "sh", "-c", script).stdout)
    assert 64 <= samples.sum("faults_total", command="kinds", type="major") < 100
    assert samples.sum("faults_total", command="kinds", type="unfinished") == 10
    assert samples.sum("faults_total", command="crash", type="unfinished") == 1
    quick, every = (samples.sum("stall_seconds_bucket", command="slow", le=bound)
                    for bound in ("0.01", "+Inf"))
    assert every > quick > 20 and samples.sum("stall_seconds_sum", command="slow") >= 0.02


@counts_live_faults
def test_sets_beyond_the_cap_are_other_until_an_idle_one_goes(metrics, workload, cgroup):
    first, second = (Faulter(metrics, workload, name, cgroup) for name in ("first", "second"))
    capped = Watcher(metrics, "-G", cgroup, "--max-label-sets", 1)
    first.fault(10)
    capped.wait(lambda samples: samples.sum("faults_total") == 10)
    second.fault(200)
    samples = capped.stop()
    assert samples.commands() == {"first", "other"} and samples.sum("label_sets") == 1
    assert samples.sum("faults_total", cgroup="other", command="other") == 200

    expiring = Watcher(metrics, "-G", cgroup, "--max-label-sets", 1, "--expire", "200ms")
    first.fault(10)
    expiring.wait(lambda samples: samples.sum("label_sets_expired_total"))
    second.fault(200)
    samples = expiring.stop()
    assert "first" not in samples.commands() and not samples.sum("faults_total", command="other")
    assert samples.sum("counted_faults_total") == 210


def test_each_write_is_a_new_whole_file(root, workload):
    faulter = Faulter(root, workload, "busy")
    watcher = Watcher(root, "-p", faulter.pid)
    with open(watcher.path) as before:
        faulter.fault(50)
        watcher.wait(lambda samples: samples.sum("faults_total") == 50)
        assert Samples(before.read()).sum("faults_total") == 0
    watcher.stop()
    assert [path.name for path in root.folder.glob("pgflt.*")] == ["pgflt.prom"]


@pytest.mark.parametrize("before, umask, after", [
    (None, 0o022, 0o644), (None, 0o027, 0o640), (0o600, 0o022, 0o600), (0o644, 0o077, 0o644)])
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode(pgflt, before, umask, after):
    path = pgflt.folder / "a.prom"
    if before:
        path.touch()
        path.chmod(before)
    pgflt.run("metrics", "--textfile", path, "--", "true", umask=umask)
    assert path.stat().st_mode & 0o777 == after


@heavy("Prometheus")
def test_the_exporter_serves_every_series_of_several_files(root, workload):
    faulter = Faulter(root, workload, "shop")
    running = Watcher(root, "-p", faulter.pid, interval="1h")
    root.run("record", "--", workload("anon"), 10)
    root.run("metrics", "-i", "pgflt.data", "--textfile", "./stopped.prom")
    for name in "first.prom", "second.prom":
        with open(root.folder / name, "w") as file:
            root.run("metrics", "-i", "pgflt.data", "--textfile", "-", stdout=file)
    exporter = start_server(root, program("prometheus-node-exporter"),
                            "--collector.disable-defaults", "--collector.textfile",
                            f"--collector.textfile.directory={root.folder}")
    with DIRECT.open(f"http://{exporter}/metrics", timeout=TIMEOUT) as reply:
        served = re.findall(r"^pgflt_.*", reply.read().decode(), re.M)
    files = list(root.folder.glob("*.prom"))
    assert len(served) == sum(len(Samples(path.read_text()).rows) for path in files)
    assert {line for line in served if line.startswith("pgflt_running")} == {
        f'pgflt_running{{textfile="{path}"}} {int(path == running.path)}' for path in files}


@counts_live_faults
def test_failed_writes_are_counted_and_lose_nothing(root, workload):
    faulter = Faulter(root, workload, "busy")
    folder = root.folder / "out"
    folder.mkdir()
    tracer = root.attach("metrics", "--textfile", folder / "a.prom", "--interval", "50ms",
                         "-p", faulter.pid)
    folder.rename(root.folder / "away")
    assert "warning: cannot" in tracer.stderr.readline()
    faulter.fault(60)
    folder.mkdir()
    tracer.send_signal(signal.SIGTERM)
    assert tracer.wait(TIMEOUT) == 0
    samples = Samples((folder / "a.prom").read_text())
    assert samples.sum("faults_total") == 60 and samples.sum("failed_writes_total") >= 1


def test_a_stopped_tracer_counts_its_losses_or_has_none(metrics, workload):
    target = metrics.start_waiting(workload("anon"), 20000, "wait")
    watcher = Watcher(metrics, "-m", 16, "-p", target.pid)
    watcher.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, watcher.process.pid, os.WSTOPPED)
    release(target)
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    watcher.process.send_signal(signal.SIGCONT)
    assert watcher.process.wait(TIMEOUT) == 0
    samples = watcher.read()
    lost = samples.sum("lost_faults_total")
    assert 20000 <= samples.sum("faults_total") + lost < 20050
    assert lost > 10000 if metrics.engine == "perf" else lost == 0
    assert bool(samples.sum("loss_events_total")) == bool(lost)


@counts_live_faults
@heavy("Prometheus")
def test_promtool_accepts_it_whatever_the_names(metrics, workload):
    names = ['quo"te\\', "new\nline", os.fsdecode(b"\xff\xfe"), "\\xff\\xfe", "caf\u00e9"]
    faulters = [Faulter(metrics, workload, name) for name in names]
    watcher = Watcher(metrics, "-p", ",".join(str(faulter.pid) for faulter in faulters))
    for faulter in faulters:
        faulter.fault(3)
    samples = watcher.stop()
    assert samples.sum("faults_total") == 15 and "caf\u00e9" in samples.commands()
    assert len({str(row[:2]) for row in samples.rows}) == len(samples.rows)
    metrics.run_program(program("promtool"), "check", "metrics", input=watcher.path.read_text())


def test_a_recording_gives_the_counts_that_it_holds(pgflt, workload):
    pgflt.run("record", "--light", "--", workload("anon"), 700)
    text = pgflt.run("metrics", "--textfile", "-", "-i", "pgflt.data").stdout
    assert 700 <= Samples(text).sum("faults_total", command="anon") < 900 and "stall" not in text


@pytest.mark.parametrize("words, said", [
    ([], "no file to write"), (["--textfile", "nowhere/a.prom"], "cannot create"),
    (["--textfile", "."], "not a file"),
    (["--textfile", "a", "--expire", "0"], "more than zero")])
def test_bad_usage(pgflt, words, said):
    assert said in pgflt.run("metrics", *words, "--", "touch", "ran", status=125).stderr
    assert not (pgflt.folder / "ran").exists()


@heavy("Prometheus")
def test_the_alerts_fire_and_name_only_metrics_that_exist(pgflt):
    pgflt.run_program(program("promtool"), "test", "rules", TESTS / "cli/alerts_test.yml")
    text = pgflt.run("metrics", "--textfile", "-", "--", "true").stdout
    assert set(re.findall(r"pgflt_\w+", ALERTS.read_text())) <= set(re.findall(r"pgflt_\w+", text))
    assert 'le="0.1"' in text


@heavy("Prometheus")
def test_the_alerts_commands_give_a_shell_the_cgroup_as_one_word(pgflt):
    names = ["/system.slice/a\\x2db.service", "/it's $(touch ran) `x`; \"a\" *", "other", ""]
    series = ["pgflt_stall_seconds_sum{%s}", 'pgflt_faults_total{type="major",%s}',
              "pgflt_stall_seconds_count{%s}", 'pgflt_stall_seconds_bucket{le="0.1",%s}',
              'pgflt_cause_stall_seconds_total{cause="mmap-lock",%s}']
    # promtool shows an alert's annotations only when it didn't expect the alert.
    (pgflt.folder / "test.yml").write_text(json.dumps({"rule_files": ["alerts.yml"], "tests": [{
        "interval": "1m",
        "input_series": [{"series": one % f"cgroup={json.dumps(name)}",
                          "values": "0+0x20" if "bucket" in one else "0+9000x20"}
                         for one in series for name in names],
        "alert_rule_test": [{"eval_time": "20m", "alertname": alert} for alert in (
            "PageFaultStall", "PageFaultsHeldUp", "MajorPageFaults", "SlowPageFaults")]}]}))
    shutil.copy(ALERTS, pgflt.folder)
    result = pgflt.run_program(program("promtool"), "test", "rules", "test.yml", status=1)
    commands = re.findall(r'next=("(?:\\.|[^"])*")', result.stdout + result.stderr)
    targets = []
    for command in map(json.loads, commands):
        words = pgflt.run_program("sh", "-c", "pgflt() { printf '%s\\n' \"$@\"; }\n" + command
                                  ).stdout.splitlines()
        targets.append("-a" if "-a" in words else words[words.index("-G") + 1])
    assert sorted(targets) == sorted([*names[:2], "-a", "-a"] * 4)


@heavy("systemd")
def test_systemd_accepts_the_unit_and_finds_it_locked_down(pgflt):
    analyze = need_program("systemd-analyze")
    unit = pgflt.folder / "pgflt-metrics.service"
    template = (PROJECT / "packaging/pgflt-metrics.service.in").read_text()
    unit.write_text(template.replace("@BINDIR@", os.path.dirname(pgflt.binary)))
    assert unit.name not in pgflt.run_program(analyze, "verify", "--man=no", unit).stderr
    # Its exposure, out of 100; a unit with no restrictions has 96.
    pgflt.run_program(analyze, "security", "--offline=true", "--threshold=25", unit)
