/* The live source: attaches to a target, and feeds what its collectors see to one assembler. */
#pragma once

#include "assemble/assembler.h"
#include "live/session/ring_reader.h"

struct live;

/* One kind of observation: faults, syscalls, tracepoints. Embed one, and leave NULL what you don't
 * need. */
struct collector {
	/* Before each release: may add runs from a buffer of its own, and lower the watermark for
	 * them. */
	struct error *(*collect)(struct collector *collector, struct orderer *orderer,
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
				   struct live **live);
struct source *live_source(struct live *live);
/* Whether faults go to the options' tallies, and not to the sink. */
bool live_makes_tallies(const struct live *live);

/*
 * Instead of running the source: follows a running target from within another source's ticks. Steps
 * never wait. It ends when the source is destroyed.
 */
MUST_CHECK struct error *live_start(struct live *live, struct sink *sink);
MUST_CHECK struct error *live_step(struct live *live);

/* For collectors, which add their events between the opening and the run. */
struct event_set *live_events(struct live *live);
struct tracepoints *live_tracepoints(struct live *live);
/* The source destroys it. */
void live_add_collector(struct live *live, struct collector *collector);
MUST_CHECK struct error *live_deliver(struct live *live, const struct event *event);
void live_saw_userfaultfd(struct live *live, int32_t pid);
