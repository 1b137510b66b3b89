/*
 * One live capture: the target, its perf events and rings, and the loop that reads them in time
 * order. Collectors produce its events, and observers consume them.
 */
#pragma once

#include "assemble/merge.h"
#include "live/session/event_set.h"

struct session;

/* One kind of observation, such as faults or syscalls. Embed one. Only `destroy` is required. */
struct collector {
	/* Before each merge: may add runs from a buffer of its own, and lower the watermark. */
	struct error *(*collect)(struct collector *collector, struct merger *merger,
				 uint64_t *watermark_ns);
	/* After the last event, before the totals are settled. */
	struct error *(*finish)(struct collector *collector);
	void (*destroy)(struct collector *collector);
	/* Just after tracing begins, and just before it ends. */
	void (*activate)(struct collector *collector, bool on);
};

typedef struct error *event_observer(void *context, const struct event *event);

/* What the source that runs a session is told beyond its events. Any may be NULL. */
struct session_hooks {
	/* Events are open on these processes, which were running before. */
	struct error *(*attached)(void *context, const id_list *processes);
	/* Only what happens between these times counts. Each is UINT64_MAX until it is known. */
	void (*window)(void *context, uint64_t from_ns, uint64_t until_ns);
	/* Every event up to this time has been observed. `merger` is NULL the last time. */
	struct error *(*advance)(void *context, struct merger *merger, uint64_t watermark_ns);
	struct error *(*finish)(void *context);
	void *context;
};

/* Forks the command. Close the session whatever this returns. */
MUST_CHECK struct error *session_open(const struct target *target, struct trace *trace,
				      struct session **session);
/* Comes next. See event_set_probe. */
MUST_CHECK struct error *session_probe(struct session *session, void (*meanwhile)(void *context),
				       void *context);
void session_close(struct session *session);

/* What the rings carry beside the collectors' samples. */
enum sideband {
	SIDEBAND_NONE, /* Nothing at all is written to them. */
	SIDEBAND_TASKS, /* Forks, names and exits. */
	SIDEBAND_MAPPINGS, /* Those, and mappings. */
};

MUST_CHECK struct error *session_open_rings(struct session *session, uint32_t pages,
					    enum sideband sideband, enum copies copies);
/* Collectors add their perf events to this, before the start. */
struct event_set *session_events(struct session *session);
/* The session destroys it. */
void session_add_collector(struct session *session, struct collector *collector);
/* Calls `started` once the events are open and a command's exec has succeeded. */
void session_on_start(struct session *session, struct error *(*started)(void *context),
		      void *context);
/* Each event goes to every observer, in the order in which they were added. */
void session_add_observer(struct session *session, event_observer *observe, void *context);
MUST_CHECK struct error *session_deliver(struct session *session, const struct event *event);
/* Fills in what the trace's description says of how faults are captured. */
void session_describe_engine(struct session *session, enum engine engine,
			     const struct capture_options *options);

/* Traces until the target or the time ends. The sink gets the ticks. */
MUST_CHECK struct error *session_run(struct session *session, const struct session_hooks *hooks,
				     struct sink *sink);
/* Instead of that, follows a running target in steps that never wait, until it is closed. */
MUST_CHECK struct error *session_start(struct session *session, const struct session_hooks *hooks,
				       struct sink *sink);
MUST_CHECK struct error *session_step(struct session *session);
