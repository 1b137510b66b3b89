#include "model/regions.h"

#include "base/text.h"

static const char deleted[] = " (deleted)";

static void name_unbacked(struct catalog *catalog, int32_t pid, const char *path,
			  struct mapping *mapping)
{
	struct object object = { .type = OBJECT_FILE };

	mapping->file_offset = 0;
	if (!*path || text_equal(path, "//anon")) {
		path = "[anon]";
		mapping->type = REGION_ANON;
	} else if (text_starts(path, "[anon:")) {
		mapping->type = REGION_ANON;
	} else if (text_starts(path, "[anon_shmem:")) {
		mapping->type = REGION_SHMEM;
	} else if (text_equal(path, "[heap]")) {
		mapping->type = REGION_HEAP;
	} else if (text_equal(path, "[stack]")) {
		mapping->type = REGION_STACK;
	} else {
		mapping->type = REGION_SPECIAL;
	}
	mapping->region = catalog_add_string(catalog, path);
	if (text_equal(path, "[vdso]")) {
		object = (struct object){ .type = OBJECT_VDSO, .path = mapping->region };
		mapping->object = catalog_add_object(catalog, &object);
	}
}

static bool is_shared_memory(const char *path)
{
	return text_starts(path, "/SYSV") || text_starts(path, "/memfd:") ||
	       text_starts(path, "/dev/shm/");
}

struct mapping region_from_event(struct catalog *catalog, int32_t pid,
				 const struct map_event *event)
{
	struct mapping mapping = { .start = event->start,
				   .end = event->end,
				   .file_offset = event->file_offset,
				   .flags = event->flags };
	const char *path = event->path;

	if (path[0] != '/' || path[1] == '/') {
		name_unbacked(catalog, pid, path, &mapping);
	} else if (text_starts(path, "/dev/zero")) {
		name_unbacked(catalog, pid, "", &mapping);
		mapping.type = mapping.flags & MAPPING_SHARED ? REGION_SHMEM : REGION_ANON;
	} else {
		size_t length = strlen(path) - (text_ends(path, deleted) ? strlen(deleted) : 0);
		struct object file = { .identity = event->identity,
				       .path = strings_add_bytes(&catalog->strings, path, length) };

		mapping.object = catalog_add_object(catalog, &file);
		mapping.region = catalog_object(catalog, mapping.object)->name;
		mapping.type = is_shared_memory(path) ? REGION_SHMEM : REGION_FILE;
	}
	return mapping;
}
