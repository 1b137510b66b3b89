/*
 * How every output file is made. It is written as a hidden draft, and takes its name only when it
 * is published, so a run that fails leaves what was there. It is locked until it is closed.
 */
#pragma once

#include "base/destination.h"

#include <stdbool.h>

/* All zeros makes a private file, since a trace shows a program's addresses and arguments. */
struct output_rules {
	bool is_public; /* Others must read it, so a new one follows the umask. */
	bool is_polled; /* It is read at any time, so only renaming will do, even over a link. */
	bool keeps_old; /* What had its name becomes NAME.old. */
	const struct owner *owner; /* Or NULL. */
};

struct output_file {
	struct output_rules rules;
	struct destination place;
	struct stat former; /* What has the name now; zeros for nothing. */
	struct stat doomed; /* The regular file that writing this one spoils; zeros for none. */
	char *draft; /* Its name, until it is published. A pipe or a device has none. */
	struct temporary *litter;
	int held; /* The former file, locked while there is no draft yet; or 0. */
	bool is_rewritten; /* It can't be replaced, so it is emptied before the first write. */
};

/* Changes nothing that exists. Close the file whatever this returns. */
MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path,
					  const struct output_rules *rules, int *fd);
/* A traced command is now running, and must not come upon a draft, to list it or to delete it. */
MUST_CHECK struct error *output_file_withdraw_draft(struct output_file *file, int fd);
/* Before each write. */
MUST_CHECK struct error *output_file_prepare(struct output_file *file, int fd);
/* Whether nothing that was written is at the file's name yet. */
static inline bool output_file_is_pending(const struct output_file *file)
{
	return file->draft || file->held || file->is_rewritten;
}

/* Gives the draft its name. It does nothing the second time. */
MUST_CHECK struct error *output_file_publish(struct output_file *file);
/* Removes a draft that wasn't published. All zeros may be closed. */
void output_file_close(struct output_file *file);
