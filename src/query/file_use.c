#include "query/file_use.h"

/* One file is several objects where some records gave its inode's generation and others didn't. */
static struct used_file *file_of(struct file_use *use, object_id id, uint64_t time_ns)
{
	size_t *index = SIDE_AT(&use->by_object, &use->trace->catalog.objects, id);

	if (!*index) {
		const struct object *object = catalog_object(&use->trace->catalog, id);
		uint64_t key = hash_word(object->identity.inode) + object->path +
			       ((uint64_t)object->variant << 32);

		if (!map_get(&use->by_path, key)) {
			VECTOR_PUSH(&use->files, (struct used_file){ id, time_ns });
			map_set(&use->by_path, key, use->files.count);
		}
		*index = (size_t)map_get(&use->by_path, key);
	}
	return &use->files.items[*index - 1];
}

/* Where being major settles no kind (see fault_may_be_false_major), a sleep still shows a wait. */
static bool waited_for_file(const struct fault *fault)
{
	return fault->concluded.kind == KIND_FILE_IO ||
	       (fault->concluded.kind == KIND_UNKNOWN && fault->type == FAULT_MAJOR &&
		fault->blocked_ns && fault->blocked_ns != UNMEASURED);
}

static void add_fault(struct file_use *use, const struct fault *fault,
		      const struct mapping *mapping)
{
	struct used_file *file = file_of(use, mapping->object, fault->time_ns);
	uint64_t offset = mapping_file_offset(mapping, fault->address);
	uint64_t page = offset / trace_page_size(use->trace);

	file->is_object |= (mapping->flags & (MAPPING_EXEC | MAPPING_LOADED)) != 0;
	if (!map_get(&file->by_page, page)) {
		bool is_huge =
			UINT64_C(1) << MIN(fault->page_shift, 63) > trace_page_size(use->trace);

		VECTOR_PUSH(&file->touches, (struct touch){ offset, fault->address,
							    .order = (uint32_t)file->touches.count,
							    .is_huge = is_huge });
		map_set(&file->by_page, page, file->touches.count);
	}
	if (!waited_for_file(fault))
		return;

	struct waiting waiting = { fault->weight, fault->type == FAULT_MAJOR ? fault->weight : 0,
				   fault_stall_ns(fault) };

	waiting_add(&file->touches.items[map_get(&file->by_page, page) - 1].waiting, waiting);
	waiting_add(SIDE_AT(&use->by_site, &use->trace->catalog.sites, fault->site), waiting);
}

void file_use_add(struct file_use *use, const struct fault *faults, size_t count)
{
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct mapping *mapping =
			catalog_mapping(&use->trace->catalog, fault->mapping);

		if (mapping->type == REGION_FILE && mapping->object &&
		    fault->type != FAULT_UNFINISHED)
			add_fault(use, fault, mapping);
	}
}

static int compare_touches(const void *left, const void *right)
{
	return COMPARE(((const struct touch *)left)->offset, ((const struct touch *)right)->offset);
}

void file_use_settle(struct file_use *use)
{
	VECTOR_EACH(file, &use->files) {
		VECTOR_SORT(&file->touches, compare_touches);
		map_free(&file->by_page);
	}
}

void file_use_free(struct file_use *use)
{
	VECTOR_EACH(file, &use->files) {
		VECTOR_FREE(&file->touches);
		map_free(&file->by_page);
	}
	VECTOR_FREE(&use->files);
	SIDE_FREE(&use->by_object);
	SIDE_FREE(&use->by_site);
	map_free(&use->by_path);
}

const struct file_state *file_use_state(const struct file_use *use, const struct used_file *file)
{
	VECTOR_EACH(state, &use->trace->files.states)
		if (state->object == file->object)
			return state;
	return NULL;
}
