#pragma once

#include <stddef.h>

/*
 * For each of `paths` that dpkg or rpm knows, the package with its debug symbols, by that system's
 * convention. The caller frees them; the others stay NULL.
 */
void packages_find_debug(const char *const *paths, char **packages, size_t count);
