/* What befalls a thread in a fault, for perf's engine: where it waits, who wakes it, and its work.
 */
#include "assemble/places.h"
#include "live/tracepoints/collectors.h"

#include <errno.h>

enum { MOST_SLEEPERS = 65536 };

struct work_pair {
	const char *begin;
	const char *end;
	enum work work;
	bool is_optional; /* A kernel may be built without such work. */
};

static const struct work_pair pairs[] = {
	{ "vmscan/mm_vmscan_direct_reclaim_begin", "vmscan/mm_vmscan_direct_reclaim_end",
	  WORK_RECLAIM },
	{ "vmscan/mm_vmscan_memcg_reclaim_begin", "vmscan/mm_vmscan_memcg_reclaim_end",
	  WORK_CGROUP_RECLAIM, true },
	{ "compaction/mm_compaction_begin", "compaction/mm_compaction_end", WORK_COMPACTION, true },
};

struct delay_collector {
	struct collector collector;
	struct session *session;
	struct tracepoints *tracepoints;
	uint64_t begins[WORKS]; /* The tracepoints' ids. */
	struct traced_member woken;
	struct traced_member sleeper; /* Only in a pid namespace, */
	struct map sleepers; /* where this leads from the machine's numbers to pgflt's. */
	uint64_t chain[MAX_STACK_DEPTH];
};

static struct event event_with_stack(struct delay_collector *delays, enum event_type type,
				     const struct perf_sample *sample)
{
	struct event event = event_at_sample(type, sample);

	event.delay = (struct delay_event){ perf_sample_callchain(sample, delays->chain) };
	return event;
}

static struct error *on_switch(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	struct delay_collector *delays = spec->context;
	struct event event = event_with_stack(delays, EVENT_WAIT, sample);
	struct reader raw = sample->raw;

	if (delays->sleepers.count >= MOST_SLEEPERS)
		map_free(&delays->sleepers);
	if (delays->sleeper.size && sample->tid > 0)
		map_set(&delays->sleepers, traced_value(&raw, delays->sleeper),
			(uint64_t)sample->tid);
	return session_deliver(delays->session, &event);
}

/* The kernel gives this to the events of the thread that is woken too, but as the waker's sample.
 */
static struct error *on_waking(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	struct delay_collector *delays = spec->context;
	struct event event = event_with_stack(delays, EVENT_WAKE, sample);
	struct reader raw = sample->raw;
	uint64_t woken = traced_value(&raw, delays->woken);

	event.pid = NO_PID;
	event.tid = (int32_t)(delays->sleeper.size ? map_get(&delays->sleepers, woken) : woken);
	event.delay.waker.tid = sample->tid;
	return session_deliver(delays->session, &event);
}

static struct error *on_work(const struct event_spec *spec, const struct perf_record *record,
			     const struct perf_sample *sample)
{
	struct delay_collector *delays = spec->context;
	struct event event = event_with_stack(delays, EVENT_WORK, sample);

	for (enum work work = WORK_NONE + 1; work < WORKS; work++)
		if (delays->begins[work] == spec->attr.config)
			event.delay.work = work;
	return session_deliver(delays->session, &event);
}

static struct error *on_read(const struct event_spec *spec, const struct perf_record *record,
			     const struct perf_sample *sample)
{
	const struct delay_collector *delays = spec->context;
	struct event event = event_at_sample(EVENT_DISK_READ, sample);

	return session_deliver(delays->session, &event);
}

static void give_up(struct trace *trace)
{
	trace->watched &= WATCHED_RUNQUEUE;
	trace->info.flags &= ~(uint32_t)TRACE_KERNEL_CAUSES;
}

static void add_event(struct delay_collector *delays, struct event_spec spec, bool with_stack)
{
	spec.ring = RING_CAUSES;
	spec.give_up = give_up;
	if (with_stack) {
		perf_attr_add_stack(&spec.attr, PLACE_FRAMES, 0, 0);
		spec.attr.exclude_callchain_user = 1;
	}
	event_set_add(session_events(delays->session), &spec);
}

static struct event_spec spec_of(struct delay_collector *delays,
				 const struct tracepoint *tracepoint, sample_handler *on_sample)
{
	return tracepoints_spec(delays->tracepoints, tracepoint, on_sample, delays);
}

/*
 * The software event is the quicker to close. But a wake has the machine's number for a thread, and
 * in a pid namespace only the tracepoint can match that to pgflt's.
 */
static struct error *add_switches(struct delay_collector *delays)
{
	const uint32_t features = session_events(delays->session)->features;
	struct event_spec spec = {
		.attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, features),
		.on_sample = on_switch,
		.context = delays,
	};
	struct tracepoint tracepoint;
	uint32_t pid_namespace = 0;
	struct error *error = proc_pid_namespace(&pid_namespace);

	if (pid_namespace)
		error = tracepoints_find(delays->tracepoints, "sched/sched_switch", &tracepoint);
	if (pid_namespace && !error) {
		spec = spec_of(delays, &tracepoint, on_switch);
		delays->sleeper = tracepoint_format_find(tracepoint.format, "prev_pid");
	}
	add_event(delays, spec, true);
	return error;
}

static struct error *add_wakes(struct delay_collector *delays)
{
	struct tracepoint tracepoint;

	TRY(tracepoints_find(delays->tracepoints, "sched/sched_waking", &tracepoint));
	delays->woken = tracepoint_format_find(tracepoint.format, "pid");
	add_event(delays, spec_of(delays, &tracepoint, on_waking), true);
	return NULL;
}

static struct error *add_pair(struct delay_collector *delays, const struct work_pair *pair)
{
	struct tracepoint begin, end;

	TRY(tracepoints_find(delays->tracepoints, pair->begin, &begin));
	TRY(tracepoints_find(delays->tracepoints, pair->end, &end));
	delays->begins[pair->work] = begin.id;
	add_event(delays, spec_of(delays, &end, on_work), false);
	add_event(delays, spec_of(delays, &begin, on_work), pair->work == WORK_CGROUP_RECLAIM);
	return NULL;
}

static struct error *add_reads(struct delay_collector *delays)
{
	struct tracepoint tracepoint;

	TRY(tracepoints_find(delays->tracepoints, "block/block_bio_queue", &tracepoint));

	struct event_spec spec = spec_of(delays, &tracepoint, on_read);

	spec.filter = "rwbs ~ \"R*\"";
	add_event(delays, spec, false);
	return NULL;
}

static struct error *unless_absent(struct error *error, bool is_optional)
{
	if (!error || !is_optional || error->errnum != ENOENT)
		return error;
	error_free(error);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct delay_collector *delays = CONTAINER_OF(collector, struct delay_collector, collector);

	map_free(&delays->sleepers);
	free(delays);
}

struct error *tracepoint_delays_add(struct session *session, struct tracepoints *tracepoints)
{
	struct trace *trace = session_events(session)->trace;
	struct delay_collector *delays = NEW(struct delay_collector);

	delays->collector.destroy = destroy;
	delays->session = session;
	delays->tracepoints = tracepoints;
	session_add_collector(session, &delays->collector);
	trace->info.flags |= TRACE_KERNEL_CAUSES;
	TRY(add_switches(delays));
	TRY(add_wakes(delays));
	for (const struct work_pair *pair = pairs; pair < pairs + COUNT_OF(pairs); pair++)
		TRY(unless_absent(add_pair(delays, pair), pair->is_optional));
	trace->watched |= WATCHED_WORK | WATCHED_THROTTLE;
	return unless_absent(add_reads(delays), true);
}
