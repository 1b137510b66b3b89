#include "model/diagnoser.h"

#include "model/kinds.h"
#include "model/page_set.h"
#include "model/stage.h"

struct diagnoser {
	struct stage stage;
	struct trace *trace;
	struct page_set faulted;
};

static struct diagnoser *diagnoser_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct diagnoser, stage.sink);
}

static enum refault refault_of(struct diagnoser *diagnoser, const struct fault *fault)
{
	const struct trace *trace = diagnoser->trace;
	const struct task *task = catalog_task(&trace->catalog, fault->task);

	if (fault->evidence & EVIDENCE_NO_ADDRESS || task->pid == NO_PID)
		return REFAULT_UNKNOWN;

	bool is_first = page_set_add(&diagnoser->faulted, task, 0, fault_page(trace, fault));

	if (fault->evidence & EVIDENCE_PRESENT)
		return REFAULT_NO;
	if (is_first)
		return trace->info.flags & TRACE_SAMPLED ? REFAULT_UNKNOWN : REFAULT_NO;
	return fault->evidence & EVIDENCE_ABSENT || fault->type == FAULT_MAJOR ? REFAULT_YES
									       : REFAULT_UNKNOWN;
}

static struct error *diagnose(struct sink *sink, struct fault *faults, size_t count)
{
	struct diagnoser *diagnoser = diagnoser_of(sink);

	for (size_t i = 0; i < count; i++) {
		kinds_classify(diagnoser->trace, &faults[i]);
		if (diagnoser->trace->needs.refaults)
			faults[i].refault = (uint8_t)refault_of(diagnoser, &faults[i]);
	}
	return sink_faults(diagnoser->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct diagnoser *diagnoser = diagnoser_of(sink);

	page_set_notice(&diagnoser->faulted, &diagnoser->trace->catalog, notice);
	return sink_notice(diagnoser->stage.next, notice);
}

static void destroy(struct sink *sink)
{
	page_set_free(&diagnoser_of(sink)->faulted);
	free(diagnoser_of(sink));
}

struct sink *diagnoser_create(struct trace *trace, struct sink *next)
{
	struct diagnoser *diagnoser = NEW(struct diagnoser);

	stage_init(&diagnoser->stage, next);
	diagnoser->stage.sink.faults = diagnose;
	diagnoser->stage.sink.notice = take_notice;
	diagnoser->stage.sink.destroy = destroy;
	diagnoser->trace = trace;
	return &diagnoser->stage.sink;
}
