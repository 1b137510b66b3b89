/* The files that a command will load, as far as can be told without running it. */
#pragma once

#include "base/file.h"
#include "linux/users.h"

/* The real path of what a command's name would run, or NULL. The caller frees it. */
char *program_files_find(const char *name);
/*
 * Adds the program, a script's interpreter, the loader, and the libraries that it would load. The
 * loader is run to list those, as `user` unless that is none.
 */
void program_files_add(path_list *paths, const char *command, const struct user *user);
/* Adds a file, or every regular file under a folder. */
MUST_CHECK struct error *program_files_add_tree(path_list *paths, const char *path);
