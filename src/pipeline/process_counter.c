#include "pipeline/stages.h"

#include "trace/process_table.h"
#include "trace/stage.h"

struct process_counter {
	struct stage stage;
	struct holder holder;
	struct trace *trace;
	struct counts_sink *counts_sink;
	struct process_table commands; /* The name of each process's first thread. */
};

static string_id command_of(struct process_counter *counter, const struct task *task)
{
	string_id *command = process_table_get(&counter->commands, task);

	if (task->pid == task->tid)
		*command = task->comm;
	return *command ?: task->comm;
}

/* However long a file is silent, that makes one interval. */
static struct error *tick_until(struct process_counter *counter, uint64_t time_ns)
{
	const struct counts_sink *counts_sink = counter->counts_sink;
	struct sink *next = counter->stage.next;

	if (!counts_sink->due_ns)
		TRY(sink_tick(next, counter->trace->info.start_ns));
	if (time_ns >= counts_sink->due_ns)
		TRY(sink_tick(next, counts_sink->due_ns));
	if (time_ns >= counts_sink->due_ns)
		TRY(sink_tick(next, time_ns - (time_ns - counts_sink->due_ns) %
						      counts_sink->interval_ns));
	return NULL;
}

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct process_counter *counter = CONTAINER_OF(sink, struct process_counter, stage.sink);
	const struct trace *trace = counter->trace;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct task *task = catalog_task(&trace->catalog, fault->task);
		struct process_counts process = {
			.pid = task->pid,
			.command = trace_string(trace, command_of(counter, task)) ?: "",
			.cgroup = trace_string(trace, task->cgroup) ?: "",
			.counts = fault_counts_of(fault->type, fault_held_ns(fault), fault->weight),
			.cause = fault->concluded.cause,
			.cause_ns = fault->concluded.cause ? fault_stall_ns(fault) : 0,
		};

		if (!trace_source_has(trace, SOURCE_IS_LIVE))
			TRY(tick_until(counter, fault->time_ns));
		counter->counts_sink->add(counter->counts_sink, &process);
	}
	return sink_faults(counter->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct process_counter *counter = CONTAINER_OF(sink, struct process_counter, stage.sink);
	const struct task *task = catalog_task(&counter->trace->catalog, notice->task);

	command_of(counter, task);
	process_table_notice(&counter->commands, &counter->trace->catalog, notice);
	return sink_notice(counter->stage.next, notice);
}

static void keep(struct holder *holder, struct trace *trace)
{
	MAP_EACH(entry, &CONTAINER_OF(holder, struct process_counter, holder)->commands.states)
		trace_keep(trace, ID_STRING, *(string_id *)entry->pointer);
}

static void destroy(struct sink *sink)
{
	holder_remove(&CONTAINER_OF(sink, struct process_counter, stage.sink)->holder);
	process_table_free(&CONTAINER_OF(sink, struct process_counter, stage.sink)->commands);
	stage_destroy(sink);
}

struct sink *process_counter_create(struct trace *trace, struct counts_sink *counts_sink,
				    struct sink *next)
{
	struct process_counter *counter = stage_create(
		sizeof(*counter),
		(struct sink){ .faults = take_faults, .notice = take_notice, .destroy = destroy },
		next);

	counter->holder.keep = keep;
	trace_add_holder(trace, &counter->holder);
	counter->trace = trace;
	counter->counts_sink = counts_sink;
	counter->commands = (struct process_table){ sizeof(string_id), .outlives_exec = true };
	return &counter->stage.sink;
}
