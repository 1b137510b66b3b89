/* The live source: attaches to a target, and feeds what its collectors see to one assembler. */
#pragma once

#include "assemble/assembler.h"
#include "live/session/ring_reader.h"

struct session;

/* One kind of observation: faults, syscalls, tracepoints. Embed one, and leave NULL what you don't
 * need. */
struct collector {
	/* Before each release: may add runs from a buffer of its own, and lower the watermark for
	 * them. */
	struct error *(*collect)(struct collector *collector, struct merger *merger,
				 uint64_t *watermark_ns);
	/* Sees every event on its way to the assembler. Only one collector may. */
	void (*observe)(struct collector *collector, const struct event *event);
	/* After the last event, before the totals are settled. */
	struct error *(*finish)(struct collector *collector);
	void (*destroy)(struct collector *collector);
	/* Just after tracing begins, and just before it ends. */
	void (*activate)(struct collector *collector, bool on);
};

/* Forks the command and probes the kernel. Nothing runs or is traced until the source is run. */
MUST_CHECK struct error *live_open(const struct target *target,
				   const struct capture_options *options, struct trace *trace,
				   struct session **session);
struct source *live_source(struct session *session);
/* Whether faults go to the options' tallies, and not to the sink. */
bool live_makes_tallies(const struct session *session);

/*
 * Instead of running the source: follows a running target from within another source's ticks. Steps
 * never wait. It ends when the source is destroyed.
 */
MUST_CHECK struct error *live_start(struct session *session, struct sink *sink);
MUST_CHECK struct error *live_step(struct session *session);

/* For collectors, which add their events between the opening and the run. */
struct event_set *session_events(struct session *session);
struct tracepoints *live_tracepoints(struct session *session);
/* The source destroys it. */
void session_add_collector(struct session *session, struct collector *collector);
MUST_CHECK struct error *session_deliver(struct session *session, const struct event *event);
void live_saw_userfaultfd(struct session *session, int32_t pid);
