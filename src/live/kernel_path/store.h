/* Holds each fault's kernel calls, and joins them to the fault when it leaves the assembler. */
#pragma once

#include "assemble/reorder_buffer.h"
#include "live/session/session.h"

struct open_call {
	uint64_t key; /* The method's own, to know the call again. */
	uint64_t began_ns;
	size_t index; /* In the path, or SIZE_MAX if it was left out. */
};

/* A path, and the calls in it that haven't returned. */
struct path_builder {
	struct kernel_path path;
	VECTOR(struct open_call) stack;
};

/* The call's depth and duration are filled in. */
void path_builder_enter(struct path_builder *builder, struct kernel_call call, uint64_t key,
			uint64_t time_ns);
/* Returns from calls until `depth` are left. `time_ns` may be UNMEASURED. */
void path_builder_leave(struct path_builder *builder, size_t depth, uint64_t time_ns);
void path_builder_free(struct path_builder *builder);

struct open_path {
	struct path_builder builder;
	uint64_t key;
	int32_t tid;
	uint64_t began_ns;
	uint64_t ended_ns; /* 0 while the fault is open. */
	uint64_t seen_ns; /* The method's own. */
	bool is_awaited; /* The method has more to add, and will call path_store_settle. */
	bool needs_completion; /* Without one, the calls may belong to something else. */
	reorder_slot place; /* Of `fault`, while that waits. */
	struct fault fault;
};

struct path_store;

struct path_store *path_store_create(struct trace *trace);
void path_store_destroy(struct path_store *store);

/* The method passes every event through here, in time order. */
void path_store_observe(struct path_store *store, const struct event *event);
/* That of the fault that the thread is in, or NULL. */
struct open_path *path_store_current(const struct path_store *store, int32_t tid);
/* NULL once it has been delivered or given up. */
struct open_path *path_store_find(const struct path_store *store, uint64_t key);
void path_store_settle(struct path_store *store, struct open_path *open);
/* The name of the kernel function at an address, or 0. */
string_id path_store_name(struct path_store *store, uint64_t address, bool is_return);

/* The stage that joins faults to their paths. It owns `next`, and stays the store's. */
struct sink *path_store_stage(struct path_store *store, struct sink *next);
