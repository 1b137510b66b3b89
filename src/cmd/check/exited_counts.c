#include "cmd/check/exited_counts.h"

void exited_counts_init(struct exited_counts *exited, struct exited_task *owner, bool begins_empty)
{
	*exited = (struct exited_counts){ .owner = owner, .began_empty = begins_empty };
	VECTOR_PUSH(&exited->levels, (struct exited_level){ 0 });
}

void exited_counts_free(struct exited_counts *exited)
{
	map_free_pointers(&exited->residuals, free);
	VECTOR_FREE(&exited->levels);
	VECTOR_FREE(&exited->tasks);
}

void exited_counts_note(struct exited_counts *exited, const struct counter_reading *reading)
{
	struct exited_level *last = &exited->levels.items[exited->levels.count - 1];

	if (memcmp(&last->counts, &reading->counts, sizeof(last->counts)) != 0) {
		VECTOR_PUSH(&exited->levels,
			    (struct exited_level){ reading->ended_ns, reading->began_ns,
						   reading->counts });
		return;
	}
	last->last_began_ns = reading->began_ns;
	exited->began_empty |= exited->levels.count == 1;
}

void exited_counts_add(struct exited_counts *exited, struct exited_task *exited_task)
{
	exited_task->exited = exited;
	VECTOR_PUSH(&exited->tasks, exited_task);
}

static void place(const struct exited_counts *exited, struct exited_task *exited_task)
{
	const struct exited_level *levels = exited->levels.items;
	size_t low = 0;

	for (size_t high = exited->levels.count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		if (levels[middle].first_ended_ns <= exited_task->absent_until_ns)
			low = middle;
		else
			high = middle;
	}
	exited_task->before = low;
	while (low < exited->levels.count &&
	       levels[low].last_began_ns < exited_task->present_from_ns)
		low++;
	exited_task->after = low;
}

/*
 * A child that may have been reparented counts only if it alone exited between two readings,
 * because then its absence shows as a sum that grew too little.
 */
static bool is_accounted(const struct exited_task *exited_task,
			 const struct exited_residual *residual)
{
	return !exited_task->may_have_strayed || residual->suspects == 1;
}

static struct exited_residual *residual_between(struct exited_counts *exited, size_t before,
						size_t after)
{
	uint64_t key = (uint64_t)before << 32 | after;
	struct exited_residual *residual = map_get_pointer(&exited->residuals, key);

	if (residual)
		return residual;
	residual = NEW(struct exited_residual);
	map_set_pointer(&exited->residuals, key, residual);
	VECTOR_EACH(exited_task, &exited->tasks)
		residual->suspects +=
			(*exited_task)->before < after && (*exited_task)->after > before;
	residual->known = exited->levels.items[before].counts;
	VECTOR_EACH(each, &exited->tasks) {
		const struct exited_task *exited_task = *each;

		if (exited_task->before < before || exited_task->after > after ||
		    !is_accounted(exited_task, residual))
			continue;
		for (size_t kind = 0; kind < COUNT_KINDS; kind++)
			residual->known.of[kind] += exited_task->known.of[kind];
	}
	return residual;
}

void exited_counts_settle(struct exited_counts *exited)
{
	size_t end = exited->levels.count;

	exited->open_level = end - 1;
	VECTOR_EACH(exited_task, &exited->tasks) {
		place(exited, *exited_task);
		if ((*exited_task)->after == end)
			exited->open_level = MIN(exited->open_level, (*exited_task)->before);
	}

	const struct exited_residual *open = residual_between(exited, exited->open_level, end);

	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		exited->owner->known.of[kind] += open->known.of[kind];
}

struct exited_residual *exited_task_residual(const struct exited_task *thread)
{
	const struct exited_task *exited_task = thread;
	struct exited_counts *exited;

	/* If the sum was never read after the exit, follow it up into the parent's sum. */
	for (; (exited = exited_task->exited) && exited_task->after == exited->levels.count;
	     exited_task = exited->owner)
		if (!is_accounted(exited_task,
				  residual_between(exited, exited->open_level, exited_task->after)))
			return NULL;
	if (!exited)
		return NULL;

	struct exited_residual *residual =
		residual_between(exited, exited_task->before, exited_task->after);
	const struct counts *total = &exited->levels.items[exited_task->after].counts;

	if (!is_accounted(exited_task, residual))
		return NULL;
	/* The sum grew by less than is known: the parent ignores SIGCHLD, or didn't wait. */
	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		if (__builtin_sub_overflow(total->of[kind], residual->known.of[kind],
					   &residual->unknown.of[kind]))
			return NULL;
	residual->is_exact = exited_task == thread && residual->suspects == 1 &&
			     (exited_task->before || exited->began_empty);
	return residual;
}
