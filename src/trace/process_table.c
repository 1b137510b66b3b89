#include "trace/process_table.h"

static uint64_t key_of(const struct process_table *table, const struct task *task)
{
	return table->outlives_exec ? (uint32_t)task->pid : task->image;
}

void *process_table_find(const struct process_table *table, const struct task *task)
{
	return map_get_pointer(&table->states, key_of(table, task));
}

void *process_table_get(struct process_table *table, const struct task *task)
{
	void *state = process_table_find(table, task);

	if (state)
		return state;
	map_set(&table->keys, (uint32_t)task->pid, key_of(table, task) + 1);
	return map_get_or_new(&table->states, key_of(table, task), table->state_size);
}

static void release(const struct process_table *table, void *state)
{
	if (state && table->release)
		table->release(state);
	free(state);
}

bool process_table_notice(struct process_table *table, const struct catalog *catalog,
			  const struct notice *notice)
{
	if (notice->type != NOTICE_EXEC && !(notice->type == NOTICE_EXIT && notice->image_ends))
		return false;

	/* An exec's notice names the new image, so the one that ended is found by its pid. */
	const struct task *task = catalog_task(catalog, notice->task);
	uint64_t ended = map_get(&table->keys, (uint32_t)task->pid);

	if (!ended || (notice->type == NOTICE_EXEC && ended - 1 == key_of(table, task)))
		return false;
	release(table, map_get_pointer(&table->states, ended - 1));
	map_remove(&table->states, ended - 1);
	map_remove(&table->keys, (uint32_t)task->pid);
	return true;
}

void process_table_free(struct process_table *table)
{
	MAP_EACH(entry, &table->states)
		release(table, entry->pointer);
	map_free(&table->states);
	map_free(&table->keys);
}
