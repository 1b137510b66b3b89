/* Functions, lines and inlined calls from the table that Go's runtime needs, and strip leaves. */
#pragma once

#include "symbol/find/held_file.h"
#include "symbol/names.h"

struct go_table;

/* NULL unless it is from Go 1.16 or later. The file must outlive the result. */
struct go_table *go_table_read(struct held_file *file);
void go_table_destroy(struct go_table *table);

/* Each of these accepts NULL. */
struct symbol go_table_function(const struct go_table *table, uint64_t address,
				struct strings *strings);
/* How far the function has moved the stack pointer by then; negative if that isn't known. */
int64_t go_table_frame_size(const struct go_table *table, uint64_t address);
/* The caller frees the result's lines. */
struct source_lines go_table_lines(struct go_table *table, uint64_t address,
				   struct strings *strings);
void go_table_list(struct go_table *table, enum name_list list, struct name_visitor *visitor);
