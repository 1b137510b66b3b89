#include "cmd/check/verdict.h"

#include "base/text.h"
#include "cmd/check/found_calls.h"
#include "render/cause_text.h"
#include "render/labels.h"
#include "render/lines.h"
#include "render/text_table.h"
#include "render/values.h"
#include "symbol/callers.h"

enum { SHOWN_OFFENDERS = 10, SHOWN_SUSPECTS = 5 };

static const char *const verdict_names[] = { "within", "over", "unsure" };

static struct shown show_amount(enum budget_item item, uint64_t amount)
{
	return item == BUDGET_STALL ? show_time(amount) : show_count(amount);
}

static void add_range(struct buffer *out, enum budget_item item, struct interval range)
{
	buffer_text(out, show_amount(item, range.low).text);
	if (range.high == UNMEASURED)
		buffer_text(out, " or more");
	else if (range.high != range.low)
		buffer_format(out, " to %s", show_amount(item, range.high).text);
}

static bool any_item_is(const struct check_report *report, enum verdict verdict,
			enum budget_item *item)
{
	for (*item = 0; *item < BUDGET_ITEMS; ++*item)
		if (budget_judge_item(report->budget, report->usage, *item) == verdict)
			return true;
	return false;
}

static int compare_offenders(const void *left, const void *right, void *context)
{
	const struct offender *a = left, *b = right;
	enum budget_item item = *(const enum budget_item *)context;

	return COMPARE(b->spent[item], a->spent[item])
		       ?: COMPARE(a->slowest.time_ns, b->slowest.time_ns);
}

/* Puts first those that spent the most of the first item that is over, and counts them. */
static size_t rank_offenders(const struct check_report *report)
{
	struct usage *usage = report->usage;
	enum budget_item item;
	size_t count = 0;

	if (!usage->offenders.count || !any_item_is(report, VERDICT_OVER, &item))
		return 0;
	qsort_r(usage->offenders.items, usage->offenders.count, sizeof(struct offender),
		compare_offenders, &item);
	VECTOR_EACH(offender, &usage->offenders)
		count += offender->spent[item] > 0;
	return count;
}

static int compare_suspects(const void *left, const void *right)
{
	const struct hidden_faults *a = left, *b = right;

	return COMPARE(b->faults.low, a->faults.low)
		       ?: COMPARE(b->faults.high, a->faults.high) ?: COMPARE(a->task, b->task);
}

static const char *stack_remedy(const struct trace *trace)
{
	if (!trace_source_has(trace, SOURCE_IS_LIVE))
		return trace->info.flags & TRACE_STACKS ? "run the program under check itself, "
							  "which takes the fullest stacks"
							: "record with --call-graph dwarf";
	if (trace->needs.stacks != STACKS_DWARF)
		return "use --call-graph dwarf";
	return trace_lacks(trace, GAP_THINNED_STACKS)
		       ? "they came too fast for DWARF, and ran through code built without "
			 "-fno-omit-frame-pointer"
		       : "they are deeper than --max-stack or the copy, or run through code "
			 "with neither unwind tables nor frame pointers";
}

/* Of the reason that holds for the most faults. */
static char *explain_undecided(const struct check_report *report)
{
	static const struct {
		const char *reason;
		const char *remedy;
	} texts[ANSWERS] = {
		[UNSURE_OF_VALUE] = { "which they lack, or have only vaguely",
				      "narrow it with another field, such as object, or trace with "
				      "more evidence" },
		[UNSURE_NO_SYMBOL] = { "and they have no symbol",
				       "use a build that isn't stripped, install its debug file, "
				       "or "
				       "narrow the filter with another field, such as object" },
		[UNSURE_NO_DWARF] = { "and no DWARF gives their lines, or tells what was inlined",
				      "build with -g, which doesn't change the code; if a recorded "
				      "program is gone, give --symfs" },
		[UNSURE_SHARED] = { "and what they are in may go by that name or another",
				    "use the name that pgflt report shows; if the code is shared, "
				    "name "
				    "all that share it, or link without --icf" },
		[UNSURE_NO_STACK] = { "which they lack" },
		[UNSURE_SHORT_STACK] = { "and theirs may lack frames" },
		[UNSURE_TAIL_CALL] = { "and the function makes tail calls, which leave no frame",
				       "build with -fno-optimize-sibling-calls" },
		[UNSURE_OF_CAUSE] = { "and too little is known of where their time went",
				      "trace as root, without --no-causes and --light; pgflt "
				      "doctor says what this kernel lacks" },
		[UNSURE_NO_CALLER] = { "and their stacks may not reach your own code",
				       "run the program under check itself, without --no-callers "
				       "and "
				       "--light; or record with --call-graph dwarf" },
		[UNSURE_NO_ALLOCATION] = { "and what allocated their memory isn't known",
					   "launch a dynamically linked program with "
					   "--allocations, or narrow the filter with another "
					   "field, such as region" },
	};
	const struct undecided *all = report->usage->undecided_by;
	uint64_t faults = report->usage->undecided[BUDGET_FAULTS];
	enum answer most = UNSURE_OF_VALUE;

	for (enum answer why = most; why < ANSWERS; why++)
		most = all[why].faults > all[most].faults ? why : most;
	return string_format("%s more fault%s may pass the filter: it tests %s, %s\n%s",
			     show_count(faults).text, plural(faults), all[most].field,
			     texts[most].reason, texts[most].remedy ?: stack_remedy(report->trace));
}

