/*
 * mremap moves pages without giving them up, so a fault at their old address is on other memory.
 * Where the call isn't traced, a move shows only as a fault on memory that no record announced.
 */
#pragma once

#include "base/map.h"
#include "base/range.h"
#include "trace/trace.h"

/* For one address space. Start with zeros. */
struct unseen_moves {
	bool has_mappings; /* The input announces its anonymous memory. */
	bool has_moved;
	struct map
		since_move; /* A bit for each page that has faulted since the last move showed. */
	uint64_t faulted_bytes;
	struct range span; /* Of the addresses that those were at. */
};

void unseen_moves_free(struct unseen_moves *moves);
/* Notes a run of faults that are alike. Gives whether an unseen move could explain a repeat there.
 */
bool unseen_moves_note(struct unseen_moves *moves, const struct trace *trace,
		       const struct fault *faults, size_t count);
/* For each fault of such a run: whether a move has shown since its page last faulted. */
bool unseen_moves_add(struct unseen_moves *moves, const struct mapping *mapping, uint64_t page);
/* What a repeat is, if the page may have been moved away in between. */
enum recurrence unseen_moves_judge(const struct unseen_moves *moves);
