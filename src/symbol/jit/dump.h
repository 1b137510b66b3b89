/* A jitdump file: what code a runtime put where and when, and its source lines. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "symbol/jit/code.h"
#include "symbol/listing.h"

/* Asks for the one function that was ever at an address. */
#define AT_ANY_TIME UINT64_MAX

struct dumped_code {
	uint64_t start;
	uint64_t time_ns;
	uint32_t size;
	uint32_t name; /* In `texts`; 0 for a place that code was moved from. */
	uint32_t first_line; /* In `lines`. */
	uint32_t line_count;
};

struct dumped_line {
	uint32_t offset; /* From the start of its code. */
	uint32_t number;
	uint32_t file; /* In `texts`. */
};

struct dumped_link {
	uint32_t code;
	uint32_t earlier; /* 1 + the index of the link before it on its page, or 0. */
};

struct jit_dump {
	VECTOR(struct dumped_code) codes; /* In the file's order. */
	VECTOR(struct dumped_line) lines;
	VECTOR(struct dumped_link) links;
	struct map pages; /* 1 + the index of each one's last link. */
	struct map by_index; /* 1 + the place in `codes`, by the runtime's own number. */
	struct buffer texts;
	struct buffer debug_info; /* The record that comes before the code that it is about. */
	uint64_t consumed;
	uint64_t latest_ns; /* Of any record. */
	uint32_t pid; /* Of the first code. A forked child may write to its parent's file. */
	bool is_swapped;
	bool is_v8;
	bool has_other_clock; /* Its times are not CLOCK_MONOTONIC's. */
	bool is_flushed; /* It doesn't end where a full buffer would have cut it. */
	bool is_damaged;
	bool is_too_large;
};

void jit_dump_free(struct jit_dump *dump);
/* Reads the whole records that are new. */
void jit_dump_read(struct jit_dump *dump, int fd);
struct jit_code jit_dump_find(const struct jit_dump *dump, uint64_t address, uint64_t time_ns);
bool jit_dump_lists_near(const struct jit_dump *dump, uint64_t address);
void jit_dump_list(const struct jit_dump *dump, struct name_visitor *visitor);
