#include "cmd/check/run_doubt.h"

#include "cmd/check/absent_names.h"
#include "linux/procfs.h"
#include "render/coverage.h"

#include <fnmatch.h>

enum { LONGEST_THREAD_NAME = 15 };

static bool has_thread_named(int32_t pid, const char *glob)
{
	id_list tids = { 0 };
	struct proc_stat stat;
	bool found = false;

	proc_list_threads(pid, &tids);
	VECTOR_EACH(tid, &tids)
		found = found || (proc_stat(pid, *tid, &stat) && fnmatch(glob, stat.comm, 0) == 0);
	VECTOR_FREE(&tids);
	return found || !proc_exists(pid);
}

/* Whether what is judged may be in a child that wasn't traced. */
static bool children_matter(const struct judged_run *run)
{
	const struct bounds_options *options = run->options;
	const struct target *target = options->target;
	const id_list *left_out = &run->trace->gaps.processes_left_out;

	if (options->is_live && (target->no_inherit || target->kind == TARGET_THREADS))
		return false;
	if (run->filter && !filter_might_pass_elsewhere(run->filter))
		return false;
	/* What a command leaves running may yet take any name. */
	if (!options->scope.thread || !options->is_live || target->kind == TARGET_COMMAND)
		return true;
	VECTOR_EACH(pid, left_out)
		if (has_thread_named(*pid, options->scope.thread))
			return true;
	return false;
}

static void doubt_the_gaps(const struct judged_run *run)
{
	static const struct {
		enum gap gap;
		const char *text;
	} unexplained[] = {
		{ GAP_STOPPED, "a signal or --max-events stopped the run early" },
		{ GAP_WINDOW, "the input is only a window of a longer run\ngive every piece of the "
			      "run, each with -i" },
		{ GAP_DAMAGED, "the input is incomplete" },
		{ GAP_PRIVILEGED_EXEC, "a thread ran on untraced after an exec" },
		{ GAP_UNOBSERVED, "part of the target wasn't watched" },
		{ GAP_CHILDREN, "children of the target weren't traced\nrecord without -t, "
				"--no-inherit and --per-thread" },
	};
	const struct trace *trace = run->trace;
	/* A filter on stacks counts those that are missing by itself. */
	uint32_t settled = GAP_THINNED_STACKS | (children_matter(run) ? 0U : GAP_CHILDREN);
	uint32_t explained = settled;

	VECTOR_EACH(warning, &trace->gaps.warnings) {
		if (!(warning->gap & settled))
			usage_doubt(run->usage, "%s",
				    strings_get(&trace->remarks.said, warning->text));
		explained |= warning->gap;
	}
	for (size_t i = 0; i < COUNT_OF(unexplained); i++)
		if (trace_lacks(trace, unexplained[i].gap & ~explained))
			usage_doubt(run->usage, "%s", unexplained[i].text);
}

static void doubt_the_input(const struct judged_run *run)
{
	const struct trace *trace = run->trace;
	struct usage *usage = run->usage;
	int status = trace->exit_status ?: (int)trace->info.command_status;
	AUTO_FREE char *losses = coverage_of_losses(trace);

	if (status)
		usage_doubt(usage, "the command failed, with status %d", status);
	if (trace_lacks(trace, GAP_SAMPLED))
		usage_doubt(usage, "faults were sampled, so the counts are estimates\n"
				   "trace every fault, with -c 1");
	usage->is_void |= status || trace_lacks(trace, GAP_SAMPLED);
	if (trace_lacks(trace, GAP_LOST))
		usage_doubt(usage, "%s", losses ?: "records were lost during the capture");
	if (trace_lacks(trace, GAP_FILTERED))
		usage_doubt(usage,
			    "the recording holds only the faults chosen by: %s\n"
			    "record them all, and give check the filter",
			    trace_string(trace, trace->gaps.filter));
	doubt_the_gaps(run);
}

static void doubt_the_scope(const struct judged_run *run)
{
	const struct trace *trace = run->trace;
	const struct scope *scope = &run->options->scope;
	struct usage *usage = run->usage;
	const struct thread_totals *threads = &usage->threads;
	uint64_t delay_ns = run->options->target->delay_ns;

	if (scope->thread && !threads->matched)
		usage_doubt(usage, "no thread's name matched '%s'\n%s", scope->thread,
			    strlen(scope->thread) > LONGEST_THREAD_NAME
				    ? "the kernel keeps only a name's first 15 bytes"
				    : "pgflt report --by comm lists the names");
	else if ((!threads->judged && (!run->is_whole || delay_ns)) ||
		 (!run->options->is_live && delay_ns &&
		  delay_ns >= trace_elapsed_ns(trace, trace->info.end_ns)))
		usage_doubt(usage, "nothing was judged: no thread lasted for %s",
			    show_time(bound_add(delay_ns, scope->after_ns)).text);
	if (scope->thread && run->nameless)
		usage_doubt(usage, "%s fault%s came from threads whose names aren't known",
			    show_count(run->nameless).text, plural(run->nameless));
	if (scope->thread && threads->silent && !run->options->is_live &&
	    trace_lacks(trace, GAP_SOME_THREADS))
		usage_doubt(usage, "only some threads were recorded, and one that matches "
				   "may not be among them");
	if (threads->escaped && !trace_lacks(trace, GAP_PRIVILEGED_EXEC))
		usage_doubt(usage, "thread %d ran on untraced, as a set-id program does",
			    catalog_task(&trace->catalog, threads->escaped)->tid);
}

/* A negated name that matches nothing only makes more faults count, so a pass is still sure. */
static void doubt_the_names(const struct judged_run *run, size_t index, bool is_negated)
{
	const struct filter_node *node = &run->options->filter->nodes.items[index];

	if (!node->field) {
		doubt_the_names(run, node->left, is_negated != (node->op == FILTER_NOT));
		if (node->op != FILTER_NOT)
			doubt_the_names(run, node->right, is_negated);
		return;
	}

	AUTO_FREE char *absence = node->text && !filter_doubt_has_matched(run->filter, index)
					  ? absent_name(run->trace, node)
					  : NULL;

	if (absence && is_negated)
		remark(&run->trace->remarks, REMARK_WARNING, "%s", absence);
	else if (absence)
		usage_doubt(run->usage, "%s", absence);
}

static void doubt_the_filter(const struct judged_run *run)
{
	const char *unseen = filter_blind_spot(run->filter);

	if (unseen)
		usage_doubt(run->usage, "the filter asks for %s, which this input doesn't show",
			    unseen);
	if (run->trace->info.flags & TRACE_MISSES_ALLOCATIONS &&
	    filter_fields(run->options->filter) & ALLOCATION_FIELDS)
		usage_doubt(run->usage,
			    "the filter tests allocations, and not all of them were followed");
	if (!run->options->is_baseline)
		doubt_the_names(run, run->options->filter->nodes.count - 1, false);
}

void run_doubt_list(const struct judged_run *run)
{
	doubt_the_input(run);
	doubt_the_scope(run);
	if (run->filter)
		doubt_the_filter(run);
}
