/* Queues stack samples for the reading thread, keeping only the bytes that the kernel filled. */
#pragma once

#include "linux/perf_record.h"
#include "live/session/rings.h"

struct stack_queue;

/* The samples must hold an id, ip, thread, time, address, call chain, registers and stack. */
struct stack_queue *stack_queue_create(size_t cpus, uint64_t register_mask);
void stack_queue_destroy(struct stack_queue *queue);

/* For the draining thread. Drops what doesn't fit, and gives how many samples there were. */
size_t stack_queue_add(struct stack_queue *queue, size_t cpu_index, const struct ring_span *span);
/* From 0 to 100. */
unsigned stack_queue_percent_full(struct stack_queue *queue);

/* For the reading thread. The record is valid until the next peek at that CPU. */
bool stack_queue_peek(struct stack_queue *queue, size_t cpu_index, struct perf_record *record);
void stack_queue_pop(struct stack_queue *queue, size_t cpu_index);
