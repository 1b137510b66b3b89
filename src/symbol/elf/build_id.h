#pragma once

#include "base/reader.h"
#include "trace/catalog.h"

/* Padded with zeros, as perf's files have it. A size of 0 is "none". */
struct build_id {
	uint32_t size;
	uint8_t bytes[MAX_BUILD_ID];
};

struct build_id_text {
	char text[2 * MAX_BUILD_ID + 1];
};

struct build_id build_id_of(const void *bytes, size_t size);
struct build_id build_id_in_notes(struct reader notes);
/* False where there is none. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_text(const struct build_id *id);
/* "FOLDER/.build-id/ab/cdef…SUFFIX". The caller frees it. */
char *build_id_path(const struct build_id *id, const char *folder, const char *suffix);
