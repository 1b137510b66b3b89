#include "live/tracepoints/collectors.h"

#include "linux/permission.h"

#include <errno.h>

static void follow_memory(struct session *session, struct tracepoints *tracepoints)
{
	struct trace *trace = session_events(session)->trace;
	struct error *error = tracepoint_memory_add(session, tracepoints);

	if (!error) {
		trace->info.flags |= TRACE_EXACT_MAPPINGS;
	} else if (geteuid() == 0) {
		bool is_denied = error->errnum == EACCES || error->errnum == EPERM;
		AUTO_FREE char *hint = is_denied ? permission_hint(PRIVILEGE_TRACEPOINTS) : NULL;

		remark(&trace->remarks, REMARK_NOTE,
		       "munmap and mremap aren't followed: %s\nmappings are checked against /proc "
		       "instead%s%s",
		       error->message, hint ? "; to follow them, " : "", hint ?: "");
	}
	error_free(error);
}

static void find_causes(struct session *session, struct tracepoints *tracepoints)
{
	struct trace *trace = session_events(session)->trace;
	struct error *error = tracepoint_delays_add(session, tracepoints);

	if (error && geteuid() == 0)
		remark(&trace->remarks, REMARK_NOTE,
		       "reclaim, compaction and locks' holders aren't seen: %s", error->message);
	error_free(error);
}

static void tell_access(struct session *session, struct tracepoints *tracepoints, bool light)
{
	struct trace *trace = session_events(session)->trace;
	struct error *error = light ? NULL : tracepoint_access_add(session, tracepoints);

	if (light || error)
		remark(&trace->remarks, REMARK_NOTE,
		       "reads are told from writes only where other evidence settles it: %s",
		       light			 ? "--light uses no tracepoints"
		       : error->errnum == ENOENT ? "only x86 has a tracepoint for that"
		       : geteuid() != 0		 ? "the tracepoint for that needs root"
						 : error->message);
	error_free(error);
}

struct error *tracepoint_collectors_add(struct session *session, struct tracepoints *tracepoints,
					const struct capture_options *options)
{
	const struct event_set *events = session_events(session);

	if (trace_needs(events->trace, NEED_SYSCALLS))
		TRY(tracepoint_syscalls_add(session, tracepoints));
	if (events->features & PERF_HAS_KERNEL && !options->light)
		follow_memory(session, tracepoints);
	if (events->features & PERF_HAS_KERNEL && events->trace->engine == ENGINE_PERF &&
	    events->trace->info.flags & TRACE_CAUSES)
		find_causes(session, tracepoints);
	if (trace_needs(events->trace, NEED_ACCESS))
		tell_access(session, tracepoints, options->light);
	return NULL;
}
