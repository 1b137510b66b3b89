#include "cmd/record/status_line.h"

#include "base/stream.h"
#include "base/text.h"

#define REDRAW_NS (250 * NS_PER_MS)

struct status_line {
	struct sink sink;
	struct trace *trace;
	const uint64_t *bytes;
	struct stream *terminal;
	uint64_t next_ns;
	bool is_shown;
	void (*say)(void *context, enum remark_level level, const char *text);
	void *say_context;
};

/* The cursor goes back to the margin, so that a launched command's output covers the line. */
static void draw(struct status_line *status_line, const char *text)
{
	struct stream *terminal = status_line->terminal;
	unsigned columns = stream_columns(terminal) ?: 80;

	buffer_format(&terminal->buffer, "\r%.*s\033[K\r", (int)columns - 1, text);
	status_line->is_shown = *text;
	/* A terminal that has gone away is no reason to stop recording. */
	error_free(stream_flush(terminal));
}

static void erase(struct status_line *status_line)
{
	if (status_line->is_shown)
		draw(status_line, "");
}

static void say_in_the_clear(void *context, enum remark_level level, const char *text)
{
	struct status_line *status_line = context;

	erase(status_line);
	if (status_line->say)
		status_line->say(status_line->say_context, level, text);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct status_line *status_line = CONTAINER_OF(sink, struct status_line, sink);
	const struct totals *totals = &status_line->trace->totals;
	uint64_t elapsed_ns = trace_elapsed_ns(status_line->trace, now_ns);
	pid_t foreground;

	if (elapsed_ns < status_line->next_ns)
		return NULL;
	status_line->next_ns = elapsed_ns + REDRAW_NS;
	foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return NULL;

	AUTO_BUFFER text = { 0 };

	buffer_format(&text, "pgflt: %.1f s, %s faults, %s major", (double)elapsed_ns / NS_PER_S,
		      show_count(totals_exact_faults(totals)).text,
		      show_count(totals_exact(totals).by_type[FAULT_MAJOR]).text);
	if (totals->lost)
		buffer_format(&text, ", %s lost", show_count(totals->lost).text);
	buffer_format(&text, ", %s saved", show_size(*status_line->bytes).text);
	draw(status_line, buffer_string(&text));
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct status_line *status_line = CONTAINER_OF(sink, struct status_line, sink);

	erase(status_line);
	status_line->trace->remarks.say = status_line->say;
	status_line->trace->remarks.context = status_line->say_context;
	error_free(stream_close(status_line->terminal));
	free(status_line);
}

struct sink *status_line_create(struct trace *trace, const uint64_t *bytes)
{
	struct status_line *status_line = NEW(struct status_line);

	*status_line = (struct status_line){ .sink.destroy = destroy,
					     .trace = trace,
					     .bytes = bytes,
					     .terminal = stream_standard(STDERR_FILENO),
					     .next_ns = REDRAW_NS,
					     .say = trace->remarks.say,
					     .say_context = trace->remarks.context };
	if (status_line->terminal->is_terminal && !text_equal(getenv("TERM") ?: "", "dumb"))
		status_line->sink.tick = on_tick;
	trace->remarks.say = say_in_the_clear;
	trace->remarks.context = status_line;
	return &status_line->sink;
}
