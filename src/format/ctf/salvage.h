/*
 * libbabeltrace2 refuses a whole trace if one packet is damaged, as the last is when a board loses
 * power. This gives it a temporary copy with only what comes before the damage in each stream.
 */
#pragma once

#include "format/ctf/find.h"
#include "trace/gaps.h"

/* All zeros is none. */
struct ctf_salvage {
	VECTOR(struct temporary *) made; /* Files and folders, in the order of their making. */
	path_list folders; /* The copies of the traces. */
};

/* Checks packets of a layout that it knows, since some wrong sizes make the library abort. */
bool ctf_needs_salvage(const char *metadata, const path_list *folders);
/* Warns of each stream that it shortens. False if none needed that, or no copy could be made. */
bool ctf_salvage(struct ctf_salvage *salvage, const path_list *folders, struct gaps *gaps);
void ctf_salvage_remove(struct ctf_salvage *salvage);
