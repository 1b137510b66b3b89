#include "trace/sample_log.h"

enum { RECENT_DETAILS = 512 };

void sample_log_free(struct sample_log *log)
{
	VECTOR_FREE(&log->events);
	free(log->recent);
}

struct record_detail *sample_log_add(struct sample_log *log, uint32_t *number)
{
	if (!log->recent)
		log->recent = memory_zeroed(RECENT_DETAILS, sizeof(*log->recent));
	*number = log->last = log->last % RECENT_DETAILS + 1;
	return &log->recent[*number - 1];
}
