/*
 * The kernel functions that handled each fault. With NEED_PATHS, a source adds them to the trace's
 * `paths`, puts the number in the fault, and sets `are_given`.
 */
#pragma once

#include "base/string_pool.h"
#include "trace/sink.h"

#include <stdbool.h>

typedef uint32_t path_id;

enum { MAX_PATH_CALLS = 20000, MAX_PATH_DEPTH = 128 };

enum call_flags {
	CALL_INTERRUPT = 1 << 0, /* It and all below it interrupted the fault. */
	CALL_TRACEPOINT = 1 << 1, /* Not a function, but an event that fired in its caller. */
	CALL_TARGET = 1 << 2, /* Not a call, but an address that a branch or a return went to. */
};

struct kernel_call {
	uint64_t address; /* Shown where there is no name. */
	uint64_t duration_ns; /* Or UNMEASURED. */
	string_id function; /* Or 0. */
	uint16_t depth; /* 0 for a root, and at most one more than that of the call before. */
	uint16_t flags; /* enum call_flags */
};

/* Each call comes before those that it made. */
struct kernel_path {
	VECTOR(struct kernel_call) calls;
	bool is_cut; /* Calls are missing: records were lost, or it passed the limits above. */
};

struct kernel_paths {
	struct map by_id;
	path_id latest;
	bool are_given; /* A recording names the engine of its own input, but keeps no paths. */
	uint64_t tracepoint_cost_ns; /* Where paths come from tracepoints; it may be UNMEASURED. */
};

/* Gives the call's place until the next is added, or NULL if it passes a limit. */
struct kernel_call *kernel_path_add(struct kernel_path *path, const struct kernel_call *call);

/* Takes the path's calls, and leaves it empty. */
path_id kernel_paths_add(struct kernel_paths *paths, struct kernel_path *path);
/* NULL for id 0. */
const struct kernel_path *kernel_paths_find(const struct kernel_paths *paths, path_id id);
void kernel_paths_free(struct kernel_paths *paths);

/* The stage that drops each fault's path once `next` has had the fault. */
struct sink *kernel_paths_stage(struct kernel_paths *paths, struct sink *next);
