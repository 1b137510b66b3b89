/* What the finding_*.c files share. Each watches the faults for one family of problems. */
#pragma once

#include "findings/fault_sums.h"
#include "findings/findings.h"
#include "trace/page_set.h"

enum allocator {
	ALLOCATOR_NONE,
	ALLOCATOR_GLIBC,
	ALLOCATOR_JEMALLOC,
	ALLOCATOR_TCMALLOC,
	ALLOCATOR_MIMALLOC,
	ALLOCATORS,
};

/* A process from its fork or exec to the next. */
struct image {
	uint32_t parent; /* The image that it was forked from, plus one; 0 once they have parted. */
	uint32_t children; /* That still share its pages. */
	uint32_t forks; /* That it took part in, on either side. */
	bool seen_start;
	bool ended;
	enum allocator replacement; /* The library that stands in for libc's malloc. */
};

struct detector {
	void (*watch)(struct detector *detector, const struct fault *faults, size_t count);
	void (*notice)(struct detector *detector, const struct notice *notice); /* May be NULL. */
	void (*conclude)(struct detector *detector);
	void (*destroy)(struct detector *detector);
	struct findings *findings;
	struct trace *trace;
};

struct detector *churn_detector_create(void);
struct detector *copy_detector_create(void);
struct detector *wait_detector_create(void);
struct detector *huge_page_detector_create(void);

const struct image *findings_image(struct findings *findings, uint32_t number);
/* A saved trace's path, or NULL. */
const char *findings_input(const struct findings *findings);
/* Whether this is enough of the faults, or of the run, to be worth anyone's time. */
bool findings_is_notable(const struct findings *findings, struct cost cost);
/* As a percentage of every fault that was watched. */
double findings_percent(const struct findings *findings, struct cost cost);
/* A new finding, for the caller to fill in. It is valid until the next. */
struct finding *findings_add(struct findings *findings, const char *id, struct cost cost,
			     const char *title);
/* The traced command, or a word to be replaced by it where none was launched. */
const char *findings_command(const struct findings *findings);
/* Makes the fix the traced command, run with the finding's `env`. */
void findings_fix_by_env(const struct findings *findings, struct finding *finding);

/* The allocator whose own code this is, going by its library or its function's name. */
enum allocator allocator_of_library(const char *name);
enum allocator allocator_of_code(struct trace *trace, site_id site);
bool is_cpython_code(struct trace *trace, site_id site);
/* Who gave pages up, by a releaser's stack. */
struct release_origin {
	bool is_known;
	bool is_trim; /* The program called malloc_trim. */
	enum allocator allocator; /* None where the program asked for it. */
	site_id inner; /* The code that made the call, */
	site_id outer; /* and the first beyond the allocator, or 0. */
};

struct release_origin release_origin_of(struct trace *trace, uint32_t release);
/* Whether glibc's malloc could be writing a chunk's header here, or that of a chunk which has a
 * mapping of its own. */
static inline bool malloc_header_address(uint64_t address)
{
	/* The size is the word before the memory, which is aligned to two words or more. */
	return address % 16 == 8 || (address <= UINT32_MAX && address % 8 == 4);
}

static inline bool malloc_mapped_header_address(const struct trace *trace, uint64_t address)
{
	return (address & (trace_page_size(trace) - 1)) < 16;
}

/* A thread's arena starts at a multiple of this, on 32-bit and on 64-bit systems. */
static inline bool malloc_arena_mapping(const struct mapping *mapping)
{
	return mapping->type == REGION_ANON && mapping->start % MIB == 0;
}

/* Whether this code is glibc's malloc. `if_unsure` is the answer for nameless code in libc. */
bool findings_is_malloc(const struct findings *findings, site_id site, bool if_unsure);
