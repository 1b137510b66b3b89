#include "symbol/elf/symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/demangle.h"
#include "symbol/elf/aliases.h"
#include "symbol/elf/file.h"
#include "symbol/elf/overloads.h"
#include "symbol/elf/string_table.h"
#include "symbol/function_name.h"

#if HAVE_ELF
enum { SYMBOLS_PER_READ = 2048, MAX_SHARERS_SHOWN = 3 };

struct elf_symbols {
	bool has_locals;
	bool as_perf;
	struct string_table strings;
	struct overloads overloads;
	struct map ifuncs; /* By the place of their names in the string table. */
	struct symbol_table tables[SYMBOL_CLASSES];
	struct map chosen; /* From an entry's place in the string table to its final name. */
};

struct loading {
	struct elf_symbols *symbols;
	Elf *elf;
	GElf_Ehdr file_header;
	GElf_Shdr header;
	struct symbol_table labels; /* Code with no size. Each runs to its section's end so far. */
	bool has_local_code;
};

/* ARM and RISC-V mark where code and data begin, with "$a", "$t", "$x" and "$d". */
static bool is_marker(const struct loading *loading, const GElf_Sym *symbol)
{
	unsigned machine = loading->file_header.e_machine;

	if (machine == EM_X86_64 || machine == EM_386)
		return false;

	const char *name = elf_strptr(loading->elf, loading->header.sh_link, symbol->st_name);

	return !name || name[0] == '$' || text_starts(name, ".L");
}

static void add_symbol(struct loading *loading, const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	uint8_t rank = binding == STB_LOCAL  ? RANK_LOCAL
		       : binding == STB_WEAK ? RANK_WEAK
					     : RANK_GLOBAL;
	uint64_t start = symbol->st_value;
	GElf_Shdr section = { .sh_size = UINT64_MAX, .sh_flags = SHF_ALLOC };

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
	    (!is_function && type != STT_OBJECT && type != STT_NOTYPE))
		return;
	if (symbol->st_shndx != SHN_XINDEX &&
	    !gelf_getshdr(elf_getscn(loading->elf, symbol->st_shndx), &section))
		return;
	/* The lowest bit says that the code is Thumb. */
	if (is_function && loading->file_header.e_machine == EM_ARM)
		start &= ~UINT64_C(1);

	uint64_t offset = start - section.sh_addr;

	if (!(section.sh_flags & SHF_ALLOC) || offset >= section.sh_size ||
	    symbol->st_size > section.sh_size - offset)
		return;

	bool is_code = is_function || (type == STT_NOTYPE && section.sh_flags & SHF_EXECINSTR);
	struct symbol_table *tables = loading->symbols->tables;

	if (type == STT_NOTYPE && !symbol->st_size && (!is_code || is_marker(loading, symbol)))
		return;
	if (type == STT_GNU_IFUNC)
		map_set(&loading->symbols->ifuncs, symbol->st_name, true);
	loading->has_local_code |= is_code && binding == STB_LOCAL;
	if (symbol->st_size)
		symbol_table_add(&tables[is_code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE], start,
				 symbol->st_size, symbol->st_name, rank);
	else if (is_code)
		symbol_table_add(&loading->labels, start, section.sh_size - offset, symbol->st_name,
				 is_function ? rank : RANK_LABEL);
}

static GElf_Sym read_symbol(struct reader *reader, bool wide)
{
	GElf_Sym symbol = { .st_name = reader_u32(reader) };

	if (!wide) {
		symbol.st_value = reader_u32(reader);
		symbol.st_size = reader_u32(reader);
	}
	symbol.st_info = reader_u8(reader);
	symbol.st_other = reader_u8(reader);
	symbol.st_shndx = reader_u16(reader);
	if (wide) {
		symbol.st_value = reader_u64(reader);
		symbol.st_size = reader_u64(reader);
	}
	return symbol;
}

