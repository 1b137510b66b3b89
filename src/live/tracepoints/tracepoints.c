#include "live/tracepoints/tracepoints.h"

#include "linux/permission.h"
#include "linux/rights.h"
#include "linux/tracefs.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>

struct tracepoints {
	struct collector collector;
	struct event_set *events;
	int root; /* -1 until it is needed. */
	VECTOR(char *) formats;
	/* Idle events that proved the permission. Closing one early would wait for the kernel. */
	VECTOR(int) trials;
};

/*
 * The last close of a tracepoint waits some 65 ms for every CPU to be done with it. An io_uring
 * holds files open, and the kernel takes one down in the background, so nobody waits.
 */
static void close_trials(const struct tracepoints *tracepoints)
{
	AUTO_CLOSE int holder =
		tracepoints->trials.count && !rights_are_filtered()
			? (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 })
			: -1;

	if (holder >= 0)
		syscall(SYS_io_uring_register, holder, IORING_REGISTER_FILES,
			tracepoints->trials.items, (unsigned)tracepoints->trials.count);
	VECTOR_EACH(fd, &tracepoints->trials)
		close(*fd);
}

static void destroy(struct collector *collector)
{
	struct tracepoints *tracepoints = CONTAINER_OF(collector, struct tracepoints, collector);

	VECTOR_EACH(format, &tracepoints->formats)
		free(*format);
	close_trials(tracepoints);
	VECTOR_FREE(&tracepoints->formats);
	VECTOR_FREE(&tracepoints->trials);
	cleanup_close(&tracepoints->root);
	free(tracepoints);
}

struct tracepoints *tracepoints_add(struct session *session)
{
	struct tracepoints *tracepoints = NEW(struct tracepoints);

	tracepoints->collector.destroy = destroy;
	tracepoints->events = session_events(session);
	tracepoints->root = -1;
	session_add_collector(session, &tracepoints->collector);
	return tracepoints;
}

struct error *tracepoints_root(struct tracepoints *tracepoints, int *root)
{
	if (tracepoints->root < 0)
		tracepoints->root = tracefs_open();
	*root = tracepoints->root;
	return *root < 0 ? error_errno(errno, "cannot mount tracefs") : NULL;
}

struct error *tracepoints_describe(struct tracepoints *tracepoints, const char *name,
				   struct tracepoint *tracepoint)
{
	AUTO_FREE char *path = string_format("events/%s/format", name);
	AUTO_BUFFER format = { 0 };
	int root;

	TRY(tracepoints_root(tracepoints, &root));
	TRY(tracefs_read(root, path, &format));

	char *kept = string_copy(buffer_string(&format));

	VECTOR_PUSH(&tracepoints->formats, kept);
	tracepoint->format = reader_over(kept, strlen(kept));
	tracepoint->id = tracepoint_format_id(tracepoint->format);
	return NULL;
}

struct event_spec tracepoints_spec(struct tracepoints *tracepoints,
				   const struct tracepoint *tracepoint, sample_handler *on_sample,
				   void *context)
{
	struct event_spec spec = {
		.attr = perf_attr(PERF_TYPE_TRACEPOINT, tracepoint->id,
				  tracepoints->events->features),
		.ring = RING_FAULTS,
		.on_sample = on_sample,
		.context = context,
	};

	spec.attr.sample_type |= PERF_SAMPLE_RAW;
	spec.attr.exclude_kernel = 0;
	return spec;
}

struct error *tracepoints_find(struct tracepoints *tracepoints, const char *name,
			       struct tracepoint *tracepoint)
{
	TRY(tracepoints_describe(tracepoints, name, tracepoint));

	struct perf_event_attr attr = tracepoints_spec(tracepoints, tracepoint, NULL, NULL).attr;

	attr.disabled = 1;

	int fd = perf_open(&attr, 0, -1, false);

	if (fd < 0)
		return error_errno(errno, "cannot open the tracepoint %s", name);
	VECTOR_PUSH(&tracepoints->trials, fd);
	return NULL;
}

struct error *tracepoints_refusal(struct tracepoints *tracepoints, struct error *error,
				  const char *purpose)
{
	const struct trace *trace = tracepoints->events->trace;

	if (error->errnum != EACCES && error->errnum != EPERM)
		return error_remedy(
			error_context(error, "%s needs the kernel's tracepoints", purpose),
			"use a kernel built with CONFIG_FTRACE and CONFIG_EVENT_TRACING");
	error_free(error);
	return error_context(permission_denied_to(trace, PRIVILEGE_TRACEPOINTS),
			     "%s uses the kernel's tracepoints", purpose);
}
