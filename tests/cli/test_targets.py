"""Attaching, and when tracing starts and stops. The guests test -a, -C and -u."""
import http.client
import pathlib
import signal

import pytest

from harness import PYTHON, TIMEOUT, Trace, counts_live_faults, heavy, needs_feature, release

pytestmark = heavy("time")
# Two requests' faults fit in a user's ring, so that a slow reader loses none.
SERVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        bytearray(b"x") * (8 << 20)
        self.send_response(204)
        self.end_headers()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@counts_live_faults
def test_threads_from_before_and_after_an_attach(anyone, workload):
    program = anyone.start_waiting(workload("threads"), 12)
    trace = anyone.trace_attached(program, "-p", program.pid)
    assert sorted(trace.count_by("tid", function="early_thread").values()) == [50] * 12
    assert len(trace.where(function="late_thread")) == 1000
    totals = trace.totals
    assert totals["kernel_count"] == totals["minor"] + totals["major"] + totals["untraced"]
    assert totals["untraced"] < 100


@counts_live_faults
def test_threads_that_start_during_an_attach_count_once(pgflt, workload):
    program = pgflt.start_waiting(workload("spawner"))
    trace = pgflt.trace_attached(program, "-p", program.pid)
    threads = int(program.stdout.readline())
    assert list(trace.count_by("tid", function="spawned_thread").values()) == [10] * threads
    assert trace.totals["unfinished"] == 0


@counts_live_faults
def test_several_processes(pgflt, workload):
    first = pgflt.start_waiting(workload("anon"), 30, "wait")
    second = pgflt.start_waiting(workload("anon"), 40, "wait")
    tracer = pgflt.attach("trace", "--format", "jsonl", "-p", f"{first.pid},{second.pid}")
    release(first)
    release(second)
    trace = Trace(tracer.communicate(timeout=TIMEOUT)[0])
    assert trace.count_by("pid", function="write_pages") == {first.pid: 30, second.pid: 40}


@counts_live_faults
def test_one_thread_alone_with_its_siblings_mappings(anyone, workload):
    program = anyone.start_program(workload("sibling"))
    tid = int(program.stdout.readline())
    assert program.stdout.readline() == "ready\n"
    trace = anyone.trace_attached(program, "-t", tid)
    assert set(trace.count_by("tid")) == {tid}
    assert trace.count_by("file", function="second_thread") == {"/etc/passwd": 1}


def test_no_inherit_leaves_threads_and_children_out(pgflt, workload):
    trace = pgflt.trace("--no-inherit", "--", "sh", "-c", f"{workload('anon')} 500; true")
    assert set(trace.count_by("comm")) == {"sh"}
    assert trace.totals["kernel_count"] < 400
    assert not pgflt.trace("--no-inherit", workload("storm"), 1000, 1).where(function="storm_pages")


def test_a_threaded_server_adds_up_to_the_kernels_count(anyone):
    server = anyone.start_program(PYTHON, "-c", SERVER)
    port = int(server.stdout.readline())

    def kernel_count():
        fields = pathlib.Path(f"/proc/{server.pid}/stat").read_text().split(")")[-1].split()
        return int(fields[7]) + int(fields[9])

    output = anyone.new_output()
    before = kernel_count()
    tracer = anyone.attach("trace", "--format", "jsonl", "-o", output, "-p", server.pid)
    for _ in range(2):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/")
        assert connection.getresponse().status == 204
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(TIMEOUT) == 0 and server.poll() is None
    trace = Trace(output.read_text())
    assert len(trace.count_by("tid")) >= 2
    assert 0 <= kernel_count() - before - trace.totals["kernel_count"] < 200
    assert trace.totals["untraced"] < 200 and trace.totals["lost"] == 0


@counts_live_faults
@pytest.mark.parametrize("by_full_path", [False, True])
def test_a_cgroup_and_nothing_outside_it(root, workload, cgroup, by_full_path):
    inside = root.start_waiting(workload("anon"), 70, "wait")
    (cgroup / "cgroup.procs").write_text(str(inside.pid))
    joiner = root.start_waiting(workload("anon"), 80, "wait")
    output = root.new_output()
    tracer = root.attach("trace", "--format", "jsonl", "-o", output,
                         "-G", cgroup if by_full_path else cgroup.name)
    root.run_program(workload("anon"), 90)
    release(inside)
    late = root.start_program("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; "
                                          f"exec {workload('anon')} 60")
    inside.wait()
    late.wait()
    tracer.send_signal(signal.SIGTERM)
    assert tracer.wait(TIMEOUT) == 0 and joiner.poll() is None
    trace = Trace(output.read_text())
    assert trace.count_by("pid", function="write_pages") == {inside.pid: 70, late.pid: 60}
    assert set(trace.count_by("cgroup")) == {f"/{cgroup.name}"}


def test_a_command_beside_a_target_only_sets_how_long(pgflt, workload):
    program = pgflt.start_waiting(workload("anon"), 5, "wait")
    trace = pgflt.trace("-p", program.pid, "--", "sh", "-c", f"{workload('anon')} 9; exit 4",
                        status=4)
    assert not trace.where(function="write_pages") and program.poll() is None


def test_stopping_early_ends_a_command_but_not_an_attached_process(pgflt, workload):
    script = "trap 'echo terminated; kill $!; exit 9' TERM; sleep 100 & echo ready; wait"
    result = pgflt.run("trace", "-o", "/dev/null", "--for", "1.5s", "--", "sh", "-c", script)
    assert result.stdout == "ready\nterminated\n"
    program = pgflt.start_waiting(workload("anon"), 5, "wait")
    pgflt.run("trace", "--for", "50ms", "-p", program.pid)
    assert program.poll() is None


@needs_feature("elf")
def test_max_events(pgflt, workload):
    trace = pgflt.trace("--max-events", 25, "--filter", "function == storm_pages",
                        "--", workload("storm"), 1000000000, 1)
    assert len(trace.faults) == trace.totals["matched"] == 25


@counts_live_faults
def test_a_delay_skips_the_start_yet_knows_its_mappings(anyone, workload):
    output = anyone.new_output()
    program = workload("anon")
    tracer = anyone.start("trace", "--format", "jsonl", "-o", output, "-D", 1000,
                          "--", "sh", "-c", f"{program} 11; sleep 2; exec {program} 22")
    assert tracer.wait(TIMEOUT) == 0
    trace = Trace(output.read_text())
    assert len(trace.where(function="write_pages")) == 22
    assert None not in trace.count_by("object", comm="sh")
