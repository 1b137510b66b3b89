/* Finds CTF traces: folders that hold a file named "metadata", and a file for each stream. */
#pragma once

#include "base/file.h"
#include "format/input.h"
#include "trace/gaps.h"

/* Those at or below a folder, in order, or the one that a file is part of. `gaps` may be NULL. */
void ctf_find_traces(const struct input *input, struct gaps *gaps, path_list *folders);
/* Every file beside the metadata is read as a stream, whatever it begins with. */
bool ctf_has_part(const struct input *folder, const char *name);
/* The names of the streams in one trace. */
void ctf_find_streams(const char *folder, path_list *names);
/* Fails if a stream's index is a FIFO or a device, on which libbabeltrace2 would wait. */
MUST_CHECK struct error *ctf_check_indexes(const char *folder);
bool ctf_metadata_is_packed(const char *folder);
/* Appends a trace's metadata as text. It finds damage on which libbabeltrace2 would hang. */
MUST_CHECK struct error *ctf_read_metadata(const char *folder, struct buffer *text);
