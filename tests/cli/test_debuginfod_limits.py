"""Files that pass the debuginfod client's limits, from a mock server on loopback."""
import http.server
import threading

import pytest

from harness import heavy, needs_feature
from symbol_inputs import build_id, tool

pytestmark = [needs_feature("elf"), needs_feature("debuginfod"), heavy("time")]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = self.path.split("/")[2]
        habit, contents = self.server.files.get(wanted, (self.server.usual_habit, b""))
        if habit == "lacks":
            return self.send_error(404)
        self.server.asked.append(wanted)
        if habit == "refuses":
            return self.send_error(406)
        if habit != "silent":
            self.send_response(200)
            self.send_header("Content-Length", str(len(contents) + (1 << 30) * (habit == "huge")))
            self.end_headers()
            self.wfile.write(contents if habit == "quick" else contents[:100])
        if habit != "quick":
            self.server.is_over.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.files, mock.asked, mock.is_over = {}, [], threading.Event()
        mock.usual_habit = "lacks"
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.is_over.set()
        mock.shutdown()


def trace_programs(pgflt, workload, server, habits, **limits):
    """Runs a stripped program for each of the server's habits. Gives those that got names."""
    original = workload("anon").read_bytes()
    own_id = bytes.fromhex(build_id(workload("anon")))
    for number, habit in enumerate(habits):
        program, debug = pgflt.folder / f"app{number}", pgflt.folder / f"app{number}.debug"
        new_id = bytes([number]) + own_id[1:]
        debug.write_bytes(original.replace(own_id, new_id))
        tool("strip", debug, "-o", program)
        program.chmod(0o755)
        server.files[new_id.hex()] = habit, debug.read_bytes()
    pgflt.run("record", "--", "sh", "-c", "; ".join(f"./app{i}" for i in range(len(habits))))
    # The library leaks a buffer each time that it logs one of these failures to no descriptor.
    (pgflt.folder / "leaks.supp").write_text("leak:libdebuginfod\n")
    trace = pgflt.trace("-i", "pgflt.data", env={
        "LSAN_OPTIONS": "suppressions=leaks.supp", "ASAN_OPTIONS": "fast_unwind_on_malloc=0",
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*",
        "DEBUGINFOD_CACHE_PATH": str(pgflt.folder / "cache"), **limits})
    return set(trace.count_by("object", function="write_pages")), trace.result.stderr


def test_files_that_take_too_long_cost_only_their_own_names(pgflt, workload, server):
    named, said = trace_programs(pgflt, workload, server, ["silent", "stalls", "quick"],
                                 DEBUGINFOD_MAXTIME="2")
    assert named == {"app2"}
    assert "app0 took too long" in said and "app1 took too long" in said
    assert "raise DEBUGINFOD_MAXTIME" in said and "no more debug files" not in said
    assert server.asked == list(server.files)


def test_files_that_are_too_large_cost_only_their_own_names(pgflt, workload, server):
    named, said = trace_programs(pgflt, workload, server, ["huge", "refuses"] * 4 + ["quick"],
                                 DEBUGINFOD_MAXSIZE="1000000")
    assert named == {"app8"}
    assert said.count("raise DEBUGINFOD_MAXSIZE") == 8
    assert server.asked == list(server.files)


def test_a_server_that_answers_nothing_is_given_up(pgflt, workload, server):
    server.usual_habit = "silent"
    named, said = trace_programs(pgflt, workload, server, ["silent"] * 12, DEBUGINFOD_MAXTIME="1")
    assert not named and "no more debug files are fetched" in said
    assert len(server.asked) <= 3
