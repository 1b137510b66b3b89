"""Tests run again as root, on the engine that they don't get unasked. test_bpf.py has what differs."""
# flake8: noqa: F401
import pytest

from engines import need_bpf, on_engine
from harness import heavy, needs_feature
from test_check import realtime, test_a_real_time_thread, test_major_and_stall
from test_kinds import (
    test_a_wait_for_a_handler_is_not_swap_or_new_memory, test_every_kind,
    test_light_kinds_are_vaguer_and_never_wrong, test_refaults_and_what_gave_the_pages_up)
from test_memory import (
    scene, test_access_tells_reads_from_writes, test_each_thread_has_its_own_stack,
    test_exec_from_a_thread, test_places_in_a_recording, test_shared_memory)
from test_mishaps import test_a_loss_is_counted_in_faults_and_shown_in_its_place
from test_record import (
    test_a_recording_keeps_counts_names_and_totals_without_the_binary, test_major_faults_alone,
    test_sampling_is_scaled_and_said, test_totals_count_what_a_filter_left_out)
from test_stacks import (
    test_a_garbage_frame_pointer_invents_no_frames,
    test_a_kernel_mode_fault_has_kernel_frames_and_then_its_own,
    test_frame_pointers_give_the_caller_of_a_function_that_keeps_none,
    test_max_stack_keeps_the_innermost_frames)
from test_stress import test_a_pid_used_again_has_none_of_its_past
from test_syscalls import test_lines_come_in_order_between_the_faults
from test_targets import (
    test_a_cgroup_and_nothing_outside_it, test_max_events,
    test_no_inherit_leaves_threads_and_children_out,
    test_one_thread_alone_with_its_siblings_mappings, test_several_processes,
    test_threads_from_before_and_after_an_attach,
    test_threads_that_start_during_an_attach_count_once)
from test_trace import (
    test_a_build_is_followed_through_its_children,
    test_a_caught_fault_shows_while_its_thread_sleeps,
    test_a_crash_ends_with_the_address_that_killed_it,
    test_a_fault_shows_though_nothing_follows_it,
    test_a_slow_fault_takes_as_long_as_the_program_says,
    test_a_storm_on_many_threads_is_counted_exactly, test_choosing_by_type_and_duration,
    test_each_page_is_one_fault_with_a_duration, test_faults_come_in_the_order_in_which_they_began,
    test_light_counts_every_fault_and_claims_no_duration, test_the_counts_agree_with_perf_stat,
    test_types_and_faults_that_raise_no_event)

pytestmark = [needs_feature("elf"), heavy("time")]


@pytest.fixture
def root(runner_for, request):
    runner = runner_for("root")
    need_bpf(runner)
    if "method" in request.fixturenames and request.node.callspec.params["method"] == "dwarf":
        # BPF copies stacks for DWARF only under a threshold, so give one that every fault meets.
        return on_engine(runner, "bpf", "--duration", "0.000001")
    return on_engine(runner, "bpf" if request.function.__module__ == "test_check" else "perf")


@pytest.fixture
def pgflt(root):
    return root


@pytest.fixture
def anyone(root):
    return root
