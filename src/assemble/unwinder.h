/* Turns what was sampled of a stack into addresses that can be trusted, in one address space. */
#pragma once

#include "assemble/tasks.h"
#include "symbol/unwind/walk.h"
#include "trace/event.h"
#include "trace/trace.h"

struct unwinder;

struct unwinder *unwinder_create(struct trace *trace);
void unwinder_destroy(struct unwinder *unwinder);
/* Unwinds `sample`, else cuts a live chain where it leaves the code. Valid until the next call. */
const struct callchain *unwinder_run(struct unwinder *unwinder, struct process *process,
				     const struct callchain *sampled);

/* For a walk that the request's visitor follows. The first is false if none can begin. */
bool unwinder_prepare(const struct unwinder *unwinder, struct process *process,
		      const struct stack_sample *sample, struct unwind_request *request);
void unwinder_visit(struct unwinder *unwinder, struct unwind_request *request, size_t limit);
/* How code of the machine's own word size leaves that site, or NULL. */
const struct unwind_rule *unwinder_rule_at(struct unwinder *unwinder, const struct site *site);
/*
 * Where a function with no table, which was interrupted at `site`, will return to; or 0. That is
 * known only for memset and its kin, which call nothing and keep no frame.
 */
uint64_t unwinder_leaf_return(struct unwinder *unwinder, struct process *process,
			      const struct unwind_state *state, site_id site);
/* How the instruction at an entry used the address, if its file settles that. */
enum fault_access unwinder_access(struct unwinder *unwinder, struct process *process,
				  const struct fault_event *entry);
