#include "cmd/report/overview.h"

#include "query/credit.h"

const uint64_t latency_limits_ns[LATENCY_BUCKETS - 1] = {
	NS_PER_US,	 3 * NS_PER_US,	  10 * NS_PER_US, 30 * NS_PER_US, 100 * NS_PER_US,
	300 * NS_PER_US, NS_PER_MS,	  3 * NS_PER_MS,  10 * NS_PER_MS, 30 * NS_PER_MS,
	100 * NS_PER_MS, 300 * NS_PER_MS, NS_PER_S,
};

static void double_slots(struct timeline *timeline)
{
	for (size_t i = 0; i < TIMELINE_SLOTS; i++)
		timeline->faults[i] = i < TIMELINE_SLOTS / 2 ? timeline->faults[2 * i] +
								       timeline->faults[2 * i + 1]
							     : 0;
	timeline->slot_shift++;
}

size_t timeline_slot(struct timeline *timeline, uint64_t elapsed_ns)
{
	uint64_t offset_ns = elapsed_ns > timeline->from_ns ? elapsed_ns - timeline->from_ns : 0;

	while (offset_ns >> timeline->slot_shift >= TIMELINE_SLOTS)
		double_slots(timeline);
	return (size_t)(offset_ns >> timeline->slot_shift);
}

static void add_latency(struct overview *overview, const struct fault *fault)
{
	size_t bucket = 0;

	while (bucket < LATENCY_BUCKETS - 1 && fault_held_ns(fault) >= latency_limits_ns[bucket])
		bucket++;
	cost_add(&overview->latencies[bucket], cost_of(fault));
}

static struct error *add_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct overview *overview = CONTAINER_OF(sink, struct overview, sink);

	for (size_t i = 0; i < count; i++) {
		size_t slot = timeline_slot(&overview->timeline,
					    trace_elapsed_ns(overview->trace, faults[i].time_ns));

		overview->timeline.faults[slot] += faults[i].weight;
		if (faults[i].duration_ns != UNMEASURED)
			add_latency(overview, &faults[i]);
	}
	for (size_t i = 0, length; i < count; i += length) {
		length = fault_run_length(faults + i, count - i);
		for (size_t view = 0; view < VIEWS; view++)
			if (faults[i].allocation ||
			    (view != VIEW_ALLOCATIONS && view != VIEW_ALLOCATION_PARTS))
				grouping_add_run(overview->views[view], faults + i, length);
	}
	return NULL;
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct overview *overview = CONTAINER_OF(sink, struct overview, sink);

	for (size_t view = 0; view < VIEWS; view++)
		TRY(sink_notice(grouping_sink(overview->views[view]), notice));
	return NULL;
}

struct overview *overview_create(struct trace *trace, uint64_t from_ns)
{
	struct overview *overview = NEW(struct overview);
	struct group_by views[VIEWS] = {
		[VIEW_KINDS] = { { &fields[FIELD_KIND] }, 1 },
		[VIEW_COMMANDS] = { { &fields[FIELD_COMM] }, 1 },
		[VIEW_MEMORY] = { { &fields[FIELD_REGION] }, 1 },
		[VIEW_CODE] = { { credit_fields, credit_fields + 1, credit_fields + 2 }, 3 },
		[VIEW_ALLOCATIONS] = { { &fields[FIELD_ALLOCATED_IN],
					 &fields[FIELD_ALLOCATED_SOURCE] },
				       2 },
	};

	views[VIEW_CODE_PARTS] = views[VIEW_CODE];
	group_by_add(&views[VIEW_CODE_PARTS], FIELD_OBJECT);
	group_by_add(&views[VIEW_CODE_PARTS], FIELD_FUNCTION);
	views[VIEW_ALLOCATION_PARTS] = views[VIEW_ALLOCATIONS];
	group_by_add(&views[VIEW_ALLOCATION_PARTS], FIELD_ALLOCATION_SIZE);
	overview->sink = (struct sink){ .faults = add_faults, .notice = take_notice };
	overview->trace = trace;
	overview->timeline.from_ns = from_ns;
	for (size_t view = 0; view < VIEWS; view++) {
		views[view].no_pages = view != VIEW_MEMORY;
		views[view].no_percentiles = true;
		overview->views[view] = grouping_create(trace, &views[view]);
	}
	return overview;
}

void overview_destroy(struct overview *overview)
{
	for (size_t view = 0; overview && view < VIEWS; view++)
		grouping_destroy(overview->views[view]);
	free(overview);
}
