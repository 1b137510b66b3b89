/* Finds the processes of a target that ran untraced: older children, orphans, set-id programs. */
#pragma once

#include "live/session/tracee.h"
#include "trace/event.h"

/* Start with the first two members. */
struct strays {
	struct trace *trace;
	const struct tracee *tracee;
	struct map processes; /* By pid: those with a thread that is known to be alive. */
	uint64_t listed_ns; /* When the older children were, until they have been warned of. */
};

/* Just after the first attach. */
void strays_list_children(struct strays *strays);
/* A fork, a name, an exec, an exit or a mapping. */
void strays_observe(struct strays *strays, const struct event *event);
/* Every event up to this time has been observed. */
void strays_advance(struct strays *strays, uint64_t watermark_ns);
/* After the last event. `target_ended` is false if tracing stopped before it did. */
void strays_finish(struct strays *strays, bool target_ended);
void strays_free(struct strays *strays);
