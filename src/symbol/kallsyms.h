#pragma once

#include "base/error.h"
#include "symbol/symbol_table.h"

/* Adds the functions in a file like /proc/kallsyms. Each ends where the next symbol begins. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct symbol_table *functions);
