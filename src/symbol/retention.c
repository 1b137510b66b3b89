/* Which objects and names outlive the processes that used them, when a trace forgets. */
#include "symbol/names_state.h"

enum {
	/* Reading symbols is slow, and a build or a service runs the same few programs again. */
	IDLE_BINARIES = 256,
	MAX_UNUSED_VARIANTS = 8192,
};

static struct binary *binary_if_any(const struct names *names, object_id id)
{
	return id < names->binaries.count ? names->binaries.items[id] : NULL;
}

static bool is_code_file(const struct binary *binary)
{
	return binary->object->type == OBJECT_FILE &&
	       (binary->first_mapped_ns || binary->layout.segments.count);
}

static int latest_first(const void *a, const void *b)
{
	return COMPARE(((const struct shortfall *)b)->binary->last_use,
		       ((const struct shortfall *)a)->binary->last_use);
}

/* Keeps the latest of the idle objects, and those that the closing remarks may name. */
static void keep_idle(struct names *names, struct trace *trace)
{
	/* A recording has the names of whatever it defines again. */
	size_t room = names->finder.saved.holds_layouts ? 0 : IDLE_BINARIES;
	shortfall_list all = { 0 }, idle = { 0 };

	names_list_shortfalls(names, &all);
	VECTOR_SORT(&all, latest_first);
	VECTOR_EACH(one, &all) {
		unsigned type = one->binary->object->type;
		bool is_spared = room && is_code_file(one->binary);

		if (trace_keeps(trace, ID_OBJECT, one->object))
			continue;
		room -= is_spared;
		if (is_spared || type == OBJECT_KERNEL || type == OBJECT_VDSO)
			trace_keep(trace, ID_OBJECT, one->object);
		else
			VECTOR_PUSH(&idle, *one);
	}
	hints_keep(trace, idle.items, idle.count);
	VECTOR_FREE(&all);
	VECTOR_FREE(&idle);
}

/* A file's first variant leads to its latest, so no variant's number is given twice. */
static void keep_variants(struct names *names, struct trace *trace)
{
	const struct table *objects = &trace->catalog.objects;

	for (object_id id = 1; id < objects->count; id++) {
		struct object first = *catalog_object(&trace->catalog, id);

		if (first.type != OBJECT_FILE || !trace_keeps(trace, ID_OBJECT, id))
			continue;
		first.variant = 0;
		first.start = 0;

		object_id first_id = table_find(objects, &first);
		const struct binary *binary = binary_if_any(names, first_id);

		trace_keep(trace, ID_OBJECT, first_id);
		trace_keep(trace, ID_OBJECT, binary ? binary->successor : 0);
	}
}

/* An object has only so much code. A JIT has no end of it, but what it has named may change. */
static void keep_sites(struct names *names, struct trace *trace)
{
	const struct catalog *catalog = &trace->catalog;

	for (site_id id = 1; id < catalog->sites.count; id++) {
		object_id object = catalog_site(catalog, id)->object;
		const struct named_site *named = id < names->sites.count
							 ? &names->sites.items[id]
							 : &(struct named_site){ 0 };

		if (!object || !trace_keeps(trace, ID_OBJECT, object) ||
		    (catalog_object(catalog, object)->type == OBJECT_JIT && !named->name.function))
			continue;
		trace_keep(trace, ID_SITE, id);
		trace_keep(trace, ID_SITE, named->successor);
	}
}

static void keep_strings(struct names *names, struct trace *trace)
{
	for (site_id id = 0; id < names->sites.count; id++) {
		const struct named_site *named = &names->sites.items[id];

		if (!trace_keeps(trace, ID_SITE, id))
			continue;
		trace_keep(trace, ID_STRING, named->name.function);
		trace_keep(trace, ID_STRING, named->name.object);
		for (size_t i = 0; i < named->source.count; i++) {
			trace_keep(trace, ID_STRING, named->source.lines[i].function);
			trace_keep(trace, ID_STRING, named->source.lines[i].place);
			trace_keep(trace, ID_STRING, named->source.lines[i].path);
		}
	}
	for (object_id id = 0; id < names->binaries.count; id++)
		if (trace_keeps(trace, ID_OBJECT, id))
			binary_keep_strings(names->binaries.items[id], trace);
	binary_keep_strings(names->kernel.image, trace);
}

void names_keep(struct holder *holder, struct trace *trace)
{
	struct names *names = CONTAINER_OF(holder, struct names, holder);

	keep_idle(names, trace);
	keep_variants(names, trace);
	keep_sites(names, trace);
	keep_strings(names, trace);
}

/*
 * Nothing watches a forgotten file for new contents. If it comes back as an equal object, whoever
 * reads the recording takes the two for one, and gives one's names to the other.
 */
static void use_up_variant(struct names *names, const struct object *object)
{
	struct map *unused = &names->unused_variants;

	if (unused->count == MAX_UNUSED_VARIANTS) {
		MAP_EACH(entry, unused)
			names->least_variant = MAX(names->least_variant, (uint32_t)entry->value);
		map_free(unused);
	}
	map_set(unused, object->file_hash,
		MAX(map_get(unused, object->file_hash), object->variant + UINT64_C(1)));
}

void names_forget(struct holder *holder, struct trace *trace)
{
	struct names *names = CONTAINER_OF(holder, struct names, holder);
	shortfall_list all = { 0 };

	names_list_shortfalls(names, &all);
	VECTOR_EACH(one, &all) {
		if (trace_keeps(trace, ID_OBJECT, one->object))
			continue;
		hints_forget(&names->totals, one);
		if (names->finder.options.live && is_code_file(one->binary))
			use_up_variant(names, one->binary->object);
	}
	VECTOR_FREE(&all);
	for (site_id id = 1; id < names->sites.count; id++) {
		const struct named_site *named = &names->sites.items[id];

		if (trace_keeps(trace, ID_SITE, id))
			continue;
		generated_count_site(names, id);
		if (!named->faults)
			continue;
		names->totals.faults += named->faults;
		if (named->was_asked && !named->name.function)
			names_binary(names, catalog_site(&trace->catalog, id)->object)
				->unnamed_faults += named->faults;
	}
}
