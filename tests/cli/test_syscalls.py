"""trace --syscalls and -e."""
import collections
import re

import pytest

from harness import I386, ON_X86, PAGE, heavy, needs_feature


def names(trace):
    return collections.Counter(call["name"] for call in trace.of("syscall"))


@needs_feature("elf")
@pytest.mark.parametrize("flags", [
    (), pytest.param(I386, marks=[ON_X86, heavy("32-bit libraries")])], ids=" ".join)
def test_lines_come_in_order_between_the_faults(root, workload, flags):
    address = root.run("trace", "--syscalls", "-o", "out", workload("calls", *flags)).stdout.strip()
    lines = [re.fullmatch(r" *[\d.]+ \( *(?:[\d.]+|\?) ms\): calls/\d+ (.*)", line)[1]
             for line in (root.folder / "out").read_text().splitlines() if " calls/" in line]
    lines = ["touch" if "@touch+" in line else line for line in lines
             if "fault [" not in line or "@touch+" in line]
    call, offset = ("mmap2", "pgoff") if flags else ("mmap", "off")
    first = lines.index("touch") - 1
    assert lines[first:first + 9] == [
        f"{call}(addr: NULL, len: {3 * PAGE}, prot: PROT_READ|PROT_WRITE, "
        f"flags: MAP_PRIVATE|MAP_ANONYMOUS|MAP_NORESERVE, fd: -1, {offset}: 0) = {address}",
        "touch", "touch", "touch",
        f"madvise(start: {address}, len: {3 * PAGE}, behavior: MADV_DONTNEED) = 0",
        f"mprotect(start: {address}, len: {3 * PAGE}, prot: PROT_NONE) = 0",
        f"mremap(addr: {address}, old_len: {3 * PAGE}, new_len: {PAGE}, flags: MREMAP_MAYMOVE, "
        f"new_addr: NULL) = {address}",
        f"munmap(addr: {address}, len: {PAGE}) = 0",
        "fchdir(fd: -7) = -1 EBADF",
    ]
    assert "getppid() = " in "".join(lines)
    assert any(re.fullmatch(r"syscall_9999\(.*\) = -1 ENOSYS", line) for line in lines)
    assert lines[-1] == "exit_group(error_code: 0) = ?"


def test_the_calls_are_those_that_strace_sees(root):
    root.run_program("strace", "-o", "strace.txt", "ls", "/")
    seen = re.findall(r"^(\w+)\(", (root.folder / "strace.txt").read_text(), re.M)
    assert [call["name"] for call in root.trace("--syscalls", "ls", "/").of("syscall")] == seen[1:]


def test_json_has_the_result_and_the_duration(root, workload):
    calls = root.trace("-e", "fchdir,*nanosleep,exit_group", workload("calls")).of("syscall")
    assert [(call["result"], call["error"]) for call in calls] == [(-9, "EBADF")] * 5 + [
        (0, None), (None, None)]
    assert calls[5]["duration_ns"] >= 20_000_000
    assert calls[6]["duration_ns"] is None


def test_an_exclamation_mark_chooses_the_rest(root, workload):
    every = names(root.trace("--syscalls", workload("calls")))
    rest = names(root.trace("-e", "!m*,fchdir", workload("calls")))
    assert rest == {name: count for name, count in every.items()
                    if name[0] != "m" and name != "fchdir"}
    assert every["fchdir"] == 5 and rest["getppid"] == 1


def test_duration_applies_to_syscalls(root, workload):
    calls = root.trace("--syscalls", "--duration", "20", workload("calls")).of("syscall")
    assert any(call["name"].endswith("nanosleep") for call in calls)
    assert all(call["duration_ns"] >= 20_000_000 for call in calls)


def test_an_exec_from_a_thread_returns(root, workload):
    trace = root.trace("-e", "execve", workload("regions"), "exec_from_thread", "/bin/true")
    assert [call["result"] for call in trace.of("syscall")] == [0]


def test_one_thread_alone(root, workload):
    target = root.start_waiting(workload("regions"), "neighbour", "wait")
    trace = root.trace_attached(target, "--syscalls", "-t", target.pid)
    assert {call["tid"] for call in trace.of("syscall")} == {target.pid}


@pytest.mark.parametrize("flag", ["-s", "-S"])
def test_the_summary_has_a_table_only_with_syscalls(root, workload, flag):
    text = root.run("trace", flag, "--syscalls", "-o", "-", workload("calls")).stdout
    assert re.search(r"^syscall +calls +errors +total +p50 +p99 +max$", text, re.M)
    assert re.search(r"^fchdir +5 +5 ", text, re.M)
    assert re.search(r"^exit_group +1 +0 +\? +\? +\? +\?$", text, re.M)
    assert ("= -1 EBADF" in text) == (flag == "-S")
    assert "syscall" not in root.run("trace", flag, "-o", "-", workload("calls")).stdout


@pytest.mark.parametrize("choice, remedy", [
    ("mmap,munmpa", "did you mean munmap?"), ("zz*", "give names or patterns"),
    ("mmap,!read", "before the whole list"), ("page-faults", "-F"), ("", "no syscall")])
def test_an_unknown_name_is_refused(anyone, choice, remedy):
    result = anyone.run("trace", "-e", choice, "touch", "ran", status=125)
    assert remedy in result.stderr
    assert not (anyone.folder / "ran").exists()


def test_without_root_it_says_what_is_needed(user):
    result = user.run("trace", "--syscalls", "touch", "ran", status=125)
    assert "needs root" in result.stderr and "sudo" in result.stderr
    assert not (user.folder / "ran").exists()
