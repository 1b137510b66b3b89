#include "cli/messages.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>

static void add_indented(struct buffer *out, const char *text)
{
	AUTO_FREE char *copy = string_copy(text);

	for (char *rest = copy; rest;) {
		text_printable(out, strsep(&rest, "\n"));
		buffer_text(out, rest ? "\n  " : "\n");
	}
}

static void write_out(const struct buffer *out)
{
	/* There is nowhere left to report that standard error failed. */
	error_free(file_write_all(STDERR_FILENO, "standard error", out->bytes, out->size));
}

void message_say(const char *prefix, const char *text)
{
	AUTO_BUFFER out = { 0 };

	buffer_format(&out, "pgflt: %s", prefix);
	add_indented(&out, text);
	write_out(&out);
}

int message_failure(struct error *error)
{
	int status = error->exit_status ?: STATUS_OWN_FAILURE;

	/* The reader has had all it wants, as `head` does. */
	if (error->errnum == EPIPE) {
		status = error->exit_status;
	} else {
		AUTO_FREE char *text =
			error->remedy ? string_format("%s\n%s", error->message, error->remedy)
				      : string_copy(error->message);

		message_say("", text);
	}
	error_free(error);
	return status;
}
