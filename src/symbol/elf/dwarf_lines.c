#include "symbol/elf/dwarf_lines.h"

#include "base/text.h"
#include "symbol/elf/dwarf_names.h"
#include "symbol/elf/file.h"
#include "symbol/elf/line_files.h"
#include "symbol/elf/line_table.h"
#include "symbol/short_paths.h"

#if HAVE_ELF
#include <dwarf.h>
#include <elfutils/libdwelf.h>

enum { MAX_NESTING = 256, ROOT_ENTRY_BYTES = 8192, MAX_LISTED_FILES = 1 << 24 };

struct unit {
	Dwarf_Die die;
	struct split_unit *split;
	bool is_read;
	bool is_indexed;
	struct line_files files;
	struct line_table rows;
	struct symbol_table ranges; /* Named by an index into `functions`. */
	VECTOR(Dwarf_Die) functions;
};

struct dwarf_lines {
	struct debug_sections *own;
	struct debug_sections *shared;
	struct split_files split;
	struct range code; /* From the first executable section to the end of the last. */
	struct dwarf_names names;
	struct short_paths paths;
	bool knows_paths;
	bool is_from_bolt;
	VECTOR(struct unit) units;
	/* Named by an index into `units`. Not .debug_aranges, which clang leaves out. */
	struct symbol_table ranges;
	range_list room;
};

/* Left to itself, libdw would open whatever path the file names. */
static bool read_shared(struct dwarf_lines *lines, Dwarf *own, struct dwarf_files *files)
{
	const char *path;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(own, &path, &bytes);

	if (size <= 0)
		return true;

	struct build_id id = build_id_of(bytes, (size_t)size);
	AUTO_CLOSE int fd = files->open_shared(files, &id, path);
	enum dwarf_trouble trouble = DWARF_LACKS_SHARED_FILE;

	lines->shared = fd < 0 ? NULL : debug_sections_read(fd, FOR_LINES, 1, &trouble);

	const struct debug_parts *parts =
		lines->shared ? debug_sections_parts(lines->shared) : NULL;
	Dwarf *shared = parts && !parts->of[DEBUG_ALTLINK].left
				? debug_sections_open(lines->shared, parts)
				: NULL;

	if (shared)
		dwarf_setalt(own, shared);
	else
		files->complain(files, trouble ?: DWARF_IS_DAMAGED, path);
	return shared != NULL;
}

static struct range find_code(Elf *elf)
{
	struct range code = { .start = UINT64_MAX };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);) {
		if (!(header.sh_flags & SHF_EXECINSTR))
			continue;
		code.start = MIN(code.start, header.sh_addr);
		code.end = MAX(code.end, header.sh_addr + header.sh_size);
	}
	return code;
}

/* Valid until the next call. */
static const range_list *ranges_of(struct dwarf_lines *lines, const struct unit *unit,
				   Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	lines->room.count = 0;
	if (unit && unit->split)
		split_unit_ranges(unit->split, die, &lines->room);
	else
		for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
			VECTOR_PUSH(&lines->room, (struct range){ start, end });
	return &lines->room;
}

/*
 * Linkers leave the code that they discarded at 0, 1, -1 or -2. gold adds its offset in its
 * section, which may then fall among the code; but no row of the lines starts there.
 */
static void add_ranges(struct dwarf_lines *lines, struct unit *unit, Dwarf_Die *die, size_t index)
{
	const range_list *ranges = ranges_of(lines, unit, die);

	VECTOR_EACH(range, ranges)
		if (range_holds(lines->code, range->start) && range->end > range->start &&
		    (!unit || range->start >= unit->rows.discarded_end ||
		     line_table_starts_at(&unit->rows, range->start)))
			symbol_table_add(unit ? &unit->ranges : &lines->ranges, range->start,
					 range->end - range->start, (uint32_t)index, 0);
}

