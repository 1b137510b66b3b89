#include "cmd/check/bounds.h"

#include "cmd/check/filter_doubt.h"
#include "render/coverage.h"

enum { LONGEST_THREAD_NAME = 15 };

struct offender_key {
	site_id site;
	stack_id stack;
	uint32_t is_major;
};

struct auditor {
	struct sink sink;
	struct trace *trace;
	struct audit audit;
	struct spending *spending;
	struct ledger *ledger;
	bool reads_counters;
	struct table offenders; /* Their ids, less one, index the spending's. */
	uint64_t untyped; /* Judged faults that may have been major. */
	uint64_t nameless; /* Faults of threads that may have matched. */
	bool saw_loss;
};

static void charge(struct auditor *auditor, const struct fault *fault)
{
	struct spending *spending = auditor->spending;
	bool is_major = fault->type == FAULT_MAJOR;
	uint32_t id = table_intern(&auditor->offenders,
				   &(struct offender_key){ fault->site, fault->stack, is_major });
	struct offender *offender = VECTOR_AT(&spending->offenders, id - 1);
	const uint64_t cost[BUDGET_ITEMS] = { fault->weight, is_major ? fault->weight : 0,
					      fault_stall_ns(fault) };

	if (!offender->spent[BUDGET_FAULTS] ||
	    cost[BUDGET_STALL] > fault_stall_ns(&offender->slowest))
		offender->slowest = *fault;
	for (size_t item = 0; item < BUDGET_ITEMS; item++) {
		offender->spent[item] += cost[item];
		spending->traced[item] += cost[item];
	}
	auditor->untyped += fault->type == FAULT_UNKNOWN ? fault->weight : 0;
}

static void judge(struct auditor *auditor, const struct fault *fault)
{
	struct filter *filter = auditor->audit.filter;
	struct spending *spending = auditor->spending;

	if (!filter || filter_matches(filter, auditor->trace, fault)) {
		charge(auditor, fault);
		return;
	}

	const struct field *unknown = filter_doubt(filter, auditor->trace, fault);
	bool may_be_major = fault->type == FAULT_MAJOR || fault->type == FAULT_UNKNOWN;

	spending->undecided_field = unknown ? unknown->name : spending->undecided_field;
	spending->undecided[BUDGET_FAULTS] += fault->weight;
	spending->undecided[BUDGET_MAJOR] += may_be_major ? fault->weight : 0;
	spending->undecided[BUDGET_STALL] += fault_stall_ns(fault);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct auditor *auditor = CONTAINER_OF(sink, struct auditor, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		if (ledger_fault(auditor->ledger, fault))
			judge(auditor, fault);
		auditor->nameless += !catalog_task(&auditor->trace->catalog, fault->task)->comm;
	}
	return NULL;
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct auditor *auditor = CONTAINER_OF(sink, struct auditor, sink);

	auditor->saw_loss |= notice->type == NOTICE_LOSS;
	ledger_notice(auditor->ledger, notice);
	return NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	ledger_tick(CONTAINER_OF(sink, struct auditor, sink)->ledger, now_ns);
	return NULL;
}

static bool judges_everything(const struct auditor *auditor)
{
	const struct audit *audit = &auditor->audit;
	bool is_excerpt =
		!audit->is_live && (audit->target->delay_ns || audit->target->duration_ns);

	return !audit->scope.thread && !audit->scope.after_ns && !is_excerpt;
}

/* The whole trace's count bounds that of any part of it, and is exact for the whole. */
static void bound_by_totals(const struct auditor *auditor, struct interval hidden[COUNT_KINDS])
{
	const struct totals *totals = &auditor->trace->totals;
	const uint64_t counted[COUNT_KINDS] = { totals->kernel_count, totals->kernel_major };
	const uint64_t traced[COUNT_KINDS] = {
		totals->by_type[FAULT_MINOR] + totals->by_type[FAULT_MAJOR],
		totals->by_type[FAULT_MAJOR],
	};

	for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
		if (totals->kernel_count == UNMEASURED || counted[kind] == UNMEASURED ||
		    counted[kind] < traced[kind])
			continue;

		uint64_t all = counted[kind] - traced[kind];

		hidden[kind].high = judges_everything(auditor) ? all : MIN(hidden[kind].high, all);
		hidden[kind].low = judges_everything(auditor) ? all : MIN(hidden[kind].low, all);
	}
	hidden[COUNT_MAJOR].high = MIN(hidden[COUNT_MAJOR].high, hidden[COUNT_ALL].high);
}

