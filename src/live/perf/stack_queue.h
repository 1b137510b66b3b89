/*
 * Queues stack samples for the reading thread, keeping only the bytes that the kernel filled.
 * They have events and rings of their own, so however many are dropped, no fault is.
 *
 * Since Linux 6.3, events on one counter share a sample: the later ones keep the first one's id,
 * and the size of whatever it held. So these events are pinned, which makes them the later ones,
 * their ids are never read, and a fault event may sample no registers but the same ones.
 */
#pragma once

#include "linux/perf_record.h"
#include "live/session/event_set.h"

struct stack_queue;

/* An event for these rings. Add the registers and the copy to it, with or without a call chain. */
struct event_spec stack_queue_spec(const struct event_set *events, uint64_t config);

/* For the samples of events like `spec`, which must outlast it. */
struct stack_queue *stack_queue_create(const id_list *cpus, const struct event_spec *spec,
				       size_t most_bytes);
void stack_queue_destroy(struct stack_queue *queue);

/* For the draining thread. Drops what doesn't fit, and gives how many samples there were. */
size_t stack_queue_add(struct stack_queue *queue, size_t cpu_index, const struct ring_span *span);
/* From 0 to 100. */
unsigned stack_queue_percent_full(struct stack_queue *queue);

/*
 * For the reading thread: the stack that was taken with a fault event's sample, valid until the
 * next call. Its `sample` is NULL if there is none. That event's spec must set wants_next.
 */
struct callchain stack_queue_find(struct stack_queue *queue, const struct perf_sample *fault);
