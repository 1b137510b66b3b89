#include "cmd/check/bounds.h"

#include "cmd/check/absent_names.h"
#include "cmd/check/filter_doubt.h"
#include "cmd/check/found_calls.h"
#include "linux/procfs.h"
#include "render/coverage.h"

#include "symbol/callers.h"
#include <fnmatch.h>

enum { LONGEST_THREAD_NAME = 15 };

struct offender_key {
	site_id site;
	stack_id stack;
	uint32_t is_major;
	site_id caller;
};

struct bounds_sink {
	struct sink sink;
	struct trace *trace;
	struct bounds_options options;
	struct usage *usage;
	struct counter_poller *poller;
	struct filter_doubt *filter; /* Or NULL. */
	bool reads_counters;
	struct table offenders; /* Their ids, less one, index usage->offenders. */
	struct map calls; /* For found_calls_charge. */
	uint64_t execs;
	uint64_t untyped; /* Judged faults that may have been major. */
	uint64_t nameless; /* Faults of threads that may have matched. */
};

static void charge(struct bounds_sink *checker, const struct fault *fault)
{
	struct usage *usage = checker->usage;
	bool is_major = fault->type == FAULT_MAJOR;
	site_id caller = checker->options.by_caller ? fault_caller(checker->trace, fault).site : 0;
	uint32_t id =
		table_intern(&checker->offenders,
			     &(struct offender_key){ fault->site, fault->stack, is_major, caller });
	struct offender *offender = VECTOR_AT(&usage->offenders, id - 1);
	const uint64_t cost[BUDGET_ITEMS] = { fault->weight, is_major ? fault->weight : 0,
					      fault_stall_ns(fault) };

	if (!offender->spent[BUDGET_FAULTS] ||
	    cost[BUDGET_STALL] > fault_stall_ns(&offender->slowest))
		offender->slowest = *fault;
	for (size_t item = 0; item < BUDGET_ITEMS; item++) {
		offender->spent[item] += cost[item];
		usage->traced[item] += cost[item];
	}
	checker->untyped += fault->type == FAULT_UNKNOWN ? fault->weight : 0;
}

static void judge(struct bounds_sink *checker, const struct fault *fault,
		  struct filter_outcome outcome)
{
	struct usage *usage = checker->usage;
	bool may_be_major = fault->type == FAULT_MAJOR || fault->type == FAULT_UNKNOWN;

	if (outcome.answer == ANSWER_YES) {
		charge(checker, fault);
		return;
	}
	usage->undecided_by[outcome.answer].field = outcome.unknown->name;
	usage->undecided_by[outcome.answer].faults += fault->weight;
	usage->undecided[BUDGET_FAULTS] += fault->weight;
	usage->undecided[BUDGET_MAJOR] += may_be_major ? fault->weight : 0;
	usage->undecided[BUDGET_STALL] += fault_stall_ns(fault);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct bounds_sink *checker = CONTAINER_OF(sink, struct bounds_sink, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		struct filter_outcome outcome = checker->filter
							? filter_doubt_fault(checker->filter, fault)
							: (struct filter_outcome){ ANSWER_YES };

		if (outcome.answer == ANSWER_NO)
			continue;
		if (counter_poller_fault(checker->poller, fault))
			judge(checker, fault, outcome);
		checker->nameless += !catalog_task(&checker->trace->catalog, fault->task)->comm;
	}
	return NULL;
}

static bool is_excerpt(const struct bounds_options *options)
{
	return !options->is_live && (options->target->delay_ns || options->target->duration_ns);
}

static bool crosses_excerpt(const struct bounds_sink *checker, const struct notice *notice)
{
	const struct target *target = checker->options.target;
	uint64_t ended_ns = trace_elapsed_ns(checker->trace, notice->time_ns);

	return is_excerpt(&checker->options) &&
	       (ended_ns - MIN(ended_ns, notice->hidden.duration_ns) < target->delay_ns ||
		(target->duration_ns && ended_ns >= target->delay_ns + target->duration_ns));
}