static const char *why_unbounded(const struct auditor *auditor)
{
	if (auditor->reads_counters)
		return "a thread's counters were gone, or another's, before they could be read\n"
		       "keep its process alive a moment longer, or have its parent wait for it";
	if (auditor->audit.is_live)
		return "no counter covers exactly the tasks that were traced\n"
		       "launch the program under check, or attach to it with -p";
	return "this input lacks the kernel's own count of faults\n"
	       "run the program under check itself";
}

static void settle_bounds(struct auditor *auditor)
{
	struct spending *spending = auditor->spending;
	struct ledger_summary *threads = &spending->threads;
	struct interval *hidden = threads->hidden;
	const uint64_t *traced = spending->traced;

	for (size_t kind = 0; kind < COUNT_KINDS && !auditor->reads_counters; kind++)
		hidden[kind] = (struct interval){ 0, spending->traced_only ? 0 : UNMEASURED };
	if (!spending->traced_only)
		bound_by_totals(auditor, hidden);
	if (!auditor->reads_counters)
		threads->suspects.count = 0;
	/* No thread had more than all together, and a lone one had them all. */
	VECTOR_EACH(suspect, &threads->suspects) {
		suspect->faults.high = MIN(suspect->faults.high, hidden[COUNT_ALL].high);
		suspect->faults.low = MIN(suspect->faults.low, suspect->faults.high);
		if (threads->judged == 1 && threads->suspects.count == 1)
			suspect->faults = hidden[COUNT_ALL];
	}
	if (hidden[COUNT_ALL].high == UNMEASURED)
		spending->unbounded = why_unbounded(auditor);

	uint64_t unmeasured_ns = hidden[COUNT_ALL].high ? threads->suspect_ns : threads->untimed_ns;

	/* Threads that nothing has shown may have stalled too, and for any time. */
	if ((spending->unbounded && !auditor->reads_counters) ||
	    auditor->trace->info.flags & TRACE_NO_TIMES)
		unmeasured_ns = UNMEASURED;
	spending->bounds[BUDGET_FAULTS] =
		(struct interval){ traced[BUDGET_FAULTS] + hidden[COUNT_ALL].low,
				   bound_add(traced[BUDGET_FAULTS], hidden[COUNT_ALL].high) };
	spending->bounds[BUDGET_MAJOR] =
		(struct interval){ traced[BUDGET_MAJOR] + hidden[COUNT_MAJOR].low,
				   bound_add(traced[BUDGET_MAJOR] + auditor->untyped,
					     hidden[COUNT_MAJOR].high) };
	/* No fault is over in less than a nanosecond. */
	spending->bounds[BUDGET_STALL] =
		(struct interval){ traced[BUDGET_STALL] + hidden[COUNT_ALL].low,
				   bound_add(traced[BUDGET_STALL],
					     MAX(unmeasured_ns, hidden[COUNT_ALL].low)) };
	for (size_t item = 0; item < BUDGET_ITEMS; item++)
		spending->bounds[item].high =
			bound_add(spending->bounds[item].high, spending->undecided[item]);
}

static void doubt_the_input(struct auditor *auditor)
{
	const struct trace *trace = auditor->trace;
	struct spending *spending = auditor->spending;
	int status = trace->exit_status ?: (int)trace->info.command_status;
	AUTO_FREE char *losses = coverage_of_losses(trace);

	if (status)
		spending_doubt(spending, "the command failed, with status %d", status);
	if (trace->info.flags & TRACE_SAMPLED)
		spending_doubt(spending, "faults were sampled, so the counts are estimates\n"
					 "trace every fault, with -c 1");
	spending->is_void |= status || trace->info.flags & TRACE_SAMPLED;
	if (losses || auditor->saw_loss)
		spending_doubt(spending, "%s", losses ?: "records were lost during the capture");
	if (trace->stop_requested)
		spending_doubt(spending, "--max-events stopped the run early");
	if (trace->info.selection)
		spending_doubt(spending,
			       "the recording holds only the faults chosen by: %s\n"
			       "record them all, and give check the filter",
			       trace_string(trace, trace->info.selection));

	size_t before = spending->doubts.count;

	/* A warning means that something is missing from the results. */
	for (size_t i = 0; i < trace->remarks.levels.count; i++)
		if (trace->remarks.levels.items[i] == REMARK_WARNING)
			spending_doubt(spending, "%s",
				       strings_get(&trace->remarks.said, (string_id)i + 1));
	if (trace->info.flags & TRACE_INCOMPLETE && spending->doubts.count == before)
		spending_doubt(spending, "the input is incomplete");
}

