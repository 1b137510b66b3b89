/* Opens a live target: a session, the collectors that the trace needs, and a source. */
#pragma once

#include "live/kernel_path/store.h"
#include "symbol/names.h"

struct live {
	struct source *source;
	struct session *session; /* NULL where the counts come from /proc. */
	struct path_store *paths; /* With NEED_PATHS. */
	struct allocations *allocations; /* Or NULL. */
	bool delivers_faults; /* Otherwise they are added up into the options' counts_sink. */
};

/* A command is forked, but runs only when the source does. Close `live` whatever this returns. */
MUST_CHECK struct error *live_open(const struct target *target,
				   const struct capture_options *options,
				   const struct names_options *names, struct trace *trace,
				   struct live *live);
void live_close(struct live *live);
