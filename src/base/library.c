#include "base/library.h"

#include "base/buffer.h"

#include <dlfcn.h>

#if PGFLT_STATIC

struct error *library_load(const char *file, const char *package, const char *names, void *table)
{
	return error_remedy(error_new("a static build cannot load %s", file),
			    "use a build made with plain make");
}

#else

struct error *library_load(const char *file, const char *package, const char *names, void *table)
{
	AUTO_BUFFER pointers = { 0 };
	void *first;

	memcpy(&first, table, sizeof(first));
	if (first)
		return NULL;

	void *library = dlopen(file, RTLD_NOW);

	if (!library)
		return error_remedy(error_new("cannot load %s", dlerror()), "install %s", package);
	for (const char *name = names; *name; name += strlen(name) + 1) {
		void *pointer = dlsym(library, name);

		if (!pointer)
			return error_remedy(error_new("%s has no %s", file, name),
					    "install a newer %s", package);
		buffer_add(&pointers, &pointer, sizeof(pointer));
	}
	memcpy(table, buffer_string(&pointers), pointers.size);
	return NULL;
}

#endif
