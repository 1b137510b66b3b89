#include "base/text.h"
#include "symbol/find/debuginfod.h"
#include "symbol/find/file_identity.h"
#include "symbol/find/finder.h"

#include <errno.h>

struct search {
	struct finder *finder;
	const struct object *object;
	const struct layout *known;
	struct build_id build_id;
	struct found_file found;
};

char *perf_cache_path(const struct build_id *id, const char *name)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	AUTO_FREE char *folder =
		chosen ? string_copy(chosen) : string_format("%s/.debug", getenv("HOME") ?: "");

	return build_id_path(id, folder, name);
}

/* Without a build id, only this machine's own inode, untouched since, is certain. */
static enum verdict judge_without_id(const struct search *search, int fd, root_id root,
				     const struct layout *layout)
{
	const struct saved_input *saved = &search->finder->saved;
	const struct file_identity *identity = &search->object->identity;
	struct stat status;

	if (saved->holds_layouts && !layout_same_segments(layout, search->known))
		return FILE_REPLACED;
	if (root == SYMFS_ROOT)
		return FILE_UNVERIFIED;
	if (fstat(fd, &status) != 0 || (identity->inode && !file_has_identity(fd, identity)) ||
	    (saved->written_ns && timespec_ns(status.st_ctim) > saved->written_ns))
		return FILE_REPLACED;
	return identity->inode && saved->written_ns ? FILE_FOUND : FILE_UNVERIFIED;
}

static enum verdict judge(const struct search *search, int fd, root_id root)
{
	CLEANUP(layout_free) struct layout layout = { 0 };

	/* An archive that is yet to be searched. */
	if (search->object->start == ANY_MEMBER)
		return judge_without_id(search, fd, root, &layout);
	if (!layout_read_at(fd, search->object->start, &layout))
		return search->build_id.size ? FILE_REPLACED : FILE_DAMAGED;

	struct build_id id = layout_build_id(&layout);

	if (!search->build_id.size && search->object->type == OBJECT_VDSO)
		return FILE_FOUND;
	if (!search->build_id.size)
		return judge_without_id(search, fd, root, &layout);
	return build_id_equal(&id, &search->build_id) ? FILE_FOUND : FILE_REPLACED;
}

static bool try_file(struct search *search, int opened, root_id root, const char *path)
{
	AUTO_CLOSE int fd = opened;
	struct found_file *found = &search->found;
	enum verdict verdict = fd >= 0		 ? judge(search, fd, root)
			       : errno == EACCES ? FILE_FORBIDDEN
						 : FILE_MISSING;

	if (verdict > FILE_UNVERIFIED) {
		found->verdict = MAX(found->verdict, verdict);
		return false;
	}
	found->verdict = verdict;
	found->file = held_file_create(&search->finder->pool, take_fd(&fd), root, path);
	return true;
}

static bool try_path(struct search *search, root_id root, const char *path)
{
	return try_file(search, roots_open(&search->finder->pool.roots, root, path), root, path);
}

static bool try_cache(struct search *search, const char *name)
{
	AUTO_FREE char *path = perf_cache_path(&search->build_id, name);
	enum verdict before = search->found.verdict;

	if (try_path(search, OWN_ROOT, path))
		return true;
	search->found.verdict = before;
	return false;
}

/* Newer perfs save no build id for the vDSO, but a kernel has just one for each word size. */
static bool try_vdso(struct search *search)
{
	bool is_32_bit = search->object->variant;

	if (search->build_id.size)
		return try_file(search, open_own_vdso(), NO_ROOT, NULL) ||
		       try_cache(search, "/vdso");
	return search->finder->is_from_running_build &&
	       is_32_bit == (sizeof(void *) == sizeof(uint32_t)) &&
	       try_file(search, open_own_vdso(), NO_ROOT, NULL);
}

static bool try_places(struct search *search, const char *path)
{
	struct finder *finder = search->finder;
	bool has_id = search->build_id.size;

	if (search->object->type == OBJECT_VDSO)
		return try_vdso(search);
	/* With a build id, a flat folder of copies is as good as a whole root. */
	if (finder->options.symfs &&
	    (try_path(search, SYMFS_ROOT, path) ||
	     (has_id && try_path(search, SYMFS_ROOT, text_basename(path)))))
		return true;
	if ((has_id || !finder->options.symfs) && try_path(search, OWN_ROOT, path))
		return true;
	if (!has_id)
		return false;
	if (try_cache(search, "/elf") || try_cache(search, ""))
		return true;
	/* The debug file alone will do where the layout is known. */
	if (search->known->segments.count)
		return false;

	AUTO_FREE char *fetched = debuginfod_fetch(
		&finder->server, finder->remarks, &search->build_id, FETCH_EXECUTABLE,
		strings_get(&finder->catalog->strings, search->object->path));

	return fetched && try_path(search, OWN_ROOT, fetched);
}

struct found_file find_saved_file(struct finder *finder, const struct object *object,
				  const struct layout *known)
{
	struct search search = { finder,
				 object,
				 known,
				 layout_build_id(known),
				 { .verdict = FILE_MISSING, .root = OWN_ROOT } };

	if (!search.build_id.size)
		search.build_id =
			build_id_of(object->identity.build_id, object->identity.build_id_size);
	try_places(&search, catalog_string(finder->catalog, object->path) ?: "");
	return search.found;
}
