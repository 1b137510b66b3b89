/*
 * One unit's rows of .debug_line. libdw sorts the rows of all sequences together, which mixes those
 * of code that the linker discarded in with those of the program.
 */
#pragma once

#include "base/range.h"
#include "base/reader.h"
#include "symbol/symbol_table.h"

struct line_row {
	uint32_t file;
	uint32_t line; /* 0 where there is none. */
};

struct line_table {
	struct symbol_table ranges; /* Named by an index into `rows`. */
	VECTOR(struct line_row) rows;
	uint64_t discarded_end; /* Of the longest sequence that was left at the start of memory. */
};

struct line_header {
	struct reader files;
	const uint8_t *operand_counts;
	uint16_t version;
	bool is_wide;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
};

/* Leaves `program` holding the opcodes. */
bool line_header_read(struct reader *program, struct line_header *header);
/* Keeps the sequences that start within `code`. */
void line_table_read(struct line_table *table, struct reader program, struct range code);
/* No row where two sequences disagree, as those of folded functions do. */
struct line_row line_table_find(struct line_table *table, uint64_t address);
bool line_table_starts_at(struct line_table *table, uint64_t address);
void line_table_free(struct line_table *table);
