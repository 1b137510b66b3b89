/* Joins one thread's fault entries to their completions. Events must arrive in time order. */
#pragma once

#include "assemble/reorder_buffer.h"
#include "trace/event.h"

/* All zeros is a thread outside any fault. */
struct pair {
	struct fault fault;
	reorder_slot place; /* NO_SLOT unless a fault is open. */
	uint64_t entry_physical;
	uint64_t asleep_since_ns; /* 0 while the thread can run. */
	bool was_present;
	uint8_t entry_sampled;
};

/* The fault as far as one event tells it, with no ids resolved yet. */
void fault_from_event(const struct event *event, struct fault *fault);

/* Starts a pair from `pair->fault`. `sees_sleep` is whether context switches are being recorded. */
void pair_begin(struct pair *pair, const struct event *entry, bool sees_sleep);
void pair_switch(struct pair *pair, const struct event *event);
bool pair_matches(const struct pair *pair, const struct event *completion, uint64_t page_size);
/* Gives `pair->fault` its type, its times, and what the two ends prove together. */
void pair_complete(struct pair *pair, const struct event *completion);
/* Closes it with no completion, as `type`. */
void pair_abandon(struct pair *pair, enum fault_type type);
