#pragma once

#include <stdbool.h>

/*
 * A copy of an ELF file in memory, or -1. Unless it is `whole`, it has holes for the code, the data
 * and the DWARF, which symbols don't need.
 */
int file_copy_for_names(int fd, bool whole);