static void judge_call(struct bounds_sink *checker, const struct notice *notice)
{
	enum overlap overlap = counter_poller_call(checker->poller, notice);

	if (overlap != OVERLAP_NONE)
		found_calls_charge(checker->usage, &checker->calls, notice,
				   overlap == OVERLAP_WHOLE && !crosses_excerpt(checker, notice));
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct bounds_sink *checker = CONTAINER_OF(sink, struct bounds_sink, sink);

	checker->execs += notice->type == NOTICE_EXEC;
	counter_poller_notice(checker->poller, notice);
	if (notice->type == NOTICE_HIDDEN && checker->usage->judges_calls &&
	    hidden_call_faults(&notice->hidden))
		judge_call(checker, notice);
	if (checker->filter)
		filter_doubt_notice(checker->filter, notice);
	return NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	counter_poller_tick(CONTAINER_OF(sink, struct bounds_sink, sink)->poller, now_ns);
	return NULL;
}

static bool judges_everything(const struct bounds_sink *checker)
{
	const struct bounds_options *options = &checker->options;

	return !options->scope.thread && !options->scope.after_ns && !is_excerpt(options);
}

/* The run's unexplained faults are an upper bound for any part of it, and exact for all of it. */
static void bound_by_totals(const struct bounds_sink *checker, struct interval hidden[COUNT_KINDS])
{
	const struct totals exact = totals_exact(&checker->trace->totals), *totals = &exact;
	const uint64_t counted[COUNT_KINDS] = { totals->kernel_count, totals->kernel_major };
	const struct hidden_totals *found = checker->usage->judges_calls
						    ? &checker->trace->hidden
						    : &(struct hidden_totals){ 0 };
	const uint64_t major = totals->by_type[FAULT_MAJOR] + found->major;
	const uint64_t traced[COUNT_KINDS] = {
		totals->by_type[FAULT_MINOR] + found->minor + major,
		major,
	};

	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		if (totals->kernel_count == UNMEASURED || counted[kind] == UNMEASURED ||
		    counted[kind] < traced[kind])
			continue;

		uint64_t all = counted[kind] - traced[kind];

		hidden[kind].high = judges_everything(checker) ? all : MIN(hidden[kind].high, all);
		hidden[kind].low = judges_everything(checker) ? all : MIN(hidden[kind].low, all);
	}
	hidden[COUNT_MAJOR].high = MIN(hidden[COUNT_MAJOR].high, hidden[COUNT_ALL].high);
}

static const char *why_unbounded(const struct bounds_sink *checker)
{
	if (checker->reads_counters)
		return "a thread's counters were gone, or another's, before they could be read\n"
		       "keep its process alive a moment longer, or have its parent wait for it";
	if (checker->options.is_live)
		return "no counter covers exactly the tasks that were traced\n"
		       "launch the program under check, or attach to it with -p";
	return "this input lacks the kernel's own count of faults\n"
	       "run the program under check itself";
}