static char *explain_calls(const struct check_report *report)
{
	const struct interval *faults = &report->usage->found[BUDGET_FAULTS];

	if (faults->high == faults->low)
		return string_copy(
			"faults that raise no event aren't timed one by one, and took at most as "
			"long as their system calls\nlimit their number instead, with faults=N");
	return string_format("%s fault%s with no event came in a system call that "
			     "lasted across an end of what is judged\n"
			     "keep such calls further from --after",
			     show_count(faults->high - faults->low).text,
			     plural(faults->high - faults->low));
}

/* Why a limit lies between the bounds. The caller frees it. NULL if none does. */
static char *explain_gap(const struct check_report *report)
{
	static const char last_resort[] =
		"to judge only the faults that were traced, add: --traced-only";
	const struct usage *usage = report->usage;
	const struct interval *hidden = &usage->threads.hidden[COUNT_ALL];
	bool is_live = trace_source_has(report->trace, SOURCE_IS_LIVE);
	enum budget_item item;

	if (!any_item_is(report, VERDICT_UNSURE, &item))
		return NULL;
	if (usage->unrecorded[item])
		return string_format("the input was recorded without %s, which count here\nrecord "
				     "them all, as with: perf record -e faults -c 1 -d",
				     usage->unrecorded[item]);
	if (usage->in_kernel_mode && !usage->undecided[item])
		return string_format("up to %s faults inside system calls such as read() were "
				     "hidden, and may pass the filter\n%s",
				     show_count(usage->in_kernel_mode).text, last_resort);
	if (usage->unbounded)
		return string_format("faults that raise no event can't be ruled out: %s\n%s",
				     usage->unbounded, last_resort);
	if (usage->undecided[item])
		return explain_undecided(report);
	if (usage->found[item].high > usage->found[item].low && !hidden->high)
		return explain_calls(report);
	if (item == BUDGET_STALL && (usage->threads.untimed_ns || !hidden->high))
		return string_copy("some faults have no duration, and may have taken that long\n"
				   "--light, unfinished faults and most perf.data files give none");
	if (item == BUDGET_STALL)
		return string_format(
			"faults that raised no event weren't timed, and may have taken "
			"that long\n%s",
			last_resort);
	if (!hidden->high)
		return string_copy("the input doesn't say which of its faults were major");
	return string_format(
		"up to %s fault%s raised no event, and may fall within what is judged\n%s\n%s",
		show_count(hidden->high).text, plural(hidden->high),
		is_live ? "counters are read about every 20 ms: keep such faults further from "
			  "--after, and from other threads' exits"
			: "a recording counts them only as a whole: run the program under check "
			  "itself",
		last_resort);
}

static void add_limits(struct stream *stream, const struct check_report *report)
{
	struct text_style style = text_style_of(stream);
	AUTO_TEXT_TABLE table = { 0 };

	style.width = 0;
	text_table_column(&table, "figure", COLUMN_NOTE, 0);
	text_table_column(&table, "spent", COLUMN_NUMBER, 0);
	text_table_column(&table, "limit", COLUMN_NUMBER, 0);
	text_table_column(&table, "verdict", COLUMN_NOTE, 0);
	for (enum budget_item item = 0; item < BUDGET_ITEMS; item++) {
		enum verdict verdict = budget_judge_item(report->budget, report->usage, item);
		AUTO_BUFFER spent = { 0 };

		if (!report->budget->is_limited[item])
			continue;
		if (verdict == VERDICT_WITHIN && report->usage->doubts.count)
			verdict = VERDICT_UNSURE;
		add_range(&spent, item, report->usage->bounds[item]);
		text_table_cell(&table, budget_item_names[item]);
		text_table_cell(&table, buffer_string(&spent));
		text_table_cell(&table, show_amount(item, report->budget->limits[item]).text);
		text_table_cell(&table, verdict_names[verdict]);
	}
	text_table_print(&table, &stream->buffer, &style);
}

