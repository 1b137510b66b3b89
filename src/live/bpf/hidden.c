#include "live/bpf/hidden.h"

#include "base/hash.h"
#include "linux/rights.h"
#include "linux/syscall_names.h"
#include "live/bpf/hidden_audit.h"
#include "live/bpf/kernel_types.h"
#include "live/bpf/loader.h"
#include "symbol/unwind/machine.h"

#include <sys/stat.h>
#include <sys/syscall.h>

/* Enough to unwind out of an allocator, or through most programs that keep no frame pointers. */
enum { TOP_BYTES = 1024, DWARF_BYTES = 16 * 1024 };

#define POINTER_BYTES 8U /* In the kernels that the programs are for. */

#ifdef __aarch64__
#define CALL_NUMBER "syscallno"
#else
#define CALL_NUMBER "orig_ax"
#endif

struct bpf_hidden {
	struct collector collector;
	struct session *session;
	struct hidden_settings settings;
	struct loaded_hidden loaded;
	struct hidden_audit audit;
	struct map names; /* Of calls, by twice their number, plus one in a 32-bit program. */
	uint64_t launched_ns; /* Calls before this are pgflt's own, on the way to the command. */
	struct stack_sample stack;
	uint64_t chain[MAX_STACK_DEPTH];
};

static string_id name_of_call(struct bpf_hidden *hidden, uint32_t number, bool is_32_bit)
{
	uint64_t key = (uint64_t)number << 1 | is_32_bit;

	if (!map_get(&hidden->names, key)) {
		const char *known = name_of_number(syscall_table(is_32_bit), number);
		AUTO_FREE char *name =
			known ? string_copy(known) : string_format("syscall_%u", number);

		map_set(&hidden->names, key,
			catalog_add_string(&session_events(hidden->session)->trace->catalog, name));
	}
	return (string_id)map_get(&hidden->names, key);
}

/* Events begin within the exec, but the kernel's count has the few faults on the way to it. */
static struct error *tell_of_launch(struct bpf_hidden *hidden, const struct hidden_record *exec,
				    struct event event)
{
	const struct event_set *events = session_events(hidden->session);
	const struct kernel_count *count = &events->tracee->count;

	if (count->tasks.count != 1 || count->inexact)
		return NULL;
	event.hidden = (struct hidden_event){
		.call = { .minor = exec->minor_before - count->tasks.items->at_start.minor,
			  .major = exec->major_before - count->tasks.items->at_start.major,
			  .duration_ns = trace_elapsed_ns(events->trace, event.time_ns),
			  .is_launch = true }
	};
	return hidden_call_faults(&event.hidden.call) ? session_deliver(hidden->session, &event)
						      : NULL;
}

/* An exec returns with the word size of the new program, and has its number from the old one. */
static bool is_32_bit_call(const struct hidden_record *call, const struct perf_sample *sample)
{
	if (!call->is_new_program)
		return sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
	return call->number != SYS_execve && call->number != SYS_execveat;
}

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	struct bpf_hidden *hidden = spec->context;
	struct event event = { EVENT_HIDDEN, sample->pid, sample->tid, sample->cpu,
			       sample->time_ns };
	struct hidden_record call;

	/* Once the completions are given up, a call's ordinary faults would look hidden. */
	if (sample->raw.left < sizeof(call) ||
	    !session_events(hidden->session)->trace->info.seeks_hidden)
		return NULL;
	memcpy(&call, sample->raw.next, sizeof(call));
	if (!call.began_ns) {
		/* The launcher's faults before its exec are told of later. */
		if (hidden->launched_ns != UINT64_MAX)
			hidden_audit_compare(&hidden->audit, sample->tid,
					     call.minor_before + call.major_before);
		return NULL;
	}

	bool is_launch = call.began_ns < hidden->launched_ns;

	if (is_launch && !call.is_new_program)
		return NULL;
	if (is_launch)
		TRY(tell_of_launch(hidden, &call, event));
	event.hidden = (struct hidden_event){
		.call = { .minor = call.minor,
			  .major = call.major,
			  .duration_ns = event.time_ns - MIN(event.time_ns, call.began_ns),
			  .name = name_of_call(hidden, call.number, is_32_bit_call(&call, sample)),
			  .is_launch = is_launch },
		.is_new_program = call.is_new_program,
		.callchain =
			perf_sample_stack(&spec->layout, sample, hidden->chain, &hidden->stack),
	};
	return session_deliver(hidden->session, &event);
}

static struct error *observe(void *context, const struct event *event)
{
	struct bpf_hidden *hidden = context;

	if (event->type == EVENT_EXEC)
		hidden->launched_ns = MIN(hidden->launched_ns, event->time_ns);
	hidden_audit_observe(&hidden->audit, event);
	return NULL;
}

