/* The files that one unit's lines refer to. libdw gives them only after running all its rows. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "symbol/elf/debug_sections.h"

#if HAVE_ELF
struct line_file {
	const char *name; /* NULL for number 0 before DWARF 5. */
	uint64_t folder;
};

/* The texts are in the debug sections. */
struct line_files {
	VECTOR(const char *) folders; /* The first is the compiler's own, or "". */
	VECTOR(struct line_file) files;
};

/* `offset` is the unit's in .debug_line. `compiled_in` may be NULL. */
void line_files_read(struct line_files *files, struct debug_sections *sections, uint64_t offset,
		     const char *compiled_in);
/* The path of a file, as whole as DWARF has it, in `room`; or NULL. */
const char *line_files_path(const struct line_files *files, uint64_t number, struct buffer *room);
void line_files_free(struct line_files *files);
#endif
