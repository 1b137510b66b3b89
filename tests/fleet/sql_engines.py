"""Runs the SQL in fleet/ through each engine's own command line, as docs/guide/fleet.md does."""
import contextlib
import ipaddress
import os
import pathlib
import signal
import struct
import subprocess
import time

from harness import PROJECT

SQL = PROJECT / "fleet"
PREFIX = pathlib.Path(os.environ.get("PGFLT_FLEET_PREFIX", PROJECT / "build/fleet")).resolve()
TIMEOUT = 1200
LISTENING = "0A"


class Failed(Exception):
    pass


class Engine:
    def __init__(self, folder):
        self.folder = folder

    def file(self, name):
        return (SQL / self.name / name).read_text()

    def ask(self, setup, **questions):
        """Runs `setup` and then the questions, in one session. Gives each one's rows by name."""
        script = self.folder / "script.sql"
        script.write_text(setup + "".join(f"\nSELECT '#{name}';\n{text}"
                                          for name, text in questions.items()))
        answers, rows = {}, []
        for line in self.run(script).splitlines():
            if line.startswith("#"):
                rows = answers[line[1:]] = []
            else:
                rows.append([None if cell == "NULL" else cell for cell in line.split("\t")])
        return answers


class DuckDB(Engine):
    name = "duckdb"

    def run(self, script):
        result = subprocess.run(
            [PREFIX / "bin/duckdb", "-bail", "-noheader", "-list", "-separator", "\t",
             "-nullvalue", "NULL", "-cmd", "SET autoinstall_known_extensions = false",
             "-f", script], cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT)
        if result.returncode:
            raise Failed(result.stderr)
        return result.stdout


def processes_of(session):
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(pid)) == session:
                yield pathlib.Path("/proc", pid)


def listening_addresses(process):
    sockets = {os.readlink(fd) for fd in (process / "fd").iterdir()}
    for table in filter(pathlib.Path.exists, (process / "net/tcp", process / "net/tcp6")):
        for cells in map(str.split, table.read_text().splitlines()[1:]):
            if cells[3] == LISTENING and f"socket:[{cells[9]}]" in sockets:
                raw = bytes.fromhex(cells[1].split(":")[0])
                words = struct.unpack(f">{len(raw) // 4}I", raw)
                address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
                yield getattr(address, "ipv4_mapped", None) or address


class Spark(Engine):
    """A master and two workers, each with an executor in a process of its own."""
    name = "spark"

    def __init__(self, folder):
        super().__init__(folder)
        self.executors = set()
        self.addresses = set()

    def watch(self, session):
        for process in processes_of(session):
            with contextlib.suppress(OSError):
                if b"CoarseGrainedExecutorBackend" in (process / "cmdline").read_bytes():
                    self.executors.add(process.name)
                self.addresses.update(listening_addresses(process))
        assert all(address.is_loopback for address in self.addresses), self.addresses

    def run(self, script):
        home = next(PREFIX.glob("lib/python3*/site-packages/pyspark"))
        scala = next(home.glob("jars/spark-core_*")).name.split("_")[1].split("-")[0]
        env = {**os.environ, "SPARK_HOME": str(home), "SPARK_SCALA_VERSION": scala,
               "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost",
               "SPARK_LOCAL_DIRS": str(self.folder), "HOME": str(self.folder),
               "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
        if (PREFIX / "lib/jvm").exists():
            env["JAVA_HOME"] = str(PREFIX / "lib/jvm")
        settings = ["spark.ui.enabled=false", "spark.master.rest.enabled=false",
                    "spark.sql.shuffle.partitions=2", "spark.sql.catalogImplementation=in-memory",
                    # Its Snappy loads the wrong library wherever musl is installed too.
                    "spark.sql.parquet.compression.codec=gzip",
                    "spark.scheduler.minRegisteredResourcesRatio=1",
                    "spark.scheduler.maxRegisteredResourcesWaitingTime=600s"]
        out, log = self.folder / "spark.out", self.folder / "spark.log"
        with out.open("w") as stdout, log.open("w") as stderr:
            driver = subprocess.Popen(
                [home / "bin/spark-sql", "--master", "local-cluster[2,1,1024]",
                 *(word for setting in settings for word in ("--conf", setting)),
                 "-S", "-d", f"root={self.folder}", "-f", script],
                cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                start_new_session=True)
        try:
            deadline = time.monotonic() + TIMEOUT
            while driver.poll() is None:
                assert time.monotonic() < deadline, log.read_text()[-4000:]
                self.watch(driver.pid)
                time.sleep(0.5)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)
            driver.wait()
        if driver.returncode:
            raise Failed(log.read_text())
        return out.read_text()
