/* Several of a file's events may tell of one fault. This chooses among them, so it counts once. */
#pragma once

#include "format/perf_data/header.h"

struct perf_data_role {
	enum event_type in_mode[MODES]; /* What its samples become; EVENT_NONE drops them. */
	enum fault_type type;
	bool is_fault;
};

struct perf_data_roles {
	VECTOR(struct perf_data_role) of_event;
	bool has_faults;
	bool pairs;
	bool misses_completions;
};

/* Also sets the trace's flags and period, and remarks on what the choice leaves out. */
void perf_data_choose_roles(const struct perf_data_header *header, struct perf_data_roles *roles);
/* Says what a file without faults does hold, and how to record them. The caller frees it. */
char *perf_data_explain_no_faults(const struct perf_data_header *header);

extern const char perf_data_record_advice[];
