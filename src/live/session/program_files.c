#include "live/session/program_files.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "symbol/elf/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { MAX_INTERPRETERS = 5, MAX_FIRST_LINE = 256, MAX_FILES = 200000, MAX_DEPTH = 64 };

static bool is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* As execvp finds it, with links resolved. The caller frees it. */
char *program_files_find(const char *name)
{
	AUTO_FREE char *folders = string_copy(getenv("PATH") ?: "/bin:/usr/bin");

	if (strchr(name, '/'))
		return realpath(name, NULL);
	for (char *rest = folders; rest;) {
		const char *folder = strsep(&rest, ":");
		AUTO_FREE char *path = string_format("%s/%s", *folder ? folder : ".", name);

		if (is_regular(path) && access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

static bool become(const void *context)
{
	const struct user *user = context;

	return !user->name || user_become(user) == 0;
}

/* Only the loader knows its own rules. Its lines end in "/path/libc.so.6 (0x7f…)". */
static void add_libraries(path_list *paths, const char *loader, const char *program,
			  const struct user *user)
{
	AUTO_BUFFER listing = { 0 };

	subprocess_run_after(become, user, (const char *[]){ loader, "--list", program, NULL },
			     &listing);
	for (char *rest = buffer_string(&listing); rest;) {
		char *line = strsep(&rest, "\n");
		char *arrow = strstr(line, " => ");
		char *address = strrchr(line, '(');
		char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");

		if (!address || address <= path)
			continue;
		address[-1] = '\0';
		if (arrow || strchr(path, '/'))
			VECTOR_PUSH(paths, string_copy(path));
	}
}

/* "#!/bin/sh -e" or "#!/usr/bin/env -S node --flag". The caller frees it. */
static char *interpreter_of(int fd)
{
	char line[MAX_FIRST_LINE] = "";
	char *rest;

	if (pread(fd, line, sizeof(line) - 1, 0) < 0 || !text_starts(line, "#!"))
		return NULL;
	line[strcspn(line, "\n")] = '\0';

	const char *word = strtok_r(line + strlen("#!"), " \t", &rest);

	if (word && text_equal(text_basename(word), "env"))
		while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
			;
	return word ? program_files_find(word) : NULL;
}

void program_files_add(path_list *paths, const char *command, const struct user *user)
{
	char *program = program_files_find(command);

	for (int depth = 0; program; depth++) {
		AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, program);
		AUTO_FREE char *loader = layout_read_loader(fd);

		VECTOR_PUSH(paths, program);
		if (loader && strchr(loader, '/') && access(program, X_OK) == 0)
			add_libraries(paths, loader, program, user);
		program = depth < MAX_INTERPRETERS ? interpreter_of(fd) : NULL;
	}
}

static struct error *add_tree(path_list *paths, const char *path, unsigned depth)
{
	struct stat status;

	/* A link to a file is followed. One to a folder, which could lead anywhere, is not. */
	if (is_regular(path))
		VECTOR_PUSH(paths, string_copy(path));
	if (paths->count > MAX_FILES || depth > MAX_DEPTH)
		return error_new("it has more than %d files, or is more than %d folders deep",
				 MAX_FILES, MAX_DEPTH);
	if ((depth ? lstat : stat)(path, &status) != 0)
		return depth ? NULL : error_new("%s", strerror(errno));

	DIR *folder = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
	struct error *error = NULL;

	if (!folder)
		return NULL;
	for (const struct dirent *entry; !error && (entry = readdir(folder));) {
		AUTO_FREE char *inner = string_format("%s/%s", path, entry->d_name);

		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			error = add_tree(paths, inner, depth + 1);
	}
	closedir(folder);
	return error;
}

struct error *program_files_add_tree(path_list *paths, const char *path)
{
	return error_context(add_tree(paths, path, 0), "cannot evict %s", path);
}
