#include "symbol/short_paths.h"

#include "base/text.h"

#include <inttypes.h>

enum { SEVERAL = 1, MAX_FOLDERS = 64 };

char *path_made_plain(const char *path)
{
	struct buffer plain = { 0 };
	size_t folders = 0;

	for (const char *part = path; *part;) {
		size_t size = strcspn(part, "/");
		bool is_parent = size == 2 && text_starts(part, "..");

		if (is_parent && folders) {
			const char *slash = memrchr(plain.bytes, '/', plain.size);

			plain.size = slash ? (size_t)(slash - plain.bytes) : 0;
			folders--;
		} else if (size > 1 || (size && *part != '.')) {
			buffer_text(&plain, plain.size || *path == '/' ? "/" : "");
			buffer_add(&plain, part, size);
			folders += !is_parent;
		}
		part += size + (part[size] == '/');
	}
	return buffer_string(&plain);
}

/* One more folder of `path` than `ending` has. */
static const char *longer(const char *path, const char *ending)
{
	const char *slash =
		ending - path > 1 ? memrchr(path, '/', (size_t)(ending - path - 1)) : NULL;

	return slash ? slash + 1 : path;
}

static uint64_t hash_of(const char *text)
{
	return hash_bytes(text, strlen(text)) | 2;
}

void short_paths_add(struct short_paths *paths, const char *path)
{
	AUTO_FREE char *plain = path_made_plain(path);
	const char *ending = text_basename(plain);
	uint64_t whole = hash_of(plain);

	for (int i = 0; i < MAX_FOLDERS; i++, ending = longer(plain, ending)) {
		uint64_t key = hash_of(ending);
		uint64_t known = map_get(&paths->endings, key);

		if (known == whole)
			return;
		map_set(&paths->endings, key, known ? SEVERAL : whole);
		if (ending == plain)
			return;
	}
}

char *short_paths_place(const struct short_paths *paths, const char *path, uint64_t line)
{
	AUTO_FREE char *plain = path_made_plain(path);
	const char *ending = text_basename(plain);

	while (ending != plain && map_get(&paths->endings, hash_of(ending)) == SEVERAL)
		ending = longer(plain, ending);
	return string_format("%s:%" PRIu64, ending, line);
}

void short_paths_free(struct short_paths *paths)
{
	map_free(&paths->endings);
}