static void add_output(struct bpf_hidden *hidden)
{
	struct event_set *events = session_events(hidden->session);
	const struct needs *needs = &events->trace->needs;
	const struct unwind_machine *machine =
		unwind_machine_for(trace_string(events->trace, events->trace->info.arch), false);
	struct event_spec spec = bpf_output_spec(events, hidden->loaded.output, on_sample, hidden);

	/* Any register brings the word size with it. */
	spec.attr.sample_type |= PERF_SAMPLE_REGS_USER;
	spec.attr.sample_regs_user = UINT64_C(1) << STACK_POINTER_REGISTER;
	if (needs->stacks || needs->wanted & NEED_RELEASE_CALLERS)
		perf_attr_add_stack(&spec.attr, needs->stacks ? needs->max_stack : 2,
				    machine && HAVE_ELF ? unwind_register_mask(machine, false) : 0,
				    needs->stacks == STACKS_DWARF ? DWARF_BYTES : TOP_BYTES);
	spec.attr.exclude_callchain_kernel = 1;
	event_set_add(events, &spec);
}

static void give_up(struct trace *trace)
{
	trace->info.seeks_hidden = false;
}

static void add_completions(const struct bpf_hidden *hidden, uint64_t config, int program)
{
	struct event_set *events = session_events(hidden->session);
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, config, events->features),
				   .ring = RING_FAULTS,
				   .bpf_program = program,
				   .give_up = give_up };

	spec.attr.sample_type = spec.attr.read_format = 0;
	spec.attr.exclude_user = 1;
	spec.attr.config1 = hidden->settings.scope == SCOPE_TASKS ? hidden->settings.mark : 0;
	event_set_add(events, &spec);
}

static struct error *on_wake(const struct event_spec *spec, const struct perf_record *record,
			     const struct perf_sample *sample)
{
	struct bpf_hidden *hidden = spec->context;
	struct reader raw = sample->raw;
	struct event event = { EVENT_WAKE,  NO_PID,	     (int32_t)reader_u32(&raw),
			       sample->cpu, sample->time_ns, .delay = { { 0 } } };

	return session_deliver(hidden->session, &event);
}

/* An event on a thread or a cgroup misses the wakes that other code makes, such as a disk's. */
static void add_wakes(struct bpf_hidden *hidden)
{
	struct event_set *events = session_events(hidden->session);
	struct event_spec spec =
		bpf_output_spec(events, hidden->loaded.wake_output, on_wake, hidden);

	if (hidden->settings.with_wakes && bpf_loader_attach_hidden(&hidden->loaded, HOOK_WAKE))
		event_set_add(events, &spec);
}

static void activate(struct collector *collector, bool on)
{
	struct hidden_audit *audit = &CONTAINER_OF(collector, struct bpf_hidden, collector)->audit;

	(on ? hidden_audit_begin : hidden_audit_end)(audit);
}

static struct error *finish(struct collector *collector)
{
	struct hidden_audit *audit = &CONTAINER_OF(collector, struct bpf_hidden, collector)->audit;

	audit->tracee->trace->info.misses_hidden |= hidden_audit_finish(audit);
	return NULL;
}

static void destroy(struct collector *collector)
{
	bpf_hidden_unload(CONTAINER_OF(collector, struct bpf_hidden, collector));
}

void bpf_hidden_add(struct bpf_hidden *hidden)
{
	if (!HAVE_BPF || !hidden)
		return;

	struct event_set *events = session_events(hidden->session);
	const uint32_t features = PERF_HAS_KERNEL | PERF_HAS_REGISTERS;

	hidden->collector.destroy = destroy;
	session_add_collector(hidden->session, &hidden->collector);
	if ((events->features & features) != features ||
	    !bpf_loader_attach_hidden(&hidden->loaded, HOOK_CALL_EXIT) ||
	    !bpf_loader_attach_hidden(&hidden->loaded, HOOK_CALL_ENTRY))
		return;
	add_output(hidden);
	if (events->trace->engine == ENGINE_PERF)
		add_wakes(hidden);
	add_completions(hidden, PERF_COUNT_SW_PAGE_FAULTS_MAJ, hidden->loaded.seen_major);
	add_completions(hidden, PERF_COUNT_SW_PAGE_FAULTS_MIN, hidden->loaded.seen_minor);
	events->trace->info.seeks_hidden = true;
	hidden->launched_ns = events->trace->info.flags & TRACE_FROM_EXEC ? UINT64_MAX : 0;
	hidden->audit.tracee = events->tracee;
	hidden->collector.activate = activate;
	hidden->collector.finish = finish;
	session_add_observer(hidden->session, observe, hidden);
}

static bool choose_scope(const struct tracee *tracee, struct hidden_settings *settings)
{
	struct stat status;

	if (tracee_is_tasks(tracee)) {
		settings->scope = SCOPE_TASKS;
		settings->mark =
			hash_word(clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)getpid() << 40) | 1;
	} else if (tracee->target->kind == TARGET_MACHINE) {
		settings->scope = SCOPE_MACHINE;
	} else if (fstat(tracee->cgroup_fd, &status) == 0) {
		settings->scope = SCOPE_CGROUP;
		settings->mark = status.st_ino;
	} else {
		return false;
	}
	return true;
}

