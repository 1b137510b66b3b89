#include "classify/unseen_moves.h"

enum { PAGES_PER_WORD = 64 };

void unseen_moves_free(struct unseen_moves *moves)
{
	map_free(&moves->since_move);
}

static bool is_unannounced(const struct mapping *mapping)
{
	return mapping->type == REGION_UNKNOWN || mapping->flags & MAPPING_UNANNOUNCED;
}

static void count_memory(struct unseen_moves *moves, const struct trace *trace,
			 const struct fault *faults, size_t count)
{
	struct range span = moves->faulted_bytes ? moves->span : (struct range){ UINT64_MAX, 0 };

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		span.start = MIN(span.start, fault->address);
		span.end = MAX(span.end, fault->address);
	}
	moves->span = span;
	moves->faulted_bytes += count * trace_page_size(trace);
}

bool unseen_moves_note(struct unseen_moves *moves, const struct trace *trace,
		       const struct fault *faults, size_t count)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, faults->mapping);

	if ((mapping->type != REGION_ANON && mapping->type != REGION_UNKNOWN) ||
	    faults->type == FAULT_UNFINISHED || faults->type == FAULT_MAJOR ||
	    faults->evidence & EVIDENCE_PRESENT)
		return false;
	/* An entry alone may lack its mapping because a stack is about to grow. */
	if (mapping->type == REGION_ANON || faults->type == FAULT_MINOR)
		count_memory(moves, trace, faults, count);
	moves->has_mappings |= mapping->type == REGION_ANON;
	if (moves->has_mappings && is_unannounced(mapping)) {
		moves->has_moved = true;
		map_free(&moves->since_move);
	}
	return moves->has_moved;
}

bool unseen_moves_add(struct unseen_moves *moves, const struct mapping *mapping, uint64_t page)
{
	if (is_unannounced(mapping))
		return true;

	uint64_t pages = map_get(&moves->since_move, page / PAGES_PER_WORD);
	uint64_t bit = UINT64_C(1) << page % PAGES_PER_WORD;

	if (!(pages & bit))
		map_set(&moves->since_move, page / PAGES_PER_WORD, pages | bit);
	return !(pages & bit);
}

/* The kernel packs mappings together, so memory that was moved and kept fits in their span. */
enum recurrence unseen_moves_judge(const struct unseen_moves *moves)
{
	return moves->faulted_bytes / 3 > (moves->span.end - moves->span.start) / 2
		       ? RECURRENCE_LIKELY
		       : RECURRENCE_DOUBTFUL;
}
