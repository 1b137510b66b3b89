/* The tables of an object that the loader has mapped. */
#pragma once

#include "live/allocations/helper/helper.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

#pragma weak getauxval

struct object {
	word base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
};

/* Pages that were made writable. All zeros is none. */
struct opening {
	word start;
	word end;
	int protection;
};

/* The loader's list, or NULL. dl_iterate_phdr may be a sanitizer's, which isn't ready yet. */
struct link_map *objects_first(void);
/* False if its headers can't be found. */
bool object_read(const struct link_map *link, struct object *object);
/* An entry of the dynamic section, or 0. */
word object_number(const struct object *object, long tag);
word object_table(const struct object *object, long tag);
/* The function that it defines under this name, or NULL. */
ElfW(Sym) * object_function(const struct object *object, const char *name);
/* The segment of this type that holds the address, or NULL. */
const ElfW(Phdr) * object_segment(const struct object *object, unsigned type, word address);
/* Makes this part of a segment writable, if it isn't. False if that is refused. */
bool object_open(const struct object *object, word start, word end, struct opening *opening);
void object_close(const struct opening *opening);
