/* Makes the file for a new recording, without losing the one that was there. */
#pragma once

#include "base/stream.h"
#include "format/input.h"

struct recording_file {
	const char *path;
	bool is_new; /* It was created, and didn't merely exist as a link, a pipe or a device. */
	bool replaced; /* What was there is now PATH.old. */
};

/* `input` is what will be read meanwhile, or NULL. */
MUST_CHECK struct error *recording_file_create(struct recording_file *file, const char *path,
					       const struct input *input, struct stream **stream);
/* Takes away a recording that never began, and puts back the one that it replaced. */
void recording_file_undo(const struct recording_file *file);
