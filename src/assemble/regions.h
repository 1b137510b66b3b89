/* Reads the kernel's words for a mapping. */
#pragma once

#include "trace/event.h"

/* Whether the path names a file that the program chose, not one that backs anonymous memory. */
bool region_path_is_file(const char *path);
/* Whether the path is a name that the program gave to anonymous memory. */
bool region_path_is_label(const char *path);
/* `live_pid` is the process whose files the path is among, or NO_PID for a saved input. */
struct mapping region_from_event(struct catalog *catalog, const struct map_event *event,
				 int32_t live_pid);

/* Private memory without a file, which may yet turn out to be a .bss or a thread's stack. */
static inline bool region_is_anonymous(const struct mapping *mapping)
{
	return mapping->type == REGION_ANON || mapping->type == REGION_HEAP;
}
