/* One ELF object: its file, its debug files, and their tables, each read when first needed. */
#pragma once

#include "symbol/elf/dwarf_lines.h"
#include "symbol/elf/go_table.h"
#include "symbol/elf/symbols.h"
#include "symbol/find/finder.h"

/* In the order in which they are asked. Exported names come before a debug file's inner aliases. */
enum symbol_source {
	FROM_SYMTAB,
	FROM_DYNSYM,
	FROM_DEBUG_FILE,
	FROM_MINI_DEBUG,
	FROM_SERVER,
	SYMBOL_SOURCES,
};

struct binary {
	const struct object *object;
	struct found_file found;
	bool was_sought;
	bool was_read; /* `facts` and the sections. */
	bool sought_go_table;
	struct layout layout;
	struct elf_facts facts;
	struct {
		bool was_sought;
		bool was_read;
		struct held_file *file; /* NULL for those in the object's own. */
		struct elf_symbols *symbols;
	} sources[SYMBOL_SOURCES];
	struct go_table *go_table;
	struct line_source *lines; /* NULL until they are sought. */
	enum dwarf_trouble lines_trouble; /* The first that was met. */
	bool lacks_only_calls; /* That trouble is with split DWARF, which leaves the lines. */
	bool has_stale_debug_file;
	struct held_file *archive; /* These three are for a file with libraries inside. */
	VECTOR(struct range) members;
	unsigned vain_searches;
	struct symbol_table recorded_variables;
	uint64_t first_mapped_ns; /* Since 1970. */
	uint64_t last_use;
	uint64_t unnamed_faults; /* Of its sites that were retired. */
	object_id successor; /* What the same inode holds now, if it was overwritten. */
};

struct binary *binary_create(const struct object *object);
void binary_destroy(struct binary *binary);
/* For a holder. `binary` may be NULL. */
void binary_keep_strings(const struct binary *binary, struct trace *trace);

/* Takes what a search found, and reads its segments. */
void binary_adopt(struct finder *finder, struct binary *binary, struct found_file found);
/* For a saved input, looks for the file. */
void binary_seek(struct finder *finder, struct binary *binary);
/* That, and its sections. */
void binary_read(struct finder *finder, struct binary *binary);

struct symbol binary_function(struct finder *finder, struct binary *binary, uint64_t address);
struct symbol binary_variable(struct finder *finder, struct binary *binary, uint64_t address,
			      const struct section *section);
void binary_list(struct finder *finder, struct binary *binary, enum name_list list,
		 struct name_visitor *visitor);
/* Lists the symbols that cover `address`. False if there are none, or too many. */
bool binary_list_at(struct finder *finder, struct binary *binary, enum name_list list,
		    uint64_t address, struct name_visitor *visitor);
/* NULL if there is none. */
struct held_file *binary_debug_file(struct finder *finder, struct binary *binary);
/* Why the file gives no names, as far as is known by now; or FILE_FOUND or FILE_UNVERIFIED. */
enum verdict binary_verdict(struct binary *binary);
/* Whether some table that was read has the local symbols too. */
bool binary_has_all_symbols(const struct binary *binary);
/* Whether a section of this name holds the linker's tables, and so no variables. */
bool section_is_linkers_own(const char *section);

/* binary_lines.c. The caller frees the lines. */
struct source_lines binary_lines(struct finder *finder, struct binary *binary, uint64_t address);
bool binary_has_dwarf_at(struct finder *finder, struct binary *binary, uint64_t address);

/* What binary.c and binary_lines.c share. */
struct debug_search binary_debug_search(const struct finder *finder, struct binary *binary);
/* These two are for after binary_read. The first asks no server. */
struct symbol binary_function_at_hand(struct finder *finder, struct binary *binary,
				      uint64_t address);
struct go_table *binary_go_table(struct binary *binary);
void binary_list_lines(struct finder *finder, struct binary *binary, enum name_list list,
		       struct name_visitor *visitor);
void binary_forget_lines(struct binary *binary);
