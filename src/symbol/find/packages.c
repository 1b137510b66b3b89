#include "symbol/find/packages.h"

#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>

#define DPKG_LISTS "/var/lib/dpkg/info"
#define MAX_LIST_BYTES (64 * MIB)

enum { LIKELY_PREFIX = 4 };

static char *debian_debug_package(const char *list_name)
{
	AUTO_FREE char *package =
		string_format("%.*s", (int)(strlen(list_name) - strlen(".list")), list_name);

	package[strcspn(package, ":")] = '\0';
	if (text_equal(package, "libc6"))
		return string_copy("libc6-dbg");

	const char *python = package + (text_starts(package, "lib") ? strlen("lib") : 0);

	if (text_starts(python, "python3."))
		return string_format("%.*s-dbg",
				     (int)(python - package) + (int)strcspn(python, "-"), package);
	return string_format("%s-dbgsym", package);
}

/* A package may list /usr/bin/ls as /bin/ls. */
static bool list_has(const struct buffer *list, const char *path)
{
	AUTO_FREE char *line = string_format("\n%s\n", path);

	if (memmem(list->bytes, list->size, line, strlen(line)))
		return true;
	if (!text_starts(path, "/usr/"))
		return false;

	char *shorter = line + strlen("/usr");

	*shorter = '\n';
	return memmem(list->bytes, list->size, shorter, strlen(shorter));
}

static bool is_likely(const char *list_name, const char *path)
{
	return strncasecmp(list_name, text_basename(path), LIKELY_PREFIX) == 0 ||
	       text_starts(list_name, "libc6:");
}

/* dpkg-query takes a tenth of a second or more, which is longer than many traces. */
static void search_dpkg(const char *const *paths, char **packages, size_t count, bool likely_only)
{
	DIR *folder = opendir(DPKG_LISTS);
	AUTO_BUFFER list = { 0 };

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		list.size = 0;
		for (size_t i = 0; i < count && text_ends(entry->d_name, ".list"); i++) {
			if (packages[i] || !paths[i] ||
			    (likely_only && !is_likely(entry->d_name, paths[i])))
				continue;
			if (!list.size) {
				AUTO_CLOSE int fd =
					openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);

				buffer_char(&list, '\n');
				error_free(file_read_fd(fd, "", MAX_LIST_BYTES, &list));
			}
			if (list_has(&list, paths[i]))
				packages[i] = debian_debug_package(entry->d_name);
		}
	}
	closedir(folder);
}

static char *ask_rpm(const char *path)
{
	const char *words[] = { "rpm", "-qf", "--queryformat", "%{NAME}\n", path, NULL };
	AUTO_BUFFER answer = { 0 };

	if (!subprocess_run(words, &answer) || !answer.size)
		return NULL;

	const char *name = buffer_string(&answer);

	return string_format("%.*s-debuginfo", (int)strcspn(name, "\n"), name);
}

static bool may_be_packaged(const char *path)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/", "/opt/" };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (text_starts(path, folders[i]))
			return !text_starts(path, "/usr/local/");
	return false;
}

void packages_find_debug(const char *const *paths, char **packages, size_t count)
{
	AUTO_FREE const char **packaged = memory_zeroed(count + 1, sizeof(*packaged));

	for (size_t i = 0; i < count; i++)
		packaged[i] = paths[i] && may_be_packaged(paths[i]) ? paths[i] : NULL;
	search_dpkg(packaged, packages, count, true);
	search_dpkg(packaged, packages, count, false);
	for (size_t i = 0; i < count; i++)
		if (paths[i] && paths[i][0] == '/' && !packages[i])
			packages[i] = ask_rpm(paths[i]);
}