static void doubt_the_scope(struct auditor *auditor)
{
	const struct trace *trace = auditor->trace;
	const struct scope *scope = &auditor->audit.scope;
	struct spending *spending = auditor->spending;
	const struct ledger_summary *threads = &spending->threads;
	uint64_t delay_ns = auditor->audit.target->delay_ns;

	if (scope->thread && !threads->matched)
		spending_doubt(spending, "no thread's name matched '%s'\n%s", scope->thread,
			       strlen(scope->thread) > LONGEST_THREAD_NAME
				       ? "the kernel keeps only a name's first 15 bytes"
				       : "pgflt report --by comm lists the names");
	else if (!threads->judged && (!judges_everything(auditor) || delay_ns))
		spending_doubt(spending, "nothing was judged: no thread lasted for %s",
			       show_time(bound_add(delay_ns, scope->after_ns)).text);
	if (scope->thread && auditor->nameless)
		spending_doubt(spending, "%s fault%s came from threads whose names aren't known",
			       show_count(auditor->nameless).text, plural(auditor->nameless));
	if (scope->thread && threads->silent && !auditor->audit.is_live &&
	    trace->info.flags & TRACE_SOME_THREADS)
		spending_doubt(spending, "only some threads were recorded, and one that matches "
					 "may not be among them");
	if (threads->escaped)
		spending_doubt(
			spending,
			"thread %d ran on untraced, as a set-user-id program does\nrun as root",
			catalog_task(&trace->catalog, threads->escaped)->tid);
}

static void doubt_the_filter(struct auditor *auditor)
{
	struct filter *filter = auditor->audit.filter;
	const char *unseen = filter ? filter_blind_spot(filter, auditor->trace) : NULL;

	if (unseen)
		spending_doubt(auditor->spending,
			       "the filter asks for %s, which this input doesn't show", unseen);
}

static struct error *on_finish(struct sink *sink)
{
	struct auditor *auditor = CONTAINER_OF(sink, struct auditor, sink);

	auditor->spending->threads = ledger_close(auditor->ledger);
	settle_bounds(auditor);
	doubt_the_input(auditor);
	doubt_the_scope(auditor);
	doubt_the_filter(auditor);
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct auditor *auditor = CONTAINER_OF(sink, struct auditor, sink);

	ledger_destroy(auditor->ledger);
	table_free(&auditor->offenders);
	free(auditor);
}

struct sink *auditor_create(struct trace *trace, const struct audit *audit,
			    struct spending *spending)
{
	struct auditor *auditor = NEW(struct auditor);
	const struct target *target = audit->target;
	/* With wider targets, a thread that raises no event may never come to notice. */
	bool knows_every_thread = !target->cpus && (target->kind == TARGET_COMMAND ||
						    target->kind == TARGET_PROCESSES ||
						    target->kind == TARGET_THREADS);

	*auditor = (struct auditor){
		.sink = { on_faults, on_notice, on_tick, on_finish, destroy },
		.trace = trace,
		.audit = *audit,
		.spending = spending,
		.reads_counters = audit->is_live && knows_every_thread && !audit->filter &&
				  !(trace->info.flags & TRACE_SAMPLED),
	};
	spending->traced_only = audit->filter;
	auditor->ledger = ledger_create(trace, &audit->scope, audit->is_live ? target : NULL,
					auditor->reads_counters);
	table_init(&auditor->offenders, sizeof(struct offender_key), sizeof(struct offender_key));
	return &auditor->sink;
}
