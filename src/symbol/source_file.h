/* The text of the file that a site was compiled from. */
#pragma once

#include "symbol/names.h"

/* Appends the file at `path`, which `object` names. The error says why it can't be trusted. */
MUST_CHECK struct error *source_file_read(struct names *names, object_id object, const char *path,
					  struct buffer *text);
