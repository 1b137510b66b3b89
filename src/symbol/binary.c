#include "symbol/binary.h"

#include "base/text.h"
#include "symbol/elf/plt.h"
#include "symbol/find/archive.h"

#include <errno.h>

struct binary *binary_create(const struct object *object)
{
	struct binary *binary = NEW(struct binary);

	binary->object = object;
	binary->found = (struct found_file){ .verdict = FILE_MISSING, .root = OWN_ROOT };
	return binary;
}

static void forget_symbols(struct binary *binary)
{
	for (size_t i = 0; i < SYMBOL_SOURCES; i++) {
		elf_symbols_destroy(binary->sources[i].symbols);
		held_file_destroy(binary->sources[i].file);
	}
	memset(binary->sources, 0, sizeof(binary->sources));
	binary_forget_lines(binary);
	go_table_destroy(binary->go_table);
	binary->go_table = NULL;
	binary->sought_go_table = false;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	forget_symbols(binary);
	held_file_destroy(binary->found.file);
	held_file_destroy(binary->archive);
	VECTOR_FREE(&binary->members);
	layout_free(&binary->layout);
	symbol_table_free(&binary->recorded_variables);
	free(binary);
}

void binary_keep_strings(const struct binary *binary, struct trace *trace)
{
	if (!binary)
		return;
	trace_keep(trace, ID_STRING, binary->facts.debug_link);
	VECTOR_EACH(section, &binary->layout.sections)
		trace_keep(trace, ID_STRING, section->name);
	VECTOR_EACH(variable, &binary->recorded_variables.entries)
		trace_keep(trace, ID_STRING, variable->name);
	for (size_t i = 0; i < SYMBOL_SOURCES; i++)
		elf_symbols_keep_strings(binary->sources[i].symbols, trace);
}

/* A copy takes the archive's place, so that the library is read as any other is. */
static void take_out_of_archive(struct finder *finder, struct binary *binary)
{
	struct held_file *archive = binary->found.file;
	int copy = archive_copy_member(held_file_fd(archive), binary->object->start);

	if (copy < 0)
		binary->found.verdict = errno == EFBIG ? FILE_TOO_LARGE : FILE_DAMAGED;
	held_file_destroy(archive);
	binary->found.file = copy < 0 ? NULL : held_file_create(&finder->pool, copy, NO_ROOT, NULL);
}

void binary_adopt(struct finder *finder, struct binary *binary, struct found_file found)
{
	binary->was_sought = true;
	binary->found = found;
	if (!found.file)
		return;
	/* Whatever was sought while the file was out of reach is sought again. */
	forget_symbols(binary);
	binary->was_read = false;
	if (!binary->layout.segments.count &&
	    !layout_read_at(held_file_fd(found.file), binary->object->start, &binary->layout)) {
		held_file_destroy(found.file);
		binary->found.file = NULL;
		binary->found.verdict = FILE_DAMAGED;
	} else if (HAVE_ELF && binary->object->start) {
		take_out_of_archive(finder, binary);
	}
}

void binary_seek(struct finder *finder, struct binary *binary)
{
	unsigned type = binary->object->type;

	if (!binary->was_sought && !finder->options.live &&
	    (type == OBJECT_FILE || type == OBJECT_VDSO))
		binary_adopt(finder, binary,
			     find_saved_file(finder, binary->object, &binary->layout));
}

struct debug_search binary_debug_search(const struct finder *finder, struct binary *binary)
{
	const struct file_identity *identity = &binary->object->identity;
	struct debug_search search = {
		.build_id = layout_build_id(&binary->layout),
		.path = catalog_string(finder->catalog, binary->object->path),
		.link = catalog_string(finder->catalog, binary->facts.debug_link),
		.link_crc = binary->facts.debug_link_crc,
		.root = binary->found.root,
		.met_other_build = &binary->has_stale_debug_file,
	};

	if (!search.build_id.size)
		search.build_id = binary->facts.build_id;
	if (!search.build_id.size)
		search.build_id = build_id_of(identity->build_id, identity->build_id_size);
	return search;
}

static struct held_file *source_file(struct finder *finder, struct binary *binary,
				     enum symbol_source source)
{
	if (source == FROM_SYMTAB || source == FROM_DYNSYM)
		return binary->found.file;
	if (binary->sources[source].was_sought)
		return binary->sources[source].file;

	struct debug_search search = binary_debug_search(finder, binary);
	struct held_file *file = NULL;

	if (source == FROM_DEBUG_FILE) {
		file = find_debug_file(finder, &search);
	} else if (source == FROM_SERVER) {
		file = fetch_debug_file(finder, &search);
	} else if (binary->facts.has_mini_debug) {
		int fd = elf_open_mini_debug(held_file_fd(binary->found.file));

		file = fd < 0 ? NULL : held_file_create(&finder->pool, fd, NO_ROOT, NULL);
	}
	binary->sources[source].was_sought = true;
	return binary->sources[source].file = file;
}

struct held_file *binary_debug_file(struct finder *finder, struct binary *binary)
{
	return source_file(finder, binary, FROM_DEBUG_FILE)
		       ?: source_file(finder, binary, FROM_SERVER);
}

void binary_read(struct finder *finder, struct binary *binary)
{
	struct strings *strings = &finder->catalog->strings;

	binary_seek(finder, binary);
	if (binary->was_read)
		return;
	binary->was_read = true;
	binary->facts = elf_read_facts(held_file_fd(binary->found.file), strings);
	if (!binary->layout.sections.count)
		elf_read_sections(held_file_fd(binary->found.file), strings, &binary->layout);
	if (HAVE_ELF && !binary->layout.sections.count && binary->layout.segments.count)
		elf_read_sections(held_file_fd(binary_debug_file(finder, binary)), strings,
				  &binary->layout);
}

