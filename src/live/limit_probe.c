/* Finds the cgroup's limit that a process ran into, when its pages have to be read back. */
#include "live/sources.h"

#include "linux/memory_limit.h"
#include "trace/page_set.h"
#include "trace/stage.h"

/* The runs cover 12 GiB of files. Past that they begin afresh, so that memory is bounded. */
enum { FAULTS_PER_CHECK = 4096, MAX_FILE_RUNS = 49152 };

/* Counts that are older than this when tracing begins, as after -D, are taken again. */
static const uint64_t FRESH_NS = 50 * NS_PER_MS;

struct process {
	uint64_t majors;
	uint64_t repeats;
	char *cgroups; /* Kept, since it may have ended by the time that its later faults arrive. */
};

struct limit_probe {
	struct stage stage;
	struct trace *trace;
	struct limit_counts before;
	uint64_t taken_ns;
	struct process_table processes;
	struct page_set anonymous; /* These two hold the pages that had a major fault. */
	struct page_set in_files;
};

static struct limit_probe *probe_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct limit_probe, stage.sink);
}

static void release_process(void *process)
{
	free(((struct process *)process)->cgroups);
}

static void take_counts(struct limit_probe *probe)
{
	limit_counts_take(&probe->before);
	probe->taken_ns = clock_ns(CLOCK_MONOTONIC);
}

static bool is_due(uint64_t count)
{
	return !(count & (count - 1)) || count % FAULTS_PER_CHECK == 0;
}

static bool is_repeat(struct limit_probe *probe, const struct task *task, const struct fault *fault)
{
	static const struct task no_task = { .pid = NO_PID };
	const struct trace *trace = probe->trace;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (mapping->type != REGION_FILE)
		return !page_set_add(&probe->anonymous, task, 0, fault_page(trace, fault));
	if (trace->may_forget && page_set_count_runs(&probe->in_files, &no_task) >= MAX_FILE_RUNS)
		page_set_free(&probe->in_files);
	return !page_set_add(
		&probe->in_files, &no_task,
		(uint32_t)object_fingerprint(catalog_object(&trace->catalog, mapping->object)),
		mapping_file_offset(mapping, fault->address) / trace_page_size(trace));
}

/* Reading a large file once reaches a limit too, so only a process whose pages come back is asked.
 */
static void examine_major(struct limit_probe *probe, const struct fault *fault)
{
	struct trace *trace = probe->trace;
	const struct task *task = catalog_task(&trace->catalog, fault->task);
	struct process *process = process_table_get(&probe->processes, task);
	char *cgroups = is_due(++process->majors) ? memory_cgroups_of(task->pid) : NULL;
	uint64_t bytes;

	if (cgroups) {
		free(process->cgroups);
		process->cgroups = cgroups;
	}
	if (!is_repeat(probe, task, fault) || !is_due(++process->repeats))
		return;

	AUTO_FREE char *file = memory_limit_reached(&probe->before, process->cgroups,
						    trace_string(trace, task->cgroup), &bytes);

	if (file) {
		trace->info.memory_limit_file = catalog_add_string(&trace->catalog, file);
		trace->info.memory_limit = bytes;
	}
}

static struct error *examine(struct sink *sink, struct fault *faults, size_t count)
{
	for (const struct fault *fault = faults; fault < faults + count; fault++)
		if (fault->type == FAULT_MAJOR)
			examine_major(probe_of(sink), fault);
	return sink_faults(probe_of(sink)->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct limit_probe *probe = probe_of(sink);

	process_table_notice(&probe->processes, &probe->trace->catalog, notice);
	page_set_notice(&probe->anonymous, &probe->trace->catalog, notice);
	return sink_notice(probe->stage.next, notice);
}

static struct error *tick(struct sink *sink, uint64_t now_ns)
{
	struct limit_probe *probe = probe_of(sink);

	if (probe->trace->info.start_ns > probe->taken_ns + FRESH_NS)
		take_counts(probe);
	return sink_tick(probe->stage.next, now_ns);
}

static void destroy(struct sink *sink)
{
	struct limit_probe *probe = probe_of(sink);

	limit_counts_free(&probe->before);
	process_table_free(&probe->processes);
	page_set_free(&probe->anonymous);
	page_set_free(&probe->in_files);
	stage_destroy(sink);
}

struct sink *limit_probe_create(struct trace *trace, struct sink *next)
{
	struct limit_probe *probe = stage_create(sizeof(*probe),
						 (struct sink){ .faults = examine,
								.notice = take_notice,
								.tick = tick,
								.destroy = destroy },
						 next);

	probe->trace = trace;
	probe->processes = (struct process_table){ sizeof(struct process), release_process };
	take_counts(probe);
	return &probe->stage.sink;
}
