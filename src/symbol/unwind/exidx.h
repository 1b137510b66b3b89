/* Unwind rules from .ARM.exidx, which 32-bit ARM has in place of .eh_frame. */
#pragma once

#include "base/string_pool.h"
#include "symbol/elf/layout.h"
#include "symbol/unwind/rule.h"

/*
 * `layout` must hold the sections, whose names are in `strings`. `start` and `address` are the
 * object's own.
 */
bool unwind_exidx_rule(int fd, uint64_t start, const struct layout *layout,
		       const struct strings *strings, uint64_t address, struct unwind_rule *rule);