bool binary_has_all_symbols(const struct binary *binary)
{
	return elf_symbols_have_locals(binary->sources[FROM_SYMTAB].symbols) ||
	       elf_symbols_have_locals(binary->sources[FROM_DEBUG_FILE].symbols) ||
	       elf_symbols_have_locals(binary->sources[FROM_SERVER].symbols);
}

static struct elf_symbols *symbols_from(struct finder *finder, struct binary *binary,
					enum symbol_source source, bool is_worth_fetching)
{
	if (binary->sources[source].was_read ||
	    (source == FROM_SERVER && (!is_worth_fetching || binary_has_all_symbols(binary))))
		return binary->sources[source].symbols;
	binary->sources[source].was_read = true;
	return binary->sources[source].symbols =
		       elf_symbols_read(source_file(finder, binary, source), source == FROM_DYNSYM,
					finder->options.as_perf);
}

struct go_table *binary_go_table(struct binary *binary)
{
	if (binary->facts.is_go && !binary->sought_go_table)
		binary->go_table = go_table_read(binary->found.file);
	binary->sought_go_table = true;
	return binary->go_table;
}

static struct symbol find_symbol(struct finder *finder, struct binary *binary,
				 enum symbol_class class, uint64_t address, bool is_worth_fetching)
{
	struct strings *strings = &finder->catalog->strings;
	struct symbol symbol = { 0 };

	for (enum symbol_source turn = 0; turn < SYMBOL_SOURCES && !symbol.name; turn++) {
		/* perf asks the debug file before the exported names. */
		bool swaps =
			finder->options.as_perf && (turn == FROM_DYNSYM || turn == FROM_DEBUG_FILE);
		enum symbol_source source = swaps ? FROM_DYNSYM + FROM_DEBUG_FILE - turn : turn;

		if (source == FROM_SERVER && class == SYMBOL_FUNCTION)
			symbol = go_table_function(binary_go_table(binary), address, strings);
		if (!symbol.name)
			symbol = elf_symbols_find(
				symbols_from(finder, binary, source, is_worth_fetching), class,
				address, strings);
	}
	return symbol;
}

static const char *name_of(const struct finder *finder, const struct section *section)
{
	return (section ? catalog_string(finder->catalog, section->name) : NULL) ?: "";
}

struct symbol binary_function(struct finder *finder, struct binary *binary, uint64_t address)
{
	binary_read(finder, binary);
	if (text_starts(name_of(finder, layout_section(&binary->layout, address)), ".plt")) {
		struct symbol stub = elf_plt_find(held_file_fd(binary->found.file), address,
						  &finder->catalog->strings);

		if (stub.name)
			return stub;
	}
	return find_symbol(finder, binary, SYMBOL_FUNCTION, address, true);
}

struct symbol binary_function_at_hand(struct finder *finder, struct binary *binary,
				      uint64_t address)
{
	return find_symbol(finder, binary, SYMBOL_FUNCTION, address, false);
}

bool section_is_linkers_own(const char *section)
{
	static const char *const prefixes[] = { ".dyn",	  ".gnu.",  ".hash",	 ".rel.",
						".rela.", ".relr.", ".eh_frame", ".interp",
						".note",  ".plt",   ".got" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (section[0] == '.' && section[1] == prefixes[i][1] &&
		    text_starts(section, prefixes[i]))
			return !text_starts(section, ".dynbss");
	return false;
}

struct symbol binary_variable(struct finder *finder, struct binary *binary, uint64_t address,
			      const struct section *section)
{
	const struct symbol_entry *recorded =
		symbol_table_find(&binary->recorded_variables, address);
	const char *name = name_of(finder, section);

	if (recorded)
		return (struct symbol){ recorded->start, recorded->size, recorded->name };
	/* The loader touches these in every object, and reading symbols for them would be in vain.
	 */
	if (section ? section_is_linkers_own(name) : binary->layout.sections.count > 0)
		return (struct symbol){ 0 };
	binary_read(finder, binary);
	return find_symbol(finder, binary, SYMBOL_VARIABLE, address,
			   strstr(name, "data") || strstr(name, "bss"));
}

static enum symbol_class class_of(enum name_list list)
{
	return list == LIST_VARIABLES ? SYMBOL_VARIABLE : SYMBOL_FUNCTION;
}

void binary_list(struct finder *finder, struct binary *binary, enum name_list list,
		 struct name_visitor *visitor)
{
	if (list != LIST_FUNCTIONS && list != LIST_VARIABLES) {
		binary_list_lines(finder, binary, list, visitor);
		return;
	}
	binary_read(finder, binary);
	for (enum symbol_source source = 0; source < SYMBOL_SOURCES; source++)
		elf_symbols_list(symbols_from(finder, binary, source, true), class_of(list),
				 visitor);
	if (!binary_has_all_symbols(binary))
		go_table_list(binary_go_table(binary), list, visitor);
}

bool binary_list_at(struct finder *finder, struct binary *binary, enum name_list list,
		    uint64_t address, struct name_visitor *visitor)
{
	size_t most = 0;

	binary_read(finder, binary);
	for (enum symbol_source source = 0; source < SYMBOL_SOURCES; source++) {
		size_t count = elf_symbols_list_at(symbols_from(finder, binary, source, false),
						   class_of(list), address, visitor);

		most = MAX(most, count);
	}
	return most && most < MAX_COVERING;
}

enum verdict binary_verdict(struct binary *binary)
{
	struct held_file *file = binary->found.file;

	if (file && held_file_fd(file) < 0)
		return held_file_was_overwritten(file) ? FILE_REPLACED : FILE_MISSING;
	return binary->found.verdict;
}
