/* Source lines and inlined calls, from one file's DWARF. A unit is read when it is first needed. */
#pragma once

#include "symbol/elf/split_unit.h"
#include "symbol/names.h"

struct dwarf_lines;

/* NULL, after a complaint, if it can't be read. `file` and `files` must outlive the result. */
struct dwarf_lines *dwarf_lines_read(struct held_file *file, struct dwarf_files *files,
				     bool as_perf);
void dwarf_lines_destroy(struct dwarf_lines *lines);
/* The caller frees the result's lines. */
struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings);
/* Whether it tells what was inlined at `address`. */
bool dwarf_lines_cover(struct dwarf_lines *lines, uint64_t address);
void dwarf_lines_list(struct dwarf_lines *lines, enum name_list list, struct name_visitor *visitor);
