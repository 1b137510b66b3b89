#include "symbol/elf/dwarf_lines.h"

#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/elf/file.h"

#if HAVE_ELF
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <inttypes.h>

enum { MAX_NESTING = 256 };

struct debug_data {
	Elf *elf;
	Dwarf *dwarf;
};

struct unit {
	Dwarf_Die die;
	bool is_indexed;
	struct symbol_table ranges; /* Named by an index into `functions`. */
	VECTOR(Dwarf_Die) functions;
};

struct dwarf_lines {
	struct debug_data own;
	struct debug_data shared;
	VECTOR(struct unit) units;
	/* Named by an index into `units`. Not .debug_aranges, which clang leaves out. */
	struct symbol_table ranges;
};

static bool read_debug_data(int fd, struct debug_data *data)
{
	data->elf = elf_file_open(fd);
	if (!data->elf || !elf_sections_fit(fd, "debug"))
		return false;
	data->dwarf = dwarf_begin_elf(data->elf, DWARF_C_READ, NULL);
	elf_cntl(data->elf, ELF_C_FDDONE);
	return data->dwarf != NULL;
}

/* Left to itself, libdw would open whatever path the file names. */
static bool read_shared(struct dwarf_lines *lines, open_shared_dwarf *open_shared, void *context)
{
	const char *path;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->own.dwarf, &path, &bytes);

	if (size <= 0)
		return true;

	struct build_id id = build_id_of(bytes, (size_t)size);
	AUTO_CLOSE int fd = open_shared(context, &id, path);

	if (!read_debug_data(fd, &lines->shared) ||
	    dwelf_dwarf_gnu_debugaltlink(lines->shared.dwarf, &path, &bytes) > 0)
		return false;
	dwarf_setalt(lines->own.dwarf, lines->shared.dwarf);
	return true;
}

static void add_ranges(struct symbol_table *table, Dwarf_Die *die, size_t index)
{
	Dwarf_Addr base, start, end;

	/* A linker leaves the code that it discarded at address 0. */
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && end > start)
			symbol_table_add(table, start, end - start, (uint32_t)index, 0);
}

struct dwarf_lines *dwarf_lines_read(int fd, open_shared_dwarf *open_shared, void *context)
{
	struct dwarf_lines *lines = NEW(struct dwarf_lines);
	Dwarf_Die die;

	if (!read_debug_data(fd, &lines->own) || !read_shared(lines, open_shared, context)) {
		dwarf_lines_destroy(lines);
		return NULL;
	}
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->own.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (dwarf_tag(&die) != DW_TAG_compile_unit &&
		    dwarf_tag(&die) != DW_TAG_skeleton_unit)
			continue;
		add_ranges(&lines->ranges, &die, lines->units.count);
		VECTOR_PUSH(&lines->units, (struct unit){ .die = die });
	}
	return lines;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	VECTOR_EACH(unit, &lines->units) {
		symbol_table_free(&unit->ranges);
		VECTOR_FREE(&unit->functions);
	}
	VECTOR_FREE(&lines->units);
	symbol_table_free(&lines->ranges);
	dwarf_end(lines->own.dwarf);
	dwarf_end(lines->shared.dwarf);
	elf_end(lines->own.elf);
	elf_end(lines->shared.elf);
	free(lines);
}

/* Functions lie inside namespaces, classes and other functions. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
			add_ranges(&unit->ranges, &die, unit->functions.count);
			VECTOR_PUSH(&unit->functions, die);
		}
		index_functions(unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Moves `die` to the call that was inlined into it at `address`, if there is one. */
static bool enter_inlined(Dwarf_Die *die, uint64_t address, unsigned depth)
{
	Dwarf_Die child;

	if (depth == MAX_NESTING || dwarf_child(die, &child) != 0)
		return false;
	do {
		Dwarf_Die inner = child;
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine
			    ? dwarf_haspc(&child, address) > 0
			    : tag == DW_TAG_lexical_block &&
				      enter_inlined(&inner, address, depth + 1)) {
			*die = inner;
			return true;
		}
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static string_id function_name(Dwarf_Die *die, struct strings *strings)
{
	const char *linked = text_attribute(die, DW_AT_linkage_name)
				     ?: text_attribute(die, DW_AT_MIPS_linkage_name);

	return linked && (text_starts(linked, "_Z") || text_starts(linked, "_R"))
		       ? demangle(strings, linked)
		       : strings_add(strings, text_attribute(die, DW_AT_name) ?: linked);
}

static string_id place_of(const char *file, uint64_t line, struct strings *strings)
{
	if (!file || !line)
		return 0;

	AUTO_FREE char *text = string_format("%s:%" PRIu64, text_basename(file), line);

	return strings_add(strings, text);
}

static string_id call_place(struct unit *unit, Dwarf_Die *call, struct strings *strings)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	size_t count;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(&unit->die, &files, &count) != 0 || file >= count)
		return 0;
	return place_of(dwarf_filesrc(files, (size_t)file, NULL, NULL), line, strings);
}

static string_id instruction_place(struct unit *unit, uint64_t address, struct strings *strings)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line;

	return row && dwarf_lineno(row, &line) == 0 && line > 0
		       ? place_of(dwarf_linesrc(row, NULL, NULL), (uint64_t)line, strings)
		       : 0;
}

struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings)
{
	const struct symbol_entry *range =
		lines ? symbol_table_find(&lines->ranges, address) : NULL;

	if (!range)
		return (struct source_lines){ 0 };

	struct unit *unit = &lines->units.items[range->name];
	struct source_line found[MAX_NESTING] = { 0 };
	size_t first = MAX_NESTING - 1;

	if (!unit->is_indexed)
		index_functions(unit, &unit->die, 0);
	unit->is_indexed = true;
	range = symbol_table_find(&unit->ranges, address);
	if (range) {
		Dwarf_Die die = unit->functions.items[range->name];

		found[first].function = function_name(&die, strings);
		while (first && enter_inlined(&die, address, 0)) {
			found[first].place = call_place(unit, &die, strings);
			found[--first].function = function_name(&die, strings);
		}
	}
	found[first].place = instruction_place(unit, address, strings);

	size_t count = MAX_NESTING - first;

	if (count == 1 && !found[first].place)
		return (struct source_lines){ 0 };
	return (struct source_lines){ memory_copy(&found[first], count * sizeof(*found)), count };
}
#else
struct dwarf_lines *dwarf_lines_read(int fd, open_shared_dwarf *open_shared, void *context)
{
	return NULL;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
}

struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings)
{
	return (struct source_lines){ 0 };
}
#endif
