#include "symbol/kallsyms.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/units.h"

#define MAX_KALLSYMS_BYTES (256 * MIB)

struct error *kallsyms_read(const char *path, struct symbol_table *functions)
{
	AUTO_BUFFER text = { 0 };
	AUTO_BUFFER name = { 0 };
	uint64_t start = 0;

	TRY(file_read(path, MAX_KALLSYMS_BYTES, &text));
	for (struct reader lines = reader_over(text.bytes, text.size); lines.left;) {
		struct reader line = reader_until(&lines, '\n');
		uint64_t address = reader_digits(&line, 16);

		reader_accept(&line, ' ');

		uint8_t type = reader_u8(&line) | 0x20;

		reader_accept(&line, ' ');
		if (line.failed || address == start)
			continue;
		if (name.size && address > start)
			symbol_table_add(functions, start, address - start, buffer_string(&name),
					 0);

		struct reader word = reader_until(&line, '\t');

		start = address;
		name.size = 0;
		if (type == 't' || type == 'w')
			buffer_add(&name, word.next, word.left);
	}
	return NULL;
}
