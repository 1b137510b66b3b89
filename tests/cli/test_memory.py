"""The name of the memory that each fault touched. Workloads say what is right by construction."""
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import (I386, ON_X86, PAGE, TIMEOUT, Trace, counts_live_faults, heavy, needs_feature,
                     parse_lines, release)

pytestmark = [needs_feature("elf"), heavy("time")]
PAGES = 8
LAYOUTS = [(f"-fuse-ld={linker}", *pie) for linker in ("bfd", "gold", "lld")
           for pie in (("-fPIE", "-pie"), ("-fno-PIE", "-no-pie"))] + [
    ("-static",), ("-static-pie",), ("-Wl,-z,noseparate-code,-z,max-page-size=0x200000",),
    pytest.param(I386, marks=ON_X86), pytest.param(("-m32", "-static"), marks=ON_X86)]


def regions_of(trace, function):
    """Where a function's faults on data were, and how many in each place."""
    faults = [fault for fault in trace.where(function=function) if fault["ip"] != fault["address"]]
    regions = [re.sub(rf":{fault['tid']}]", ":own]", fault["region"] or "") or None
               for fault in faults]
    return {region: regions.count(region) for region in regions}


def check_places(trace, exact):
    for function, section, variable, count in (("hit_data", ".data", "data_table", 60),
                                               ("hit_bss", ".bss", "bss_table", 40)):
        faults = trace.where(function=function, region="places", section=section, variable=variable)
        assert [fault["variable_offset"] for fault in faults] == [
            PAGE * (page + 1) for page in range(count)]
    assert regions_of(trace, "hit_heap") == {"[heap]": 30}
    assert regions_of(trace, "hit_thread_stack") == {"[stack:own]": 20}
    if exact:
        assert regions_of(trace, "hit_moved") == {"[anon]": 64}
        assert regions_of(trace, "hit_grown") == {"[anon]": 50}


@pytest.fixture
def scene(workload):
    return lambda runner, *words: runner.trace("--", workload("regions"), *words)


@pytest.mark.parametrize("flags", LAYOUTS, ids=" ".join)
def test_places(anyone, workload, flags):
    check_places(anyone.trace("--", workload("places", *flags)), exact=anyone.is_root)


@pytest.mark.parametrize("flags", LAYOUTS[:2] + [("-static-pie",)], ids=" ".join)
def test_places_in_a_perf_data_file(root, workload, flags):
    root.run_program("perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", "faults", "-c",
                     "1", "-d", "-o", "perf.data", workload("places", *flags))
    check_places(root.trace("-i", "perf.data"), exact=False)


def test_places_in_a_recording(root, workload):
    root.run("record", "--", workload("places"))
    check_places(root.trace("-i", "pgflt.data"), exact=True)


def test_the_line_has_the_variable_and_its_offset(pgflt, workload):
    lines = parse_lines(pgflt.run("trace", "-o", "-", "--", workload("places")).stdout)
    data = [line["data"] for line in lines if "hit_bss" in line["code"]]
    assert data == [f"places@bss_table+{PAGE * (page + 1):#x}" for page in range(40)]


@counts_live_faults
def test_constants_and_faults_in_kernel_mode(root, scene, workload):
    trace = scene(root, "globals")
    (fault,) = trace.where(function="reader", variable="constants", section=".rodata")
    symbols = subprocess.check_output(["objdump", "-F", "-D", "-j", ".rodata",
                                       workload("regions")], text=True)
    in_file = int(re.search(r"<constants> \(File Offset: (\w+)\)", symbols)[1], 16)
    assert fault["file"] == str(workload("regions"))
    assert fault["file_offset"] == in_file + fault["variable_offset"]
    assert len(trace.where(mode="kernel", region="regions", variable="zeros")) == PAGES


@counts_live_faults
def test_a_bss_ends_where_a_merged_neighbour_begins(anyone, scene):
    trace = scene(anyone, "merged_bss")
    assert trace.count_by("variable", function="first") == {"zeros": PAGES}
    assert regions_of(trace, "second") == {"[heap]": PAGES}
    assert regions_of(trace, "third") in ({"[anon]": PAGES}, {})  # The heap may be in the way.


@counts_live_faults
def test_a_heap_that_adjoins_the_bss(anyone, workload):
    trace = anyone.trace("--", "setarch", "-R", workload("regions"), "merged_bss")
    assert trace.count_by("variable", function="first") == {"zeros": PAGES}
    assert regions_of(trace, "second") == {"[heap]": PAGES}


