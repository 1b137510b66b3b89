#include "live/kernel_path/methods.h"

#include "linux/tracefs.h"
#include "live/kernel_path/ftrace_session.h"
#include "live/tracepoints/tracepoints.h"
#include "symbol/kernel/bpf_query.h"
#include "trace/stage.h"

#include <errno.h>

struct path_source {
	struct source source;
	struct source *inner;
	struct trace *trace;
	struct path_store *store; /* NULL for a file. */
	struct stage dropper;
	VECTOR(path_id) in_flight;
};

static struct error *deliver_and_drop(struct sink *sink, struct fault *faults, size_t count)
{
	struct path_source *paths = CONTAINER_OF(sink, struct path_source, dropper.sink);

	paths->in_flight.count = 0;
	for (size_t i = 0; i < count; i++)
		VECTOR_PUSH(&paths->in_flight, faults[i].path);
	TRY(sink_faults(paths->dropper.next, faults, count));
	VECTOR_EACH(id, &paths->in_flight)
		kernel_paths_drop(&paths->trace->paths, *id);
	return NULL;
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct path_source *paths = CONTAINER_OF(source, struct path_source, source);

	stage_init(&paths->dropper, sink);
	paths->dropper.sink.faults = deliver_and_drop;
	if (!paths->store)
		return paths->inner->run(paths->inner, &paths->dropper.sink);
	TRY(paths->inner->run(paths->inner, path_store_stage(paths->store, &paths->dropper.sink)));
	return path_store_flush(paths->store);
}

static void destroy(struct source *source)
{
	struct path_source *paths = CONTAINER_OF(source, struct path_source, source);

	source_destroy(paths->inner);
	path_store_destroy(paths->store);
	VECTOR_FREE(&paths->in_flight);
	free(paths);
}

/* Both methods know a fault's first function by its name. */
static struct error *check_kernel_names(const struct names_options *names)
{
	if (names->kallsyms || names->vmlinux)
		return NULL;

	CLEANUP(kallsyms_free) struct kallsyms start = { 0 };
	struct kernel_query *query = kernel_query_create();
	struct error *error =
		query ? NULL : kallsyms_read(&start, "/proc/kallsyms", "_stext", true);

	kernel_query_destroy(query);
	return error_context(error, "path needs the names of the kernel's functions");
}

static struct error *add_method(struct session *session, struct path_store *store,
				enum path_method method, const struct names_options *names)
{
	struct trace *trace = session_events(session)->trace;
	struct tracepoints *tracepoints = live_tracepoints(session);
	int root;
	struct error *error = tracepoints_root(tracepoints, &root);

	if (!error && !tracefs_has(root, "events"))
		error = error_errno(errno, "cannot read tracefs");
	if (error)
		return tracepoints_refusal(tracepoints, error, "seeing inside the kernel");
	ftrace_recover(root, &trace->remarks);
	TRY(check_kernel_names(names));
	if (method != PATH_TRACEPOINTS) {
		error = path_graph_add(session, store);
		if (!error)
			return NULL;
		if (error->errnum != ENOTSUP || method == PATH_FUNCTION_GRAPH)
			return error_remedy(error,
					    "for part of the path, use: --method tracepoints");
		remark(&trace->remarks, REMARK_NOTE, "%s, so tracepoints are used", error->message);
		error_free(error);
	}
	return path_tracepoints_add(session, store);
}

struct error *path_source_wrap(struct source **source, struct session *session, struct trace *trace,
			       enum path_method method, const struct names_options *names)
{
	struct path_source *paths = NEW(struct path_source);

	*paths = (struct path_source){ { run, destroy }, *source, trace };
	*source = &paths->source;
	if (!session)
		return NULL;
	paths->store = path_store_create(trace);
	trace->paths.are_given = true;
	return add_method(session, paths->store, method, names);
}