/* A piece at a time, where libelf would hold the whole table in memory. */
static void read_symbols(struct loading *loading, int fd)
{
	const unsigned char *ident = loading->file_header.e_ident;
	bool wide = ident[EI_CLASS] == ELFCLASS64;
	size_t entry_size = wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	uint64_t size = MIN(loading->header.sh_size, MAX_SECTION_BYTES);
	AUTO_FREE void *room = memory_zeroed(SYMBOLS_PER_READ, entry_size);

	for (uint64_t done = 0; done < size; done += SYMBOLS_PER_READ * entry_size) {
		struct reader reader =
			reader_over(room, (size_t)MIN(size - done, SYMBOLS_PER_READ * entry_size));

		reader.swapped = (ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
		if (!file_read_at(fd, loading->header.sh_offset + done, room, reader.left))
			return;
		while (reader.left >= entry_size) {
			GElf_Sym symbol = read_symbol(&reader, wide);

			add_symbol(loading, &symbol);
		}
	}
}

/*
 * Assembly often gives no size. Such code runs up to the next symbol, which is only known where
 * the local symbols are all there; elsewhere only its first instruction is certain.
 */
static void add_labels(struct loading *loading)
{
	struct symbol_table *functions = &loading->symbols->tables[SYMBOL_FUNCTION];
	size_t sized = functions->entries.count;
	bool is_complete =
		loading->header.sh_type == SHT_SYMTAB && (loading->has_local_code || !sized);
	size_t next_function = 0, next_label = 0;
	uint64_t covered_until = 0;

	loading->symbols->has_locals = is_complete;

	symbol_table_sort(functions);
	symbol_table_sort(&loading->labels);

	const struct symbol_entry *labels = loading->labels.entries.items;

	VECTOR_EACH(label, &loading->labels.entries) {
		const struct symbol_entry *entries = functions->entries.items;
		uint64_t end = is_complete ? symbol_entry_end(label) : label->start + 1;

		for (; next_function < sized && entries[next_function].start <= label->start;
		     next_function++)
			covered_until =
				MAX(covered_until, symbol_entry_end(&entries[next_function]));
		while (next_label < loading->labels.entries.count &&
		       labels[next_label].start <= label->start)
			next_label++;
		if (next_function < sized)
			end = MIN(end, entries[next_function].start);
		if (next_label < loading->labels.entries.count)
			end = MIN(end, labels[next_label].start);
		if (label->start >= covered_until)
			symbol_table_add(functions, label->start, end - label->start, label->name,
					 label->rank);
	}
}

struct elf_symbols *elf_symbols_read(struct held_file *file, bool dynamic, bool as_perf)
{
	int fd = held_file_fd(file);
	AUTO_ELF *elf = elf_file_open(fd);
	struct loading loading = { .elf = elf };
	Elf_Scn *section = NULL;
	GElf_Shdr strings;

	while (elf_next_section(elf, &section, &loading.header) &&
	       loading.header.sh_type != (dynamic ? SHT_DYNSYM : SHT_SYMTAB))
		;
	if (!section || !gelf_getehdr(elf, &loading.file_header) ||
	    !gelf_getshdr(elf_getscn(elf, loading.header.sh_link), &strings) ||
	    strings.sh_type != SHT_STRTAB)
		return NULL;
	loading.symbols = NEW(struct elf_symbols);
	loading.symbols->as_perf = as_perf;
	read_symbols(&loading, fd);
	add_labels(&loading);
	symbol_table_free(&loading.labels);
	string_table_init(&loading.symbols->strings, file, &strings);
	if (held_file_fd(file) >= 0)
		return loading.symbols;
	elf_symbols_destroy(loading.symbols);
	return NULL;
}

bool elf_symbols_have_locals(const struct elf_symbols *symbols)
{
	return symbols && symbols->has_locals;
}

void elf_symbols_destroy(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	symbol_table_free(&symbols->tables[SYMBOL_FUNCTION]);
	symbol_table_free(&symbols->tables[SYMBOL_VARIABLE]);
	map_free(&symbols->chosen);
	map_free(&symbols->ifuncs);
	overloads_free(&symbols->overloads);
	string_table_free(&symbols->strings);
	free(symbols);
}

/* Without its version, as in "memcpy@@GLIBC_2.14". The caller frees it. */
static char *unversioned(const char *name)
{
	return string_format("%.*s", (int)strcspn(name, "@"), name);
}

static void read_aliases(struct elf_symbols *symbols, const struct covering *covering,
			 struct aliases *aliases)
{
	const struct symbol_entry *first = covering->entries[0];
	AUTO_BUFFER room = { 0 };

	for (size_t i = 0; i < covering->count; i++) {
		const struct symbol_entry *alias = covering->entries[i];

		if (alias->start != first->start || alias->size != first->size)
			break;

		const char *name = string_table_at(&symbols->strings, alias->name, &room);
		bool keeps_version = symbols->as_perf && !text_starts(name, "_Z");

		aliases->items[aliases->count++] =
			(struct alias){ keeps_version ? string_copy(name) : unversioned(name),
					(unsigned)alias->rank };
	}
}

/* The caller frees it. */
static char *shown_function(struct elf_symbols *symbols, const char *symbol)
{
	bool is_overloaded = overloads_include(&symbols->overloads, &symbols->strings,
					       &symbols->tables[SYMBOL_FUNCTION], symbol);

	return demangle_text(symbol, DEMANGLE_PIECE | (is_overloaded ? DEMANGLE_PARAMETERS : 0U));
}

static int compare_aliases(const void *left, const void *right)
{
	return strcmp(((const struct alias *)left)->name, ((const struct alias *)right)->name);
}

/* 0 if they are all one function's, as a C++ constructor's two symbols are. */
static string_id name_shared_code(struct elf_symbols *symbols, struct aliases *aliases,
				  struct strings *strings)
{
	CLEANUP(strings_free) struct strings seen = { 0 };
	AUTO_BUFFER text = { 0 };
	size_t count = 0;

	qsort(aliases->items, aliases->count, sizeof(*aliases->items), compare_aliases);
	for (size_t i = 0; i < aliases->count && count <= MAX_SHARERS_SHOWN; i++) {
		AUTO_FREE char *name = shown_function(symbols, aliases->items[i].name);

		if (strings_add_bytes(&seen, name, function_name_uncloned(name)) <= count)
			continue;
		buffer_format(&text, "%s%s", count ? SHARED_SEPARATOR : "",
			      count < MAX_SHARERS_SHOWN ? name : SHARED_OTHERS);
		count++;
	}
	buffer_text(&text, SHARED_MARK);
	return count > 1 ? strings_add_passing(strings, buffer_string(&text)) : 0;
}

static string_id choose_name(struct elf_symbols *symbols, enum symbol_class class,
			     const struct covering *covering, struct strings *strings)
{
	AUTO_ALIASES aliases = { 0 };

	read_aliases(symbols, covering, &aliases);

	const char *best = aliases_choose(&aliases, symbols->as_perf);

	if (!*best || symbols->as_perf)
		return *best ? demangle(strings, best) : 0;

	string_id shared = class == SYMBOL_FUNCTION && aliases_look_folded(&aliases)
				   ? name_shared_code(symbols, &aliases, strings)
				   : 0;
	AUTO_FREE char *name = class == SYMBOL_FUNCTION ? shown_function(symbols, best)
							: demangle_text(best, DEMANGLE_PIECE);

	return shared ?: strings_add_passing(strings, name);
}

struct symbol elf_symbols_find(struct elf_symbols *symbols, enum symbol_class class,
			       uint64_t address, struct strings *strings)
{
	struct covering covering;

	if (!symbols || !symbol_table_cover(&symbols->tables[class], address, &covering))
		return (struct symbol){ 0 };

	const struct symbol_entry *entry = covering.entries[0];
	/* Static symbols of one name share a string, so the key needs the address too. */
	uint64_t key = entry->start << 32 | entry->name;
	/* 1 is added, so that "no name" is remembered too. */
	uint64_t known = map_get(&symbols->chosen, key);

	if (!known) {
		known = (uint64_t)choose_name(symbols, class, &covering, strings) + 1;
		map_set(&symbols->chosen, key, known);
	}
	return known > 1 ? (struct symbol){ entry->start, entry->size, (string_id)(known - 1) }
			 : (struct symbol){ 0 };
}

void elf_symbols_keep_strings(const struct elf_symbols *symbols, struct trace *trace)
{
	if (symbols)
		MAP_EACH(entry, &symbols->chosen)
			trace_keep(trace, ID_STRING, (string_id)(entry->value - 1));
}

struct symbol_listing {
	const struct elf_symbols *symbols;
	struct name_visitor *visitor;
};

static void list_symbol(void *context, const struct symbol_entry *entry, const char *symbol)
{
	const struct symbol_listing *listing = context;
	AUTO_FREE char *bare = unversioned(symbol);
	AUTO_FREE char *text = demangle_text(bare, DEMANGLE_PARAMETERS | DEMANGLE_PIECE);
	struct listed_name name = { .text = text,
				    .address = entry->start,
				    .is_ifunc = map_get(&listing->symbols->ifuncs, entry->name) };

	listing->visitor->visit(listing->visitor, &name);
}

void elf_symbols_list(struct elf_symbols *symbols, enum symbol_class class,
		      struct name_visitor *visitor)
{
	if (symbols)
		string_table_each(&symbols->strings, &symbols->tables[class], list_symbol,
				  &(struct symbol_listing){ symbols, visitor });
}

size_t elf_symbols_list_at(struct elf_symbols *symbols, enum symbol_class class, uint64_t address,
			   struct name_visitor *visitor)
{
	struct covering covering;
	AUTO_BUFFER room = { 0 };

	if (!symbols || !symbol_table_cover(&symbols->tables[class], address, &covering))
		return 0;
	for (size_t i = 0; i < covering.count; i++)
		list_symbol(&(struct symbol_listing){ symbols, visitor }, covering.entries[i],
			    string_table_at(&symbols->strings, covering.entries[i]->name, &room));
	return covering.count;
}
#else
struct elf_symbols *elf_symbols_read(struct held_file *file, bool dynamic, bool as_perf)
{
	return NULL;
}

bool elf_symbols_have_locals(const struct elf_symbols *symbols)
{
	return false;
}

void elf_symbols_destroy(struct elf_symbols *symbols)
{
}

void elf_symbols_keep_strings(const struct elf_symbols *symbols, struct trace *trace)
{
}

struct symbol elf_symbols_find(struct elf_symbols *symbols, enum symbol_class class,
			       uint64_t address, struct strings *strings)
{
	return (struct symbol){ 0 };
}

void elf_symbols_list(struct elf_symbols *symbols, enum symbol_class class,
		      struct name_visitor *visitor)
{
}

size_t elf_symbols_list_at(struct elf_symbols *symbols, enum symbol_class class, uint64_t address,
			   struct name_visitor *visitor)
{
	return 0;
}
#endif
