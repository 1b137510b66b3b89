/*
 * Files named PATH.TIMESTAMP, as perf names them. Each is a new, private file: nothing that exists
 * is ever replaced, and only those that the series made are ever removed.
 */
#pragma once

#include "base/stream.h"
#include "base/vector.h"

struct made_file {
	char *name;
	struct stat status;
};

struct output_series {
	struct destination place;
	const struct owner *owner; /* Or NULL. */
	uint64_t most_files; /* 0 for no limit. */
	uint64_t latest_stamp; /* In hundredths of a second since 1970. */
	VECTOR(struct made_file) made; /* Oldest first, and only if there is a limit. */
	char *open_name; /* Of the file that is being written. */
	struct temporary *litter;
};

/* Close the series whatever this returns. All zeros may be closed. */
MUST_CHECK struct error *output_series_open(struct output_series *series, const char *path,
					    const struct owner *owner, uint64_t most_files);
void output_series_close(struct output_series *series);

/* One at a time. It is at PATH, or PATH-1 and so on if that is taken; or it is a hidden draft. */
MUST_CHECK struct error *output_series_begin(struct output_series *series, bool is_draft,
					     struct stream **stream);
/*
 * Gives that file its lasting name, which is `*path`, to be freed. Then removes the oldest, if
 * there are too many. After an error, the file is still the one in hand.
 */
MUST_CHECK struct error *output_series_publish(struct output_series *series,
					       const struct stream *stream, char **path);
/* Instead of that. */
void output_series_discard(struct output_series *series, const struct stream *stream);
