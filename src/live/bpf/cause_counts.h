/* Finds the causes of the slow faults among those that were added up in the kernel. */
#pragma once

#include "assemble/ledger.h"
#include "live/bpf/probes.h"

/* Takes a slow or throttled fault. Unless it `is_timed`, the kernel's sums lack its stall. */
typedef void slow_fault_taker(void *context, const struct fault_record *fault, enum cause cause,
			      uint64_t stall_ns, bool is_timed);

struct cause_counts {
	struct trace *trace;
	struct places places;
	wait_causes causes;
	struct map threads; /* By the machine's own number. */
	uint64_t lost_until_ns;
	slow_fault_taker *take;
	void *context;
};

/* Set `take` and `context` first. */
void cause_counts_add(struct cause_counts *counts, const struct bpf_probes *probes,
		      struct session *session);
/* Hands over the faults whose threads are back in their own code, or at UINT64_MAX all. */
void cause_counts_settle(struct cause_counts *counts, uint64_t now_ns);
void cause_counts_free(struct cause_counts *counts);
