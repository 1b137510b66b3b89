#include "cmd/doctor/checks.h"

#include "base/file.h"
#include "base/text.h"
#include "render/text_table.h"
#include "render/values.h"

#include <inttypes.h>
#include <sys/utsname.h>

struct whereabouts {
	struct utsname system;
	uint64_t page_size;
	bool has_paranoid;
	int64_t paranoid;
};

static struct whereabouts whereabouts(void)
{
	struct whereabouts here = { .page_size = (uint64_t)sysconf(_SC_PAGESIZE) };

	uname(&here.system);
	here.has_paranoid =
		file_read_number("/proc/sys/kernel/perf_event_paranoid", &here.paranoid);
	return here;
}

/* Commands are never wrapped, so that they can be pasted. */
static void write_commands(struct buffer *out, const char *lead, const char *commands)
{
	AUTO_FREE char *lines = string_copy(commands);

	for (char *rest = lines; rest; lead = "") {
		buffer_format(out, "     %-6s", lead);
		text_printable(out, strsep(&rest, "\n"));
		buffer_char(out, '\n');
	}
}

void checks_write_text(struct stream *output, const struct checks *checks)
{
	static const char *const words[] = { "yes", "no", "?" };
	struct text_style style = text_style_of(output);
	struct whereabouts here = whereabouts();
	struct buffer *out = &output->buffer;

	buffer_text(out, "Linux ");
	text_printable(out, here.system.release);
	buffer_format(out, " on %s, pages of %" PRIu64 " KiB, user %u", here.system.machine,
		      here.page_size / KIB, geteuid());
	if (here.has_paranoid)
		buffer_format(out, ", perf_event_paranoid %" PRId64, here.paranoid);
	buffer_text(out, "\n\n");
	VECTOR_EACH(check, &checks->checks) {
		AUTO_FREE char *lead =
			string_format("%-4s %-19s ", words[check->result], check->id);

		text_wrapped(out, lead, check->detail, style.width);
		if (check->result == CHECK_FAILS)
			text_wrapped(out, "     lost: ", check->loses, style.width);
		if (check->fix)
			write_commands(out, "fix:", check->fix);
		if (check->command)
			write_commands(out, "use:", check->command);
	}
}

void checks_write_json(struct buffer *out, const struct checks *checks)
{
	static const char *const words[] = { "true", "false", "null" };
	struct whereabouts here = whereabouts();

	json_begin(out);
	json_number(out, "schema", 1);
	json_text(out, "kernel", here.system.release);
	json_text(out, "arch", here.system.machine);
	json_number(out, "page_size", here.page_size);
	json_number(out, "uid", geteuid());
	json_key(out, "perf_event_paranoid");
	if (here.has_paranoid)
		buffer_format(out, "%" PRId64, here.paranoid);
	else
		buffer_text(out, "null");
	json_array(out, "checks");
	VECTOR_EACH(check, &checks->checks) {
		json_object(out, NULL);
		json_text(out, "id", check->id);
		json_key(out, "available");
		buffer_text(out, words[check->result]);
		json_text(out, "detail", check->detail);
		json_text(out, "lost", check->result == CHECK_FAILS ? check->loses : NULL);
		json_text(out, "fix", check->fix);
		json_text(out, "command", check->command);
		json_end_object(out);
	}
	json_end_array(out);
	json_end(out);
}