static uint32_t offset_in(struct kernel_types *types, const char *structure, const char *name)
{
	return kernel_types_member(types, structure, name).offset;
}

static void find_events(struct kernel_types *types, struct hidden_offsets *offsets)
{
	struct kernel_member context = kernel_types_member(types, "task_struct", "perf_event_ctxp");

	/* Before Linux 6.2, software events had the second of two contexts. */
	offsets->task_context = context.offset + (context.is_array ? POINTER_BYTES : 0);
	offsets->context_generation = offset_in(types, "perf_event_context", "generation");
	offsets->context_events = offset_in(types, "perf_event_context", "event_list");
	offsets->entry_to_mark = (int32_t)(offset_in(types, "perf_event", "attr") +
					   offsetof(struct perf_event_attr, config1) -
					   offset_in(types, "perf_event", "event_entry"));
}

static void find_cgroups(struct kernel_types *types, struct hidden_offsets *offsets)
{
	uint32_t index = kernel_types_constant(types, "cgroup_subsys_id", "perf_event_cgrp_id");

	offsets->task_cgroups = offset_in(types, "task_struct", "cgroups");
	offsets->perf_state = offset_in(types, "css_set", "subsys") + index * POINTER_BYTES;
	offsets->state_parent = offset_in(types, "cgroup_subsys_state", "parent");
	offsets->state_cgroup = offset_in(types, "cgroup_subsys_state", "cgroup");
	offsets->cgroup_node = offset_in(types, "cgroup", "kn");
	offsets->node_id = offset_in(types, "kernfs_node", "id");
}

static void find_wakes(struct kernel_types *types, struct hidden_settings *settings)
{
	struct hidden_offsets *offsets = &settings->offsets;

	offsets->task_state = offset_in(types, "task_struct", "__state");
	offsets->task_stack = offset_in(types, "task_struct", "stack");
	offsets->call_number = offset_in(types, "pt_regs", CALL_NUMBER);
	offsets->task_id = offset_in(types, "task_struct", "pid");
	if (!settings->pid_namespace)
		return;
	offsets->task_ids = offset_in(types, "task_struct", "thread_pid");
	offsets->ids_level = offset_in(types, "pid", "level");
	offsets->ids_numbers = offset_in(types, "pid", "numbers");
	offsets->namespace_inode =
		offset_in(types, "pid_namespace", "ns") + offset_in(types, "ns_common", "inum");
}

static bool find_offsets(struct hidden_settings *settings)
{
	CLEANUP(kernel_types_close) struct kernel_types types = { 0 };
	struct hidden_offsets *offsets = &settings->offsets;

	kernel_types_open(&types);
	offsets->task_minor = offset_in(&types, "task_struct", "min_flt");
	offsets->task_major = offset_in(&types, "task_struct", "maj_flt");
	offsets->task_execs = offset_in(&types, "task_struct", "self_exec_id");
	if (settings->scope == SCOPE_TASKS)
		find_events(&types, offsets);
	else if (settings->scope == SCOPE_CGROUP)
		find_cgroups(&types, offsets);
	if (types.lacks_any)
		return false;
	if (settings->with_wakes)
		find_wakes(&types, settings);
	settings->with_wakes &= !types.lacks_any;
	return true;
}

struct bpf_hidden *bpf_hidden_load(struct session *session, const struct capture_options *options,
				   bool is_on_perf)
{
	const struct event_set *events = session_events(session);

	/* A call may move to a CPU where no completion would be seen. */
	if (!HAVE_BPF || !(events->trace->info.flags & TRACE_CAUSES) || options->counts_sink ||
	    events->traced_cpus.count < events->cpus.count || !rights_allow_bpf())
		return NULL;

	struct bpf_hidden *hidden = NEW(struct bpf_hidden);

	hidden->session = session;
	hidden->settings = (struct hidden_settings){ .execs = { SYS_execve, SYS_execveat } };

	struct error *error = proc_pid_namespace(&hidden->settings.pid_namespace);

	hidden->settings.with_wakes = is_on_perf && !error;
	error_free(error);
	if (choose_scope(events->tracee, &hidden->settings) && find_offsets(&hidden->settings) &&
	    bpf_loader_load_hidden(&hidden->settings, &hidden->loaded))
		return hidden;
	bpf_hidden_unload(hidden);
	return NULL;
}

void bpf_hidden_unload(struct bpf_hidden *hidden)
{
	if (!hidden)
		return;
	bpf_loader_unload_hidden(&hidden->loaded);
	hidden_audit_free(&hidden->audit);
	map_free(&hidden->names);
	free(hidden);
}
