/* x86's and RISC-V's tracepoints fire just before a fault's entry, and say why it trapped. */
#include "live/tracepoints/collectors.h"

#include "trace/architecture.h"

struct access_collector {
	struct collector collector;
	struct session *session;
	struct traced_member address;
	struct traced_member code;
	enum architecture architecture;
	bool sizes_pages;
};

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	const struct access_collector *access = spec->context;
	struct event event = event_at_sample(EVENT_FAULT_CAUSE, sample);
	struct reader raw = sample->raw;
	uint64_t code = traced_value(&raw, access->code);

	event.fault = (struct fault_event){ .address = traced_value(&raw, access->address) };
	error_code_read(access->architecture, code, &event.fault);
	/* The page table tells better, but for a page that NUMA balancing has hidden. */
	if (access->sizes_pages &&
	    !(session_events(access->session)->trace->info.flags & TRACE_NUMA_BALANCING))
		event.fault.evidence &= EVIDENCE_PRESENT;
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
		.architecture = trace_architecture(events->trace),
		.sizes_pages = events->features & PERF_HAS_PAGE_SIZE,
	};
	session_add_collector(session, &access->collector);
	for (size_t i = 0; i < COUNT_OF(found); i++) {
		struct event_spec spec =
			tracepoints_spec(tracepoints, &found[i], on_sample, access);

		event_set_add(events, &spec);
	}
	return NULL;
}
