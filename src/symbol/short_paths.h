/* The shortest ending that tells a source file from the others of one object. */
#pragma once

#include "base/string_pool.h"

/* All zeros at first. */
struct short_paths {
	struct map endings; /* By hash: the hash of the one path that ends so, or that many do. */
};

/* Every file must be added before any is asked about, or the order would matter. */
void short_paths_add(struct short_paths *paths, const char *path);
/* "file.c:12", or "a/util.c:12" beside b/util.c. The caller frees it. */
char *short_paths_place(const struct short_paths *paths, const char *path, uint64_t line);
void short_paths_free(struct short_paths *paths);

/* Without "." and "..", so that two spellings of one file are equal. The caller frees it. */
char *path_made_plain(const char *path);
