#include "trace/page_set.h"

enum { FIRST_CAPACITY = 16 };

static struct page_run *slot_for(const struct page_space *space, uint32_t owner, uint64_t number)
{
	for (size_t i = (size_t)hash_word(number ^ (uint64_t)owner << 40);; i++) {
		struct page_run *run = &space->runs[i & (space->capacity - 1)];

		if (!run->pages || (run->number == number && run->owner == owner))
			return run;
	}
}

static void grow(struct page_space *space)
{
	AUTO_FREE struct page_run *old = space->runs;
	size_t old_capacity = space->capacity;

	space->capacity = old_capacity ? old_capacity * 2 : FIRST_CAPACITY;
	space->runs = memory_zeroed(space->capacity, sizeof(*space->runs));
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].pages)
			*slot_for(space, old[i].owner, old[i].number) = old[i];
}

static struct page_space *space_of(struct page_set *set, const struct task *task)
{
	struct page_space *space = map_get_pointer(&set->spaces, task->image);

	if (!space) {
		space = NEW(struct page_space);
		map_set_pointer(&set->spaces, task->image, space);
		map_set(&set->images, (uint32_t)task->pid, task->image + UINT64_C(1));
	}
	return space;
}

static void turn_to(struct page_set *set, struct page_space *space)
{
	set->recent_space = space;
	memset(set->recent, 0, sizeof(set->recent));
}

struct page_run *page_set_run(struct page_set *set, const struct task *task, uint32_t owner,
			      uint64_t number)
{
	if (!set->recent_space || set->recent_image != task->image)
		turn_to(set, space_of(set, task));

	struct page_space *space = set->recent_space;

	if (space->count >= space->capacity / 4 * 3) {
		grow(space);
		turn_to(set, space);
	}

	struct page_run *run = slot_for(space, owner, number);

	space->count += !run->pages;
	run->number = number;
	run->owner = owner;
	set->recent_image = task->image;
	set->recent[(uint32_t)task->tid % RECENT_RUNS] = run;
	return run;
}

bool page_set_has(const struct page_set *set, const struct task *task, uint32_t owner,
		  uint64_t page)
{
	const struct page_space *space = map_get_pointer(&set->spaces, task->image);

	return space &&
	       slot_for(space, owner, page / PAGES_PER_RUN)->pages >> page % PAGES_PER_RUN & 1;
}

static void free_space(struct page_space *space)
{
	if (space)
		free(space->runs);
	free(space);
}

void page_set_notice(struct page_set *set, const struct catalog *catalog,
		     const struct notice *notice)
{
	if (notice->type != NOTICE_EXEC && !(notice->type == NOTICE_EXIT && notice->image_ends))
		return;

	/* An exec's notice names the new image, so the one that ended is found by its process. */
	const struct task *task = catalog_task(catalog, notice->task);
	uint64_t ended = map_get(&set->images, (uint32_t)task->pid);

	if (!ended || (notice->type == NOTICE_EXEC && ended - 1 == task->image))
		return;
	free_space(map_get_pointer(&set->spaces, ended - 1));
	map_remove(&set->spaces, ended - 1);
	map_remove(&set->images, (uint32_t)task->pid);
	turn_to(set, NULL);
}

void page_set_free(struct page_set *set)
{
	MAP_EACH(entry, &set->spaces)
		free_space(entry->pointer);
	map_free(&set->spaces);
	map_free(&set->images);
	*set = (struct page_set){ 0 };
}
