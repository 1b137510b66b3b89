#pragma once

#include <stddef.h>

/* The debug package of each of `paths` that dpkg or rpm knows. The caller frees them. */
void packages_find_debug(const char *const *paths, char **packages, size_t count);
