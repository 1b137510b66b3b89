#include "cmd/check/exited_counts.h"

void estate_init(struct estate *estate, struct legacy *owner, bool begins_empty)
{
	*estate = (struct estate){ .owner = owner, .began_empty = begins_empty };
	VECTOR_PUSH(&estate->levels, (struct estate_level){ 0 });
}

void estate_free(struct estate *estate)
{
	MAP_EACH(entry, &estate->gaps)
		free(entry->pointer);
	map_free(&estate->gaps);
	VECTOR_FREE(&estate->levels);
	VECTOR_FREE(&estate->legacies);
}

void estate_note(struct estate *estate, const struct counter_reading *reading)
{
	struct estate_level *last = &estate->levels.items[estate->levels.count - 1];

	if (memcmp(&last->counts, &reading->counts, sizeof(last->counts)) != 0) {
		VECTOR_PUSH(&estate->levels,
			    (struct estate_level){ reading->ended_ns, reading->began_ns,
						   reading->counts });
		return;
	}
	last->last_began_ns = reading->began_ns;
	estate->began_empty |= estate->levels.count == 1;
}

void estate_add(struct estate *estate, struct legacy *legacy)
{
	legacy->estate = estate;
	VECTOR_PUSH(&estate->legacies, legacy);
}

static void place(const struct estate *estate, struct legacy *legacy)
{
	const struct estate_level *levels = estate->levels.items;
	size_t low = 0;

	for (size_t high = estate->levels.count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		if (levels[middle].first_ended_ns <= legacy->absent_until_ns)
			low = middle;
		else
			high = middle;
	}
	legacy->before = low;
	while (low < estate->levels.count && levels[low].last_began_ns < legacy->present_from_ns)
		low++;
	legacy->after = low;
}

/*
 * Whether the sum can be taken to include it. One that may have strayed can be only if it is alone,
 * for then its absence shows as a sum that grew too little.
 */
static bool is_accounted(const struct legacy *legacy, const struct estate_gap *gap)
{
	return !legacy->may_have_strayed || gap->suspects == 1;
}

static struct estate_gap *gap_between(struct estate *estate, size_t before, size_t after)
{
	uint64_t key = (uint64_t)before << 32 | after;
	struct estate_gap *gap = map_get_pointer(&estate->gaps, key);

	if (gap)
		return gap;
	gap = NEW(struct estate_gap);
	map_set_pointer(&estate->gaps, key, gap);
	VECTOR_EACH(legacy, &estate->legacies)
		gap->suspects += (*legacy)->before < after && (*legacy)->after > before;
	gap->known = estate->levels.items[before].counts;
	VECTOR_EACH(each, &estate->legacies) {
		const struct legacy *legacy = *each;

		if (legacy->before < before || legacy->after > after || !is_accounted(legacy, gap))
			continue;
		for (size_t kind = 0; kind < COUNT_KINDS; kind++)
			gap->known.of[kind] += legacy->known.of[kind];
	}
	return gap;
}

void estate_settle(struct estate *estate)
{
	size_t end = estate->levels.count;

	estate->open_level = end - 1;
	VECTOR_EACH(legacy, &estate->legacies) {
		place(estate, *legacy);
		if ((*legacy)->after == end)
			estate->open_level = MIN(estate->open_level, (*legacy)->before);
	}

	const struct estate_gap *open = gap_between(estate, estate->open_level, end);

	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		estate->owner->known.of[kind] += open->known.of[kind];
}

struct estate_gap *legacy_gap(const struct legacy *thread)
{
	const struct legacy *legacy = thread;
	struct estate *estate;

	/* With no reading after it, what it left passed on with its process, and so on up. */
	for (; (estate = legacy->estate) && legacy->after == estate->levels.count;
	     legacy = estate->owner)
		if (!is_accounted(legacy, gap_between(estate, estate->open_level, legacy->after)))
			return NULL;
	if (!estate)
		return NULL;

	struct estate_gap *gap = gap_between(estate, legacy->before, legacy->after);
	const struct counts *total = &estate->levels.items[legacy->after].counts;

	if (!is_accounted(legacy, gap))
		return NULL;
	/* Less than is known to have gone in: its parent ignores SIGCHLD, or didn't wait. */
	for (size_t kind = 0; kind < COUNT_KINDS; kind++)
		if (__builtin_sub_overflow(total->of[kind], gap->known.of[kind],
					   &gap->unknown.of[kind]))
			return NULL;
	gap->is_exact =
		legacy == thread && gap->suspects == 1 && (legacy->before || estate->began_empty);
	return gap;
}
