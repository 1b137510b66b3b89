/*
 * Loads a heavy library on first use, so that other commands start without it. List its functions
 * once, and let the list make both a table of pointers and their names:
 *
 *	#define FUNCTIONS(each) each(foo_open) each(foo_close)
 *	static struct { FUNCTIONS(LIBRARY_POINTER) } foo;
 *	TRY(library_load("libfoo.so.1", "libfoo1", FUNCTIONS(LIBRARY_NAME), &foo));
 */
#pragma once

#include "base/error.h"

#define LIBRARY_POINTER(name) __typeof__(name) *name;
#define LIBRARY_NAME(name) #name "\0"

/* Fills `table` whole or not at all, unless it is full already. `package` is for the remedy. */
MUST_CHECK struct error *library_load(const char *file, const char *package, const char *names,
				      void *table);
