/* Finds what an address meant in a process at this point of the input. */
#pragma once

#include "assemble/system_probe.h"
#include "assemble/tasks.h"
#include "assemble/unwinder.h"
#include "trace/trace.h"

enum { PLACER_RECENT_SITES = 256 };

struct placer {
	struct trace *trace;
	struct system_probe *probe; /* NULL for a file. */
	object_id kernel;
	struct unwinder *unwinder; /* Made for the first stack. */
	site_id recent_sites[PLACER_RECENT_SITES];
};

void placer_init(struct placer *placer, struct trace *trace, struct system_probe *probe);

/* 0 where nothing is known to be mapped. */
mapping_id placer_data(struct placer *placer, struct process *process, uint64_t address);
site_id placer_code(struct placer *placer, struct process *process, uint64_t ip,
		    enum fault_mode mode, bool is_return);
stack_id placer_stack(struct placer *placer, struct process *process,
		      const struct callchain *chain);
