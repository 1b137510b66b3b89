/* What the end of an output's name asks for. */
#pragma once

#include "base/error.h"

/* Sets `index` among `choices` if the name asks for a format, and fails if that isn't among them.
 */
MUST_CHECK struct error *extension_choose(const char *path, const char *choices, int *index);
