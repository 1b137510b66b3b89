/* An object's source lines: which files they come from, and why there are none. */
#include "base/text.h"
#include "symbol/function_name.h"
#include "symbol/hints.h"

struct line_source {
	struct dwarf_files files;
	struct finder *finder;
	struct binary *binary;
	struct held_file *separate;
	struct dwarf_lines *dwarf;
};

static struct line_source *source_of(struct dwarf_files *files)
{
	return CONTAINER_OF(files, struct line_source, files);
}

static int open_shared(struct dwarf_files *files, const struct build_id *id, const char *path)
{
	const struct line_source *source = source_of(files);
	struct debug_search search = binary_debug_search(source->finder, source->binary);
	const char *own = search.path ?: "";
	int folder = path[0] == '/' ? 0 : (int)(text_basename(own) - own);
	AUTO_FREE char *whole = string_format("%.*s%s", folder, own, path);

	search = (struct debug_search){ .build_id = *id, .path = whole, .root = search.root };
	return find_shared_dwarf(source->finder, &search);
}

static int open_split(struct dwarf_files *files, const char *folder, const char *path,
		      unsigned *turn)
{
	const struct line_source *source = source_of(files);
	struct debug_search search = binary_debug_search(source->finder, source->binary);

	return find_split_dwarf(source->finder, &search, folder, path, turn);
}

static void complain(struct dwarf_files *files, enum dwarf_trouble trouble, const char *path)
{
	const struct line_source *source = source_of(files);

	if (source->binary->lines_trouble)
		return;
	source->binary->lines_trouble = trouble;
	source->binary->lacks_only_calls =
		source->dwarf && trouble != DWARF_WAS_CHANGED && trouble != DWARF_WAS_RENUMBERED;
	hints_explain_dwarf(source->finder, source->binary, path);
}

static struct dwarf_lines *dwarf_of(struct finder *finder, struct binary *binary)
{
	binary_read(finder, binary);
	if (binary->lines)
		return binary->lines->dwarf;

	struct line_source *source = binary->lines = NEW(struct line_source);
	struct debug_search search = binary_debug_search(finder, binary);

	*source = (struct line_source){ { open_shared, open_split, complain }, finder, binary };
	search.wants_dwarf = true;
	if (HAVE_ELF && !binary->facts.has_dwarf)
		source->separate =
			find_debug_file(finder, &search) ?: fetch_debug_file(finder, &search);
	if (source->separate || binary->facts.has_dwarf)
		source->dwarf = dwarf_lines_read(source->separate ?: binary->found.file,
						 &source->files, finder->options.as_perf);
	else
		binary->lines_trouble = DWARF_IS_ABSENT;
	return source->dwarf;
}

void binary_forget_lines(struct binary *binary)
{
	if (binary->lines) {
		dwarf_lines_destroy(binary->lines->dwarf);
		held_file_destroy(binary->lines->separate);
	}
	free(binary->lines);
	binary->lines = NULL;
	binary->lacks_only_calls = false;
	binary->lines_trouble = DWARF_IS_FINE;
}

struct source_lines binary_lines(struct finder *finder, struct binary *binary, uint64_t address)
{
	struct dwarf_lines *dwarf = dwarf_of(finder, binary);
	struct strings *strings = &finder->catalog->strings;
	string_id name = dwarf ? binary_function_at_hand(finder, binary, address).name : 0;

	/* The lines would be those of whichever function the linker kept. */
	if (name && function_name_is_shared(catalog_string(finder->catalog, name)))
		return (struct source_lines){ 0 };

	struct source_lines lines = dwarf_lines_find(dwarf, address, strings);

	return lines.count ? lines : go_table_lines(binary_go_table(binary), address, strings);
}

bool binary_has_dwarf_at(struct finder *finder, struct binary *binary, uint64_t address)
{
	return dwarf_lines_cover(dwarf_of(finder, binary), address);
}

void binary_list_lines(struct finder *finder, struct binary *binary, enum name_list list,
		       struct name_visitor *visitor)
{
	struct dwarf_lines *dwarf = dwarf_of(finder, binary);

	if (dwarf)
		dwarf_lines_list(dwarf, list, visitor);
	else
		go_table_list(binary_go_table(binary), list, visitor);
}
