/* Finds outputs one path component at a time, so that root never follows a planted link. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* A name within an open folder, so that the way there can't be changed afterwards. */
struct destination {
	const char *path; /* For messages. */
	int folder;
	char *name; /* NULL until it is found. */
};

/* Whom a new file is given to. */
struct owner {
	uid_t uid;
	gid_t gid;
};

/* Follows all of `path` but its last name, which may be anything or nothing. */
MUST_CHECK struct error *destination_approach(const char *path, struct destination *destination);
/*
 * Follows `path` through every link that is safe, and says what is there: zeros for nothing, and a
 * link only for a descriptor, such as /dev/stdout. Close the destination whatever this returns.
 */
MUST_CHECK struct error *destination_find(const char *path, struct destination *destination,
					  struct stat *found);
/* All zeros may be closed. */
void destination_close(struct destination *destination);
/* Opens what was found, to write it. Nothing is emptied. */
MUST_CHECK struct error *destination_open(const struct destination *destination,
					  const struct stat *found, int *fd);
NEW_ERROR struct error *destination_failure(const char *path, int errnum);
