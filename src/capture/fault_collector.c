#include "capture/fault_collector.h"

#include "base/file.h"

struct fault_collector {
	struct collector collector;
	struct live *live;
	bool paired;
	uint64_t chain[MAX_STACK_DEPTH];
};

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
	if (sample->callchain.left)
		event.fault.callchain = perf_sample_callchain(sample, faults->chain);
	return live_deliver(faults->live, &event);
}

static void sample_stacks(struct perf_event_attr *attr, const struct needs *needs)
{
	int64_t allowed = PERF_MAX_STACK_DEPTH;

	if (needs->stacks == STACKS_NONE)
		return;
	file_read_number("/proc/sys/kernel/perf_event_max_stack", &allowed);
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = (uint16_t)MIN(needs->max_stack, allowed);
}

/* Who faulted and from where: needed once a fault, from whichever event comes first. */
static void sample_origin(struct perf_event_attr *attr, const struct event_set *events, bool light)
{
	sample_stacks(attr, &events->trace->needs);
	if (light)
		return;
	if (events->features & PERF_HAS_CGROUP)
		attr->sample_type |= SAMPLE_CGROUP;
	if (events->features & PERF_HAS_REGISTERS) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = UINT64_C(1) << STACK_POINTER_REGISTER;
	}
}

static void add_event(struct fault_collector *faults, uint64_t config,
		      const struct capture_options *options)
{
	struct event_set *events = live_events(faults->live);
	struct event_spec spec = {
		.attr = perf_attr(PERF_TYPE_SOFTWARE, config, events->features),
		.ring = RING_FAULTS,
		.is_completion = config != PERF_COUNT_SW_PAGE_FAULTS,
		.on_sample = on_sample,
		.context = faults,
	};

	spec.attr.sample_period = options->period;
	spec.attr.sample_type |= PERF_SAMPLE_ADDR;
	spec.attr.context_switch = !spec.is_completion;
	if (!spec.is_completion || !faults->paired)
		sample_origin(&spec.attr, events, options->light);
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

struct error *fault_collector_add(struct live *live, const struct capture_options *options)
{
	struct trace *trace = live_events(live)->trace;

	if (options->engine == ENGINE_BPF)
		return error_remedy(error_new("this build has no BPF engine"), "use --engine perf");

	struct fault_collector *faults = NEW(struct fault_collector);

	faults->collector.destroy = destroy;
	faults->live = live;
	/* Events that are sampled independently can't be paired. */
	faults->paired = !options->light && options->period == 1;
	live_add_collector(live, &faults->collector);
	/* Completions first, so that no entry is seen whose completion could not be. */
	add_event(faults, PERF_COUNT_SW_PAGE_FAULTS_MIN, options);
	add_event(faults, PERF_COUNT_SW_PAGE_FAULTS_MAJ, options);
	if (faults->paired)
		add_event(faults, PERF_COUNT_SW_PAGE_FAULTS, options);

	trace->info.engine = catalog_add_string(&trace->catalog, "perf");
	trace->info.period = options->period;
	trace->info.flags |= (faults->paired ? TRACE_DURATIONS : 0U) |
			     (options->period > 1 ? TRACE_SAMPLED : 0U) |
			     (trace->needs.stacks ? TRACE_STACKS : 0U);
	return NULL;
}
