/* One process's faults by code and by region, from the moment that someone asks. */
#pragma once

#include "pipeline/pipeline.h"
#include "query/grouping.h"

struct process_focus {
	struct sink sink; /* Takes any process's faults, and keeps this one's. */
	int32_t pid;
	struct trace *trace;
	struct grouping *functions;
	struct grouping *callers; /* The same, by caller and line too. */
	struct grouping *regions;
	struct grouping *causes; /* Of its slow faults, with their holders. */
	uint64_t faults;
	bool has_callers;
	struct error *failure; /* Why there is nothing to show. */
	struct options options; /* These two are for a trace of its own. */
	struct pipeline pipeline;
};

/* The caller feeds the sink from `trace`. With NULL, it attaches to the process itself. */
struct process_focus *process_focus_open(int32_t pid, struct trace *trace);
void process_focus_close(struct process_focus *focus);
bool process_focus_has_ended(const struct process_focus *focus);
/* Call it on each tick. */
void process_focus_step(struct process_focus *focus);
