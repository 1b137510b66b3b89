#include "live/perf/caller_sampler.h"

#include "live/perf/copy_size.h"
#include "live/perf/engine.h"
#include "live/perf/stack_queue.h"

#define QUEUE_BYTES (40 * MIB)

enum { BEHIND_PERCENT = 50 };

struct caller_sampler {
	struct collector collector;
	struct stack_drain drain;
	struct trace *trace;
	struct stack_queue *queue;
	int32_t own_pid;
	uint64_t dropped;
	bool is_behind; /* The draining thread's. */
};

static void take(struct stack_drain *drain, size_t cpu_index, const struct ring_span *span)
{
	struct caller_sampler *sampler = CONTAINER_OF(drain, struct caller_sampler, drain);

	if (!sampler->is_behind)
		stack_queue_add(sampler->queue, cpu_index, span);
}

/* Faults come first, and those that have no copy are read faster. */
static void keep_pace(struct stack_drain *drain, unsigned faults_percent_full)
{
	CONTAINER_OF(drain, struct caller_sampler, drain)->is_behind =
		faults_percent_full >= BEHIND_PERCENT;
}

struct callchain caller_sampler_join(struct caller_sampler *sampler,
				     const struct perf_sample *entry)
{
	struct callchain chain = stack_queue_find(sampler->queue, entry);

	chain.is_short = true;
	if (!chain.sample && entry->registers.left && entry->pid != sampler->own_pid) {
		sampler->dropped++;
		gaps_add(&sampler->trace->gaps, GAP_THINNED_STACKS);
	}
	return chain;
}

static struct error *finish(struct collector *collector)
{
	struct caller_sampler *sampler = CONTAINER_OF(collector, struct caller_sampler, collector);

	remark_on_dropped_copies(sampler->trace, sampler->dropped);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct caller_sampler *sampler = CONTAINER_OF(collector, struct caller_sampler, collector);

	stack_queue_destroy(sampler->queue);
	free(sampler);
}

struct caller_sampler *caller_sampler_add(struct session *session, uint64_t register_mask)
{
	struct caller_sampler *sampler = NEW(struct caller_sampler);
	struct event_set *events = session_events(session);
	/* At entry, because a fault that ends in a signal has no completion. */
	struct event_spec spec = stack_queue_spec(events, PERF_COUNT_SW_PAGE_FAULTS);

	perf_attr_add_copy(&spec.attr, register_mask, copy_size_for(events, RING_STACKS));
	sampler->collector = (struct collector){ .finish = finish, .destroy = destroy };
	sampler->drain = (struct stack_drain){ take, keep_pace };
	sampler->trace = events->trace;
	sampler->queue =
		stack_queue_create(&events->cpus, event_set_add(events, &spec), QUEUE_BYTES);
	sampler->own_pid = getpid();
	session_add_collector(session, &sampler->collector);
	rings_drain_stacks(events->rings, &sampler->drain);
	return sampler;
}
