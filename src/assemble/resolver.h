/* Finds what an address meant in a process at this point of the input. */
#pragma once

#include "assemble/system_probe.h"
#include "assemble/tasks.h"
#include "assemble/unwinder.h"
#include "trace/trace.h"

enum { RESOLVER_RECENT_SITES = 256 };

struct resolver {
	struct trace *trace;
	struct system_probe *probe; /* NULL for a file. */
	object_id kernel;
	struct unwinder *unwinder; /* Made for the first stack. */
	struct short_stacks *short_stacks; /* Made for the first caller. */
	SIDE_TABLE(int32_t) stack_users; /* By stack: the pid that had it last, or 0. */
	site_id recent_sites[RESOLVER_RECENT_SITES];
};

void resolver_init(struct resolver *resolver, struct trace *trace, struct system_probe *probe);

/* 0 where nothing is known to be mapped. */
mapping_id resolve_data(struct resolver *resolver, struct process *process, uint64_t address);
site_id resolver_add_site(struct resolver *resolver, const struct site *site);
site_id resolve_code(struct resolver *resolver, struct process *process, uint64_t ip,
		     enum fault_mode mode, bool is_return);
stack_id resolve_stack(struct resolver *resolver, struct process *process,
		       const struct callchain *chain);
/* A stack is kept for as long as the process that had it last. */
void resolver_note_user(struct resolver *resolver, const struct process *process, stack_id stack);
