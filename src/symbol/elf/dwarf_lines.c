#include "symbol/elf/dwarf_lines.h"

#include "base/text.h"
#include "symbol/elf/dwarf_names.h"
#include "symbol/elf/file.h"
#include "symbol/elf/line_table.h"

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
	struct line_table rows;
	struct symbol_table ranges; /* Named by an index into `functions`. */
	VECTOR(Dwarf_Die) functions;
};

struct dwarf_lines {
	struct debug_data own;
	struct debug_data shared;
	struct range code; /* From the first executable section to the end of the last. */
	struct reader line_programs;
	struct dwarf_names names;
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

/* libdw has unpacked the sections by now. */
static void find_sections(struct dwarf_lines *lines)
{
	Elf *elf = lines->own.elf;
	GElf_Shdr header;
	const Elf_Data *data =
		elf_section_data(elf_find_section(elf, ".debug_line", &header)
					 ?: elf_find_section(elf, ".zdebug_line", &header));

	if (data)
		lines->line_programs = reader_over(data->d_buf, data->d_size);
	lines->line_programs.swapped =
		(elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
	lines->code.start = UINT64_MAX;
	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		if (!(header.sh_flags & SHF_EXECINSTR))
			continue;
		lines->code.start = MIN(lines->code.start, header.sh_addr);
		lines->code.end = MAX(lines->code.end, header.sh_addr + header.sh_size);
	}
}

/*
 * Linkers leave the code that they discarded at 0, 1, -1 or -2. gold adds its offset in its
 * section, which may then fall among the code; but no row of the lines starts there.
 */
static void add_ranges(struct symbol_table *table, Dwarf_Die *die, size_t index, struct range code,
		       struct line_table *rows)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start >= code.start && start < code.end && end > start &&
		    (!rows || start >= rows->discarded_end || line_table_starts_at(rows, start)))
			symbol_table_add(table, start, end - start, (uint32_t)index, 0);
}

struct dwarf_lines *dwarf_lines_read(int fd, open_shared_dwarf *open_shared, void *context,
				     bool as_perf)
{
	struct dwarf_lines *lines = NEW(struct dwarf_lines);
	Dwarf_Die die;

	if (!read_debug_data(fd, &lines->own) || !read_shared(lines, open_shared, context)) {
		dwarf_lines_destroy(lines);
		return NULL;
	}
	find_sections(lines);
	lines->names.as_perf = as_perf;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->own.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		if (dwarf_tag(&die) != DW_TAG_compile_unit &&
		    dwarf_tag(&die) != DW_TAG_skeleton_unit)
			continue;
		add_ranges(&lines->ranges, &die, lines->units.count, lines->code, NULL);
		VECTOR_PUSH(&lines->units, (struct unit){ .die = die });
	}
	return lines;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	VECTOR_EACH(unit, &lines->units) {
		line_table_free(&unit->rows);
		symbol_table_free(&unit->ranges);
		VECTOR_FREE(&unit->functions);
	}
	VECTOR_FREE(&lines->units);
	dwarf_names_free(&lines->names);
	symbol_table_free(&lines->ranges);
	dwarf_end(lines->own.dwarf);
	dwarf_end(lines->shared.dwarf);
	elf_end(lines->own.elf);
	elf_end(lines->shared.elf);
	free(lines);
}

/* Functions lie inside namespaces, classes and other functions. */
static void index_functions(struct unit *unit, struct range code, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
			add_ranges(&unit->ranges, &die, unit->functions.count, code, &unit->rows);
			VECTOR_PUSH(&unit->functions, die);
		}
		index_functions(unit, code, &die, depth + 1);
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

/* "file.c:12", or NULL. The caller frees it. */
static char *place_text(struct unit *unit, uint64_t file, uint64_t line)
{
	Dwarf_Files *files;
	size_t count;

	if (!line || dwarf_getsrcfiles(&unit->die, &files, &count) != 0 || file >= count)
		return NULL;

	const char *path = dwarf_filesrc(files, (size_t)file, NULL, NULL);

	return path ? string_format("%s:%" PRIu64, text_basename(path), line) : NULL;
}

