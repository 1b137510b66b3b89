/* The files that a command will load, as far as can be told without running it. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(char *) program_files;

/* Adds the program, a script's interpreter, the loader, and the libraries that it would load. */
void program_files_add(program_files *paths, const char *command);
/* Adds a file, or every regular file under a folder. */
MUST_CHECK struct error *program_files_add_tree(program_files *paths, const char *path);
void program_files_free(program_files *paths);
