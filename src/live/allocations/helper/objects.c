#include "live/allocations/helper/objects.h"

#include <sys/mman.h>

enum { OLDER_VERSION = 0x8000 };

static struct object program_object(void)
{
	struct object program = { 0, (const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM) };

	for (size_t i = 0; i < program.segment_count; i++)
		if (program.segments[i].p_type == PT_PHDR)
			program.base = (word)program.segments - program.segments[i].p_vaddr;
	return program;
}

struct link_map *objects_first(void)
{
	if (!getauxval)
		return NULL;

	const struct object program = program_object();
	const struct r_debug *list = (const void *)object_number(&program, DT_DEBUG);

	return list ? list->r_map : NULL;
}

static bool read_header(const struct link_map *link, word address, struct object *object)
{
	const ElfW(Ehdr) *header = (const void *)address;

	if (!address || !raw_is_readable(address) ||
	    !raw_after((const char *)header->e_ident, ELFMAG) ||
	    !raw_is_readable(address + header->e_phoff))
		return false;
	*object = (struct object){ link->l_addr, (const void *)(address + header->e_phoff),
				   header->e_phnum };
	return object_segment(object, PT_DYNAMIC, (word)link->l_ld);
}

bool object_read(const struct link_map *link, struct object *object)
{
	*object = program_object();
	return !link->l_prev || read_header(link, link->l_addr, object) ||
	       read_header(link, getauxval(AT_SYSINFO_EHDR), object);
}

word object_number(const struct object *object, long tag)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		if (object->segments[i].p_type != PT_DYNAMIC)
			continue;
		for (const ElfW(Dyn) *entry =
			     (const void *)(object->base + object->segments[i].p_vaddr);
		     entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

/* glibc adds the base to most of these entries, and musl to none. */
word object_table(const struct object *object, long tag)
{
	word address = object_number(object, tag);

	return !address || object_segment(object, PT_LOAD, address) ? address
								    : object->base + address;
}

const ElfW(Phdr) * object_segment(const struct object *object, unsigned type, word address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];

		if (segment->p_type == type &&
		    address - object->base - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* 32-bit ARM would divide by a call to libgcc. */
static uint32_t modulo(uint32_t number, uint32_t divisor)
{
	for (int shift = __builtin_clz(divisor); shift >= 0; shift--)
		if (number >= divisor << shift)
			number -= divisor << shift;
	return number;
}

struct search {
	const char *name;
	ElfW(Sym) * symbols;
	const char *strings;
	const uint16_t *versions;
	ElfW(Sym) * found;
};

/* glibc's library for debugging malloc has only versions that aren't the default. */
static void consider(struct search *search, uint32_t index)
{
	ElfW(Sym) *symbol = &search->symbols[index];

	if (symbol->st_shndx != SHN_UNDEF &&
	    raw_equal(search->strings + symbol->st_name, search->name) &&
	    (!search->found || (search->versions && !(search->versions[index] & OLDER_VERSION))))
		search->found = symbol;
}

static void search_gnu_table(struct search *search, const uint32_t *table)
{
	const uint32_t bucket_count = table[0], first_symbol = table[1];
	const uint32_t *buckets = (const uint32_t *)((const word *)(table + 4) + table[2]);
	uint32_t hash = 5381;

	for (const char *next = search->name; *next; next++)
		hash = hash * 33 + (uint8_t)*next;
	for (uint32_t index = buckets[modulo(hash, bucket_count)]; index; index++) {
		uint32_t link = buckets[bucket_count + index - first_symbol];

		if ((link | 1) == (hash | 1))
			consider(search, index);
		if (link & 1)
			break;
	}
}

static void search_old_table(struct search *search, const uint32_t *table)
{
	const uint32_t *buckets = table + 2, *links = buckets + table[0];
	uint32_t hash = 0;

	for (const char *next = search->name; *next; next++) {
		hash = (hash << 4) + (uint8_t)*next;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	for (uint32_t index = buckets[modulo(hash, table[0])]; index; index = links[index])
		consider(search, index);
}

ElfW(Sym) * object_function(const struct object *object, const char *name)
{
	struct search search = { name, (void *)object_table(object, DT_SYMTAB),
				 (const void *)object_table(object, DT_STRTAB),
				 (const void *)object_table(object, DT_VERSYM) };
	const uint32_t *gnu = (const void *)object_table(object, DT_GNU_HASH);
	const uint32_t *table = gnu ?: (const void *)object_table(object, DT_HASH);

	if (table && table[0] && search.symbols && search.strings)
		(gnu ? search_gnu_table : search_old_table)(&search, table);
	return search.found;
}

bool object_open(const struct object *object, word start, word end, struct opening *opening)
{
	const ElfW(Phdr) *load = object_segment(object, PT_LOAD, start);
	const ElfW(Phdr) *guarded = object_segment(object, PT_GNU_RELRO, start);

	if (!load)
		return false;
	if (load->p_flags & PF_W && !guarded)
		return true;
	start &= -page_size;
	end = (end + page_size - 1) & -page_size;
	/* The loader leaves the last page writable, unless the segment fills it. */
	if (guarded) {
		start = (object->base + guarded->p_vaddr) & -page_size;
		end = (object->base + guarded->p_vaddr + guarded->p_memsz) & -page_size;
	}

	/* The right to execute is kept throughout, as it might not be given back. */
	int protection = PROT_READ | (load->p_flags & PF_X ? PROT_EXEC : 0);

	if (RAW(SYS_mprotect, start, end - start, protection | PROT_WRITE) != 0)
		return false;
	*opening = (struct opening){ start, end, protection };
	return true;
}

void object_close(const struct opening *opening)
{
	if (opening->end)
		RAW(SYS_mprotect, opening->start, opening->end - opening->start,
		    opening->protection);
}
