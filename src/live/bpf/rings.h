/* Drains the BPF rings into a bounded queue, and notes open faults so that none blocks it. */
#pragma once

#include "live/bpf/probes.h"

/* All that one CPU's ring held, in the order in which the faults ended. */
struct bpf_chunk {
	struct fault_record *cells;
	size_t count;
	int32_t cpu;
	uint64_t lost; /* Since the chunk before. */
};

/* Every fault that began by `watermark_ns` is in this pass or an earlier one, open or whole. */
struct bpf_pass {
	struct bpf_pass *next;
	uint64_t watermark_ns;
	uint64_t taken_ns;
	VECTOR(struct fault_record) open;
	VECTOR(struct bpf_chunk) chunks;
};

struct bpf_rings {
	struct bpf_probes *probes;
	uint64_t *lost; /* So far, on each CPU in turn. */
	uint64_t next_burial_ns;
	size_t held_bytes; /* In chunks that haven't been freed. Atomic. */
	pthread_mutex_t lock; /* For the queue. */
	struct bpf_pass *first;
	struct bpf_pass **last;
};

/* Starts draining. Free them only once perf's rings are closed. */
void bpf_rings_init(struct bpf_rings *rings, struct bpf_probes *probes);
void bpf_rings_free(struct bpf_rings *rings);
/* The oldest pass, or NULL. */
struct bpf_pass *bpf_rings_take(struct bpf_rings *rings);
/* Frees the chunks too, but for those whose cells have been taken. */
void bpf_rings_free_pass(struct bpf_rings *rings, struct bpf_pass *pass);
void bpf_rings_free_chunk(struct bpf_rings *rings, struct bpf_chunk *chunk);