static void settle_bounds(struct bounds_sink *checker)
{
	struct usage *usage = checker->usage;
	struct thread_totals *threads = &usage->threads;
	struct interval *hidden = threads->hidden;
	const uint64_t *traced = usage->traced;

	for (size_t kind = 0; kind < COUNT_KINDS && !checker->reads_counters; kind++)
		hidden[kind] = (struct interval){ 0, usage->traced_only ? 0 : UNMEASURED };
	if (!usage->traced_only)
		bound_by_totals(checker, hidden);
	if (!checker->reads_counters)
		threads->suspects.count = 0;
	/* Each thread's bound is capped by the total. With one thread, the two are equal. */
	VECTOR_EACH(suspect, &threads->suspects) {
		suspect->faults.high = MIN(suspect->faults.high, hidden[COUNT_ALL].high);
		suspect->faults.low = MIN(suspect->faults.low, suspect->faults.high);
		if (threads->judged == 1 && threads->suspects.count == 1)
			suspect->faults = hidden[COUNT_ALL];
	}
	if (hidden[COUNT_ALL].high == UNMEASURED)
		usage->unbounded = why_unbounded(checker);

	uint64_t unmeasured_ns = hidden[COUNT_ALL].high ? threads->suspect_ns : threads->untimed_ns;

	/* A thread that raised no event isn't known at all, so its stall has no upper bound. */
	if ((usage->unbounded && !checker->reads_counters) ||
	    trace_lacks(checker->trace, GAP_NO_TIMES))
		unmeasured_ns = UNMEASURED;
	usage->bounds[BUDGET_FAULTS] =
		(struct interval){ traced[BUDGET_FAULTS] + hidden[COUNT_ALL].low,
				   bound_add(traced[BUDGET_FAULTS], hidden[COUNT_ALL].high) };
	usage->bounds[BUDGET_MAJOR] =
		(struct interval){ traced[BUDGET_MAJOR] + hidden[COUNT_MAJOR].low,
				   bound_add(traced[BUDGET_MAJOR] + checker->untyped,
					     hidden[COUNT_MAJOR].high) };
	/* No fault is over in less than a nanosecond. */
	usage->bounds[BUDGET_STALL] =
		(struct interval){ traced[BUDGET_STALL] + hidden[COUNT_ALL].low,
				   bound_add(traced[BUDGET_STALL],
					     MAX(unmeasured_ns, hidden[COUNT_ALL].low)) };
	for (size_t item = 0; item < BUDGET_ITEMS; item++) {
		struct interval *bound = &usage->bounds[item];

		bound->low += usage->found[item].low;
		bound->high = bound_add(bound_add(bound->high, usage->found[item].high),
					usage->undecided[item]);
	}
}

/* Faults of a type or a mode that wasn't recorded may be any number, unless they aren't judged. */
static void allow_for_unrecorded(struct bounds_sink *checker)
{
	static const struct {
		enum gap gap;
		enum fault_type type;
		enum fault_mode mode;
		const char *name;
	} sorts[] = {
		{ GAP_NO_MINOR, FAULT_MINOR, MODE_UNKNOWN, "minor faults" },
		{ GAP_NO_MAJOR, FAULT_MAJOR, MODE_UNKNOWN, "major faults" },
		{ GAP_KERNEL_ONLY, FAULT_UNKNOWN, MODE_USER, "faults in user mode" },
	};
	struct filter_doubt *filter = checker->filter;
	struct usage *usage = checker->usage;

	for (size_t i = 0; i < COUNT_OF(sorts); i++) {
		if (!trace_lacks(checker->trace, sorts[i].gap) ||
		    (filter && !filter_might_pass(filter, sorts[i].type, sorts[i].mode)))
			continue;
		for (size_t item = 0; item < BUDGET_ITEMS; item++)
			if (item != BUDGET_MAJOR || sorts[i].type != FAULT_MINOR) {
				usage->bounds[item].high = UNMEASURED;
				usage->unrecorded[item] = sorts[i].name;
			}
	}
}

