/* Works out the gaps that a saved input doesn't state: perf's files, and those of release 0.1. */
#include "pipeline/stages.h"
#include "trace/stage.h"

struct implied_gaps {
	struct stage stage;
	struct trace *trace;
	struct map children; /* By pid: those that were forked, and haven't ended. */
	struct map in_exec; /* By pid: those with no fault since an exec. */
	uint64_t faults;
	uint64_t rows;
	bool has_forks;
	bool has_execs;
	bool ended_in_exec;
	bool command_ended;
};

static struct implied_gaps *implied_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct implied_gaps, stage.sink);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct implied_gaps *implied = implied_of(sink);

	implied->rows += count;
	for (size_t i = 0; i < count; i++)
		implied->faults += faults[i].weight;
	for (size_t i = 0; i < count && implied->in_exec.count;
	     i += fault_run_length(&faults[i], count - i))
		map_remove(&implied->in_exec,
			   (uint32_t)catalog_task(&implied->trace->catalog, faults[i].task)->pid);
	return sink_faults(implied->stage.next, faults, count);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct implied_gaps *implied = implied_of(sink);
	const struct task *task = catalog_task(&implied->trace->catalog, notice->task);
	uint32_t pid = (uint32_t)task->pid;

	implied->has_forks |= notice->type == NOTICE_FORK;
	implied->has_execs |= notice->type == NOTICE_EXEC;
	if (notice->type == NOTICE_FORK && task->pid == task->tid)
		map_set(&implied->children, pid, 1);
	if (notice->type == NOTICE_EXEC)
		map_set(&implied->in_exec, pid, 1);
	if (notice->type == NOTICE_EXIT && notice->image_ends) {
		implied->ended_in_exec |= map_get(&implied->in_exec, pid) != 0;
		map_remove(&implied->in_exec, pid);
		implied->command_ended |= !map_get(&implied->children, pid);
		map_remove(&implied->children, pid);
	}
	return sink_notice(implied->stage.next, notice);
}

static bool ended_early(const struct implied_gaps *implied)
{
	const struct trace *trace = implied->trace;
	/* perf has neither option, and where its command is unknown, so is the end of its own. */
	bool by_pgflt = trace->info.engine;
	AUTO_FREE char *most = by_pgflt ? trace_option(trace, "--max-events", 0) : NULL;
	AUTO_FREE char *time = by_pgflt ? trace_option(trace, "--for", 0) : NULL;
	uint64_t limit = UINT64_MAX;

	if (trace->totals.kernel_count != UNMEASURED)
		return false;
	if (most)
		error_free(parse_count(most, 0, UINT64_MAX, &limit));
	if (implied->rows >= limit)
		return true;
	/* A command's trace is meant to end when it does, unless a time was given. */
	return trace->info.flags & TRACE_FROM_EXEC && implied->has_execs &&
	       !implied->command_ended && !time &&
	       !trace_lacks(trace, GAP_LOST | GAP_LOST_MAPPINGS | GAP_CHILDREN | GAP_SOME_THREADS);
}

static void infer_from_tasks(const struct implied_gaps *implied)
{
	struct trace *trace = implied->trace;

	if (implied->has_forks && trace_lacks(trace, GAP_SOME_THREADS))
		gaps_add(&trace->gaps, GAP_CHILDREN);
	if (implied->command_ended && implied->children.count &&
	    !trace_lacks(trace, GAP_CHILDREN | GAP_LOST | GAP_LOST_MAPPINGS | GAP_DAMAGED))
		gaps_warn(&trace->gaps, GAP_CHILDREN,
			  "the command left children running, and the trace ends before they did");
	/* No program starts without a fault of its own. */
	if (implied->ended_in_exec &&
	    !trace_lacks(trace, GAP_PRIVILEGED_EXEC | GAPS_BETWEEN_FAULTS | GAP_SOME_THREADS |
					GAP_CHILDREN | GAP_NO_TIMES))
		gaps_warn(&trace->gaps, GAP_PRIVILEGED_EXEC,
			  "tracing of a program ended at an exec, as it does for a set-id one");
}

static struct error *on_finish(struct sink *sink)
{
	struct implied_gaps *implied = implied_of(sink);
	struct trace *trace = implied->trace;

	if (totals_faults(&trace->totals) > implied->faults)
		trace_note_left_out(trace);
	/* Only the releases that state their gaps make windows. */
	if (trace_lacks(trace, GAP_WINDOW))
		return sink_finish(implied->stage.next);
	if (!trace->stop_requested && ended_early(implied))
		gaps_add(&trace->gaps, GAP_STOPPED);
	if (!trace->stop_requested && trace->info.flags & TRACE_FROM_EXEC)
		infer_from_tasks(implied);
	return sink_finish(implied->stage.next);
}

static void destroy(struct sink *sink)
{
	map_free(&implied_of(sink)->children);
	map_free(&implied_of(sink)->in_exec);
	stage_destroy(sink);
}

struct sink *implied_gaps_create(struct trace *trace, struct sink *next)
{
	struct implied_gaps *implied = stage_create(sizeof(*implied),
						    (struct sink){ .faults = on_faults,
								   .notice = on_notice,
								   .finish = on_finish,
								   .destroy = destroy },
						    next);

	implied->trace = trace;
	return &implied->stage.sink;
}
