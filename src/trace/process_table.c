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

static bool drop(struct process_table *table, struct ended_state ended)
{
	void *state = map_get_pointer(&table->states, ended.key);

	release(table, state);
	map_remove(&table->states, ended.key);
	if (map_get(&table->keys, (uint32_t)ended.pid) == ended.key + UINT64_C(1))
		map_remove(&table->keys, (uint32_t)ended.pid);
	return state;
}

/* It is dropped now, and once more when its last faults must have come. */
static bool end(struct process_table *table, uint64_t key, int32_t pid)
{
	struct ended_state *slot = &table->ended[table->endings++ % LATELY_ENDED];
	bool dropped = slot->pid && drop(table, *slot);

	*slot = (struct ended_state){ (uint32_t)key, pid };
	return drop(table, *slot) || dropped;
}

bool process_table_notice(struct process_table *table, const struct catalog *catalog,
			  const struct notice *notice)
{
	bool is_exit = notice->type == NOTICE_EXIT && notice->image_ends;

	if (!is_exit && notice->type != NOTICE_EXEC && notice->type != NOTICE_FORK)
		return false;

	const struct task *task = catalog_task(catalog, notice->task);
	uint64_t key = key_of(table, task);

	for (size_t i = 0; !is_exit && table->outlives_exec && i < LATELY_ENDED; i++)
		if (table->ended[i].pid == task->pid) /* The pid is in use again. */
			table->ended[i].pid = 0;
	if (notice->type == NOTICE_FORK)
		return false;

	/* An exec's notice names the new image, so the one that ended is found by its pid. */
	uint64_t latest = map_get(&table->keys, (uint32_t)task->pid);
	bool dropped = latest && latest - 1 != key && end(table, latest - 1, task->pid);

	return (is_exit && end(table, key, task->pid)) || dropped;
}

void process_table_free(struct process_table *table)
{
	MAP_EACH(entry, &table->states)
		release(table, entry->pointer);
	map_free(&table->states);
	map_free(&table->keys);
}
