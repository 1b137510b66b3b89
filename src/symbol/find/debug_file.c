#include "base/crc32.h"
#include "base/text.h"
#include "base/units.h"
#include "symbol/find/debuginfod.h"
#include "symbol/find/finder.h"

#include <fcntl.h>

#define MAX_CHECKSUMMED_BYTES (16384 * MIB)

static bool has_crc(int fd, uint32_t wanted)
{
	uint32_t crc = 0;
	uint8_t part[32768];
	struct stat status;
	ssize_t size;

	if (fstat(fd, &status) != 0 || (uint64_t)status.st_size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (off_t at = 0; (size = pread(fd, part, sizeof(part), at)) > 0; at += size)
		crc = crc32_add(crc, part, (size_t)size);
	return crc == wanted;
}

static struct held_file *try_path(struct finder *finder, const struct debug_search *search,
				  root_id root, const char *path)
{
	AUTO_CLOSE int fd = roots_open(&finder->pool.roots, root, path);

	if (fd < 0)
		return NULL;

	struct elf_facts facts = elf_read_facts(fd, &finder->catalog->strings);

	if (!facts.has_dwarf && (search->wants_dwarf || !facts.has_symtab))
		return NULL;
	if (search->build_id.size ? !build_id_equal(&facts.build_id, &search->build_id)
				  : !has_crc(fd, search->link_crc)) {
		if (search->met_other_build && search->link && search->path &&
		    !text_equal(path, search->path) &&
		    text_equal(text_basename(path), search->link))
			*search->met_other_build = true;
		return NULL;
	}
	return held_file_create(&finder->pool, take_fd(&fd), root, path);
}

/* Frees `path`. */
static struct held_file *try_made(struct finder *finder, const struct debug_search *search,
				  root_id root, char *path)
{
	struct held_file *file = try_path(finder, search, root, path);

	free(path);
	return file;
}

static struct held_file *try_link(struct finder *finder, const struct debug_search *search,
				  root_id root)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };
	struct held_file *file = NULL;

	if (!search->link || !search->path || strchr(search->link, '/'))
		return NULL;

	int folder = (int)(text_basename(search->path) - search->path);

	for (size_t i = 0; i < COUNT_OF(places) && !file; i++)
		file = try_made(finder, search, root,
				string_format("%s%.*s%s%s", places[i].before, folder, search->path,
					      places[i].after, search->link));
	/* /lib is a link to /usr/lib on most systems now, but packages may not know. */
	if (!file && text_starts(search->path, "/usr/"))
		file = try_made(finder, search, root,
				string_format(DEBUG_FOLDER "%.*s%s", folder - 4, search->path + 4,
					      search->link));
	return file;
}

static struct held_file *try_root(struct finder *finder, const struct debug_search *search,
				  root_id root)
{
	struct held_file *file = NULL;

	if (search->build_id.size)
		file = try_made(finder, search, root,
				build_id_path(&search->build_id, DEBUG_FOLDER, ".debug"));
	file = file ?: try_link(finder, search, root);
	/* What ran may have been a stripped copy of what is there. */
	if (!file && root == SYMFS_ROOT && search->path && search->build_id.size)
		file = try_path(finder, search, root, search->path);
	return file;
}

struct held_file *find_debug_file(struct finder *finder, const struct debug_search *search)
{
	static const char *const cached[] = { "/debug", "/elf" };
	struct held_file *file = try_root(finder, search, SYMFS_ROOT);

	file = file ?: try_root(finder, search, search->root);
	if (!file && search->root != OWN_ROOT)
		file = try_root(finder, search, OWN_ROOT);
	if (finder->options.live || !search->build_id.size)
		return file;
	for (size_t i = 0; i < COUNT_OF(cached) && !file; i++)
		file = try_made(finder, search, OWN_ROOT,
				perf_cache_path(&search->build_id, cached[i]));
	return file;
}

struct held_file *fetch_debug_file(struct finder *finder, const struct debug_search *search)
{
	AUTO_FREE char *path = debuginfod_fetch(&finder->server, finder->remarks, &search->build_id,
						FETCH_DEBUG_FILE, search->path);

	return path ? try_path(finder, search, OWN_ROOT, path) : NULL;
}

int find_shared_dwarf(struct finder *finder, const struct debug_search *search)
{
	struct held_file *file = try_path(finder, search, search->root, search->path);

	file = file ?: find_debug_file(finder, search) ?: fetch_debug_file(finder, search);

	int fd = fcntl(held_file_fd(file), F_DUPFD_CLOEXEC, 0);

	held_file_destroy(file);
	return fd;
}

enum { AS_COMPILED, FROM_OBJECT, BESIDE_OBJECT, IN_DEBUG_FOLDER, SPLIT_PLACES };

/* NULL where the place doesn't apply. The caller frees it. */
static char *split_path(unsigned place, const char *object, const char *folder, const char *path)
{
	int beside = (int)(text_basename(object) - object);

	if (!path)
		return place == BESIDE_OBJECT	  ? string_format("%s.dwp", object)
		       : place == IN_DEBUG_FOLDER ? string_format(DEBUG_FOLDER "%s.dwp", object)
						  : NULL;
	if (place == AS_COMPILED)
		return path[0] == '/' || !folder ? string_copy(path)
						 : string_format("%s/%s", folder, path);
	return place == IN_DEBUG_FOLDER
		       ? NULL
		       : string_format("%.*s%s", beside, object,
				       place == FROM_OBJECT ? path : text_basename(path));
}

int find_split_dwarf(struct finder *finder, const struct debug_search *search, const char *folder,
		     const char *path, unsigned *turn)
{
	const root_id roots[] = { SYMFS_ROOT, search->root == OWN_ROOT ? NO_ROOT : search->root,
				  OWN_ROOT };
	int fd = -1;

	for (; fd < 0 && *turn < COUNT_OF(roots) * SPLIT_PLACES; ++*turn) {
		AUTO_FREE char *whole =
			split_path(*turn % SPLIT_PLACES, search->path ?: "", folder, path);

		if (whole)
			fd = roots_open(&finder->pool.roots, roots[*turn / SPLIT_PLACES], whole);
	}
	return fd;
}
