#include "format/recording/code_maps.h"

#include "trace/process_table.h"

static void keep_process(struct trace *trace, const struct process_code *process)
{
	trace_keep(trace, ID_TASK, process->task);
	VECTOR_EACH(file, &process->files)
		trace_keep(trace, ID_MAPPING, file->mapping);
}

static void keep(struct holder *holder, struct trace *trace)
{
	const struct code_maps *maps = CONTAINER_OF(holder, struct code_maps, holder);

	for (const struct process_code *ended = maps->first_ended; ended; ended = ended->next_ended)
		keep_process(trace, ended);
	MAP_EACH(entry, &maps->running)
		keep_process(trace, entry->pointer);
}

void code_maps_init(struct code_maps *maps, struct trace *trace)
{
	*maps = (struct code_maps){ .holder.keep = keep, .catalog = &trace->catalog };
	trace_add_holder(trace, &maps->holder);
}

static uint32_t pid_of(const struct code_maps *maps, task_id task)
{
	return (uint32_t)catalog_task(maps->catalog, task)->pid;
}

static void end_process(struct code_maps *maps, uint32_t pid, uint64_t step)
{
	struct process_code *process = map_get_pointer(&maps->running, pid);

	if (!process)
		return;
	map_remove(&maps->running, pid);
	process->ended_step = step;
	*(maps->first_ended ? &maps->last_ended->next_ended : &maps->first_ended) = process;
	maps->last_ended = process;
}

static void add_file(struct code_maps *maps, task_id task, mapping_id id, uint64_t step)
{
	const struct mapping *mapping = catalog_mapping(maps->catalog, id);

	if (mapping->type != REGION_FILE || !(mapping->flags & MAPPING_EXEC))
		return;

	struct process_code *process =
		map_get_or_new(&maps->running, pid_of(maps, task), sizeof(*process));

	process->task = task;
	/* A library may be loaded again and again, each time at a new address. */
	VECTOR_EACH(file, &process->files)
		if (catalog_mapping(maps->catalog, file->mapping)->region == mapping->region)
			return;
	VECTOR_PUSH(&process->files, (struct mapped_code){ id, step });
}

static void inherit(struct code_maps *maps, const struct notice *fork, uint64_t step)
{
	const struct process_code *parent =
		map_get_pointer(&maps->running, pid_of(maps, fork->parent));

	if (!parent)
		return;

	struct process_code *child =
		map_get_or_new(&maps->running, pid_of(maps, fork->task), sizeof(*child));

	child->task = fork->task;
	VECTOR_EACH(file, &parent->files)
		VECTOR_PUSH(&child->files, (struct mapped_code){ file->mapping, step });
}

void code_maps_notice(struct code_maps *maps, const struct notice *notice, uint64_t step)
{
	bool is_child = notice_forks_process(maps->catalog, notice);

	if (is_child || notice->type == NOTICE_EXEC ||
	    (notice->type == NOTICE_EXIT && notice->image_ends))
		end_process(maps, pid_of(maps, notice->task), step);
	if (is_child)
		inherit(maps, notice, step);
	if (notice->type == NOTICE_MAP)
		add_file(maps, notice->task, notice->mapping, step);
}

static void release_process(void *process)
{
	VECTOR_FREE(&((struct process_code *)process)->files);
	free(process);
}

void code_maps_forget(struct code_maps *maps, uint64_t step)
{
	while (maps->first_ended && maps->first_ended->ended_step < step) {
		struct process_code *process = maps->first_ended;

		maps->first_ended = process->next_ended;
		release_process(process);
	}
}

static struct error *repeat_process(const struct process_code *process, uint64_t step,
				    struct sink *sink)
{
	VECTOR_EACH(file, &process->files)
		if (file->step < step)
			TRY(sink_notice(sink,
					&(struct notice){ NOTICE_MAP, NO_CPU, .task = process->task,
							  .mapping = file->mapping }));
	return NULL;
}

struct error *code_maps_repeat(const struct code_maps *maps, uint64_t step, struct sink *sink)
{
	for (const struct process_code *ended = maps->first_ended; ended; ended = ended->next_ended)
		TRY(repeat_process(ended, step, sink));
	MAP_EACH(entry, &maps->running)
		TRY(repeat_process(entry->pointer, step, sink));
	return NULL;
}

void code_maps_free(struct code_maps *maps)
{
	holder_remove(&maps->holder);
	code_maps_forget(maps, UINT64_MAX);
	map_free_pointers(&maps->running, release_process);
}
