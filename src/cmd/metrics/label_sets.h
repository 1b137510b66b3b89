/* Counts by cgroup and command, in a bounded number of Prometheus label sets. */
#pragma once

#include "base/buffer.h"
#include "trace/process_counts.h"

struct label_set {
	struct fault_counts counts;
	uint64_t cause_ns[CAUSES]; /* The stall of its slow faults. */
	bool has_grown; /* Since the last expiry. */
	uint64_t active_ns; /* When it was last found to have grown. */
};

/* Start with zeros and a `limit`. */
struct label_sets {
	size_t limit;
	struct strings labels; /* Each set's, as they are written between the braces. */
	VECTOR(struct label_set) sets; /* By the id of their labels, less one. */
	struct label_set other; /* Of whatever found no room. */
	struct fault_counts all;
	uint64_t expired;
	struct buffer text;
	/* Faults come in runs from one process. */
	struct buffer last_names;
	string_id last;
};

void label_sets_free(struct label_sets *sets);
void label_sets_add(struct label_sets *sets, const struct process_counts *process);
/* Drops the sets that have had no fault for `idle_ns`, to make room for others. */
void label_sets_expire(struct label_sets *sets, uint64_t now_ns, uint64_t idle_ns);
/* Appends name="value", with any bytes made printable. */
void label_append(struct buffer *out, const char *name, const char *value);
