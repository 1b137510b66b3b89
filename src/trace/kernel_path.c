#include "trace/kernel_path.h"

#include "trace/stage.h"

struct kernel_call *kernel_path_add(struct kernel_path *path, const struct kernel_call *call)
{
	size_t count = path->calls.count;
	unsigned deepest = count ? path->calls.items[count - 1].depth + 1U : 0;

	if (count == MAX_PATH_CALLS || call->depth >= MAX_PATH_DEPTH || call->depth > deepest) {
		path->is_cut = true;
		return NULL;
	}
	VECTOR_PUSH(&path->calls, *call);
	return &path->calls.items[count];
}

static void free_path(void *pointer)
{
	struct kernel_path *path = pointer;

	if (path)
		VECTOR_FREE(&path->calls);
	free(path);
}

static void drop_path(struct kernel_paths *paths, path_id id)
{
	free_path(map_get_pointer(&paths->by_id, id));
	map_remove(&paths->by_id, id);
}

path_id kernel_paths_add(struct kernel_paths *paths, struct kernel_path *path)
{
	paths->latest = paths->latest % UINT32_MAX + 1;
	drop_path(paths, paths->latest);
	map_set_pointer(&paths->by_id, paths->latest, memory_copy(path, sizeof(*path)));
	*path = (struct kernel_path){ 0 };
	return paths->latest;
}

const struct kernel_path *kernel_paths_find(const struct kernel_paths *paths, path_id id)
{
	return map_get_pointer(&paths->by_id, id);
}

void kernel_paths_free(struct kernel_paths *paths)
{
	map_free_pointers(&paths->by_id, free_path);
}

struct path_dropper {
	struct stage stage;
	struct kernel_paths *paths;
};

static struct error *deliver_and_drop(struct sink *sink, struct fault *faults, size_t count)
{
	struct path_dropper *dropper = CONTAINER_OF(sink, struct path_dropper, stage.sink);
	/* Later stages may overwrite the batch. */
	AUTO_FREE struct fault *delivered = memory_copy(faults, count * sizeof(*faults));

	TRY(sink_faults(dropper->stage.next, faults, count));
	for (size_t i = 0; i < count; i++)
		drop_path(dropper->paths, delivered[i].path);
	return NULL;
}

struct sink *kernel_paths_stage(struct kernel_paths *paths, struct sink *next)
{
	struct path_dropper *dropper =
		stage_create(sizeof(*dropper), (struct sink){ .faults = deliver_and_drop }, next);

	dropper->paths = paths;
	return &dropper->stage.sink;
}