static void add_scope(struct buffer *out, const struct check_report *report)
{
	const struct scope *scope = report->scope;
	uint64_t judged = report->usage->threads.judged;

	buffer_format(out, "Judged %s thread%s", show_count(judged).text, plural(judged));
	if (scope->thread) {
		buffer_text(out, " named '");
		text_printable(out, scope->thread);
		buffer_char(out, '\'');
	}
	if (scope->after_ns)
		buffer_format(out, ", from %s after %s", show_time(scope->after_ns).text,
			      scope->thread ? "taking the name" : "the start");
	buffer_format(out, ", for %s in all.\n", show_time(report->usage->threads.judged_ns).text);
	if (report->usage->traced_only)
		buffer_format(out,
			      "Only traced faults are judged, and not those that "
			      "raise no event%s.\n",
			      trace_lacks(report->trace, GAP_USER_ONLY) ? " or are in kernel mode"
									: "");
	if (report->baseline) {
		text_printable(out, report->baseline);
		buffer_char(out, '\n');
	}
}

static void add_reason(struct buffer *out, const char *reason)
{
	AUTO_FREE char *copy = string_copy(reason);

	buffer_text(out, "- ");
	for (char *rest = copy; rest;) {
		text_printable(out, strsep(&rest, "\n"));
		buffer_text(out, rest ? "\n  " : "\n");
	}
}

static void add_hidden(struct buffer *out, const struct check_report *report)
{
	struct thread_totals *threads = &report->usage->threads;

	if (!threads->hidden[COUNT_ALL].low &&
	    (!threads->suspects.count || !threads->hidden[COUNT_ALL].high))
		return;
	buffer_text(out,
		    report->usage->judges_calls
			    ? "\nFaults that the kernel counted, in no call that was seen whole: "
			    : "\nFaults that the kernel counted and that raised no event: ");
	add_range(out, BUDGET_FAULTS, threads->hidden[COUNT_ALL]);
	buffer_char(out, '\n');
	VECTOR_SORT(&threads->suspects, compare_suspects);
	for (size_t i = 0; i < MIN(threads->suspects.count, SHOWN_SUSPECTS); i++) {
		buffer_text(out, "  ");
		add_range(out, BUDGET_FAULTS, threads->suspects.items[i].faults);
		buffer_text(out, " in ");
		label_task(out, report->trace, threads->suspects.items[i].task, true);
		buffer_char(out, '\n');
	}
	if (report->usage->judges_calls)
		return;
	buffer_text(
		out,
		"They have no stacks. mmap, brk and malloc cause them under mlockall(MCL_FUTURE),\n"
		"as do MAP_POPULATE, mlock, MADV_POPULATE, O_DIRECT and exec.\n");
	if (trace_lacks(report->trace, GAP_USER_ONLY))
		buffer_text(out,
			    "So do read() and the like, whose faults root would see.\n"
			    "As root, check also names each of these calls, with its stack.\n");
}

static void add_cause(struct buffer *out, const struct trace *trace, const struct fault *fault)
{
	if (!fault->concluded.cause)
		return;
	buffer_format(out, "  cause: %s", cause_names[fault->concluded.cause]);
	cause_add_holder(out, ", held by ", trace, fault);
	if (fault->delays.throttled_ns)
		buffer_format(out, "; throttled for %s%s after it",
			      cause_delay_hedge(fault, WATCHED_THROTTLE),
			      show_time(fault->delays.throttled_ns).text);
	buffer_char(out, '\n');
}

static void add_caller(struct buffer *out, struct trace *trace, const struct fault *fault)
{
	struct caller caller = fault_caller(trace, fault);

	buffer_text(out, caller.function ? " from " : " here");
	if (caller.function)
		found_caller_text(out, trace, caller.function, caller.place);
}

