/* The closing remarks: why names are missing, and what would bring them. */
#pragma once

#include "symbol/binary.h"

/* One object, and how many faults were shown without a function of its. */
struct shortfall {
	object_id object;
	struct binary *binary;
	uint64_t faults;
	uint64_t lineless_faults; /* Those with a function, in code that no DWARF describes. */
	bool lacks_source; /* There is no list of kernel symbols. */
};

struct hint_totals {
	uint64_t faults; /* What the shortfalls' faults are a part of. */
	size_t forgotten[VERDICTS]; /* Objects that would have been listed. */
};

/* Says at once what is wrong with an object's DWARF. `path` is another file's, or NULL. */
void hints_explain_dwarf(struct finder *finder, const struct binary *binary, const char *path);
/* These two sort `shortfalls`. The second keeps the few objects that the first may yet name. */
void hints_give(struct finder *finder, struct shortfall *shortfalls, size_t count,
		const struct hint_totals *totals);
void hints_keep(struct trace *trace, struct shortfall *shortfalls, size_t count);
/* Counts an object that is about to be retired. */
void hints_forget(struct hint_totals *totals, const struct shortfall *shortfall);
/* How many unnamed faults are worth a remark. */
uint64_t hints_fewest_faults(uint64_t all_faults);
