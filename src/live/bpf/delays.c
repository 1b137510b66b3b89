#include "live/bpf/delays.h"

#include "linux/syscall_names.h"

#include <errno.h>

struct hook {
	const char *program;
	const char *tracepoint;
	bool is_optional; /* A kernel may be too old for it, or be built without such work. */
};

/* Ends come first, so that no work is seen to begin whose end could not be. */
static const struct hook hooks[] = {
	{ "pgflt_switch", "sched_switch" },
	{ "pgflt_waking", "sched_waking" },
	{ "pgflt_contention", "contention_begin", true },
	{ "pgflt_worked", "mm_vmscan_memcg_reclaim_end", true },
	{ "pgflt_worked", "mm_vmscan_direct_reclaim_end" },
	{ "pgflt_worked", "mm_compaction_end", true },
	{ "pgflt_limit", "mm_vmscan_memcg_reclaim_begin", true },
	{ "pgflt_reclaim", "mm_vmscan_direct_reclaim_begin" },
	{ "pgflt_compaction", "mm_compaction_begin", true },
};

struct error *bpf_delays_attach(struct bpf_probes *probes)
{
	for (size_t i = 0; i < COUNT_OF(hooks) && probes->request.settings.with_causes; i++) {
		struct error *error =
			bpf_loader_hook(&probes->loaded, hooks[i].program, hooks[i].tracepoint);

		if (error && !(hooks[i].is_optional && error->errnum == ENOENT))
			return error_remedy(error, "use --no-causes");
		error_free(error);
	}
	return NULL;
}

void bpf_delays_add_output(const struct bpf_probes *probes, sample_handler *on_sample,
			   void *context)
{
	struct trace *trace = probes->events->trace;
	struct event_spec spec =
		bpf_output_spec(probes->events, probes->loaded.delays_map, on_sample, context);

	event_set_add(probes->events, &spec);
	trace->watched = WATCHED_RUNQUEUE | WATCHED_THROTTLE | WATCHED_WORK;
	trace->info.flags |= TRACE_KERNEL_CAUSES;
}

static struct waker waker_of(struct delay_record *record)
{
	if (!record->holder)
		return (struct waker){ 0 };
	record->holder_comm[sizeof(record->holder_comm) - 1] = '\0';
	return (struct waker){ (int32_t)record->holder, true, record->holder_comm,
			       name_of_number(syscall_table(record->holder_is_32_bit),
					      (uint64_t)record->holder_call) };
}

size_t bpf_delays_read(const struct perf_sample *sample, struct delay_record *record,
		       struct event events[EVENTS_PER_DELAY])
{
	struct event *event = events;

	*record = (struct delay_record){ 0 };
	memcpy(record, sample->raw.next, MIN(sample->raw.left, sizeof(*record)));

	const uint32_t depth = MIN(record->depth, DELAY_FRAMES);

	events[0] = events[1] = (struct event){ .pid = NO_PID,
						.tid = (int32_t)record->tid,
						.cpu = sample->cpu,
						.time_ns = sample->time_ns };
	switch ((enum delay_type)record->type) {
	case DELAY_SLEEP:
	case DELAY_PREEMPTION:
		event->type = EVENT_WAIT;
		event->delay = (struct delay_event){ { record->ips, depth, depth } };
		events[1].type = EVENT_SWITCH_OUT;
		events[1].preempted = record->type == DELAY_PREEMPTION;
		return 2;
	case DELAY_WAKE:
		event->type = EVENT_WAKE;
		event->delay = (struct delay_event){ .waker = waker_of(record) };
		return 1;
	case DELAY_RESUMPTION:
		event->type = EVENT_SWITCH_IN;
		event->cpu_was_idle = record->cpu_was_idle;
		return 1;
	case DELAY_WORK:
		event->type = EVENT_WORK;
		event->delay =
			(struct delay_event){ { record->ips, depth, depth }, .work = record->work };
		return 1;
	default:
		return 0;
	}
}
