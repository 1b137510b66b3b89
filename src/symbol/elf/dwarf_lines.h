/* Source lines and inlined calls, from one file's DWARF. */
#pragma once

#include "symbol/elf/build_id.h"
#include "symbol/names.h"

struct dwarf_lines;

/* Opens the file that dwz moved common entries to, given its build id and its path; or gives -1. */
typedef int open_shared_dwarf(void *context, const struct build_id *id, const char *path);

/* NULL if it can't be read. The descriptor isn't needed afterwards. */
struct dwarf_lines *dwarf_lines_read(int fd, open_shared_dwarf *open_shared, void *context,
				     bool as_perf);
void dwarf_lines_destroy(struct dwarf_lines *lines);
/* The caller frees the result's lines. */
struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings);
/* Whether it tells what was inlined at `address`. */
bool dwarf_lines_cover(struct dwarf_lines *lines, uint64_t address);
void dwarf_lines_list(struct dwarf_lines *lines, enum name_list list, struct name_visitor *visitor);
