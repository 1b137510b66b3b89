/*
 * Each CPU's perf rings, and the thread that copies them into a bounded queue. When the queue is
 * full it leaves the rings to overflow, where the kernel counts the loss.
 */
#pragma once

#include "live/session/target.h"
#include "trace/trace.h"

/* A record is stamped a moment before it appears in its ring. */
#define STAMP_TO_RING_NS NS_PER_MS

/* Each kind has its own rings, so that none crowds another out. */
enum ring_kind { RING_FAULTS, RING_MAPPINGS, RING_STACKS, RING_CAUSES, RING_KINDS };

/* Where the top of each fault's stack goes. It takes three times the room of the fault. */
enum copies { COPIES_NONE, COPIES_WITH_FAULTS, COPIES_APART };

/* All that one ring held at one moment. The receiver frees it with rings_free_chunk. */
struct chunk {
	struct chunk *next;
	size_t cpu_index;
	enum ring_kind kind;
	bool was_full; /* Records may be missing between its last one and taken_ns. */
	uint64_t lost_faults; /* On this CPU since the start, if it was full; or UNMEASURED. */
	uint64_t taken_ns;
	size_t size;
	uint8_t records[];
};

/* The unread part of a ring, which may wrap. */
struct ring_span {
	const uint8_t *data;
	size_t ring_size;
	size_t start;
	size_t size;
};

/* Takes what RING_STACKS holds, in place of the queue. Called on the draining thread. */
struct stack_drain {
	void (*take)(struct stack_drain *drain, size_t cpu_index, const struct ring_span *span);
	void (*after_pass)(struct stack_drain *drain, unsigned queue_percent_full);
};

struct rings_options {
	const id_list *cpus;
	uint32_t features;
	uint32_t pages; /* For each ring of faults; 0 to choose. */
	int wake_fd; /* An eventfd, written after each pass over the rings. */
	/*
	 * Called on the draining thread. */
	uint64_t (*count_lost)(void *context, size_t cpu_index);
	void *context;
	bool unused; /* No event will write to those for faults or mappings. */
	bool with_causes;
	enum copies copies;
};

/* Called on the draining thread in each pass, with the time up to which that pass is complete.
 * Gives whether its buffers fill fast, as they can't wake that thread.
 */
typedef bool other_drain(void *context, uint64_t watermark_ns, bool last);

struct rings;

/* Maps the rings, smaller if the allowance of locked memory demands it, and starts draining. */
MUST_CHECK struct error *rings_open(const struct rings_options *options, struct trace *trace,
				    struct rings **rings);
void rings_close(struct rings *rings);

/* `size` is at most the ring's. */
void ring_span_copy(const struct ring_span *span, size_t offset, void *to, size_t size);
/* The drain must outlast the rings. */
void rings_drain_stacks(struct rings *rings, struct stack_drain *drain);
/* Adds buffers of another kind to each pass. The context must outlast the rings. */
void rings_also_drain(struct rings *rings, other_drain *other, void *context);
size_t rings_size(const struct rings *rings, enum ring_kind kind);
/* Whether the allowance of locked memory made them smaller than was wanted. */
bool rings_shrank(const struct rings *rings);
/* The event that others send their output to. */
int rings_fd(const struct rings *rings, size_t cpu_index, enum ring_kind kind);
/* The queue, oldest first. No record that is still to come was written before `watermark_ns`. */
struct chunk *rings_take(struct rings *rings, uint64_t *watermark_ns);
void rings_free_chunk(struct rings *rings, struct chunk *chunk);
/* Ends the thread, and queues what is left in the rings. */
void rings_stop(struct rings *rings);
