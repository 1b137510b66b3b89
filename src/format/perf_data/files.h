/* Reads a perf.data of any form as one sequence of records, and says what was missing from it. */
#pragma once

#include "format/input.h"
#include "format/perf_data/stream.h"

struct perf_data_files {
	struct input *input;
	struct perf_data_header *header;
	struct perf_data_stream stream;
	VECTOR(int) fds; /* Kept open, because records that must wait are read again. */
	char *path; /* Of the stream's file. */
	unsigned parts; /* How many of a folder's data.N have been opened. */
	bool ended;
};

bool perf_data_files_recognise(const struct input *input);
bool perf_data_files_has_part(const struct input *folder, const char *name);
/* Fills in the header, unless it comes as records. Close the files whatever this returns. */
MUST_CHECK struct error *perf_data_files_open(struct perf_data_files *files, struct input *input,
					      struct perf_data_header *header);
MUST_CHECK struct error *perf_data_files_next(struct perf_data_files *files,
					      struct perf_data_item *item);
void perf_data_files_close(struct perf_data_files *files);