/* A fault inside read() has its caller's thread and stack, and is on the program's memory. */
static void allow_for_kernel_mode(struct bounds_sink *checker)
{
	/* More than programs take with no event just to start. An exec reads two files' .data. */
	enum { USUAL_FOR_A_RUN = 52, USUAL_FOR_AN_EXEC = 12, USUAL_MAJOR_FOR_AN_EXEC = 2 };
	const struct totals *totals = &checker->trace->totals;
	struct usage *usage = checker->usage;
	struct interval *bounds = usage->bounds;
	uint64_t untraced = totals_untraced(totals);

	if (!checker->filter || checker->options.traced_only ||
	    !trace_lacks(checker->trace, GAP_USER_ONLY) || untraced == UNMEASURED)
		return;

	uint64_t seen_major = totals->by_type[FAULT_MAJOR];
	uint64_t major =
		totals->kernel_major == UNMEASURED
			? 0
			: MIN(MAX(totals->kernel_major, seen_major) - seen_major, untraced);
	uint64_t minor = untraced - major;

	if (major <= checker->execs * USUAL_MAJOR_FOR_AN_EXEC ||
	    !filter_might_choose_in_kernel(checker->filter, FAULT_MAJOR))
		major = 0;
	if (minor <= USUAL_FOR_A_RUN + MAX(checker->execs, 1) * USUAL_FOR_AN_EXEC ||
	    !filter_might_choose_in_kernel(checker->filter, FAULT_MINOR))
		minor = 0;
	usage->in_kernel_mode = major + minor;
	bounds[BUDGET_FAULTS].high = bound_add(bounds[BUDGET_FAULTS].high, major + minor);
	bounds[BUDGET_MAJOR].high = bound_add(bounds[BUDGET_MAJOR].high, major);
	if (major + minor)
		bounds[BUDGET_STALL].high =
			MAX(bounds[BUDGET_STALL].high, usage->threads.judged_ns);
}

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
static bool children_matter(const struct bounds_sink *checker)
{
	const struct bounds_options *options = &checker->options;
	const struct target *target = options->target;
	const id_list *left_out = &checker->trace->gaps.processes_left_out;

	if (options->is_live && (target->no_inherit || target->kind == TARGET_THREADS))
		return false;
	if (checker->filter && !filter_might_pass_elsewhere(checker->filter))
		return false;
	/* What a command leaves running may yet take any name. */
	if (!options->scope.thread || !options->is_live || target->kind == TARGET_COMMAND)
		return true;
	VECTOR_EACH(pid, left_out)
		if (has_thread_named(*pid, options->scope.thread))
			return true;
	return false;
}

static void doubt_the_gaps(struct bounds_sink *checker)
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
	const struct trace *trace = checker->trace;
	/* A filter on stacks counts those that are missing by itself. */
	uint32_t settled = GAP_THINNED_STACKS | (children_matter(checker) ? 0U : GAP_CHILDREN);
	uint32_t explained = settled;

	VECTOR_EACH(warning, &trace->gaps.warnings) {
		if (!(warning->gap & settled))
			usage_doubt(checker->usage, "%s",
				    strings_get(&trace->remarks.said, warning->text));
		explained |= warning->gap;
	}
	for (size_t i = 0; i < COUNT_OF(unexplained); i++)
		if (trace_lacks(trace, unexplained[i].gap & ~explained))
			usage_doubt(checker->usage, "%s", unexplained[i].text);
}

static void doubt_the_input(struct bounds_sink *checker)
{
	const struct trace *trace = checker->trace;
	struct usage *usage = checker->usage;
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
	doubt_the_gaps(checker);
}

static void doubt_the_scope(struct bounds_sink *checker)
{
	const struct trace *trace = checker->trace;
	const struct scope *scope = &checker->options.scope;
	struct usage *usage = checker->usage;
	const struct thread_totals *threads = &usage->threads;
	uint64_t delay_ns = checker->options.target->delay_ns;

	if (scope->thread && !threads->matched)
		usage_doubt(usage, "no thread's name matched '%s'\n%s", scope->thread,
			    strlen(scope->thread) > LONGEST_THREAD_NAME
				    ? "the kernel keeps only a name's first 15 bytes"
				    : "pgflt report --by comm lists the names");
	else if ((!threads->judged && (!judges_everything(checker) || delay_ns)) ||
		 (!checker->options.is_live && delay_ns &&
		  delay_ns >= trace_elapsed_ns(trace, trace->info.end_ns)))
		usage_doubt(usage, "nothing was judged: no thread lasted for %s",
			    show_time(bound_add(delay_ns, scope->after_ns)).text);
	if (scope->thread && checker->nameless)
		usage_doubt(usage, "%s fault%s came from threads whose names aren't known",
			    show_count(checker->nameless).text, plural(checker->nameless));
	if (scope->thread && threads->silent && !checker->options.is_live &&
	    trace_lacks(trace, GAP_SOME_THREADS))
		usage_doubt(usage, "only some threads were recorded, and one that matches "
				   "may not be among them");
	if (threads->escaped && !trace_lacks(trace, GAP_PRIVILEGED_EXEC))
		usage_doubt(usage, "thread %d ran on untraced, as a set-id program does",
			    catalog_task(&trace->catalog, threads->escaped)->tid);
}

