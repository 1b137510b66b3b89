#include "trace/catalog.h"

#include "base/text.h"

/* Keys are compared as bytes, so none may hold padding. */
_Static_assert(sizeof(struct task) == 20, "padding in struct task");
_Static_assert(offsetof(struct object, name) == 72, "padding in struct object");
_Static_assert(sizeof(struct mapping) == 48, "padding in struct mapping");
_Static_assert(sizeof(struct site) == 16, "padding in struct site");
_Static_assert(sizeof(struct frame) == 16, "padding in struct frame");

void catalog_init(struct catalog *catalog)
{
	catalog->strings = (struct strings){ 0 };
	table_init(&catalog->tasks, sizeof(struct task), sizeof(struct task));
	table_init(&catalog->objects, sizeof(struct object), offsetof(struct object, name));
	table_init(&catalog->mappings, sizeof(struct mapping), sizeof(struct mapping));
	table_init(&catalog->sites, sizeof(struct site), sizeof(struct site));
	table_init(&catalog->frames, sizeof(struct frame), sizeof(struct frame));
	*(struct task *)table_at(&catalog->tasks, 0) =
		(struct task){ .pid = NO_PID, .tid = NO_PID };
}

void catalog_free(struct catalog *catalog)
{
	strings_free(&catalog->strings);
	table_free(&catalog->tasks);
	table_free(&catalog->objects);
	table_free(&catalog->mappings);
	table_free(&catalog->sites);
	table_free(&catalog->frames);
}

task_id catalog_add_task(struct catalog *catalog, const struct task *task)
{
	return table_intern(&catalog->tasks, task);
}

object_id catalog_add_object(struct catalog *catalog, const struct object *object)
{
	object_id id = table_intern(&catalog->objects, object);
	struct object *stored = table_at(&catalog->objects, id);
	const char *path = catalog_string(catalog, stored->path);

	if (!stored->name && path) {
		stored->name = catalog_add_name(catalog, text_basename(path));
		stored->file_hash = hash_bytes(&stored->identity, sizeof(stored->identity)) +
				    hash_word(hash_bytes(path, strlen(path)));
	}
	return id;
}

mapping_id catalog_add_mapping(struct catalog *catalog, const struct mapping *mapping)
{
	return table_intern(&catalog->mappings, mapping);
}

site_id catalog_add_site(struct catalog *catalog, const struct site *site)
{
	return table_intern(&catalog->sites, site);
}

stack_id catalog_add_frame(struct catalog *catalog, const struct frame *frame)
{
	return table_intern(&catalog->frames, frame);
}
