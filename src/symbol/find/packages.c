#include "symbol/find/packages.h"

#include "base/subprocess.h"
#include "base/text.h"

static char *debian_debug_package(const char *package)
{
	const char *python = package + (text_starts(package, "lib") ? strlen("lib") : 0);

	if (text_equal(package, "libc6"))
		return string_copy("libc6-dbg");
	if (text_starts(python, "python3."))
		return string_format("%.*s-dbg",
				     (int)(python - package) + (int)strcspn(python, "-"), package);
	return string_format("%s-dbgsym", package);
}

/* A package may list /usr/bin/ls as /bin/ls. */
static const char *before_usr_merge(const char *path)
{
	return text_starts(path, "/usr/") ? path + strlen("/usr") : path;
}

/* One query for all, since each takes a tenth of a second. Its lines are "libc6:amd64: PATH". */
static void ask_dpkg(const char *const *paths, char **packages, size_t count)
{
	AUTO_FREE const char **words = memory_zeroed(2 * count + 3, sizeof(*words));
	AUTO_BUFFER answer = { 0 };
	size_t used = 0;

	words[used++] = "dpkg-query";
	words[used++] = "--search";
	for (size_t i = 0; i < count; i++) {
		if (!paths[i])
			continue;
		words[used++] = paths[i];
		words[used++] = before_usr_merge(paths[i]);
	}
	if (words[2])
		subprocess_run(words, &answer);
	for (char *rest = buffer_string(&answer), *line; (line = strsep(&rest, "\n"));) {
		const char *path = strstr(line, ": /");

		if (!path || text_starts(line, "diversion ") ||
		    text_starts(line, "local diversion "))
			continue;
		line[strcspn(line, ":,")] = '\0';
		for (size_t i = 0; i < count; i++)
			if (paths[i] && !packages[i] &&
			    text_equal(before_usr_merge(paths[i]), before_usr_merge(path + 2)))
				packages[i] = debian_debug_package(line);
	}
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
	ask_dpkg(packaged, packages, count);
	for (size_t i = 0; i < count; i++)
		if (paths[i] && paths[i][0] == '/' && !packages[i])
			packages[i] = ask_rpm(paths[i]);
}
