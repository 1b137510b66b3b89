/* Turns a file's records, once they are in time order, into events for an assembler. */
#pragma once

#include "assemble/assembler.h"
#include "format/perf_data/roles.h"
#include "trace/architecture.h"

/* Start with the first two members, and zeros. */
struct perf_data_events {
	const struct perf_data_header *header;
	const struct perf_data_roles *roles;
	struct assembler *assembler;
	enum architecture architecture;
	bool entries_are_late;
	bool has_run; /* A program has faulted, forked or been seen to have a mapping. */
	bool begins_with_exec; /* One came before that. */
	struct map cgroups; /* By id, to a path's string. */
	uint64_t unreadable;
	uint64_t unjoined; /* Samples whose deferred user stack never came. */
	uint64_t lost_by_rings; /* Two accounts of the same records. */
	uint64_t lost_by_events;
	struct stack_sample stack;
	uint64_t chain[MAX_STACK_DEPTH];
};

void perf_data_events_begin(struct perf_data_events *events, struct sink *sink);
/* `context` is the struct perf_data_events. */
MUST_CHECK struct error *perf_data_events_push(void *context, const struct perf_data_event *event,
					       const struct perf_record *record);
void perf_data_events_count_unreadable(struct perf_data_events *events);
/* Hands over what is held, settles the totals, and warns of what was lost. */
MUST_CHECK struct error *perf_data_events_finish(struct perf_data_events *events);
void perf_data_events_free(struct perf_data_events *events);
