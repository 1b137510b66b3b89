/* Concludes from a fault's evidence. Where that falls short the answer is vaguer, never a guess. */
#pragma once

#include "trace/architecture.h"

/* What earlier faults and notices say about the page. */
struct page_past {
	bool untouched; /* Nothing can have mapped it since the process began. */
	bool near_swap; /* Swap's read-ahead may have brought it in with a neighbour. */
	bool kept; /* The process has used it, and is known not to have given it up. */
	bool slept_for_other; /* This fault slept, but not for the page. */
};

/* Sets the conclusions' `kind` and `access`. */
void kinds_classify(const struct trace *trace, const struct page_past *past, struct fault *fault);

/* Whether two faults of one run, with the same past, must be classified alike. */
static inline bool kinds_agree(const struct fault *a, const struct fault *b)
{
	return a->blocked_ns == b->blocked_ns && a->address - a->ip >= LONGEST_INSTRUCTION &&
	       b->address - b->ip >= LONGEST_INSTRUCTION;
}

/* A few words for each, for a newcomer. */
extern const char *const kind_meanings[KINDS];
