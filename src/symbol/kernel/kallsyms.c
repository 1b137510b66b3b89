#include "symbol/kernel/kallsyms.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "base/units.h"
#include "symbol/demangle.h"
#include "symbol/words.h"

#include <errno.h>
#include <fcntl.h>

#define MAX_KALLSYMS_BYTES (256 * MIB)
#define MAX_FUNCTION_SIZE MIB

enum { READ_SIZE = 16384, SMALLEST_PAGE = 4096 };
enum { NOT_CODE, CODE };

static bool reader_is(struct reader word, const char *text)
{
	return word.next && word.left == strlen(text) && memcmp(word.next, text, word.left) == 0;
}

/* "ffffffffc0a01000 t name\t[module]" */
static void add_line(struct kallsyms *kallsyms, struct reader line, const char *anchor)
{
	struct reader digits = next_word(&line);
	uint64_t address = reader_digits(&digits, 16);
	struct reader letter = next_word(&line);
	uint8_t type = reader_u8(&letter) | 0x20;

	if (digits.left || letter.left || !address || !line.left || memchr(line.next, 0, line.left))
		return;

	struct reader name = next_word(&line);

	if (line.left && *line.next != '[')
		return;

	struct reader module =
		reader_accept(&line, '[') ? reader_until(&line, ']') : (struct reader){ 0 };
	bool ends_code = reader_is(name, "_etext") || reader_is(name, "_einittext");
	bool is_code = (type == 't' || type == 'w') && !ends_code;

	if (!module.left && reader_is(name, anchor))
		kallsyms->anchor_address = address;
	if (!name.left || name.next[0] == '$')
		return;
	/* Data is kept, without its name, to show where code ends. */
	symbol_table_add(&kallsyms->functions, address, 0, (uint32_t)kallsyms->names.size,
			 is_code ? CODE : NOT_CODE);
	buffer_add(&kallsyms->names, name.next, is_code ? name.left : 0);
	buffer_char(&kallsyms->names, '\0');
	buffer_add(&kallsyms->names, module.next, module.left);
	buffer_char(&kallsyms->names, '\0');
}

static const char *module_of(const struct kallsyms *kallsyms, const struct symbol_entry *entry)
{
	const char *name = kallsyms->names.bytes + entry->name;

	return name + strlen(name) + 1;
}

/* Each runs to the next symbol of its module. The last is only known to own the rest of a page. */
static void find_ends(struct kallsyms *kallsyms)
{
	struct symbol_table *table = &kallsyms->functions;
	size_t kept = 0;

	symbol_table_sort(table);

	struct symbol_entry *entries = table->entries.items;

	for (size_t i = 0, next = 0; i < table->entries.count; i++) {
		struct symbol_entry entry = entries[i];
		uint64_t size = SMALLEST_PAGE - entry.start % SMALLEST_PAGE;

		/* Of aliases, the kernel itself uses the first. */
		if (entry.rank != CODE || (kept && entries[kept - 1].start == entry.start))
			continue;
		for (next = MAX(next, i); next < table->entries.count; next++)
			if (entries[next].start > entry.start)
				break;
		if (next < table->entries.count) {
			uint64_t gap = entries[next].start - entry.start;

			if (gap < size || (gap <= MAX_FUNCTION_SIZE &&
					   text_equal(module_of(kallsyms, &entry),
						      module_of(kallsyms, &entries[next]))))
				size = gap;
		}
		entry.size = size & MAX_SYMBOL_SIZE;
		entries[kept++] = entry;
	}
	table->entries.count = kept;
	symbol_table_sort(table);
}

struct error *kallsyms_read(struct kallsyms *kallsyms, const char *path, const char *anchor,
			    bool anchor_only)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path);
	char room[READ_SIZE];
	size_t held = 0;
	uint64_t total = 0;

	if (fd < 0)
		return errno == EINVAL ? error_new("%s is not a regular file", path)
				       : error_errno(errno, "cannot read %s", path);
	for (ssize_t size = 1; size && !(anchor_only && kallsyms->anchor_address);) {
		size = RETRY_ON_EINTR(read(fd, room + held, sizeof(room) - held));
		if (size < 0)
			return error_errno(errno, "cannot read %s", path);
		total += (uint64_t)size;
		if (total > MAX_KALLSYMS_BYTES)
			return error_new("%s is larger than the limit of %s", path,
					 show_size(MAX_KALLSYMS_BYTES).text);

		struct reader lines = reader_over(room, held + (size_t)size);

		while (lines.left && (!size || memchr(lines.next, '\n', lines.left)))
			add_line(kallsyms, reader_until(&lines, '\n'), anchor);
		held = lines.left % sizeof(room);
		memmove(room, lines.next, held);
	}
	find_ends(kallsyms);
	if (!kallsyms->functions.entries.count && !kallsyms->anchor_address)
		return error_remedy(error_new("%s shows no addresses of functions", path),
				    "that takes root's CAP_SYSLOG, and kernel.kptr_restrict below "
				    "2; pgflt doctor gives the fix");
	return NULL;
}

struct kernel_symbol kallsyms_find(struct kallsyms *kallsyms, uint64_t address,
				   struct strings *strings)
{
	const struct symbol_entry *entry = symbol_table_find(&kallsyms->functions, address);

	if (!entry)
		return (struct kernel_symbol){ 0 };

	const char *module = module_of(kallsyms, entry);

	return (struct kernel_symbol){ { entry->start, entry->size,
					 demangle(strings, kallsyms->names.bytes + entry->name) },
				       *module ? strings_add(strings, module) : 0 };
}

void kallsyms_list(const struct kallsyms *kallsyms, struct name_visitor *visitor)
{
	VECTOR_EACH(entry, &kallsyms->functions.entries) {
		AUTO_FREE char *text = demangle_text(kallsyms->names.bytes + entry->name, 0);

		visitor->visit(visitor, &(struct listed_name){ text });
	}
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	symbol_table_free(&kallsyms->functions);
	buffer_free(&kallsyms->names);
	kallsyms->anchor_address = 0;
}