@counts_live_faults
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_library_has_variables_only_while_it_is_loaded(anyone, scene, workload, linker):
    library = workload("regions", "-shared", "-fPIC", f"-fuse-ld={linker}")
    trace = scene(anyone, "library", shutil.copy(library, anyone.folder / "libzeros.so"))
    assert len(trace.where(function="first", region="libzeros.so", variable="zeros")) == PAGES
    assert regions_of(trace, "second") == {"[anon]": PAGES}
    (mapped,) = trace.where(function="reader", region="libzeros.so")
    assert (mapped["section"], mapped["variable"]) == (None, None)


def test_each_thread_has_its_own_stack(anyone, scene):
    trace = scene(anyone, "stacks")
    assert set(regions_of(trace, "fifth")) == {"[stack]"}
    assert regions_of(trace, "first") == regions_of(trace, "second") == {"[stack:own]": PAGES}
    (lent,) = regions_of(trace, "third")
    assert re.fullmatch(r"\[stack:\d+]", lent)


def test_a_stack_that_begins_where_an_arena_would(anyone, workload):
    trace = anyone.trace("--light", "--", workload("regions"), "aligned_stack")
    assert regions_of(trace, "first") == {"[stack:own]": PAGES}


def test_a_child_keeps_the_stack_that_it_was_forked_on(anyone, scene):
    assert regions_of(scene(anyone, "forked_stack"), "fourth") == {"[stack:own]": PAGES}


def test_a_coroutines_stack_is_not_the_threads(anyone, scene):
    trace = scene(anyone, "coroutines")
    assert regions_of(trace, "first") == {"[anon]": PAGES}
    assert regions_of(trace, "second") == {"[stack:own]": PAGES}


def test_a_merged_neighbour_is_not_the_threads_stack(anyone, scene):
    trace = scene(anyone, "neighbour")
    assert regions_of(trace, "first") == {"[stack:own]": PAGES}
    assert regions_of(trace, "second") == {"[anon]": PAGES}


def test_the_stack_of_a_thread_that_was_running_before(anyone, workload):
    target = anyone.start_waiting(workload("regions"), "neighbour", "wait")
    trace = anyone.trace_attached(target, "-p", target.pid)
    assert regions_of(trace, "second") == {"[anon]": PAGES}
    assert regions_of(trace, "third") == {"[stack:own]": PAGES}


@counts_live_faults
def test_shared_memory(anyone, scene):
    name = f"pgflt-test-{os.getpid()}"
    trace = scene(anyone, "shared", f"/dev/shm/{name}")
    for function, region in (("first", "[anon]"), ("second", "memfd:pool"),
                             ("third", "SYSV00000000"), ("fourth", name)):
        assert len(trace.where(function=function, region=region, kind="shmem")) == PAGES, region
    assert [fault["file_offset"] for fault in trace.where(function="second", kind="shmem")] == [
        page * PAGE for page in range(PAGES)]
    assert len(trace.where(function="fifth", region="[anon]", kind="anon", file=None)) == PAGES


@counts_live_faults
def test_a_tmpfs_is_shared_memory_wherever_it_is_mounted(root, workload):
    (root.folder / "ram").mkdir()
    root.run_program("unshare", "-m", "sh", "-ec", 'mount -t tmpfs none ram; exec "$@"', "-",
                     root.binary, "trace", "--format", "jsonl", "-o", "out", workload("regions"),
                     "shared", "ram/table")
    trace = Trace((root.folder / "out").read_text())
    assert len(trace.where(function="fourth", region="table", kind="shmem")) == PAGES


@counts_live_faults
@pytest.mark.skipif(not os.path.exists("/sys/kernel/mm/hugepages"), reason="needs hugetlbfs")
def test_anonymous_huge_pages_are_no_file(anyone, scene):
    assert len(scene(anyone, "huge").where(function="first", region="[anon]", file=None)) == 1


@pytest.mark.parametrize("flags", [(), pytest.param(I386, marks=ON_X86)], ids=" ".join)
def test_released_memory_has_no_name(root, workload, flags):
    trace = root.trace("--", workload("regions", *flags), "released")
    for function in ("first", "second", "third", "fourth"):
        assert regions_of(trace, function) == {None: 1}, function
    assert regions_of(trace, "fifth") == {"[anon]": 1}


def test_threads_that_reuse_each_others_addresses(anyone, scene):
    trace = scene(anyone, "race")
    assert regions_of(trace, "first") == {"regions": 1000 * PAGES}
    assert regions_of(trace, "second") == {"[anon]": 1000 * PAGES}


