#pragma once

#include <stdbool.h>

/* Whether a release such as "6.1.0-18-arm64" is older than that. False for NULL or other text. */
bool kernel_is_before(const char *release, unsigned major, unsigned minor);
/* Whether it is that or newer. This too is false for NULL or other text. */
bool kernel_is_from(const char *release, unsigned major, unsigned minor);
