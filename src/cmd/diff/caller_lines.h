/* The line to show for a row by caller. It is no part of the row's name, since lines shift. */
#pragma once

#include "query/grouping.h"

struct row_lines {
	string_id busiest;
	uint64_t faults; /* Of that line. */
	uint32_t count;
};

struct caller_lines {
	struct sink sink; /* Feeds `grouping` too. Destroying it does nothing. */
	struct grouping *grouping; /* By caller, function and object. */
	struct map faults; /* By row and line. */
	VECTOR(struct row_lines) rows;
	bool has_callers;
	bool has_stacks; /* Without them, only faults in the user's own code have a caller. */
};

void caller_lines_init(struct caller_lines *lines, struct trace *trace);
void caller_lines_free(struct caller_lines *lines);
/* Whether the same work would be put down to the same callers in both. */
bool caller_lines_agree(const struct caller_lines *old, const struct caller_lines *new);
/* "app.c:12", "app.c:12 and 2 more" or "". The caller frees it. */
char *caller_lines_text(const struct caller_lines *lines, const struct group_row *row);
