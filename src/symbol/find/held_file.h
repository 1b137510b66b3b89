/*
 * Files kept open so that they can't be replaced, and watched in case they are overwritten. Past a
 * limit the least used is closed, and is opened again by its path if it is still the same file.
 */
#pragma once

#include "base/units.h"
#include "symbol/elf/build_id.h"
#include "symbol/find/roots.h"

#include <sys/stat.h>

struct held_file;

struct file_pool {
	struct roots roots;
	VECTOR(struct held_file *) open;
	size_t limit;
	uint64_t uses;
};

/* Takes `fd`. A file with no `path` could not be found again, so it is the last to be closed. */
struct held_file *held_file_create(struct file_pool *pool, int fd, root_id root, const char *path);
void held_file_destroy(struct held_file *file);
/* The descriptor, until the pool is next used; or -1 if the file is lost, changed or NULL. */
int held_file_fd(struct held_file *file);
/* Whether held_file_fd has found other contents in it. */
bool held_file_was_overwritten(const struct held_file *file);
/* As it was last seen. */
const struct stat *held_file_status(const struct held_file *file);
/* Offers a closed file the descriptor of `other`, which was found another way. Destroys `other`. */
void held_file_restore(struct held_file *file, struct held_file *other);
/* After its files have been destroyed. */
void file_pool_free(struct file_pool *pool);
