#include "pipeline/process_counter.h"

#include "trace/process_table.h"
#include "trace/stage.h"

struct process_counter {
	struct stage stage;
	struct trace *trace;
	struct counts_sink *counts_sink;
	struct process_table commands; /* The name of each process's first thread. */
};

static struct process_counter *counter_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct process_counter, stage.sink);
}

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
	struct process_counter *counter = counter_of(sink);
	const struct trace *trace = counter->trace;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct task *task = catalog_task(&trace->catalog, fault->task);
		struct process_counts process = {
			.pid = task->pid,
			.command = trace_string(trace, command_of(counter, task)) ?: "",
			.cgroup = trace_string(trace, task->cgroup) ?: "",
			.counts = fault_counts_of(fault->type, fault->duration_ns, fault->weight),
		};

		if (!trace_source_has(trace, SOURCE_IS_LIVE))
			TRY(tick_until(counter, fault->time_ns));
		counter->counts_sink->add(counter->counts_sink, &process);
	}
	return sink_faults(counter->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct process_counter *counter = counter_of(sink);
	const struct task *task = catalog_task(&counter->trace->catalog, notice->task);

	command_of(counter, task);
	process_table_notice(&counter->commands, &counter->trace->catalog, notice);
	return sink_notice(counter->stage.next, notice);
}

static void destroy(struct sink *sink)
{
	process_table_free(&counter_of(sink)->commands);
	stage_destroy(sink);
}

struct sink *process_counter_create(struct trace *trace, struct counts_sink *counts_sink,
				    struct sink *next)
{
	struct process_counter *counter = NEW(struct process_counter);

	stage_init(&counter->stage, next);
	counter->stage.sink.faults = take_faults;
	counter->stage.sink.notice = take_notice;
	counter->stage.sink.destroy = destroy;
	counter->trace = trace;
	counter->counts_sink = counts_sink;
	counter->commands = (struct process_table){ sizeof(string_id), .outlives_exec = true };
	return &counter->stage.sink;
}
