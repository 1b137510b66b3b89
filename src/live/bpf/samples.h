/* Reads the stacks that follow records in the programs' rings. */
#pragma once

#include "base/map.h"
#include "live/bpf/programs/shared.h"
#include "trace/event.h"

struct bpf_samples {
	const struct program_settings *settings;
	uint32_t whole_bytes; /* How much of the stack each sample holds; 0 for what changed. */
	struct map tops; /* By CPU. */
	struct stack_sample sample;
};

void bpf_samples_free(struct bpf_samples *samples);
/* The next record in its ring. */
struct fault_record *bpf_samples_after(const struct bpf_samples *samples,
				       struct fault_record *record);
/* Each of a CPU's records must be given to one of these two, in order. Twice does no harm. */
void bpf_samples_follow(struct bpf_samples *samples, const struct fault_record *record);
/* Valid until the next call of either. */
struct callchain bpf_samples_read(struct bpf_samples *samples, const struct fault_record *record);
