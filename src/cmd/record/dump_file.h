/* Writes one dump on a thread of its own, so that a slow disk doesn't hold up tracing. */
#pragma once

#include "base/output_series.h"

#include <pthread.h>
#include <stdatomic.h>

struct dump_file {
	struct output_series *series;
	struct stream *stream; /* NULL unless a dump is under way. */
	struct buffer bytes; /* The caller fills this, before the start. */
	pthread_t thread;
	atomic_bool is_written;
	int errnum;
};

MUST_CHECK struct error *dump_file_start(struct dump_file *file);
/* Waits for one that is under way, and gives its path, to be freed. A failure leaves no file. */
MUST_CHECK struct error *dump_file_finish(struct dump_file *file, char **path);
