#include "cli/extensions.h"

#include "base/text.h"
#include "cli/flags.h"

static const struct extension {
	const char *patterns;
	const char *format;
	const char *writers;
} extensions[] = {
	{ "*.json", "json",
	  "pgflt report writes JSON, and pgflt export a timeline; for a line of JSON for each "
	  "fault, name it .jsonl" },
	{ "*.jsonl,*.ndjson", "jsonl", "pgflt trace and pgflt export write that" },
	{ "*.csv", "csv", "pgflt report, pgflt trace and pgflt export write that" },
	{ "*.html,*.htm", "html", "pgflt export writes that" },
	{ "*.svg", "svg", "pgflt export and pgflt diff write that" },
	{ "*.folded,*.collapsed", "folded", "pgflt export, pgflt diff and pgflt path write that" },
	{ "*.pb.gz,*.pprof,*.pprof.gz,*.pb,*.prof", "pprof", "pgflt export writes that" },
	{ "*.ctf", "ctf", "pgflt export writes that" },
	{ "*.prom", "prometheus", "pgflt metrics writes that" },
};

struct error *extension_choose(const char *path, const char *choices, int *index)
{
	AUTO_FREE char *name = text_lower_case(path ?: "");

	name[text_path_length(name)] = '\0';
	for (size_t i = 0; i < COUNT_OF(extensions); i++) {
		const struct extension *extension = &extensions[i];

		if (!text_matches_any(extension->patterns, name))
			continue;

		struct error *error = flags_choose(extension->format, choices, index);

		if (!error)
			return NULL;
		error_free(error);

		bool has_choice = strstr(choices, "text");
		return error_remedy(
			error_new("the name %s asks for %s, which this command doesn't write", path,
				  extension->format),
			"%s\nor choose another name%s%s", extension->writers,
			has_choice ? ", or give --format " : "", has_choice ? choices : "");
	}
	return NULL;
}
