/*
 * libbabeltrace2 refuses a whole trace if one packet is damaged, as the last is when a board loses
 * power. This gives it a temporary copy with only what comes before the damage in each stream.
 */
#pragma once

#include "format/ctf/copy.h"
#include "format/ctf/declarations.h"
#include "trace/gaps.h"

/* Checks packets of a layout that it knows, since some wrong sizes make the library abort. */
bool ctf_needs_salvage(const struct ctf_packet_layout *layout, const path_list *folders);
/* Warns of each stream that it shortens. False if none needed that, or no copy could be made. */
bool ctf_salvage(struct ctf_copy *copy, const struct ctf_packet_layout *layout,
		 const path_list *folders, struct gaps *gaps);
