/* What the files behind names.h share. */
#pragma once

#include "symbol/hints.h"
#include "symbol/jit/generated.h"
#include "symbol/kernel/names.h"

struct named_site {
	struct code_name name;
	struct source_lines source;
	uint64_t faults;
	uint64_t called_faults; /* Those elsewhere, of which it is the caller. */
	uint64_t checked_ns; /* These two are for generated code. */
	site_id successor;
	bool was_asked;
	bool is_final; /* A JIT may yet write a name that it hasn't so far. */
	bool has_source;
	bool is_inherited; /* Its name is from the list of its process's parent. */
	bool is_described; /* By DWARF, though that gives it no line. */
};

struct names {
	struct trace *trace;
	struct finder finder;
	struct kernel kernel;
	SIDE_TABLE(struct binary *) binaries; /* By object. */
	struct generated *generated; /* NULL until there is such code. */
	bool accepts_late_names; /* Of that. */
	SIDE_TABLE(struct named_site) sites;
	SIDE_TABLE(uint64_t) stack_faults; /* By stack, until their callers are counted. */
	uint64_t mapped_ns; /* Of the mapping last settled, since 1970. */
	int symfs_errno;
	uint64_t uses; /* Of binaries, to tell which were used last. */
	struct holder holder;
	struct hint_totals totals; /* Of the sites and objects that were retired. */
	struct map unused_variants; /* By a forgotten file's hash: the first that it hasn't had. */
	uint32_t least_variant; /* The same, for the files that this has dropped in turn. */
};

typedef VECTOR(struct shortfall) shortfall_list;

static inline struct named_site *named_site(struct names *names, site_id site)
{
	return SIDE_AT(&names->sites, &names->finder.catalog->sites, site);
}

static inline struct binary **binary_slot(struct names *names, object_id object)
{
	return SIDE_AT(&names->binaries, &names->finder.catalog->objects, object);
}

static inline uint64_t mapped_ns(const struct names *names)
{
	return names->mapped_ns ?: clock_ns(CLOCK_REALTIME);
}

struct binary *names_binary(struct names *names, object_id object);
/* One for each object that was asked about. Gives the faults of the sites that aren't retired. */
uint64_t names_list_shortfalls(struct names *names, shortfall_list *shortfalls);

/* retention.c */
void names_keep(struct holder *holder, struct trace *trace);
void names_forget(struct holder *holder, struct trace *trace);
