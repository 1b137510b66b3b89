/* The format is that of DWARF 2 to 5, section 6.2. */
#include "symbol/elf/line_table.h"

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

struct sequence {
	struct line_table *table;
	struct range code;
	uint64_t address;
	struct line_row row;
	uint64_t last_address; /* These two are of the row before, which ends where the next starts.
				*/
	struct line_row last_row;
	bool has_begun;
	bool is_discarded;
};

bool line_header_read(struct reader *program, struct line_header *header)
{
	uint64_t length = reader_u32(program);
	bool is_wide = length == UINT32_MAX;

	*program = reader_slice(program, is_wide ? reader_u64(program) : length);

	uint16_t version = reader_u16(program);

	reader_skip(program, version >= 5 ? 2 : 0);

	struct reader rest =
		reader_slice(program, is_wide ? reader_u64(program) : reader_u32(program));

	header->instruction_size = reader_u8(&rest);
	reader_skip(&rest, version >= 4 ? 2 : 1);
	header->line_base = (int8_t)reader_u8(&rest);
	header->line_range = reader_u8(&rest);
	header->opcode_base = reader_u8(&rest);
	header->operand_counts = reader_bytes(&rest, header->opcode_base - UINT64_C(1));
	header->files = rest;
	header->version = version;
	header->is_wide = is_wide;
	return !rest.failed && version >= 2 && version <= 5 && header->line_range;
}

/* Signed LEB128, as far as a line's number needs it. */
static uint32_t read_signed(struct reader *program)
{
	size_t left = program->left;
	uint64_t value = reader_varint(program);
	size_t bits = 7 * (left - program->left);

	return (uint32_t)(bits && bits < 32 && value >> (bits - 1) ? value | UINT64_MAX << bits
								   : value);
}

static void add_row(struct sequence *sequence)
{
	struct line_table *table = sequence->table;
	uint64_t address = sequence->address;

	if (!sequence->has_begun) {
		sequence->is_discarded =
			address < sequence->code.start || address >= sequence->code.end;
	} else if (sequence->is_discarded) {
		table->discarded_end = MAX(table->discarded_end, MIN(address, sequence->code.end));
	} else if (address > sequence->last_address) {
		symbol_table_add(&table->ranges, sequence->last_address,
				 address - sequence->last_address, (uint32_t)table->rows.count, 0);
		VECTOR_PUSH(&table->rows, sequence->last_row);
	}
	sequence->has_begun = true;
	sequence->last_address = address;
	sequence->last_row = sequence->row;
}

static void run_extended(struct sequence *sequence, struct reader operation)
{
	uint8_t opcode = reader_u8(&operation);

	if (opcode == SET_ADDRESS) {
		sequence->address =
			operation.left == 4 ? reader_u32(&operation) : reader_u64(&operation);
	} else if (opcode == END_SEQUENCE) {
		add_row(sequence);
		*sequence = (struct sequence){ sequence->table, sequence->code, .row = { 1, 1 } };
	}
}

static void run_opcode(struct sequence *sequence, const struct line_header *header,
		       struct reader *program)
{
	uint8_t opcode = reader_u8(program);
	uint64_t step = header->instruction_size;

	if (opcode >= header->opcode_base) {
		unsigned special = (unsigned)opcode - header->opcode_base;

		sequence->address += step * (special / header->line_range);
		sequence->row.line += (uint32_t)header->line_base + special % header->line_range;
		add_row(sequence);
		return;
	}
	switch (opcode) {
	case EXTENDED:
		run_extended(sequence, reader_slice(program, reader_varint(program)));
		break;
	case COPY:
		add_row(sequence);
		break;
	case ADVANCE_PC:
		sequence->address += step * reader_varint(program);
		break;
	case ADVANCE_LINE:
		sequence->row.line += read_signed(program);
		break;
	case SET_FILE:
		sequence->row.file = (uint32_t)reader_varint(program);
		break;
	case CONST_ADD_PC:
		sequence->address += step * ((255U - header->opcode_base) / header->line_range);
		break;
	case FIXED_ADVANCE_PC:
		sequence->address += reader_u16(program);
		break;
	default:
		for (unsigned i = header->operand_counts[opcode - 1]; i; i--)
			reader_varint(program);
	}
}

void line_table_read(struct line_table *table, struct reader program, struct range code)
{
	struct sequence sequence = { table, code, .row = { 1, 1 } };
	struct line_header header;

	if (!line_header_read(&program, &header))
		return;
	while (program.left)
		run_opcode(&sequence, &header, &program);
}

struct line_row line_table_find(struct line_table *table, uint64_t address)
{
	struct line_row found = { 0 };
	struct covering covering;

	symbol_table_cover(&table->ranges, address, &covering);
	for (size_t i = 0; i < covering.count; i++) {
		struct line_row row = table->rows.items[covering.entries[i]->name];

		if (i && (row.file != found.file || row.line != found.line))
			return (struct line_row){ 0 };
		found = row;
	}
	return found;
}

bool line_table_starts_at(struct line_table *table, uint64_t address)
{
	const struct symbol_entry *row = symbol_table_find(&table->ranges, address);

	return row && row->start == address;
}

void line_table_free(struct line_table *table)
{
	symbol_table_free(&table->ranges);
	VECTOR_FREE(&table->rows);
}
