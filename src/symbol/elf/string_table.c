#include "symbol/elf/string_table.h"

#include "base/file.h"

#if HAVE_ELF
enum { SMALL_TABLE = 16384, WINDOW = 256 * 1024, LONGEST_NAME = 65536 };

void string_table_init(struct string_table *table, struct held_file *file, const GElf_Shdr *header)
{
	*table = (struct string_table){ file, *header };
	if (header->sh_size > SMALL_TABLE)
		return;
	table->copy = memory_zeroed((size_t)header->sh_size + 1, 1);
	if (!file_read_at(held_file_fd(file), header->sh_offset, table->copy,
			  (size_t)header->sh_size))
		memset(table->copy, 0, (size_t)header->sh_size);
}

void string_table_free(struct string_table *table)
{
	free(table->copy);
}

const char *string_table_at(const struct string_table *table, uint32_t index, struct buffer *room)
{
	return table->copy
		       ? table->copy + MIN(index, table->header.sh_size)
		       : elf_read_string(held_file_fd(table->file), &table->header, index, room);
}

void string_table_each(const struct string_table *table, const struct symbol_table *symbols,
		       symbol_visitor *visit, void *context)
{
	CLEANUP(symbol_table_free) struct symbol_table by_name = { 0 };
	AUTO_FREE char *window = memory_resize(NULL, WINDOW + 1, 1);
	uint64_t size = table->header.sh_size, start = 0, end = 0;

	for (size_t i = 0; i < symbols->entries.count; i++)
		if (symbols->entries.items[i].name < size)
			symbol_table_add(&by_name, symbols->entries.items[i].name, 0, (uint32_t)i,
					 0);
	symbol_table_sort(&by_name);
	VECTOR_EACH(name, &by_name.entries) {
		if (MIN(name->start + LONGEST_NAME, size) > end) {
			start = name->start;
			end = MIN(start + WINDOW, size);
			if (!file_read_at(held_file_fd(table->file),
					  table->header.sh_offset + start, window,
					  (size_t)(end - start)))
				return;
			window[end - start] = '\0';
		}
		visit(context, &symbols->entries.items[name->name], window + (name->start - start));
	}
}
#endif
