/* Finds what an address meant in a process at this point of the input. */
#pragma once

#include "model/tasks.h"
#include "model/trace.h"

enum { PLACER_RECENT_SITES = 256 };

struct placer {
	struct trace *trace;
	object_id kernel;
	site_id recent_sites[PLACER_RECENT_SITES];
};

void placer_init(struct placer *placer, struct trace *trace);

/* Applies a new mapping, and gives it as it was announced. */
struct mapping placer_map(struct placer *placer, struct process *process,
			  const struct map_event *event);
void placer_remap(struct process *process, const struct remap_event *event);

/* 0 where nothing is known to be mapped. */
mapping_id placer_data(struct placer *placer, struct thread *thread, uint64_t address);
site_id placer_code(struct placer *placer, struct process *process, uint64_t ip,
		    enum fault_mode mode, bool is_return);
stack_id placer_stack(struct placer *placer, struct process *process,
		      const struct callchain *chain);
