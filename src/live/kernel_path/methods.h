/* A source whose faults come with the kernel's calls. */
#pragma once

#include "live/kernel_path/store.h"

enum path_method { PATH_AUTOMATIC, PATH_FUNCTION_GRAPH, PATH_TRACEPOINTS };

/*
 * Replaces `*source` with one that owns it, whatever this returns. `session` is NULL where the
 * source is a file that has paths of its own.
 */
MUST_CHECK struct error *path_source_wrap(struct source **source, struct session *session,
					  struct trace *trace, enum path_method method,
					  const struct names_options *names);

/* The methods. The first fails with ENOTSUP where the kernel lacks or refuses it. */
MUST_CHECK struct error *path_graph_add(struct session *session, struct path_store *store);
MUST_CHECK struct error *path_tracepoints_add(struct session *session, struct path_store *store);
