/* The names that a JIT compiler writes to /tmp/perf-PID.map, read again as the file grows. */
#pragma once

#include "base/range.h"
#include "symbol/jit/code.h"
#include "symbol/jit/home.h"

struct jit_map {
	struct jit_home *home;
	char name[24];
	int fd; /* Kept because a process may delete its map as it exits. Or -1. */
	struct symbol_table table; /* Named by where the name is in `names`. */
	struct buffer names;
	uint64_t inode; /* 0 until it has been read. */
	uint64_t consumed;
	uint64_t hash; /* Of the bytes just before `consumed`. */
	uint64_t written_ns; /* Since 1970. */
	uint32_t edition; /* How often it was begun again. */
	bool in_long_line;
	bool was_refused; /* A remark has said why. */
	bool is_forbidden;
};

void jit_map_init(struct jit_map *map, struct jit_home *home);
void jit_map_free(struct jit_map *map);
/* Opens the file, if it is there yet, and reads nothing. */
void jit_map_hold(struct jit_map *map);
/*
 * For a process whose pid in its container isn't known: finds that by the one map which was last
 * written in its `life`, since 1970, and begins with code in this range of its.
 */
void jit_map_find_owner(struct jit_home *home, struct range life, struct range code);
/* Reads whatever is new. */
void jit_map_read(struct jit_map *map);
/* Among the entries that it had when `names` was `extent` bytes long. */
struct jit_code jit_map_find(struct jit_map *map, uint64_t address, size_t extent);
bool jit_map_lists_within(struct jit_map *map, struct range range);
void jit_map_list(const struct jit_map *map, struct name_visitor *visitor);
