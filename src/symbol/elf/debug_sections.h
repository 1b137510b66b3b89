/*
 * The debug sections of one file, unpacked into memory that libdw takes for an ELF file. So libdw
 * reads only the sections that are needed, and needn't know how they were compressed.
 */
#pragma once

#include "base/reader.h"
#include "symbol/find/held_file.h"

/* Why DWARF tells less than it might. */
enum dwarf_trouble {
	DWARF_IS_FINE,
	DWARF_IS_ABSENT,
	DWARF_IS_TOO_LARGE,
	DWARF_HAS_UNKNOWN_PACKING,
	DWARF_IS_DAMAGED,
	DWARF_WAS_CHANGED,
	DWARF_WAS_RENUMBERED,
	DWARF_LACKS_SHARED_FILE,
	DWARF_LACKS_SPLIT_FILE,
	DWARF_HAS_STALE_SPLIT_FILE,
};

#if HAVE_ELF
#include <elfutils/libdw.h>

enum debug_section {
	DEBUG_INFO,
	DEBUG_LINE,
	DEBUG_STR, /* Those up to here may be read in pieces. */
	DEBUG_ABBREV,
	DEBUG_ADDR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_CU_INDEX,
	DEBUG_ALTLINK,
	DEBUG_FRAME,
	DEBUG_SECTIONS,
};

enum debug_purpose { FOR_LINES, FOR_SPLIT_UNITS, FOR_FRAMES };

struct debug_parts {
	struct reader of[DEBUG_SECTIONS];
};

struct debug_sections;

/* `views` is how many times it may be opened. NULL, with a reason, if it can't be read. */
struct debug_sections *debug_sections_read(int fd, enum debug_purpose purpose, size_t views,
					   enum dwarf_trouble *trouble);
/* For lines. What is large stays in `file`, which must outlive the result, until it is needed. */
struct debug_sections *debug_sections_read_lazily(struct held_file *file,
						  enum dwarf_trouble *trouble);
void debug_sections_destroy(struct debug_sections *sections);

const struct debug_parts *debug_sections_parts(const struct debug_sections *sections);
/* DWARF of `parts`, which lie within the sections' own. It ends with them. May be NULL. */
Dwarf *debug_sections_open(struct debug_sections *sections, const struct debug_parts *parts);

/*
 * Each reads what is still in the file, and passes over what lies in other memory. The last takes
 * what begins with its length, as a unit does, and reads at most `size` bytes of it.
 */
const char *debug_sections_need_text(struct debug_sections *sections, const char *text);
void debug_sections_need_entry(struct debug_sections *sections, Dwarf_Die *entry);
struct reader debug_sections_need_unit(struct debug_sections *sections, enum debug_section section,
				       uint64_t offset, uint64_t size);
/* Whether the file was lost or changed before something could be read. */
bool debug_sections_failed(const struct debug_sections *sections);
#endif