static void set_place(struct source_line *to, struct unit *unit, struct line_row row,
		      struct strings *strings)
{
	AUTO_FREE char *text = place_text(unit, row.file, row.line);
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	if (!text || dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
		return;

	const char *path = dwarf_filesrc(files, row.file, NULL, NULL);
	const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
	AUTO_FREE char *whole = path[0] == '/' || !folder || text_starts(path, folder)
					? string_copy(path)
					: string_format("%s/%s", folder, path);

	to->place = strings_add_passing(strings, text);
	to->path = strings_add_passing(strings, whole);
}

static struct line_row call_row(Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0)
		return (struct line_row){ 0 };
	return (struct line_row){ (uint32_t)file, (uint32_t)line };
}

static void read_rows(const struct dwarf_lines *lines, struct unit *unit, struct line_table *rows)
{
	struct reader program = lines->line_programs;
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) != 0)
		return;
	reader_skip(&program, offset);
	line_table_read(rows, program, lines->code);
}

static struct unit *unit_at(struct dwarf_lines *lines, uint64_t address)
{
	const struct symbol_entry *range =
		lines ? symbol_table_find(&lines->ranges, address) : NULL;
	struct unit *unit = range ? &lines->units.items[range->name] : NULL;

	if (unit && !unit->is_indexed) {
		read_rows(lines, unit, &unit->rows);
		index_functions(unit, lines->code, &unit->die, 0);
		unit->is_indexed = true;
	}
	return unit;
}

struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings)
{
	struct unit *unit = unit_at(lines, address);

	if (!unit)
		return (struct source_lines){ 0 };

	const struct symbol_entry *range = symbol_table_find(&unit->ranges, address);
	struct source_line found[MAX_NESTING] = { 0 };
	size_t first = MAX_NESTING - 1;

	if (range) {
		Dwarf_Die die = unit->functions.items[range->name];

		found[first].function =
			strings_add_passing(strings, dwarf_names_get(&lines->names, &die));
		while (first && enter_inlined(&die, address, 0)) {
			set_place(&found[first], unit, call_row(&die), strings);
			found[--first].function =
				strings_add_passing(strings, dwarf_names_get(&lines->names, &die));
		}
	}
	set_place(&found[first], unit, line_table_find(&unit->rows, address), strings);

	size_t count = MAX_NESTING - first;

	if (count == 1 && !found[first].place)
		return (struct source_lines){ 0 };
	return (struct source_lines){ memory_copy(&found[first], count * sizeof(*found)), count };
}

bool dwarf_lines_cover(struct dwarf_lines *lines, uint64_t address)
{
	const struct symbol_entry *range =
		lines ? symbol_table_find(&lines->ranges, address) : NULL;

	/* Split DWARF keeps its functions elsewhere. */
	return range && dwarf_haschildren(&lines->units.items[range->name].die) > 0;
}

static void list_rows(const struct dwarf_lines *lines, struct unit *unit,
		      struct name_visitor *visitor)
{
	CLEANUP(line_table_free) struct line_table table = { 0 };

	read_rows(lines, unit, &table);
	VECTOR_EACH(row, &table.rows) {
		AUTO_FREE char *text = place_text(unit, row->file, row->line);

		if (text)
			visitor->visit(visitor, &(struct listed_name){ text });
	}
}

void dwarf_lines_list(struct dwarf_lines *lines, enum name_list list, struct name_visitor *visitor)
{
	for (size_t i = 0; lines && i < lines->units.count; i++) {
		struct unit *unit = &lines->units.items[i];

		if (list == LIST_LINES)
			list_rows(lines, unit, visitor);
		else
			dwarf_names_list(&lines->names, &unit->die, list, visitor);
	}
}
#else
struct dwarf_lines *dwarf_lines_read(int fd, open_shared_dwarf *open_shared, void *context,
				     bool as_perf)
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

bool dwarf_lines_cover(struct dwarf_lines *lines, uint64_t address)
{
	return false;
}

void dwarf_lines_list(struct dwarf_lines *lines, enum name_list list, struct name_visitor *visitor)
{
}
#endif
