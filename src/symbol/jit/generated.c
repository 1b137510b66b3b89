#include "symbol/jit/generated.h"

#include "symbol/jit/map.h"
#include "symbol/names_state.h"

#define JIT_RECHECK_NS NS_PER_MS
/* Marks the variant of a JIT's object that holds its reused addresses, which have no names. */
#define JIT_REUSED (UINT32_C(1) << 31)

static void release_jit_map(void *map)
{
	jit_map_destroy(*(struct jit_map **)map);
}

static struct jit_map *jit_map_of(struct names *names, object_id object)
{
	struct jit_map **map = SIDE_AT(&names->jit_maps, &names->finder.catalog->objects, object);

	names->jit_maps.table.release = release_jit_map;
	if (!*map)
		*map = jit_map_create(&names->finder,
				      catalog_object(names->finder.catalog, object)->pid,
				      mapped_ns(names));
	return *map;
}

void generated_free(struct names *names)
{
	SIDE_FREE(&names->jit_maps);
	SIDE_FREE(&names->jit_read_ns);
}

void generated_mapped(struct names *names, object_id object)
{
	jit_map_of(names, object);
}

struct symbol generated_function(struct names *names, const struct site *site, bool is_new)
{
	return jit_map_find(jit_map_of(names, site->object), site->offset - site->is_return,
			    is_new);
}

void generated_list(struct names *names, object_id object, struct name_visitor *visitor)
{
	jit_map_list(jit_map_of(names, object), visitor);
}

bool generated_lacks_source(struct names *names, object_id object)
{
	return !jit_map_was_found(
		*SIDE_AT(&names->jit_maps, &names->finder.catalog->objects, object));
}

static site_id add_reused_site(struct names *names, site_id id)
{
	struct catalog *catalog = names->finder.catalog;
	struct site site = *catalog_site(catalog, id);
	struct object reused = *catalog_object(catalog, site.object);

	reused.variant |= JIT_REUSED;
	site.object = catalog_add_object(catalog, &reused);
	id = catalog_add_site(catalog, &site);
	names_add_code(names, id,
		       &(struct code_name){ .address = site.offset, .object = reused.name });
	return id;
}

site_id names_settle_generated(struct names *names, site_id id)
{
	struct named_site *named = named_site(names, id);

	if (!names->finder.options.live || !named->name.function || named->successor)
		return named->successor ?: id;

	const struct site *site = catalog_site(names->finder.catalog, id);
	uint64_t *read_ns =
		SIDE_AT(&names->jit_read_ns, &names->finder.catalog->objects, site->object);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool is_due = now_ns - *read_ns >= JIT_RECHECK_NS;

	*read_ns = is_due ? now_ns : *read_ns;
	if (named->checked_ns == *read_ns)
		return id;
	named->checked_ns = *read_ns;
	if (generated_function(names, site, is_due).name == named->name.function)
		return id;

	site_id successor = add_reused_site(names, id);

	return names->sites.items[id].successor = successor;
}
