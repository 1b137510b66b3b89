/* Brings into a trace's totals the faults that the programs count, or miss, and don't deliver. */
#pragma once

#include "live/bpf/probes.h"

struct bpf_tally {
	struct bpf_probes *probes;
	struct fault_counts unlisted; /* Added so far. */
	uint64_t next_reading_ns; /* Of the events' own counters; 0 while tracing is off. */
	uint64_t unfinished_before; /* Or UNMEASURED. */
	uint64_t unfinished;
};

/* After the probes'. */
void bpf_tally_activate(struct bpf_tally *tally, bool on);
/* Gives the faults newly found to have run no program, for the caller to announce as lost. */
uint64_t bpf_tally_advance(struct bpf_tally *tally, uint64_t now_ns);
/* Once the events are off. */
void bpf_tally_finish(struct bpf_tally *tally);
