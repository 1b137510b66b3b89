#include "live/kernel_path/methods.h"

#include "linux/permission.h"
#include "linux/tracefs.h"
#include "live/kernel_path/ftrace_session.h"
#include "symbol/kernel/bpf_query.h"

#include <errno.h>

/* Both methods know a fault's first function by its name. */
static struct error *check_kernel_names(const struct names_options *names,
					const struct trace *trace)
{
	if (names->kallsyms || names->vmlinux)
		return NULL;

	CLEANUP(kallsyms_free) struct kallsyms start = { 0 };
	struct kernel_query *query = kernel_query_create();
	struct error *error =
		query ? NULL : kallsyms_read(&start, "/proc/kallsyms", "_stext", true);

	kernel_query_destroy(query);
	if (error && error->errnum != ENOENT) {
		error_free(error);
		error = permission_denied_to(trace, PRIVILEGE_KERNEL_SYMBOLS);
	}
	return error_context(error, "path needs the names of the kernel's functions");
}

struct error *path_method_add(struct session *session, struct tracepoints *tracepoints,
			      struct path_store *store, enum path_method method,
			      const struct names_options *names)
{
	struct trace *trace = session_events(session)->trace;
	int root;
	struct error *error = tracepoints_root(tracepoints, &root);

	if (!error && !tracefs_has(root, "events"))
		error = error_errno(errno, "cannot read tracefs");
	if (error)
		return tracepoints_refusal(tracepoints, error, "seeing inside the kernel");
	ftrace_recover(root, &trace->remarks);
	TRY(check_kernel_names(names, trace));
	if (method != PATH_TRACEPOINTS) {
		error = path_graph_add(session, tracepoints, store);
		if (!error)
			return NULL;
		if (error->errnum != ENOTSUP || method == PATH_FUNCTION_GRAPH)
			return error_remedy(error,
					    "for part of the path, use: --method tracepoints");
		remark(&trace->remarks, REMARK_NOTE, "%s, so tracepoints are used", error->message);
		error_free(error);
	}
	return path_tracepoints_add(session, tracepoints, store);
}
