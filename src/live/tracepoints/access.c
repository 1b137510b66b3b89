/* x86's tracepoints fire just before a fault's entry, and hold the processor's error code. */
#include "live/tracepoints/collectors.h"

enum { CODE_PRESENT = 1 << 0, CODE_WRITE = 1 << 1, CODE_FETCH = 1 << 4 };

struct access_collector {
	struct collector collector;
	struct session *session;
	struct traced_member address;
	struct traced_member code;
	uint16_t
		absence; /* What a clear present bit proves, where no better evidence is sampled. */
};

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	const struct access_collector *access = spec->context;
	struct event event = event_at_sample(EVENT_FAULT_CAUSE, sample);
	struct reader raw = sample->raw;
	uint64_t code = traced_value(&raw, access->code);

	event.fault = (struct fault_event){
		.address = traced_value(&raw, access->address),
		.access = code & CODE_FETCH   ? ACCESS_EXEC
			  : code & CODE_WRITE ? ACCESS_WRITE
					      : ACCESS_READ,
		/* To the processor, a page that is only hidden for NUMA balancing is absent too. */
		.evidence = code & CODE_PRESENT ? EVIDENCE_PRESENT : access->absence,
	};
	return raw.failed ? NULL : session_deliver(access->session, &event);
}

static void destroy(struct collector *collector)
{
	free(CONTAINER_OF(collector, struct access_collector, collector));
}

struct error *tracepoint_access_add(struct session *session, struct tracepoints *tracepoints)
{
	struct event_set *events = session_events(session);
	struct tracepoint found[2];

	TRY(tracepoints_find(tracepoints, "exceptions/page_fault_user", &found[0]));
	TRY(tracepoints_find(tracepoints, "exceptions/page_fault_kernel", &found[1]));

	struct access_collector *access = NEW(struct access_collector);

	*access = (struct access_collector){
		.collector.destroy = destroy,
		.session = session,
		.address = tracepoint_format_find(found[0].format, "address"),
		.code = tracepoint_format_find(found[0].format, "error_code"),
		.absence = events->features & PERF_HAS_PAGE_SIZE ? 0 : EVIDENCE_ABSENT,
	};
	session_add_collector(session, &access->collector);
	for (size_t i = 0; i < COUNT_OF(found); i++) {
		struct event_spec spec =
			tracepoints_spec(tracepoints, &found[i], on_sample, access);

		event_set_add(events, &spec);
	}
	return NULL;
}
