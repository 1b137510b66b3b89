/*
 * Sets function_graph up, and puts everything back.
 *
 * Each session has an instance in tracefs, whose name holds the top-level settings to restore. The
 * kernel refuses to remove an instance while its owner has a file of it open, so one that can be
 * removed was left by a pgflt that was killed. That needs no file of its own, and works from any
 * container.
 */
#pragma once

#include "base/error.h"
#include "base/remarks.h"
#include "live/session/target.h"

struct ftrace_options {
	const id_list *threads; /* As the kernel numbers them; empty for all. */
	bool inherits;
	size_t cpus;
};

struct ftrace_session {
	int root;
	int folder; /* Where the tracer runs: the instance, or the root. */
	int lock;
	char *instance; /* NULL unless it was made. */
};

/* The functions at which a fault's graph begins, joined by commas. */
extern const char ftrace_graph_roots[];

/* Fails, with the fix, if the kernel lacks function_graph or has it switched off. */
MUST_CHECK struct error *ftrace_check_graph(int root);
/* Leaves tracing_on off. ENOTSUP: the kernel lacks or refuses it. EBUSY: it is in use. */
MUST_CHECK struct error *ftrace_session_open(struct ftrace_session *session, int root,
					     const struct ftrace_options *options);
/* Close the buffers' files first. */
MUST_CHECK struct error *ftrace_session_close(struct ftrace_session *session);
/* Clears up after sessions whose process was killed. */
void ftrace_recover(int root, struct remarks *remarks);
