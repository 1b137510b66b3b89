/* Attaches the programs that tell what befalls a thread in a fault, and reads their records. */
#pragma once

#include "live/bpf/probes.h"

/* It does nothing unless the probes' settings are `with_causes`. */
MUST_CHECK struct error *bpf_delays_attach(struct bpf_probes *probes);
/* Once those are sure to be used. Each sample is then one record. */
void bpf_delays_add_output(const struct bpf_probes *probes, sample_handler *on_sample,
			   void *context);

enum { EVENTS_PER_DELAY = 2 };

/* Gives how many events the record makes. They point into it. */
size_t bpf_delays_read(const struct perf_sample *sample, struct delay_record *record,
		       struct event events[EVENTS_PER_DELAY]);
