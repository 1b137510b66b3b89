/* One capture's tracepoints. Closing each one costs tens of milliseconds, so use few. */
#pragma once

#include "linux/tracepoint_format.h"
#include "live/session/session.h"

struct tracepoint {
	uint64_t id;
	struct reader format; /* Valid as long as the tracepoints are. */
};

struct tracepoints;

/* Does nothing until one is asked for. The source destroys it. */
struct tracepoints *tracepoints_add(struct session *session);
/* The root of tracefs, which stays theirs. */
MUST_CHECK struct error *tracepoints_root(struct tracepoints *tracepoints, int *root);
/* Finds "system/event". */
MUST_CHECK struct error *tracepoints_describe(struct tracepoints *tracepoints, const char *name,
					      struct tracepoint *tracepoint);
/* The same, and makes sure that this user may sample it. */
MUST_CHECK struct error *tracepoints_find(struct tracepoints *tracepoints, const char *name,
					  struct tracepoint *tracepoint);
/* An event that samples its raw record. */
struct event_spec tracepoints_spec(struct tracepoints *tracepoints,
				   const struct tracepoint *tracepoint, sample_handler *on_sample,
				   void *context);
/* Adds what to do about an error from these, for something that can't do without them. */
NEW_ERROR struct error *tracepoints_refusal(struct tracepoints *tracepoints, struct error *error,
					    const char *purpose);

/* An event with the sample's thread, CPU and time. */
static inline struct event event_at_sample(enum event_type type, const struct perf_sample *sample)
{
	return (struct event){ .type = type,
			       .pid = sample->pid,
			       .tid = sample->tid,
			       .cpu = sample->cpu,
			       .time_ns = sample->time_ns };
}
