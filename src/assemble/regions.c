#include "assemble/regions.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/find/file_identity.h"

#include <fcntl.h>

static const char deleted[] = " (deleted)";
static const char shared_label[] = "[anon_shmem:";

static size_t length_if_kept(const char *path)
{
	return strlen(path) - (text_ends(path, deleted) ? strlen(deleted) : 0);
}

static bool is_path(const char *path, const char *expected)
{
	return text_starts(path, expected) && length_if_kept(path) == strlen(expected);
}

/* Shared and hugetlb anonymous memory are files to the kernel. */
static bool is_unnamed(const char *path)
{
	return !*path || text_equal(path, "//anon") || is_path(path, "/dev/zero") ||
	       is_path(path, "/anon_hugepage");
}

bool region_path_is_file(const char *path)
{
	return path[0] == '/' && path[1] != '/' && !is_unnamed(path);
}

bool region_path_is_label(const char *path)
{
	return text_starts(path, "[anon:") || text_starts(path, shared_label);
}

static enum region_type type_of_file(const char *path)
{
	if (text_starts(path, "/SYSV") || text_starts(path, "/memfd:") ||
	    text_starts(path, "/dev/shm/") || text_starts(path, "/dev/hugepages/"))
		return REGION_SHMEM;
	return text_starts(path, "/dev/") ? REGION_SPECIAL : REGION_FILE;
}

static bool is_at(const char *path, const struct file_identity *identity)
{
	AUTO_CLOSE int fd = file_open_stored(AT_FDCWD, path);

	return fd >= 0 && (!identity->inode || file_has_identity(fd, identity));
}

/* The kernel's mark of a deleted file can also be the end of a file's own name. */
static size_t length_of_name(const struct map_event *event, int32_t live_pid)
{
	if (!text_ends(event->path, deleted) || is_at(event->path, &event->identity))
		return strlen(event->path);

	AUTO_FREE char *in_its_root = string_format("/proc/%d/root%s", live_pid, event->path);

	return live_pid != NO_PID && is_at(in_its_root, &event->identity)
		       ? strlen(event->path)
		       : length_if_kept(event->path);
}

static void name_file(struct catalog *catalog, const struct map_event *event, int32_t live_pid,
		      struct mapping *mapping)
{
	struct object file = { .identity = event->identity,
			       .path = strings_add_passing_bytes(&catalog->strings, event->path,
								 length_of_name(event, live_pid)) };

	mapping->file_offset = event->file_offset;
	mapping->object = catalog_add_object(catalog, &file);
	mapping->region = catalog_object(catalog, mapping->object)->name;
	mapping->type = type_of_file(event->path);
}

static enum region_type type_of_fileless(const char *path, uint32_t flags)
{
	/* Old records don't say what is shared, but only shared memory has a deleted /dev/zero. */
	if (is_unnamed(path) || region_path_is_label(path))
		return flags & MAPPING_SHARED || text_equal(path, "/dev/zero (deleted)")
			       ? REGION_SHMEM
			       : REGION_ANON;
	if (text_equal(path, "[heap]"))
		return REGION_HEAP;
	if (text_equal(path, "[stack]"))
		return REGION_STACK;
	if (text_starts(path, "[stack:"))
		return REGION_THREAD_STACK;
	/* "//toolong" and "//enomem" stand for a file whose path the kernel couldn't give. */
	return text_starts(path, "//") ? REGION_FILE : REGION_SPECIAL;
}

static void name_fileless(struct catalog *catalog, const char *path, const struct map_event *event,
			  struct mapping *mapping)
{
	AUTO_FREE char *label = text_starts(path, shared_label)
					? string_format("[anon:%s", path + strlen(shared_label))
					: NULL;

	mapping->type = type_of_fileless(path, mapping->flags);
	if (mapping->type != REGION_FILE)
		mapping->region =
			catalog_add_name(catalog, is_unnamed(path) ? "[anon]" : label ?: path);
	if (text_equal(path, "[vdso]")) {
		struct object vdso = { .identity = event->identity,
				       .type = OBJECT_VDSO,
				       .path = mapping->region,
				       .variant = mapping->start <= UINT32_MAX };

		mapping->object = catalog_add_object(catalog, &vdso);
	}
}

struct mapping region_from_event(struct catalog *catalog, const struct map_event *event,
				 int32_t live_pid)
{
	struct mapping mapping = { .start = event->start,
				   .end = event->end,
				   .flags = event->flags };

	if (region_path_is_file(event->path))
		name_file(catalog, event, live_pid, &mapping);
	else
		name_fileless(catalog, event->path, event, &mapping);
	return mapping;
}