/* A negated name that matches nothing only makes more faults count, so a pass is still sure. */
static void doubt_the_names(struct bounds_sink *checker, size_t index, bool is_negated)
{
	const struct filter_node *node = &checker->options.filter->nodes.items[index];

	if (!node->field) {
		doubt_the_names(checker, node->left, is_negated != (node->op == FILTER_NOT));
		if (node->op != FILTER_NOT)
			doubt_the_names(checker, node->right, is_negated);
		return;
	}

	AUTO_FREE char *absence = node->text && !filter_doubt_has_matched(checker->filter, index)
					  ? absent_name(checker->trace, node)
					  : NULL;

	if (absence && is_negated)
		remark(&checker->trace->remarks, REMARK_WARNING, "%s", absence);
	else if (absence)
		usage_doubt(checker->usage, "%s", absence);
}

static void doubt_the_filter(struct bounds_sink *checker)
{
	const char *unseen = filter_blind_spot(checker->filter);

	if (unseen)
		usage_doubt(checker->usage, "the filter asks for %s, which this input doesn't show",
			    unseen);
	if (checker->trace->info.flags & TRACE_MISSES_ALLOCATIONS &&
	    filter_fields(checker->options.filter) & ALLOCATION_FIELDS)
		usage_doubt(checker->usage,
			    "the filter tests allocations, and not all of them were followed");
	if (!checker->options.is_baseline)
		doubt_the_names(checker, checker->options.filter->nodes.count - 1, false);
}

static struct error *on_finish(struct sink *sink)
{
	struct bounds_sink *checker = CONTAINER_OF(sink, struct bounds_sink, sink);

	checker->usage->threads = counter_poller_close(checker->poller);
	settle_bounds(checker);
	allow_for_unrecorded(checker);
	allow_for_kernel_mode(checker);
	doubt_the_input(checker);
	doubt_the_scope(checker);
	if (checker->filter)
		doubt_the_filter(checker);
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct bounds_sink *checker = CONTAINER_OF(sink, struct bounds_sink, sink);

	counter_poller_destroy(checker->poller);
	filter_doubt_destroy(checker->filter);
	table_free(&checker->offenders);
	map_free(&checker->calls);
	free(checker);
}

struct sink *bounds_sink_create(struct trace *trace, const struct bounds_options *options,
				struct usage *usage)
{
	struct bounds_sink *checker = NEW(struct bounds_sink);
	const struct target *target = options->target;
	/* With -a, -u, -G or -C, a thread that raises no event is never discovered. */
	bool knows_every_thread = !target->cpus && (target->kind == TARGET_COMMAND ||
						    target->kind == TARGET_PROCESSES ||
						    target->kind == TARGET_THREADS);

	*checker = (struct bounds_sink){
		.sink = { on_faults, on_notice, on_tick, on_finish, destroy },
		.trace = trace,
		.options = *options,
		.usage = usage,
		.reads_counters = options->is_live && knows_every_thread && !options->filter &&
				  !options->traced_only && !trace_lacks(trace, GAP_SAMPLED),
	};
	if (options->filter)
		checker->filter =
			filter_doubt_create(options->filter, trace,
					    !is_excerpt(options) && !trace->needs.only_type &&
						    !trace->needs.min_duration_ns);
	usage->traced_only = options->filter || options->traced_only;
	usage->judges_calls = trace->info.seeks_hidden && !usage->traced_only;
	checker->poller = counter_poller_create(
		trace, &options->scope, options->is_live ? target : NULL, checker->reads_counters);
	table_init(&checker->offenders, sizeof(struct offender_key), sizeof(struct offender_key));
	return &checker->sink;
}
