/* Reaches tracefs. Where nobody has mounted it, the mount is one that no other process can see. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>

/* Whether it is in its usual place, so that pgflt need not mount it. */
bool tracefs_is_mounted(void);
/* A descriptor for its root, or -1 and errno. Closing it ends a private mount. */
int tracefs_open(void);
/* These take a path below `folder`. The first appends. */
MUST_CHECK struct error *tracefs_read(int folder, const char *path, struct buffer *contents);
MUST_CHECK struct error *tracefs_write(int folder, const char *path, const char *text);
bool tracefs_has(int folder, const char *path);
