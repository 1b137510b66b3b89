#include "pipeline/process_counter.h"

#include "trace/stage.h"

struct tallier {
	struct stage stage;
	struct trace *trace;
	struct tally_sink *tallies;
	struct map commands; /* The name of each process's first thread, by pid. */
	bool is_saved;
};

static struct tallier *tallier_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct tallier, stage.sink);
}

static string_id command_of(struct tallier *tallier, const struct task *task)
{
	if (task->pid != task->tid)
		return (string_id)map_get(&tallier->commands, (uint32_t)task->pid) ?: task->comm;
	map_set(&tallier->commands, (uint32_t)task->pid, task->comm);
	return task->comm;
}

/* However long a file is silent, that makes one interval. */
static struct error *tick_until(struct tallier *tallier, uint64_t time_ns)
{
	const struct tally_sink *tallies = tallier->tallies;
	struct sink *next = tallier->stage.next;

	if (!tallies->due_ns)
		TRY(sink_tick(next, tallier->trace->info.start_ns));
	if (time_ns >= tallies->due_ns)
		TRY(sink_tick(next, tallies->due_ns));
	if (time_ns >= tallies->due_ns)
		TRY(sink_tick(next, time_ns - (time_ns - tallies->due_ns) % tallies->interval_ns));
	return NULL;
}

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct tallier *tallier = tallier_of(sink);
	const struct trace *trace = tallier->trace;

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct task *task = catalog_task(&trace->catalog, fault->task);
		struct tally tally = {
			.pid = task->pid,
			.command = trace_string(trace, command_of(tallier, task)) ?: "",
			.cgroup = trace_string(trace, task->cgroup) ?: "",
			.counts = tally_counts_of(fault->type, fault->duration_ns, fault->weight),
		};

		if (tallier->is_saved)
			TRY(tick_until(tallier, fault->time_ns));
		tallier->tallies->add(tallier->tallies, &tally);
	}
	return sink_faults(tallier->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct tallier *tallier = tallier_of(sink);
	const struct task *task = catalog_task(&tallier->trace->catalog, notice->task);

	command_of(tallier, task);
	if (notice->type == NOTICE_EXIT && notice->image_ends)
		map_remove(&tallier->commands, (uint32_t)task->pid);
	return sink_notice(tallier->stage.next, notice);
}

static void destroy(struct sink *sink)
{
	struct tallier *tallier = tallier_of(sink);

	sink_destroy(tallier->stage.next);
	map_free(&tallier->commands);
	free(tallier);
}

struct sink *tallier_create(struct trace *trace, bool is_saved, struct tally_sink *tallies,
			    struct sink *next)
{
	struct tallier *tallier = NEW(struct tallier);

	stage_init(&tallier->stage, next);
	tallier->stage.sink.faults = take_faults;
	tallier->stage.sink.notice = take_notice;
	tallier->stage.sink.destroy = destroy;
	tallier->trace = trace;
	tallier->tallies = tallies;
	tallier->is_saved = is_saved;
	return &tallier->stage.sink;
}
