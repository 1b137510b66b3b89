/* The parts of a function's name as it is shown, such as "fill(char*, int).cold". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Code that several functions share is "a or b [shared]", and at most "a or b or c or others". */
#define SHARED_SEPARATOR " or "
#define SHARED_OTHERS "others"
#define SHARED_MARK " [shared]"

/* The length without what a compiler adds to a clone or a piece, such as ".isra.0". */
size_t function_name_uncloned(const char *name);
/* The length without that, and without C++ parameters. */
size_t function_name_plain(const char *name);
bool function_name_is_shared(const char *name);
/* The next of the functions that `*rest` names, or NULL after the last. The caller frees it. */
char *function_name_next(const char **rest);
