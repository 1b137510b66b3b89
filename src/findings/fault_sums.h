/* For findings: sums of suspect faults, and the names that account for most of them. */
#pragma once

#include "base/buffer.h"
#include "trace/trace.h"

struct cost {
	uint64_t faults;
	uint64_t stall_ns;
};

static inline struct cost cost_of(const struct fault *fault)
{
	return (struct cost){ fault->weight, fault_stall_ns(fault) };
}

static inline void cost_add(struct cost *sum, struct cost more)
{
	sum->faults += more.faults;
	sum->stall_ns += more.stall_ns;
}

/* The faults of one thread, from one place in the code, on one mapping. */
struct blame {
	task_id task;
	mapping_id mapping;
	site_id site;
	uint32_t variety; /* The rest of the key: whatever the finding tells apart. */

	uint32_t id;
	struct cost cost;
	uint64_t lowest; /* Addresses. */
	uint64_t highest;
	uint64_t pages; /* These two are the finding's to count. */
	uint64_t marked;
};

struct blames {
	struct table table;
	struct blame *recent;
};

void blames_init(struct blames *blames);
void blames_free(struct blames *blames);

static inline struct blame *blames_add(struct blames *blames, const struct fault *fault,
				       uint32_t variety)
{
	struct blame *blame = blames->recent;

	if (!blame || blame->task != fault->task || blame->mapping != fault->mapping ||
	    blame->site != fault->site || blame->variety != variety) {
		const uint32_t key[] = { fault->task, fault->mapping, fault->site, variety };
		uint32_t id = table_intern(&blames->table, key);

		blame = blames->recent = table_at(&blames->table, id);
		blame->id = id;
	}
	blame->lowest = blame->cost.faults ? MIN(blame->lowest, fault->address) : fault->address;
	blame->highest = MAX(blame->highest, fault->address);
	cost_add(&blame->cost, cost_of(fault));
	return blame;
}

/* NULL past the last. */
static inline const struct blame *blames_next(const struct blames *blames,
					      const struct blame *after)
{
	uint32_t id = after ? after->id + 1 : 1;

	return id < blames->table.count ? table_at(&blames->table, id) : NULL;
}

#define BLAMES_EACH(item, blames)                                            \
	for (const struct blame *(item) = blames_next(blames, NULL); (item); \
	     (item) = blames_next(blames, item))

/* Amounts by name. All zeros is empty. */
struct shares {
	struct strings names;
	struct map amounts;
	uint64_t total;
};

#define AUTO_SHARES CLEANUP(shares_free) struct shares

void shares_free(struct shares *shares);
/* Takes `name`, which may be NULL for an amount that has none. */
void shares_add(struct shares *shares, char *name, uint64_t amount);
/* Appends `lead` and then "a (80%) and b (15%)", or just "a"; or nothing if there is no name. */
void shares_describe(const struct shares *shares, const char *lead, struct buffer *out);

/* Each gives a name that the caller frees, or NULL. */
char *name_of_code(struct trace *trace, site_id site);
char *name_of_region(const struct trace *trace, mapping_id mapping);
char *name_of_process(const struct trace *trace, task_id task);
