#include "pipeline/stages.h"

#include "findings/hidden_calls.h"
#include "linux/syscall_names.h"
#include "symbol/names.h"
#include "trace/stage.h"

struct selector {
	struct stage stage;
	struct trace *trace;
	struct selection selection;
	uint64_t events_left;
	field_set unseen; /* Of the listed ids, those that no fault has had so far. */
};

static bool in_time(const struct selector *selector, uint64_t time_ns, uint64_t duration_ns)
{
	uint64_t elapsed_ns = trace_elapsed_ns(selector->trace, time_ns);
	uint64_t min_duration_ns = selector->trace->needs.min_duration_ns;

	if (min_duration_ns && (duration_ns == UNMEASURED || duration_ns < min_duration_ns))
		return false;
	if (selector->selection.times.count &&
	    !time_ranges_hold(&selector->selection.times, time_ns))
		return false;
	return elapsed_ns >= selector->selection.from_ns &&
	       elapsed_ns < selector->selection.until_ns;
}

static bool is_wanted(struct selector *selector, const struct fault *fault)
{
	enum fault_type only_type = selector->trace->needs.only_type;

	return (!only_type || fault->type == only_type) &&
	       in_time(selector, fault->time_ns, fault_held_ns(fault));
}

static void spend_event(struct selector *selector)
{
	if (!--selector->events_left)
		trace_stop(selector->trace);
}

static void note_fields(struct selector *selector, const struct fault *faults, size_t count)
{
	uint64_t value;

	for (const struct field *field = fields; field < fields + FIELDS; field++)
		for (size_t i = 0; i < count && selector->unseen & field_bit(field); i++)
			if (field->get(selector->trace, &faults[i], &value))
				selector->unseen &= ~field_bit(field);
}

void chosen_ids_free(struct chosen_ids *ids)
{
	VECTOR_FREE(&ids->pids);
	VECTOR_FREE(&ids->tids);
	VECTOR_FREE(&ids->cpus);
}

static void note_ids(struct selector *selector, const struct fault *faults, size_t count)
{
	struct chosen_ids *awaited = selector->selection.awaited;

	for (size_t i = 0; i < count; i++) {
		const struct task *task = catalog_task(&selector->trace->catalog, faults[i].task);

		id_list_remove(&awaited->pids, task->pid);
		id_list_remove(&awaited->tids, task->tid);
		id_list_remove(&awaited->cpus, faults[i].cpu);
	}
}

static struct error *select_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct selector *selector = CONTAINER_OF(sink, struct selector, stage.sink);
	struct totals *totals = &selector->trace->totals;
	struct filter *filter = selector->selection.filter;
	size_t kept = 0;

	if (selector->unseen)
		note_fields(selector, faults, count);
	if (selector->selection.awaited)
		note_ids(selector, faults, count);
	for (size_t i = 0; i < count && selector->events_left; i++) {
		const struct fault *fault = &faults[i];

		totals_count(totals, fault);
		if (!is_wanted(selector, fault))
			continue;
		if (filter && !filter_matches(filter, selector->trace, fault)) {
			if (selector->selection.keeps_unmatched)
				faults[kept++] = *fault;
			continue;
		}
		totals->matched += fault->weight;
		if (kept != i)
			faults[kept] = *fault;
		kept++;
		spend_event(selector);
	}
	names_count_faults(selector->trace->names, faults, kept);
	return sink_faults(selector->stage.next, faults, kept);
}

static bool wants_syscall(const struct trace *trace, const struct syscall *syscall)
{
	const char *choice = trace->needs.syscall_names;

	return trace_needs(trace, NEED_SYSCALLS) &&
	       (!choice || syscall_is_chosen(choice, trace_string(trace, syscall->name) ?: ""));
}

static void count_hidden(struct trace *trace, const struct hidden_call *call)
{
	struct hidden_totals *totals = &trace->hidden;

	totals->minor += call->minor;
	totals->major += call->major;
	totals->has_losses |= !hidden_call_faults(call);
	if (!call->name)
		return;

	/* A name from a recording might be forgotten. */
	string_id name = catalog_add_string(&trace->catalog, trace_string(trace, call->name));

	map_set(&totals->by_call, name, map_get(&totals->by_call, name) + hidden_call_faults(call));
}

static bool wants_hidden(const struct selector *selector, const struct notice *notice)
{
	const struct selection *selection = &selector->selection;
	const uint64_t ended_ns = trace_elapsed_ns(selector->trace, notice->time_ns);

	if (!hidden_call_faults(&notice->hidden))
		return true;
	if (ended_ns < selection->from_ns ||
	    ended_ns - MIN(ended_ns, notice->hidden.duration_ns) >= selection->until_ns ||
	    (selection->times.count && !time_ranges_hold(&selection->times, notice->time_ns)))
		return false;
	return !selection->filter || selection->keeps_unmatched ||
	       hidden_call_may_pass(selector->trace, notice, selection->filter);
}

static struct error *select_notice(struct sink *sink, const struct notice *notice)
{
	struct selector *selector = CONTAINER_OF(sink, struct selector, stage.sink);

	if (!selector->events_left)
		return NULL;
	if (notice->type == NOTICE_LOSS)
		gaps_add(&selector->trace->gaps, GAP_LOST);
	if (notice->type == NOTICE_HIDDEN) {
		count_hidden(selector->trace, &notice->hidden);
		if (!wants_hidden(selector, notice))
			return NULL;
	}
	if (notice->type == NOTICE_SYSCALL) {
		if (!wants_syscall(selector->trace, &notice->syscall) ||
		    !in_time(selector, notice->time_ns, notice->syscall.duration_ns))
			return NULL;
		spend_event(selector);
	}
	return sink_notice(selector->stage.next, notice);
}

/* A recording tells only by its faults which fields it has, so this is known only at the end. */
static struct error *finish(struct sink *sink)
{
	struct selector *selector = CONTAINER_OF(sink, struct selector, stage.sink);

	if (!selector->unseen || !totals_faults(&selector->trace->totals))
		return sink_finish(selector->stage.next);
	if (selector->unseen & FIELD_BIT(CPU))
		return error_remedy(
			error_new("-C: this input doesn't say which CPU a fault was on"),
			"record it with: perf record --sample-cpu");
	return error_remedy(error_new("this input doesn't say which thread took a fault"),
			    "leave out --pid and --tid");
}

struct sink *selector_create(struct trace *trace, const struct selection *selection,
			     struct sink *next)
{
	struct selector *selector = stage_create(
		sizeof(*selector),
		(struct sink){ .faults = select_faults, .notice = select_notice, .finish = finish },
		next);

	selector->trace = trace;
	selector->selection = *selection;
	selector->selection.until_ns = selection->until_ns ?: UINT64_MAX;
	selector->events_left = selection->max_events ?: UINT64_MAX;
	/* check has a status of its own for a question that it can't answer. */
	if (!selection->keeps_unmatched)
		selector->unseen =
			selection->listed & (FIELD_BIT(PID) | FIELD_BIT(TID) | FIELD_BIT(CPU));
	if (selection->filter)
		filter_forget(selection->filter);
	return &selector->stage.sink;
}
