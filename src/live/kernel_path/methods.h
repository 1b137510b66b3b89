/* The ways to see the kernel's calls inside a fault, and the choice between them. */
#pragma once

#include "live/kernel_path/store.h"
#include "live/tracepoints/tracepoints.h"
#include "symbol/names.h"

MUST_CHECK struct error *path_method_add(struct session *session, struct tracepoints *tracepoints,
					 struct path_store *store, enum path_method method,
					 const struct names_options *names);

/* The first fails with ENOTSUP where the kernel lacks or refuses function_graph. */
MUST_CHECK struct error *path_graph_add(struct session *session, struct tracepoints *tracepoints,
					struct path_store *store);
MUST_CHECK struct error *path_tracepoints_add(struct session *session,
					      struct tracepoints *tracepoints,
					      struct path_store *store);
