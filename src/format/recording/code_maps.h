/*
 * Remembers the files that each process runs. Findings tell its allocator by them, so a part of a
 * run repeats those that were mapped before it began. A step is any count that only rises.
 */
#pragma once

#include "base/map.h"
#include "trace/trace.h"

struct mapped_code {
	mapping_id mapping;
	uint64_t step;
};

struct process_code {
	task_id task;
	uint64_t ended_step;
	VECTOR(struct mapped_code) files;
	struct process_code *next_ended;
};

struct code_maps {
	struct holder holder;
	struct catalog *catalog;
	struct map running; /* By pid. */
	struct process_code *first_ended;
	struct process_code *last_ended;
};

void code_maps_init(struct code_maps *maps, struct trace *trace);
void code_maps_notice(struct code_maps *maps, const struct notice *notice, uint64_t step);
/* Drops the processes that ended before `step`. */
void code_maps_forget(struct code_maps *maps, uint64_t step);
/* Gives a NOTICE_MAP, with no time, for each file that was mapped before `step`. */
MUST_CHECK struct error *code_maps_repeat(const struct code_maps *maps, uint64_t step,
					  struct sink *sink);
void code_maps_free(struct code_maps *maps);
