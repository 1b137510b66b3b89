#include "live/perf/engine.h"

#include "linux/procfs.h"
#include "live/perf/caller_sampler.h"
#include "live/perf/copy_size.h"
#include "live/perf/stack_sampler.h"
#include "symbol/unwind/machine.h"
#include "trace/architecture.h"

/* x86's string copy reads at the first and writes at the second. */
enum { COPY_SOURCE_REGISTER = 4, COPY_TARGET_REGISTER = 5 };

struct fault_collector {
	struct collector collector;
	struct session *session;
	bool paired;
	bool is_bare;
	/* With no page frames, only the instruction tells a new page from the zero page. */
	bool reads_instructions;
	uint64_t copy_registers; /* A mask, where that takes them. */
	uint64_t register_mask; /* 0 unless stacks are unwound. */
	struct stack_sampler *sampler; /* For DWARF stacks. */
	struct caller_sampler *callers; /* For COPIES_APART. */
	struct stack_sample stack;
	uint64_t chain[MAX_STACK_DEPTH];
};

/* A copy moves many bytes at once, so it may fault a little way from where its register points. */
static bool is_near(const struct event_spec *spec, const struct perf_sample *sample,
		    unsigned number)
{
	const uint64_t reach = 4 * KIB;

	return sample->address + reach - perf_sample_register(&spec->layout, sample, number) <
	       2 * reach;
}

static void ask_for_access(const struct event_spec *spec, const struct perf_sample *sample,
			   struct fault_event *entry)
{
	const struct fault_collector *faults = spec->context;

	if (entry->page_size || entry->mode != MODE_USER ||
	    sample->register_abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	entry->sampled |= SAMPLED_FOR_ACCESS;
	if (!faults->copy_registers)
		return;

	const bool may_write = is_near(spec, sample, COPY_TARGET_REGISTER);

	if (may_write != is_near(spec, sample, COPY_SOURCE_REGISTER))
		entry->access_if_copy = may_write ? ACCESS_WRITE : ACCESS_READ;
}

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	struct fault_collector *faults = spec->context;
	struct event event;

	perf_sample_to_fault(&spec->layout, record, sample, &event);
	event.type = !spec->is_completion ? EVENT_FAULT_ENTRY
		     : faults->paired	  ? EVENT_FAULT_DONE
					  : EVENT_FAULT;
	if (spec->is_completion)
		event.fault.type = spec->attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? FAULT_MAJOR
										      : FAULT_MINOR;
	event.fault.weight = (uint32_t)spec->attr.sample_period;
	if (sample->registers.left)
		event.fault.stack_pointer =
			perf_sample_register(&spec->layout, sample, STACK_POINTER_REGISTER);
	if (faults->reads_instructions && sample->registers.left)
		ask_for_access(spec, sample, &event.fault);
	if (faults->sampler)
		event.fault.callchain = stack_sampler_join(faults->sampler, spec, sample);
	else if (faults->callers && !spec->is_completion)
		event.fault.callchain = caller_sampler_join(faults->callers, sample);

	const struct stack_sample *copy = event.fault.callchain.sample;
	bool has_copy = event.fault.callchain.depth || (copy && copy->registers.left);

	/* A completion that gives nothing leaves the entry's chain standing. */
	if (copy && !has_copy &&
	    trace_needs(session_events(faults->session)->trace, NEED_EVERY_STACK))
		event.fault.callchain = (struct callchain){ 0 };
	if (!has_copy &&
	    spec->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) {
		event.fault.callchain =
			perf_sample_stack(&spec->layout, sample, faults->chain, &faults->stack);
		event.fault.callchain.is_short = !(spec->attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	}
	return session_deliver(faults->session, &event);
}

/* Who faulted and from where: needed once a fault, from whichever event comes first. */
static void sample_origin(const struct fault_collector *faults, struct perf_event_attr *attr,
			  bool light)
{
	const struct event_set *events = session_events(faults->session);
	const struct needs *needs = &events->trace->needs;
	uint32_t copy_bytes = copy_size_for(events, RING_FAULTS);

	if (!light && events->features & PERF_HAS_CGROUP)
		attr->sample_type |= SAMPLE_CGROUP;
	if (!light && events->features & PERF_HAS_REGISTERS) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user =
			faults->register_mask ?: UINT64_C(1) << STACK_POINTER_REGISTER;
	}
	if (needs->stacks == STACKS_FRAME_POINTERS || needs->wanted & NEED_EVERY_STACK)
		perf_attr_add_stack(attr, needs->max_stack, faults->register_mask, copy_bytes);
	else if (needs->wanted & NEED_CALLERS && !faults->callers)
		perf_attr_add_copy(attr, faults->register_mask, copy_bytes);
}

struct error *perf_stack_registers(const struct trace *trace, bool has_registers, uint64_t *mask)
{
	const char *arch = trace_string(trace, trace->info.arch);
	const struct unwind_machine *machine = unwind_machine_for(arch, false);
	bool dwarf = trace->needs.stacks == STACKS_DWARF;

	*mask = 0;
	if ((trace->needs.stacks || trace_needs(trace, NEED_CALLERS)) && machine && HAVE_ELF &&
	    has_registers)
		*mask = unwind_register_mask(machine, !dwarf);
	if (!dwarf || *mask)
		return NULL;
	if (!HAVE_ELF)
		return error_remedy(error_new("this build can't unwind stacks by DWARF"),
				    "either: install libdw-dev and build again\nor:     use -g");
	return error_remedy(error_new("cannot unwind stacks by DWARF on this %s kernel", arch),
			    "use -g, with code that keeps frame pointers");
}

