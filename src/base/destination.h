/* Opens outputs one path component at a time, so that root never follows a planted link. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* A name within an open folder, so that the way there can't be changed afterwards. */
struct destination {
	const char *path; /* For messages. */
	int folder;
	char *name; /* NULL until it is found. */
};

#define AUTO_DESTINATION CLEANUP(destination_close) struct destination

/* Follows all of `path` but its last name, which may be anything or nothing. */
MUST_CHECK struct error *destination_find(const char *path, struct destination *destination);
/* All zeros may be closed. */
void destination_close(struct destination *destination);
/* Fails if anything at all has the name. */
MUST_CHECK struct error *destination_create(const struct destination *destination, mode_t mode,
					    int *fd);
/* Creates or empties the file, to write it. */
MUST_CHECK struct error *destination_open_file(const char *path, mode_t mode, int *fd);
/* Makes the folder unless it is there, and opens it. */
MUST_CHECK struct error *destination_open_folder(const char *path, int *fd);