static void add_offenders(struct stream *stream, const struct check_report *report)
{
	struct line_style style = { .colour = stream->colour, .full_paths = report->full_paths };
	struct buffer *out = &stream->buffer;
	size_t count = rank_offenders(report);

	for (size_t i = 0; i < MIN(count, SHOWN_OFFENDERS); i++) {
		const struct offender *offender = &report->usage->offenders.items[i];
		uint64_t faults = offender->spent[BUDGET_FAULTS];

		buffer_format(out, "\n%s fault%s", show_count(faults).text, plural(faults));
		if (offender->spent[BUDGET_STALL])
			buffer_format(out, " stalled for %s",
				      show_time(offender->spent[BUDGET_STALL]).text);
		add_caller(out, report->trace, &offender->slowest);
		buffer_text(out, faults == 1 ? ":\n" : ", such as:\n");
		line_of_fault(out, report->trace, &offender->slowest, &style);
		add_cause(out, report->trace, &offender->slowest);
	}
	if (count > SHOWN_OFFENDERS)
		buffer_format(
			out, "\nFaults came from %s more place%s; pgflt report -g shows all.\n",
			show_count(count - SHOWN_OFFENDERS).text, plural(count - SHOWN_OFFENDERS));
}

void verdict_text(struct stream *stream, const struct check_report *report)
{
	static const char *const headlines[] = { "Within budget.", "Over budget.",
						 "Cannot be sure." };
	enum verdict verdict = budget_judge(report->budget, report->usage);
	AUTO_FREE char *residual = verdict == VERDICT_UNSURE ? explain_gap(report) : NULL;
	struct text_style style = text_style_of(stream);
	struct buffer *out = &stream->buffer;

	text_bold(out, headlines[verdict], &style);
	buffer_char(out, ' ');
	add_scope(out, report);
	VECTOR_EACH(doubt, &report->usage->doubts)
		add_reason(out, *doubt);
	if (residual)
		add_reason(out, residual);
	buffer_char(out, '\n');
	add_limits(stream, report);
	if (verdict == VERDICT_WITHIN)
		return;
	add_offenders(stream, report);
	found_calls_text(out, report->trace, report->usage, report->full_paths);
	add_hidden(out, report);
}

static void json_range(struct buffer *out, struct interval range)
{
	json_number(out, "at_least", range.low);
	json_number(out, "at_most", range.high);
}

static void json_reasons(struct buffer *out, const struct check_report *report)
{
	AUTO_FREE char *residual = explain_gap(report);
	const char *separator = "";

	json_array(out, "reasons");
	VECTOR_EACH(doubt, &report->usage->doubts) {
		buffer_text(out, separator);
		text_json(out, *doubt);
		separator = ",";
	}
	if (residual) {
		buffer_text(out, separator);
		text_json(out, residual);
	}
	json_end_array(out);
}

static void json_offenders(struct buffer *out, const struct check_report *report)
{
	size_t count = rank_offenders(report);

	json_array(out, "offenders");
	for (size_t i = 0; i < count; i++) {
		const struct offender *offender = &report->usage->offenders.items[i];

		json_row(out, !i);
		json_number(out, "faults", offender->spent[BUDGET_FAULTS]);
		json_number(out, "major", offender->spent[BUDGET_MAJOR]);
		json_number(out, "stall_ns", offender->spent[BUDGET_STALL] ?: UNMEASURED);
		json_object(out, "example");
		json_fault_members(out, report->trace, &offender->slowest);
		json_end_object(out);
		json_end_object(out);
	}
	json_end_array(out);
}

void verdict_json(struct stream *stream, const struct check_report *report)
{
	static const char *const keys[BUDGET_ITEMS] = { "faults", "major", "stall_ns" };
	const struct usage *usage = report->usage;
	const struct budget *budget = report->budget;
	struct buffer *out = &stream->buffer;

	json_begin(out);
	json_number(out, "schema", 1);
	json_text(out, "verdict", verdict_names[budget_judge(budget, usage)]);
	json_reasons(out, report);
	json_number(out, "threads", usage->threads.judged);
	json_bool(out, "traced_only", usage->traced_only);
	for (enum budget_item item = 0; item < BUDGET_ITEMS; item++) {
		json_object(out, keys[item]);
		json_number(out, "limit",
			    budget->is_limited[item] ? budget->limits[item] : UNMEASURED);
		json_number(out, "traced", usage->traced[item]);
		json_range(out, usage->bounds[item]);
		json_end_object(out);
	}
	json_totals(out, "totals", report->trace);
	json_offenders(out, report);
	found_calls_json(out, report->trace, report->usage);
	json_end(out);
}
