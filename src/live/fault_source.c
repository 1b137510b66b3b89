#include "assemble/assembler.h"
#include "live/overdue.h"
#include "live/proc_probe.h"
#include "live/sources.h"

struct fault_source {
	struct source source;
	struct session *session;
	struct proc_probe probe;
	struct assembler *assembler;
	uint64_t next_overdue_check_ns;
};

static struct error *observe(void *assembler, const struct event *event)
{
	return assembler_push(assembler, event);
}

static struct error *adopt(void *context, const id_list *processes)
{
	VECTOR_EACH(pid, processes)
		TRY(assembler_adopt(((struct fault_source *)context)->assembler, *pid));
	return NULL;
}

static void set_window(void *context, uint64_t from_ns, uint64_t until_ns)
{
	assembler_set_window(((struct fault_source *)context)->assembler, from_ns, until_ns);
}

static struct error *advance(void *context, struct merger *merger, uint64_t watermark_ns)
{
	struct fault_source *faults = context;

	if (merger && watermark_ns >= faults->next_overdue_check_ns) {
		overdue_check(faults->assembler, merger, watermark_ns);
		faults->next_overdue_check_ns = watermark_ns + OVERDUE_NS;
	}
	return assembler_advance(faults->assembler, watermark_ns);
}

static struct error *finish(void *context)
{
	return assembler_finish(((struct fault_source *)context)->assembler);
}

static struct session_hooks assemble_for(struct fault_source *faults, struct sink *sink)
{
	struct trace *trace = faults->probe.trace;
	struct assembler_options options = { .probe = &faults->probe.probe,
					     .sees_sleep = trace->info.flags & TRACE_DURATIONS };

	faults->assembler = assembler_create(trace, sink, &options);
	session_add_observer(faults->session, observe, faults->assembler);
	return (struct session_hooks){ adopt, set_window, advance, finish, faults };
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);
	struct session_hooks hooks = assemble_for(faults, sink);

	return session_run(faults->session, &hooks, sink);
}

struct error *fault_source_start(struct source *source, struct sink *sink)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);
	struct session_hooks hooks = assemble_for(faults, sink);

	return session_start(faults->session, &hooks, sink);
}

static void destroy(struct source *source)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);

	assembler_destroy(faults->assembler);
	proc_probe_free(&faults->probe);
	free(faults);
}

struct source *fault_source_create(struct session *session)
{
	struct fault_source *faults = NEW(struct fault_source);

	faults->source = (struct source){ run, destroy };
	faults->session = session;
	proc_probe_init(&faults->probe, session_events(session)->trace);
	return &faults->source;
}