/* Events that are sampled independently can't be paired. */
static bool can_pair(const struct trace *trace, const struct capture_options *options)
{
	return !options->light && options->period == 1 && !trace_entries_are_late(trace);
}

/* On each CPU, a thread that is attached to takes a descriptor for each event. */
static bool has_descriptors_for_copies(const struct event_set *events)
{
	enum { EVENTS = 5 };
	size_t threads = 0;

	VECTOR_EACH(pid, &events->tracee->processes) {
		id_list tids = { 0 };

		proc_list_threads(*pid, &tids);
		threads += tids.count;
		VECTOR_FREE(&tids);
	}
	return descriptors_are_spare(threads * events->cpus.count * EVENTS);
}

enum copies perf_copies_for(const struct event_set *events, const struct capture_options *options)
{
	const struct trace *trace = events->trace;

	if (!HAVE_ELF || !trace_needs(trace, NEED_CALLERS))
		return COPIES_NONE;
	/* Root's rings are large enough for both, and one sample costs less than two. */
	if (geteuid() == 0 || !can_pair(trace, options) || trace->needs.stacks ||
	    trace_needs(trace, NEED_EVERY_STACK) || !has_descriptors_for_copies(events))
		return COPIES_WITH_FAULTS;
	return COPIES_APART;
}

void remark_on_dropped_copies(struct trace *trace, uint64_t faults)
{
	if (faults)
		remark(&trace->remarks, REMARK_NOTE,
		       "to keep up, no caller was sought beyond the code that faulted for %s "
		       "fault%s of the run\n"
		       "larger rings (-m PAGES) would keep more%s",
		       show_count(faults).text, plural(faults),
		       geteuid() == 0 ? "" : ", once ulimit -l is raised; so would root");
}

static void add_event(struct fault_collector *faults, uint64_t config,
		      const struct capture_options *options)
{
	struct event_set *events = session_events(faults->session);
	struct event_spec spec = {
		.attr = perf_attr(PERF_TYPE_SOFTWARE, config, events->features),
		.ring = RING_FAULTS,
		.is_completion = config != PERF_COUNT_SW_PAGE_FAULTS,
		.on_sample = on_sample,
		.context = faults,
	};

	spec.wants_next = faults->sampler || (faults->callers && !spec.is_completion);
	spec.attr.sample_period = options->period;
	spec.attr.sample_type |= PERF_SAMPLE_ADDR;
	if (faults->is_bare) {
		spec.attr.sample_type |= events->features & PERF_HAS_CGROUP ? SAMPLE_CGROUP : 0;
		event_set_add(events, &spec);
		return;
	}
	spec.attr.context_switch = !spec.is_completion;
	if (!spec.is_completion || !faults->paired)
		sample_origin(faults, &spec.attr, options->light);
	if (spec.attr.sample_type & PERF_SAMPLE_REGS_USER)
		spec.attr.sample_regs_user |= faults->copy_registers;
	if (!options->light && events->features & PERF_HAS_PAGE_SIZE)
		spec.attr.sample_type |= SAMPLE_DATA_PAGE_SIZE |
					 (faults->paired && events->features & PERF_HAS_PHYSICAL
						  ? PERF_SAMPLE_PHYS_ADDR
						  : 0);
	event_set_add(events, &spec);
}

static void destroy(struct collector *collector)
{
	free(CONTAINER_OF(collector, struct fault_collector, collector));
}

static void add_collector(struct session *session, const struct capture_options *options,
			  uint64_t register_mask, bool is_bare)
{
	const struct event_set *events = session_events(session);
	struct fault_collector *faults = NEW(struct fault_collector);

	faults->collector.destroy = destroy;
	faults->session = session;
	faults->register_mask = register_mask;
	faults->is_bare = is_bare;
	faults->paired = can_pair(events->trace, options);
	faults->reads_instructions =
		HAVE_ELF && faults->paired &&
		trace_needs(events->trace, NEED_KINDS | NEED_MAPPINGS) &&
		(events->features & (PERF_HAS_PHYSICAL | PERF_HAS_PAGE_SIZE)) == PERF_HAS_PAGE_SIZE;
	if (faults->reads_instructions && trace_architecture(events->trace) == ARCHITECTURE_X86)
		faults->copy_registers = 1U << COPY_SOURCE_REGISTER | 1U << COPY_TARGET_REGISTER;
	session_add_collector(session, &faults->collector);
	if (events->trace->needs.stacks == STACKS_DWARF)
		faults->sampler = stack_sampler_add(session, register_mask, faults->paired);
	else if (register_mask && rings_size(events->rings, RING_STACKS))
		faults->callers =
			caller_sampler_add(session, register_mask | faults->copy_registers);
	/* Completions first, so that no entry is seen whose completion could not be. */
	add_event(faults, PERF_COUNT_SW_PAGE_FAULTS_MIN, options);
	add_event(faults, PERF_COUNT_SW_PAGE_FAULTS_MAJ, options);
	if (faults->paired)
		add_event(faults, PERF_COUNT_SW_PAGE_FAULTS, options);
}

struct error *perf_faults_add(struct session *session, const struct capture_options *options)
{
	const struct event_set *events = session_events(session);
	uint64_t register_mask;

	TRY(perf_stack_registers(events->trace, events->features & PERF_HAS_REGISTERS,
				 &register_mask));
	add_collector(session, options, register_mask, false);
	return NULL;
}

void perf_bare_faults_add(struct session *session, const struct capture_options *options)
{
	add_collector(session, options, 0, true);
}