def trace_in_steps(runner, last_functions, *words):
    """Lets a waiting workload go on each time that a function's faults have all been shown."""
    tracer = runner.start("trace", "--format", "jsonl", "-o", "-", *words)
    lines = []
    for function in last_functions:
        while sum(json.loads(line).get("function") == function for line in lines) < PAGES:
            lines.append(tracer.stdout.readline().removeprefix("ready\n") or "{}")
            assert tracer.poll() is None
        release(tracer)
    tracer.wait(timeout=TIMEOUT)
    lines += [line for line in tracer.stdout if line != "ready\n"]
    return Trace("".join(line for line in lines if line != "{}"))


@pytest.mark.parametrize("who, flags", [("user", ()), ("root", ("--light",))])
def test_proc_shows_an_mremap_that_was_not_followed(runner_for, workload, who, flags):
    trace = trace_in_steps(runner_for(who), ["second", "third"], *flags, "--", "sh", "-c",
                           f"exec {workload('regions')} moved >/dev/null")
    assert set(regions_of(trace, "first")) <= {None, "[anon]"}
    assert regions_of(trace, "second") == regions_of(trace, "third") == {"[anon]": PAGES}


def test_memory_that_was_left_nameless_is_explained(anyone, workload):
    # pgflt is stopped meanwhile, so /proc has nothing to show by the time that it looks.
    trace = anyone.trace("--", "sh", "-c",
                         f"kill -STOP $PPID; {workload('places')}; kill -CONT $PPID")
    nameless = trace.where(region=None, type="minor")
    assert (len(nameless) >= 50) != anyone.is_root
    remark = f"the memory of {len(nameless)} faults has no name"
    assert (remark in trace.result.stderr) != anyone.is_root


def test_named_anonymous_memory(anyone, workload):
    if anyone.run_program(workload("regions"), "labelled", input="\n", status=None).returncode:
        pytest.skip("the kernel lacks CONFIG_ANON_VMA_NAME")
    trace = trace_in_steps(anyone, ["second"], "--", "sh", "-c",
                           f"exec {workload('regions')} labelled >/dev/null")
    assert regions_of(trace, "first") == {"[anon:arena]": PAGES}
    assert regions_of(trace, "second") == {"[anon]": PAGES}


@counts_live_faults
def test_exec_from_a_thread(anyone, scene, workload):
    trace = scene(anyone, "exec_from_thread", workload("places"))
    check_places(trace, exact=anyone.is_root)
    assert trace.count_by("comm", function="hit_heap") == {"places": 30}


@counts_live_faults
def test_vfork(anyone, scene, workload):
    trace = scene(anyone, "vforked", workload("places"))
    check_places(trace, exact=anyone.is_root)
    assert trace.count_by("variable", function="first") == {"zeros": PAGES}
    assert regions_of(trace, "second") == {"[heap]": PAGES}


@counts_live_faults
def test_generated_code_has_an_object(anyone, scene):
    assert len(scene(anyone, "generated").where(object="[jit]", variable="zeros")) == PAGES


@counts_live_faults
@ON_X86
def test_access_tells_reads_from_writes(root, workload):
    trace = root.trace("--access", "--", workload("kinds"))
    assert trace.count_by("access", function="new_anon") == {"write": 64}
    assert trace.count_by("access", function="read_cold_file") == {"read": 64}
    assert trace.count_by("access", function="write_forbidden") == {"write": 10}
    assert len(trace.where(mode="kernel", region="[anon]", access="write")) >= 64
    assert all(fault["access"] for fault in trace.faults)


def test_access_without_root_says_what_is_missing(user):
    assert "needs root" in user.run("trace", "--access", "-o", "out", "true").stderr


def test_tracefs_is_mounted_for_pgflt_alone(root):
    def count_mounts(*before):
        return root.run_program(*before, "grep", "-c", "tracefs", "/proc/self/mounts",
                                status=None).stdout

    mounted = count_mounts()
    assert count_mounts(root.binary, "trace", "-o", "out") == count_mounts() == mounted


def test_without_tracefs_it_remarks_and_goes_on(root, user, workload):
    # Debian's level of 3 refuses all tracing without CAP_SYS_ADMIN, and `user` skips there.
    result = root.run_program(
        "unshare", "-m", "sh", "-c", 'umount -q /sys/kernel/tracing; exec "$@"', "-", "setpriv",
        "--bounding-set=-sys_admin", root.binary, "trace", "--format", "jsonl", "-o", "out",
        workload("places"))
    assert "munmap and mremap aren't followed" in result.stderr
    check_places(Trace((root.folder / "out").read_text()), exact=False)
