/* What generated.c and shortfalls.c share. */
#pragma once

#include "symbol/jit/process.h"
#include "symbol/names_state.h"

/* What a further object stands for. With a number, this is the generation in its identity. */
enum phase {
	PHASE_ANY, /* Whatever is listed at the address, if that is one function. */
	PHASE_REUSED, /* The map has listed another function there since. */
	PHASE_DUMPED, /* The dump's nth code there. */
	PHASE_UNDUMPED, /* The dump has nothing there at the time. */
	PHASE_AWAITED, /* The dump had yet to tell. The number changes as it grows. */
};

enum { PHASE_SHIFT = 32, PHASE_MASK = 0xff };

/* In a generation: the process has changed the page since its fork, */
#define CHANGED (UINT64_C(1) << 40)
/* and lists nothing there, so that its parent's names may be of code that is gone. */
#define SPOILT (UINT64_C(1) << 41)

struct span {
	uint64_t first_ns;
	uint64_t last_ns;
};

struct generated_site {
	struct span span; /* In PHASE_AWAITED: that of its faults. */
	uint64_t called; /* The faults in the native code that it called, while it had no name. */
	uint64_t disputed_ns; /* When a child and its parent were found to name it differently. */
	struct jit_reason recorded;
};

struct generated {
	SIDE_TABLE(struct jit_process *) processes; /* By object. */
	SIDE_TABLE(struct generated_site) sites;
	uint64_t now_ns;
	bool expects_late_names;
	struct jit_shortfalls shortfalls;
};

struct jit_process *generated_process(struct names *names, object_id object);
struct generated_site *generated_state(struct names *names, site_id site);
/* By the lists as they were last read. */
struct jit_code generated_find(struct names *names, site_id site);

static inline const struct site *site_of(const struct names *names, site_id site)
{
	return catalog_site(names->finder.catalog, site);
}

static inline uint64_t address_of(const struct site *site)
{
	return site->offset - site->is_return;
}

static inline uint64_t generation_of(const struct names *names, object_id object)
{
	return catalog_object(names->finder.catalog, object)->identity.generation;
}

static inline enum phase phase_of(const struct names *names, object_id object)
{
	return generation_of(names, object) >> PHASE_SHIFT & PHASE_MASK;
}
