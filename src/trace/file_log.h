/* What was found out about a launched command's files when its trace ended. */
#pragma once

#include "trace/catalog.h"

struct file_state {
	uint64_t size;
	uint64_t modified_ns; /* Since 1970. */
	object_id object;
	uint32_t reads_are_known; /* It was evicted first, so the log has every read of it. */
};

/* Bytes of a file that came into the page cache during the trace. */
struct disk_read {
	uint64_t start;
	uint64_t end;
	object_id object;
};

struct file_log {
	VECTOR(struct file_state) states;
	VECTOR(struct disk_read) reads;
};

static inline void file_log_free(struct file_log *log)
{
	VECTOR_FREE(&log->states);
	VECTOR_FREE(&log->reads);
}
