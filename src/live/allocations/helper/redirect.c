/*
 * Puts the stand-ins in front of the program's functions. A definition's entry in the table of
 * symbols is changed, which covers all that is bound from now on, by dlopen and dlsym too. Then
 * what the loader has already bound is changed to match.
 */
#include "live/allocations/helper/objects.h"

enum { MAX_ALLOCATORS = 8 };

#if __SIZEOF_POINTER__ == 8
#define SYMBOL_OF ELF64_R_SYM
#else
#define SYMBOL_OF ELF32_R_SYM
#endif

static const char names[] =
#define HEAP(name, ...) #name "\0"
#define OTHER(name) #name "\0"
#define LISTING(name) #name "\0"
#include "live/allocations/helper/entry_points.def"
	;

word originals[ENTRY_POINTS];
word page_size;

/* The libraries that have an allocator, in the loader's order. libc is one. */
static struct object allocators[MAX_ALLOCATORS];
static size_t allocator_count;
static struct object vdso;

struct plan {
	bool has_own_allocator;
	bool has_failed;
	word lowest; /* Of the originals. */
	word highest;
	ElfW(Sym) * symbols[ENTRY_POINTS];
	uint8_t definers[ENTRY_POINTS];
};

/* A table would need a relocation for each. */
static word stand_in_for(enum entry_point entry)
{
	switch (entry) {
#define HEAP(name, ...)    \
	case ENTRY_##name: \
		return (word)stand_in_##name;
#define OTHER(name) HEAP(name)
#define LISTING(name) HEAP(name)
#include "live/allocations/helper/entry_points.def"
	default:
		return 0;
	}
}

bool is_allocators_code(word address)
{
	for (size_t i = 0; i < allocator_count; i++)
		if (object_segment(&allocators[i], PT_LOAD, address))
			return true;
	return false;
}

word find_in_vdso(const char *name)
{
	const ElfW(Sym) *symbol = object_function(&vdso, name);

	return symbol ? vdso.base + symbol->st_value : 0;
}

static void survey(struct plan *plan, const struct link_map *link)
{
	struct object object;

	if (!object_read(link, &object)) {
		plan->has_failed = true;
		return;
	}

	bool has_malloc = object_function(&object, "malloc");

	/* The program's calls to its own functions go through no table. */
	if (!link->l_prev) {
		plan->has_own_allocator = has_malloc || object_function(&object, "free");
	} else if (object_segment(&object, PT_LOAD, getauxval(AT_SYSINFO_EHDR))) {
		vdso = object;
	} else if (has_malloc || object_function(&object, "mi_malloc")) {
		if (allocator_count < MAX_ALLOCATORS)
			allocators[allocator_count++] = object;
		else
			plan->has_failed = true;
	}
}

static void find_originals(struct plan *plan)
{
	const char *name = names;

	for (size_t entry = 0; entry < ENTRY_POINTS; entry++, name += raw_length(name) + 1) {
		if (plan->has_own_allocator && entry < ENTRY_mmap)
			continue;
		for (uint8_t i = 0; i < allocator_count && !originals[entry]; i++) {
			ElfW(Sym) *symbol = object_function(&allocators[i], name);

			if (!symbol)
				continue;
			plan->has_failed |= ELF32_ST_TYPE(symbol->st_info) != STT_FUNC;
			plan->symbols[entry] = symbol;
			plan->definers[entry] = i;
			originals[entry] = allocators[i].base + symbol->st_value;
			if (!plan->lowest || originals[entry] < plan->lowest)
				plan->lowest = originals[entry];
			if (originals[entry] > plan->highest)
				plan->highest = originals[entry];
		}
	}
	/* The other forms of exec are passed on to these. */
	plan->has_failed |= !originals[ENTRY_execve] || !originals[ENTRY_execvpe];
}

/* Names that share a function share a stand-in too, so their addresses stay equal. */
static word replacement(const struct plan *plan, word address)
{
	if (address < plan->lowest || address > plan->highest)
		return 0;
	for (enum entry_point entry = 0; entry < ENTRY_POINTS; entry++)
		if (originals[entry] == address)
			return stand_in_for(entry);
	return 0;
}

static void redirect_definitions(struct plan *plan, size_t definer)
{
	const struct object *object = &allocators[definer];
	struct opening opening = { 0 };
	word start = UINTPTR_MAX, end = 0;

	for (size_t entry = 0; entry < ENTRY_POINTS; entry++) {
		word symbol = plan->definers[entry] == definer ? (word)plan->symbols[entry] : 0;

		start = symbol && symbol < start ? symbol : start;
		end = symbol && symbol + sizeof(ElfW(Sym)) > end ? symbol + sizeof(ElfW(Sym)) : end;
	}
	plan->has_failed |= end && !object_open(object, start, end, &opening);
	for (size_t entry = 0; entry < ENTRY_POINTS && !plan->has_failed; entry++)
		if (plan->symbols[entry] && plan->definers[entry] == definer)
			plan->symbols[entry]->st_value =
				replacement(plan, originals[entry]) - object->base;
	object_close(&opening);
}

struct relocations {
	word start;
	word size;
	word stride;
	word relative; /* How many at the start name no symbol. */
};

static void redirect_bindings(struct plan *plan, const struct object *object,
			      const struct relocations *table, struct opening *opening)
{
	for (word at = table->relative * table->stride; at < table->size; at += table->stride) {
		const ElfW(Rel) *relocation = (const void *)(table->start + at);
		const word place = object->base + relocation->r_offset;

		if (!SYMBOL_OF(relocation->r_info) || place % sizeof(word))
			continue;

		const word stand_in = replacement(plan, *(const word *)place);

		if (!stand_in)
			continue;
		if (place < opening->start || place >= opening->end) {
			struct opening next = { 0 };

			object_close(opening);
			plan->has_failed |=
				!object_open(object, place, place + sizeof(word), &next);
			*opening = next;
		}
		if (!plan->has_failed)
			*(word *)place = stand_in;
	}
}

static void redirect_object(struct plan *plan, const struct link_map *link)
{
	struct object object;

	object_read(link, &object);

	const bool has_addends = object_number(&object, DT_PLTREL) == DT_RELA;
	const struct relocations tables[] = {
		{ object_table(&object, DT_RELA), object_number(&object, DT_RELASZ),
		  sizeof(ElfW(Rela)), object_number(&object, DT_RELACOUNT) },
		{ object_table(&object, DT_REL), object_number(&object, DT_RELSZ),
		  sizeof(ElfW(Rel)), object_number(&object, DT_RELCOUNT) },
		{ object_table(&object, DT_JMPREL), object_number(&object, DT_PLTRELSZ),
		  has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)) },
	};
	struct opening opening = { 0 };

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		redirect_bindings(plan, &object, &tables[i], &opening);
	object_close(&opening);
}

enum allocation_reach redirect_entry_points(void)
{
	struct plan plan = { 0 };

	if (!objects_first())
		return REACH_REFUSED;
	page_size = getauxval(AT_PAGESZ);
	for (const struct link_map *link = objects_first(); link; link = link->l_next)
		survey(&plan, link);
	find_originals(&plan);
	for (size_t i = 0; i < allocator_count && !plan.has_failed; i++)
		redirect_definitions(&plan, i);
	for (const struct link_map *link = objects_first(); link && !plan.has_failed;
	     link = link->l_next)
		redirect_object(&plan, link);
	return plan.has_failed		? REACH_REFUSED
	       : plan.has_own_allocator ? REACH_MAPPINGS
					: REACH_ALL;
}
