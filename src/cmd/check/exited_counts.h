/*
 * A thread's counters vanish with it, but the kernel adds them to its process's, and a process's to
 * those of the parent that waits for it. An estate is one such sum. Its growth across a departure,
 * less what the departed were known to have, bounds the faults that they took unseen at the last.
 */
#pragma once

#include "cmd/check/counters.h"

struct estate;

/* A thread or a process, as a part of an estate. */
struct legacy {
	struct estate *estate; /* NULL if its counts went nowhere that can be read. */
	uint64_t absent_until_ns; /* It joined the sum after this time, */
	uint64_t present_from_ns; /* and by this one. UINT64_MAX if it never did. */
	struct counts known; /* It had at least these. */
	bool may_have_strayed; /* Its parent may have ended without waiting for it. */
	/* Set by estate_settle: */
	size_t before; /* The levels of the estate that surround its arrival. */
	size_t after;
};

/* A stretch of time in which the sum read the same. */
struct estate_level {
	uint64_t first_ended_ns;
	uint64_t last_began_ns;
	struct counts counts;
};

struct estate {
	struct legacy *owner; /* The process, which takes the sum along when it goes. */
	VECTOR(struct estate_level) levels; /* The first is zero, from the beginning of time. */
	bool began_empty; /* So that first level is a fact, and not merely a lower bound. */
	VECTOR(struct legacy *) legacies;
	struct map gaps; /* What has been worked out, by the levels before and after. */
	size_t open_level; /* The last level from before every legacy that no level follows. */
};

/* What some legacies may have had beyond what is known of them, all together. */
struct estate_gap {
	struct counts known;
	struct counts unknown;
	size_t suspects; /* How many legacies may share in it. */
	bool is_exact; /* `unknown` is all one thread's, and not merely a bound. */
	bool is_charged; /* For the caller, who is to count it once. */
};

void estate_init(struct estate *estate, struct legacy *owner, bool begins_empty);
void estate_free(struct estate *estate);
void estate_note(struct estate *estate, const struct counter_reading *reading);
void estate_add(struct estate *estate, struct legacy *legacy);
/* Once its legacies are complete: adds the least that it can have held to its owner's `known`. */
void estate_settle(struct estate *estate);
/* Once every estate is settled. NULL where nothing bounds it. */
struct estate_gap *legacy_gap(const struct legacy *legacy);
