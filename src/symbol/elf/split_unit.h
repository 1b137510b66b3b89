/*
 * A unit that -gsplit-dwarf moved to a .dwo file, or that dwp then put in a package. Left to
 * itself, libdw would open whatever path the program names, outside its container and past the
 * limits.
 */
#pragma once

#include "base/range.h"
#include "base/vector.h"
#include "symbol/elf/debug_sections.h"

/* Finds the other files that an object's DWARF refers to, and hears of those that it lacks. */
struct dwarf_files {
	/* The file that dwz moved common entries to, or -1. */
	int (*open_shared)(struct dwarf_files *files, const struct build_id *id, const char *path);
	/* The next file that may be `path`, or the package if that is NULL; or -1. `turn` starts at
	 * 0.
	 */
	int (*open_split)(struct dwarf_files *files, const char *folder, const char *path,
			  unsigned *turn);
	/* `path` is that of the other file, or NULL. */
	void (*complain)(struct dwarf_files *files, enum dwarf_trouble trouble, const char *path);
};

#if HAVE_ELF
typedef VECTOR(struct range) range_list;

/* What the split units of one object share. */
struct split_files {
	struct dwarf_files *files;
	struct debug_sections *skeletons;
	size_t units;
	struct debug_sections *package;
	enum dwarf_trouble package_trouble;
	bool sought_package;
};

struct split_unit;

/* NULL if `skeleton` is a whole unit; or, after a complaint, if the rest can't be had. */
struct split_unit *split_unit_open(struct split_files *from, Dwarf_Die *skeleton);
void split_unit_destroy(struct split_unit *unit);
Dwarf_Die *split_unit_root(struct split_unit *unit);
/* Adds the code of one of its entries. The addresses are in the object, where libdw can't look. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, range_list *ranges);
#endif
