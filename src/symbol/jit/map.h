/* The names that a JIT compiler writes to /tmp/perf-PID.map, read again as the file grows. */
#pragma once

#include "symbol/find/finder.h"

struct jit_map;

/* While the process lives, notes where its map is and whose it must be. Time is since 1970. */
struct jit_map *jit_map_create(struct finder *finder, int32_t pid, uint64_t mapped_ns);
void jit_map_destroy(struct jit_map *map);
/* With `fresh`, first reads whatever is new. Otherwise it does so only now and then. */
struct symbol jit_map_find(struct jit_map *map, uint64_t address, bool fresh);
void jit_map_list(struct jit_map *map, struct name_visitor *visitor);
bool jit_map_was_found(const struct jit_map *map);
