/* The collectors that use tracepoints. */
#pragma once

#include "live/tracepoints/tracepoints.h"

/* Adds those that the trace needs and this user may have. */
MUST_CHECK struct error *tracepoint_collectors_add(struct session *session,
						   struct tracepoints *tracepoints,
						   const struct capture_options *options);

/* munmap, mremap, brk, shmdt and madvise. */
MUST_CHECK struct error *tracepoint_memory_add(struct session *session,
					       struct tracepoints *tracepoints);
MUST_CHECK struct error *tracepoint_syscalls_add(struct session *session,
						 struct tracepoints *tracepoints);
/* Why faults are slow. After an error, what was added until then stays. */
MUST_CHECK struct error *tracepoint_delays_add(struct session *session,
					       struct tracepoints *tracepoints);
/* Reads told from writes, on x86. */
MUST_CHECK struct error *tracepoint_access_add(struct session *session,
					       struct tracepoints *tracepoints);
