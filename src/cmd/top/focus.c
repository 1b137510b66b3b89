#include "cmd/top/focus.h"

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct process_focus *focus = CONTAINER_OF(sink, struct process_focus, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (catalog_task(&focus->trace->catalog, fault->task)->pid != focus->pid)
			continue;
		focus->faults += fault->weight;
		grouping_add(focus->functions, fault);
		grouping_add(focus->regions, fault);
	}
	return NULL;
}

bool process_focus_has_ended(const struct process_focus *focus)
{
	return focus->pid != NO_PID && !proc_exists(focus->pid);
}

static struct error *attach(struct process_focus *focus)
{
	const struct capture_options options = { .period = 1 };

	if (focus->pid == NO_PID)
		return error_new("these faults have no one process");
	if (process_focus_has_ended(focus))
		return error_new("it has ended, and only a running process can be opened");
	focus->target.kind = TARGET_PROCESSES;
	VECTOR_PUSH(&focus->target.ids, focus->pid);
	focus->trace->info.invocation = catalog_add_string(&focus->trace->catalog, "pgflt top");
	TRY(live_open(&focus->target, &options, focus->trace, &focus->live));
	return live_start(focus->live, &focus->sink);
}

struct process_focus *process_focus_open(int32_t pid, struct trace *trace)
{
	struct process_focus *focus = NEW(struct process_focus);
	struct group_by functions = { .no_pages = true }, regions = functions;

	if (!trace)
		focus->own_trace = trace_create(&(struct needs){ .no_cgroup = true },
						&(struct names_options){ .live = true });
	focus->sink.faults = take_faults;
	focus->pid = pid;
	focus->trace = trace ?: focus->own_trace;
	group_by_add(&functions, FIELD_FUNCTION);
	group_by_add(&functions, FIELD_OBJECT);
	group_by_add(&regions, FIELD_REGION);
	focus->functions = grouping_create(focus->trace, &functions);
	focus->regions = grouping_create(focus->trace, &regions);
	focus->failure = trace ? NULL : attach(focus);
	return focus;
}

void process_focus_close(struct process_focus *focus)
{
	if (!focus)
		return;
	source_destroy(focus->live ? live_source(focus->live) : NULL);
	grouping_destroy(focus->functions);
	grouping_destroy(focus->regions);
	trace_destroy(focus->own_trace);
	error_free(focus->failure);
	VECTOR_FREE(&focus->target.ids);
	free(focus);
}

void process_focus_step(struct process_focus *focus)
{
	if (focus->live && !focus->failure)
		focus->failure = live_step(focus->live);
}
