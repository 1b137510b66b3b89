#include "cmd/check/bounds.h"

#include "cmd/check/filter_doubt.h"
#include "cmd/check/found_calls.h"
#include "cmd/check/run_doubt.h"
#include "symbol/callers.h"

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

static struct error *on_finish(struct sink *sink)
{
	struct bounds_sink *checker = CONTAINER_OF(sink, struct bounds_sink, sink);

	checker->usage->threads = counter_poller_close(checker->poller);
	settle_bounds(checker);
	allow_for_unrecorded(checker);
	allow_for_kernel_mode(checker);
	run_doubt_list(&(struct judged_run){
		.trace = checker->trace,
		.options = &checker->options,
		.usage = checker->usage,
		.filter = checker->filter,
		.is_whole = judges_everything(checker),
		.nameless = checker->nameless,
	});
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