static bool list_units(struct dwarf_lines *lines, Dwarf *dwarf)
{
	Dwarf_Die die;
	int result;

	for (uint64_t offset = 0, size = 1; size; offset += size)
		size = debug_sections_need_unit(lines->own, DEBUG_INFO, offset, ROOT_ENTRY_BYTES)
			       .left;
	for (Dwarf_CU *unit = NULL;
	     (result = dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0;) {
		if (dwarf_tag(&die) != DW_TAG_compile_unit &&
		    dwarf_tag(&die) != DW_TAG_skeleton_unit)
			continue;
		add_ranges(lines, NULL, &die, lines->units.count);
		VECTOR_PUSH(&lines->units, (struct unit){ .die = die });
	}
	return result > 0 || lines->units.count;
}

struct dwarf_lines *dwarf_lines_read(struct held_file *file, struct dwarf_files *files,
				     bool as_perf)
{
	struct dwarf_lines *lines = NEW(struct dwarf_lines);
	enum dwarf_trouble trouble;

	lines->own = debug_sections_read_lazily(file, &trouble);

	AUTO_ELF *elf = elf_file_open(held_file_fd(file));

	lines->code = find_code(elf);
	lines->is_from_bolt = elf_is_from_bolt(elf);

	Dwarf *dwarf = lines->own
			       ? debug_sections_open(lines->own, debug_sections_parts(lines->own))
			       : NULL;
	bool has_shared = dwarf && read_shared(lines, dwarf, files);

	if (has_shared && list_units(lines, dwarf)) {
		lines->names = (struct dwarf_names){ .sections = lines->own, .as_perf = as_perf };
		lines->split = (struct split_files){ files, lines->own, lines->units.count };
		return lines;
	}
	if (!dwarf || has_shared)
		files->complain(files, trouble ?: DWARF_IS_DAMAGED, NULL);
	dwarf_lines_destroy(lines);
	return NULL;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
	if (!lines)
		return;
	VECTOR_EACH(unit, &lines->units) {
		split_unit_destroy(unit->split);
		line_files_free(&unit->files);
		line_table_free(&unit->rows);
		symbol_table_free(&unit->ranges);
		VECTOR_FREE(&unit->functions);
	}
	VECTOR_FREE(&lines->units);
	VECTOR_FREE(&lines->room);
	dwarf_names_free(&lines->names);
	short_paths_free(&lines->paths);
	symbol_table_free(&lines->ranges);
	debug_sections_destroy(lines->split.package);
	debug_sections_destroy(lines->own);
	debug_sections_destroy(lines->shared);
	free(lines);
}

/* Functions lie inside namespaces, classes and other functions. */
static void index_functions(struct dwarf_lines *lines, struct unit *unit, Dwarf_Die *parent,
			    unsigned depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		if (dwarf_tag(&die) == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
			add_ranges(lines, unit, &die, unit->functions.count);
			VECTOR_PUSH(&unit->functions, die);
		}
		index_functions(lines, unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static bool has_address(struct dwarf_lines *lines, const struct unit *unit, Dwarf_Die *die,
			uint64_t address)
{
	const range_list *ranges = ranges_of(lines, unit, die);

	VECTOR_EACH(range, ranges)
		if (range_holds(*range, address))
			return true;
	return false;
}

/* Moves `die` to the call that was inlined into it at `address`, if there is one. */
static bool enter_inlined(struct dwarf_lines *lines, const struct unit *unit, Dwarf_Die *die,
			  uint64_t address, unsigned depth)
{
	Dwarf_Die child;

	if (depth == MAX_NESTING || dwarf_child(die, &child) != 0)
		return false;
	do {
		Dwarf_Die inner = child;
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine
			    ? has_address(lines, unit, &child, address)
			    : tag == DW_TAG_lexical_block &&
				      enter_inlined(lines, unit, &inner, address, depth + 1)) {
			*die = inner;
			return true;
		}
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

/* Where the unit's part of .debug_line is, or past its end. */
static uint64_t lines_offset(struct unit *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	return dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) == 0
		       ? offset
		       : UINT64_MAX;
}

static const char *text_of(struct dwarf_lines *lines, struct unit *unit, unsigned name)
{
	Dwarf_Attribute attribute;

	return debug_sections_need_text(lines->own,
					dwarf_formstring(dwarf_attr(&unit->die, name, &attribute)));
}

/*
 * GCC's DWARF 5 lists a unit's own file twice. BOLT drops the second, and leaves the rows with the
 * old numbers. Nothing shows where that was, so this then gives false, and no files.
 */
static bool read_files(struct dwarf_lines *lines, struct unit *unit, struct line_files *files)
{
	line_files_read(files, lines->own, lines_offset(unit),
			text_of(lines, unit, DW_AT_comp_dir));

	const char *own = files->files.count ? files->files.items[0].name : NULL;

	/* A unit that was made at link time has no file of its own. */
	if (!lines->is_from_bolt || !own || text_equal(own, "<artificial>") ||
	    !text_starts(text_of(lines, unit, DW_AT_producer) ?: "", "GNU "))
		return true;
	for (size_t i = 1; i < files->files.count; i++)
		if (text_equal(text_basename(files->files.items[i].name ?: ""), text_basename(own)))
			return true;
	files->files.count = 0;
	return false;
}

static void read_rows(struct dwarf_lines *lines, struct unit *unit, struct line_table *rows)
{
	line_table_read(
		rows,
		debug_sections_need_unit(lines->own, DEBUG_LINE, lines_offset(unit), UINT64_MAX),
		lines->code);
}

/* Most of a unit's files are headers that many others have listed already. */
static void learn_paths(struct dwarf_lines *lines)
{
	CLEANUP(map_free) struct map seen = { 0 };
	AUTO_BUFFER room = { 0 };
	size_t listed = 0;

	lines->knows_paths = true;
	VECTOR_EACH(unit, &lines->units) {
		CLEANUP(line_files_free) struct line_files files = { 0 };

		read_files(lines, unit, &files);
		listed += files.folders.count + files.files.count;
		if (listed > MAX_LISTED_FILES)
			return;
		for (size_t i = 0; i < files.files.count; i++) {
			const char *path = line_files_path(&files, i, &room);
			uint64_t key = path ? hash_bytes(path, room.size) : 0;

			if (!path || map_get(&seen, key))
				continue;
			map_set(&seen, key, true);
			short_paths_add(&lines->paths, path);
		}
	}
}

/* "file.c:12", or NULL. The caller frees it. */
static char *place_text(struct dwarf_lines *lines, const struct line_files *files,
			struct line_row row, struct buffer *path)
{
	if (!row.line || !line_files_path(files, row.file, path))
		return NULL;
	if (!lines->knows_paths)
		learn_paths(lines);
	return short_paths_place(&lines->paths, path->bytes, row.line);
}

static void set_place(struct dwarf_lines *lines, const struct unit *unit, struct line_row row,
		      struct source_line *to, struct strings *strings)
{
	AUTO_BUFFER path = { 0 };
	AUTO_FREE char *text = place_text(lines, &unit->files, row, &path);

	to->place = strings_add_passing(strings, text);
	to->path = strings_add_passing(strings, text ? path.bytes : NULL);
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

/* The entry that holds the unit's functions. */
static Dwarf_Die *root_of(struct dwarf_lines *lines, struct unit *unit)
{
	if (!unit->is_read) {
		debug_sections_need_entry(lines->own, &unit->die);
		unit->split = split_unit_open(&lines->split, &unit->die);
		unit->is_read = true;
	}
	return unit->split ? split_unit_root(unit->split) : &unit->die;
}

static struct unit *unit_at(struct dwarf_lines *lines, uint64_t address)
{
	const struct symbol_entry *range =
		lines ? symbol_table_find(&lines->ranges, address) : NULL;

	return range ? &lines->units.items[range->name] : NULL;
}

struct source_lines dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
				     struct strings *strings)
{
	struct unit *unit = unit_at(lines, address);

	if (!unit)
		return (struct source_lines){ 0 };
	if (!unit->is_indexed) {
		if (!read_files(lines, unit, &unit->files))
			lines->split.files->complain(lines->split.files, DWARF_WAS_RENUMBERED,
						     NULL);
		read_rows(lines, unit, &unit->rows);
		index_functions(lines, unit, root_of(lines, unit), 0);
		unit->is_indexed = true;
	}

	const struct symbol_entry *range = symbol_table_find(&unit->ranges, address);
	struct source_line found[MAX_NESTING] = { 0 };
	size_t first = MAX_NESTING - 1;

	if (range) {
		Dwarf_Die die = unit->functions.items[range->name];

		found[first].function =
			strings_add_passing(strings, dwarf_names_get(&lines->names, &die));
		while (first && enter_inlined(lines, unit, &die, address, 0)) {
			set_place(lines, unit, call_row(&die), &found[first], strings);
			found[--first].function =
				strings_add_passing(strings, dwarf_names_get(&lines->names, &die));
		}
	}
	set_place(lines, unit, line_table_find(&unit->rows, address), &found[first], strings);

	size_t count = MAX_NESTING - first;

	if (debug_sections_failed(lines->own))
		lines->split.files->complain(lines->split.files, DWARF_WAS_CHANGED, NULL);
	if ((count == 1 && !found[first].place) || debug_sections_failed(lines->own))
		return (struct source_lines){ 0 };
	return (struct source_lines){ memory_copy(&found[first], count * sizeof(*found)), count };
}

bool dwarf_lines_cover(struct dwarf_lines *lines, uint64_t address)
{
	struct unit *unit = unit_at(lines, address);

	return unit && dwarf_haschildren(root_of(lines, unit)) > 0 &&
	       !debug_sections_failed(lines->own);
}

static void list_rows(struct dwarf_lines *lines, struct unit *unit, struct name_visitor *visitor)
{
	CLEANUP(line_table_free) struct line_table table = { 0 };
	CLEANUP(line_files_free) struct line_files files = { 0 };
	AUTO_BUFFER path = { 0 };

	read_files(lines, unit, &files);
	read_rows(lines, unit, &table);
	VECTOR_EACH(row, &table.rows) {
		AUTO_FREE char *text = place_text(lines, &files, *row, &path);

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
			dwarf_names_list(&lines->names, root_of(lines, unit), list, visitor);
	}
}
#else
struct dwarf_lines *dwarf_lines_read(struct held_file *file, struct dwarf_files *files,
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
