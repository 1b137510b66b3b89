#include "cmd/top/focus.h"

#include "symbol/callers.h"

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct process_focus *focus = CONTAINER_OF(sink, struct process_focus, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (catalog_task(&focus->trace->catalog, fault->task)->pid != focus->pid)
			continue;
		focus->faults += fault->weight;
		grouping_add(focus->functions, fault);
		grouping_add(focus->callers, fault);
		focus->has_callers =
			focus->has_callers || fault_caller(focus->trace, fault).function;
		grouping_add(focus->regions, fault);
		if (fault->concluded.cause)
			grouping_add(focus->causes, fault);
	}
	return NULL;
}

bool process_focus_has_ended(const struct process_focus *focus)
{
	return focus->pid != NO_PID && !proc_exists(focus->pid);
}

static struct error *attach(struct process_focus *focus)
{
	if (focus->pid == NO_PID)
		return error_new("these faults have no one process");
	if (process_focus_has_ended(focus))
		return error_new("it has ended, and only a running process can be opened");
	focus->options = (struct options){ .invocation = "pgflt top",
					   .target.kind = TARGET_PROCESSES,
					   .is_live = true,
					   .fields.shown = FIELD_BIT(FUNCTION) | FIELD_BIT(OBJECT) |
							   FIELD_BIT(REGION) | FIELD_BIT(CAUSE) |
							   CALLER_FIELDS,
					   .capture.period = 1 };
	VECTOR_PUSH(&focus->options.target.ids, focus->pid);
	TRY(pipeline_open(&focus->pipeline, &focus->options));
	return pipeline_start(&focus->pipeline, &focus->sink);
}

struct process_focus *process_focus_open(int32_t pid, struct trace *trace)
{
	struct process_focus *focus = NEW(struct process_focus);
	struct group_by functions = { .no_pages = true }, regions = functions, causes = functions;
	struct group_by callers = { { &fields[FIELD_CALLER], &fields[FIELD_FUNCTION],
				      &fields[FIELD_OBJECT], &fields[FIELD_CALLER_SOURCE] },
				    4,
				    .no_pages = true };

	focus->sink.faults = take_faults;
	focus->pid = pid;
	focus->failure = trace ? NULL : attach(focus);
	focus->trace = trace ?: focus->pipeline.trace;
	group_by_add(&functions, FIELD_FUNCTION);
	group_by_add(&functions, FIELD_OBJECT);
	group_by_add(&regions, FIELD_REGION);
	group_by_add(&causes, FIELD_CAUSE);
	group_by_add(&causes, FIELD_HOLDER);
	group_by_add(&causes, FIELD_HOLDER_CALL);
	focus->functions = grouping_create(focus->trace, &functions);
	focus->callers = grouping_create(focus->trace, &callers);
	focus->regions = grouping_create(focus->trace, &regions);
	focus->causes = grouping_create(focus->trace, &causes);
	return focus;
}

void process_focus_close(struct process_focus *focus)
{
	if (!focus)
		return;
	grouping_destroy(focus->functions);
	grouping_destroy(focus->callers);
	grouping_destroy(focus->regions);
	grouping_destroy(focus->causes);
	pipeline_close(&focus->pipeline);
	error_free(focus->failure);
	VECTOR_FREE(&focus->options.target.ids);
	free(focus);
}

void process_focus_step(struct process_focus *focus)
{
	if (focus->pipeline.chain && !focus->failure)
		focus->failure = pipeline_step(&focus->pipeline);
}
