#include "cmd/export/formats.h"

#include "base/text.h"

static const struct export_format *const formats[] = {
#define EXPORT(name) &name##_export,
#include "cmd/export/formats.def"
#undef EXPORT
};

static bool has_extension(const struct export_format *format, const char *path)
{
	AUTO_FREE char *extensions = string_copy(format->extensions ?: "");
	size_t length = text_path_length(path);

	for (char *rest = extensions; rest && *rest;) {
		const char *extension = strsep(&rest, " ");

		if (length >= strlen(extension) && strncasecmp(path + length - strlen(extension),
							       extension, strlen(extension)) == 0)
			return true;
	}
	return false;
}

struct error *export_find(const char *name, const char *path, const struct export_format **format)
{
	AUTO_BUFFER names = { 0 };

	path = path ?: "-";
	if (!name && text_equal(path, "-"))
		name = jsonl_export.name;
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		*format = formats[i];
		if (name ? text_equal(name, formats[i]->name) : has_extension(formats[i], path))
			return NULL;
		buffer_format(&names, "%s%s", i ? ", " : "", formats[i]->name);
	}
	return error_remedy(name ? error_new("--format: export has no format '%s'", name)
				 : error_new("cannot tell a format from the name %s", path),
			    "give --format one of: %s", buffer_string(&names));
}
