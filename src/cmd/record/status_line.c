#include "cmd/record/status_line.h"

#include "base/stream.h"
#include "base/text.h"

#define REDRAW_NS (250 * NS_PER_MS)

struct counter {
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
static void draw(struct counter *counter, const char *text)
{
	struct stream *terminal = counter->terminal;
	unsigned columns = stream_columns(terminal) ?: 80;

	buffer_format(&terminal->buffer, "\r%.*s\033[K\r", (int)columns - 1, text);
	counter->is_shown = *text;
	/* A terminal that has gone away is no reason to stop recording. */
	error_free(stream_flush(terminal));
}

static void erase(struct counter *counter)
{
	if (counter->is_shown)
		draw(counter, "");
}

static void say_in_the_clear(void *context, enum remark_level level, const char *text)
{
	struct counter *counter = context;

	erase(counter);
	if (counter->say)
		counter->say(counter->say_context, level, text);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
	const struct totals *totals = &counter->trace->totals;
	uint64_t elapsed_ns = trace_elapsed_ns(counter->trace, now_ns);
	pid_t foreground;

	if (elapsed_ns < counter->next_ns)
		return NULL;
	counter->next_ns = elapsed_ns + REDRAW_NS;
	foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return NULL;

	AUTO_BUFFER text = { 0 };

	buffer_format(&text, "pgflt: %.1f s, %s faults, %s major", (double)elapsed_ns / NS_PER_S,
		      show_count(totals_faults(totals)).text,
		      show_count(totals->by_type[FAULT_MAJOR]).text);
	if (totals->lost)
		buffer_format(&text, ", %s lost", show_count(totals->lost).text);
	buffer_format(&text, ", %s saved", show_size(*counter->bytes).text);
	draw(counter, buffer_string(&text));
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct counter *counter = CONTAINER_OF(sink, struct counter, sink);

	erase(counter);
	counter->trace->remarks.say = counter->say;
	counter->trace->remarks.context = counter->say_context;
	error_free(stream_close(counter->terminal));
	free(counter);
}

struct sink *counter_create(struct trace *trace, const uint64_t *bytes)
{
	struct counter *counter = NEW(struct counter);

	*counter = (struct counter){ .sink.destroy = destroy,
				     .trace = trace,
				     .bytes = bytes,
				     .terminal = stream_standard(STDERR_FILENO),
				     .next_ns = REDRAW_NS,
				     .say = trace->remarks.say,
				     .say_context = trace->remarks.context };
	if (counter->terminal->is_terminal && !text_equal(getenv("TERM") ?: "", "dumb"))
		counter->sink.tick = on_tick;
	trace->remarks.say = say_in_the_clear;
	trace->remarks.context = counter;
	return &counter->sink;
}
