#include "cmd/check/found_calls.h"

#include "base/text.h"
#include "findings/hidden_calls.h"
#include "render/labels.h"
#include "render/lines.h"
#include "render/values.h"
#include "symbol/callers.h"

enum { SHOWN_CALLS = 10 };

static struct found_call *row_of(struct usage *usage, struct map *ids, const struct notice *notice,
				 bool is_certain)
{
	uint64_t key = (uint64_t)notice->hidden.stack << 32 | notice->hidden.name << 1 | is_certain;

	if (!map_get(ids, key)) {
		VECTOR_PUSH(&usage->calls,
			    (struct found_call){ *notice, .is_certain = is_certain });
		map_set(ids, key, usage->calls.count);
	}
	return &usage->calls.items[map_get(ids, key) - 1];
}

void found_calls_charge(struct usage *usage, struct map *ids, const struct notice *notice,
			bool is_certain)
{
	const struct hidden_call *call = &notice->hidden;
	const uint64_t faults = hidden_call_faults(call);
	/* No fault is over in less than a nanosecond, and the call may have done other work. */
	const uint64_t most_ns = MAX(call->duration_ns, faults);
	const struct interval cost[BUDGET_ITEMS] = {
		{ faults, faults },
		{ call->major, call->major },
		{ faults, most_ns },
	};
	struct found_call *row = row_of(usage, ids, notice, is_certain);

	for (size_t item = 0; item < BUDGET_ITEMS; item++) {
		usage->found[item].low += is_certain ? cost[item].low : 0;
		usage->found[item].high = bound_add(usage->found[item].high, cost[item].high);
	}
	if (call->duration_ns > row->longest.hidden.duration_ns)
		row->longest = *notice;
	row->faults += faults;
	row->major += call->major;
	row->call_ns += call->duration_ns;
	row->calls++;
}

static int compare_calls(const void *left, const void *right)
{
	const struct found_call *a = left, *b = right;

	return COMPARE(b->is_certain, a->is_certain)
		       ?: COMPARE(b->faults, a->faults)
				  ?: COMPARE(a->longest.time_ns, b->longest.time_ns);
}

static const char *caller_of(struct trace *trace, const struct hidden_call *call)
{
	return trace_string(trace, hidden_call_caller(trace, call).function);
}

static uint64_t began_at(const struct trace *trace, const struct notice *notice)
{
	return trace_elapsed_ns(trace,
				notice->time_ns - MIN(notice->time_ns, notice->hidden.duration_ns));
}

void found_caller_text(struct buffer *out, const struct trace *trace, string_id function,
		       string_id place)
{
	text_printable(out, trace_string(trace, function));
	buffer_text(out, place ? " at " : "");
	text_printable(out, trace_string(trace, place) ?: "");
}

static void add_call(struct buffer *out, struct trace *trace, const struct found_call *row,
		     bool full_paths)
{
	const struct hidden_call *call = &row->longest.hidden;
	const struct caller caller = stack_caller(trace, call->stack);

	buffer_format(out, "\n%s fault%s with no event%s ", show_count(row->faults).text,
		      plural(row->faults), row->is_certain ? "" : ", which may or may not count,");
	if (!call->name) {
		buffer_text(out, "on the way to the command's exec.\n");
		return;
	}
	buffer_text(out, "in ");
	text_printable(out, trace_string(trace, call->name));
	if (caller.function) {
		buffer_text(out, " from ");
		found_caller_text(out, trace, caller.function, caller.place);
	} else if (caller_of(trace, call)) {
		buffer_text(out, " from ");
		text_printable(out, caller_of(trace, call));
	}
	buffer_format(out, ": %s call%s of %s", show_count(row->calls).text, plural(row->calls),
		      show_time(row->call_ns).text);
	buffer_format(out, "%s\n  at %s, by ", row->calls == 1 ? "" : " in all, the longest",
		      show_time(began_at(trace, &row->longest)).text);
	label_task(out, trace, row->longest.task, true);
	buffer_char(out, '\n');
	lines_of_stack(out, trace, call->stack, &(struct line_style){ .full_paths = full_paths });
}

void found_calls_text(struct buffer *out, struct trace *trace, struct usage *usage, bool full_paths)
{
	const size_t count = usage->calls.count;

	VECTOR_SORT(&usage->calls, compare_calls);
	for (size_t i = 0; i < MIN(count, SHOWN_CALLS); i++)
		add_call(out, trace, &usage->calls.items[i], full_paths);
	if (count > SHOWN_CALLS)
		buffer_format(out,
			      "\nSuch calls came from %s more place%s; --format json has all.\n",
			      show_count(count - SHOWN_CALLS).text, plural(count - SHOWN_CALLS));
}

void found_calls_json(struct buffer *out, struct trace *trace, struct usage *usage)
{
	if (!usage->judges_calls) {
		json_text(out, "hidden", NULL);
		return;
	}
	VECTOR_SORT(&usage->calls, compare_calls);
	json_array(out, "hidden");
	VECTOR_EACH(row, &usage->calls) {
		const struct hidden_call *call = &row->longest.hidden;
		const struct task *task = catalog_task(&trace->catalog, row->longest.task);

		json_row(out, row == usage->calls.items);
		json_text(out, "call", trace_string(trace, call->name));
		json_text(out, "caller", caller_of(trace, call));
		json_number(out, "faults", row->faults);
		json_number(out, "major", row->major);
		json_number(out, "calls", row->calls);
		json_number(out, "call_ns", row->call_ns);
		json_number(out, "longest_call_ns", call->duration_ns);
		json_bool(out, "is_certain", row->is_certain);
		json_number(out, "time_ns", began_at(trace, &row->longest));
		json_id(out, "pid", task->pid);
		json_id(out, "tid", task->tid);
		json_text(out, "comm", trace_string(trace, task->comm));
		json_field(out, trace, &fields[FIELD_STACK], call->stack, call->stack);
		json_end_object(out);
	}
	json_end_array(out);
}
