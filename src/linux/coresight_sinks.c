#include "linux/coresight_sinks.h"

#include "base/buffer.h"

#include <dirent.h>

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

char *coresight_list_sinks(void)
{
	struct buffer list = { 0 };
	struct dirent **entries = NULL;
	int count = scandir(CORESIGHT_PMU "/sinks", &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		buffer_format(&list, "%s%s", i ? " " : "", entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return buffer_string(&list);
}

char *coresight_capture_command(const char *event)
{
	const char *sink = event ? strchr(event, '@') : NULL;

	/* With no sink named, the kernel chooses one. */
	return string_format("sudo perf record --kcore -e cs_etm/%.*s/uk --per-thread --tid TID",
			     sink ? (int)strcspn(sink, ",/ ") : 0, sink ?: "");
}

char *coresight_capture_command_among(const char *sinks)
{
	/* A TRBE serves one CPU, so naming it would lose the thread on the others. */
	if (!*sinks || strstr(sinks, "trbe"))
		return coresight_capture_command(NULL);

	/* An ETR writes to main memory; the other sinks hold a few kilobytes. */
	const char *best = strstr(sinks, "etr") ?: sinks;

	while (best > sinks && best[-1] != ' ')
		best--;

	AUTO_FREE char *event = string_format("@%s", best);

	return coresight_capture_command(event);
}
