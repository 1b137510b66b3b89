#include "render/lines.h"

#include "base/text.h"
#include "render/cause_text.h"
#include "render/labels.h"
#include "render/syscall_text.h"
#include "symbol/callers.h"
#include "symbol/frames.h"

#define PLAIN "\033[0m"
#define FAINT "\033[2m"
#define BOLD_RED "\033[1;31m"
#define BOLD_YELLOW "\033[1;33m"
#define GREEN "\033[32m"
#define MAGENTA "\033[35m"
#define CYAN "\033[36m"

enum { TIME_WIDTH = 8, DURATION_WIDTH = 6, FRAME_INDENT = 26, CACHED_ORIGINS = 64 };

/* The middle of a line, which is the same for every fault of one loop. */
struct origin {
	struct buffer text;
	task_id task;
	site_id site;
	uint8_t type;
	uint32_t round; /* Of forgetting. */
};

struct line_sink {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	struct line_style style;
	struct origin origins[CACHED_ORIGINS];
};

static void paint(struct buffer *out, const struct line_style *style, const char *colour)
{
	if (style->colour)
		buffer_text(out, colour);
}

static void add_milliseconds(struct buffer *out, uint64_t ns, unsigned width)
{
	if (ns == UNMEASURED) {
		buffer_repeat(out, ' ', width - 1);
		buffer_char(out, '?');
		return;
	}

	uint64_t us = ns / NS_PER_US + (ns % NS_PER_US >= NS_PER_US / 2);

	buffer_padded(out, us / 1000, width - 4, ' ');
	buffer_char(out, '.');
	buffer_padded(out, us % 1000, 3, '0');
}

static void add_times(struct buffer *out, const struct trace *trace, const struct line_style *style,
		      uint64_t time_ns, uint64_t duration_ns)
{
	uint64_t shown_ns = style->absolute_time ? time_ns : trace_elapsed_ns(trace, time_ns);

	paint(out, style, FAINT);
	add_milliseconds(out, trace_lacks(trace, GAP_NO_TIMES) ? UNMEASURED : shown_ns, TIME_WIDTH);
	paint(out, style, PLAIN);
	buffer_text(out, " (");
	/* Nothing takes no time, so a short duration rounds up. */
	add_milliseconds(out, MAX(duration_ns, NS_PER_US), DURATION_WIDTH);
	buffer_text(out, " ms): ");
}

static void add_source(struct buffer *out, struct trace *trace, site_id site)
{
	struct source_lines source = site_frames(trace, site);

	for (size_t i = 0; i < source.count && (source.count > 1 || source.lines->place); i++) {
		buffer_text(out, i ? ", inlined at " : " at ");
		text_printable(out, trace_string(trace, source.lines[i].place) ?: "?");
		if (i + 1 < source.count && source.lines[i].function) {
			buffer_text(out, " in ");
			text_printable(out, trace_string(trace, source.lines[i].function));
		}
	}
}

void lines_of_stack(struct buffer *out, struct trace *trace, stack_id stack,
		    const struct line_style *style)
{
	while (stack) {
		const struct frame *frame = catalog_frame(&trace->catalog, stack);

		buffer_repeat(out, ' ', FRAME_INDENT);
		label_code(out, trace, frame->site, frame->ip, style->full_paths);
		add_source(out, trace, frame->site);
		buffer_char(out, '\n');
		stack = frame->caller;
	}
}

static void add_origin(struct buffer *out, struct trace *trace, const struct fault *fault,
		       const struct line_style *style)
{
	static const char *const words[FAULT_TYPES] = {
		[FAULT_UNKNOWN] = " fault",
		[FAULT_MINOR] = " minfault",
		[FAULT_MAJOR] = " majfault",
		[FAULT_UNFINISHED] = " badfault",
	};
	static const char *const colours[FAULT_TYPES] = {
		[FAULT_MAJOR] = BOLD_YELLOW, [FAULT_UNFINISHED] = BOLD_RED
	};

	label_task(out, trace, fault->task, !style->no_comm);
	paint(out, style, colours[fault->type] ?: "");
	buffer_text(out, words[fault->type]);
	paint(out, style, PLAIN);
	buffer_text(out, " [");
	paint(out, style, CYAN);
	if (fault->evidence & EVIDENCE_NO_IP)
		buffer_char(out, '?');
	else
		label_code(out, trace, fault->site, fault->ip, style->full_paths);
	paint(out, style, PLAIN);
	buffer_text(out, "] => ");
}

static void add_cause(struct buffer *out, const struct trace *trace, const struct fault *fault,
		      const struct line_style *style)
{
	const struct delays *delays = &fault->delays;

	paint(out, style, fault->concluded.cause == CAUSE_UNKNOWN ? FAINT : MAGENTA);
	buffer_format(out, " why: %s", cause_names[fault->concluded.cause]);
	cause_add_holder(out, ", held by ", trace, fault);
	/* Every wakeup takes a few microseconds. */
	if (delays->runqueue_ns >= SLOW_FAULT_NS)
		buffer_format(out, ", %s%s waiting for a CPU",
			      cause_delay_hedge(fault, WATCHED_RUNQUEUE),
			      show_time(delays->runqueue_ns).text);
	if (delays->throttled_ns)
		buffer_format(out, ", then throttled for %s%s",
			      cause_delay_hedge(fault, WATCHED_THROTTLE),
			      show_time(delays->throttled_ns).text);
	paint(out, style, PLAIN);
}

static void add_memory(struct buffer *out, struct trace *trace, const struct fault *fault,
		       const struct line_style *style)
{
	static const char levels[MODES] = {
		[MODE_UNKNOWN] = '?', [MODE_USER] = '.', [MODE_KERNEL] = 'k'
	};
	bool is_code = catalog_mapping(&trace->catalog, fault->mapping)->flags & MAPPING_EXEC;
	char marks[] = " (?.) ";

	if (fault->mapping)
		marks[2] = is_code ? 'x' : 'd';
	marks[3] = levels[fault->mode];
	paint(out, style, GREEN);
	label_data(out, trace, fault, style->full_paths);
	paint(out, style, PLAIN);
	buffer_add(out, marks, sizeof(marks) - 1);
	buffer_text(out, fault_kind_names[fault->concluded.kind]);
	if (!fault->stack)
		add_source(out, trace, fault->site);
	/* With source lines, a fault in the caller's own code has just said where it was. */
	if (style->callers && !fault->stack &&
	    !(trace_needs(trace, NEED_SOURCE_LINES) &&
	      fault_caller(trace, fault).site == fault->site))
		label_caller(out, trace, fault, " from ");
	if (style->why && fault->concluded.cause)
		add_cause(out, trace, fault, style);
	buffer_char(out, '\n');
	lines_of_stack(out, trace, fault->stack, style);
}

void line_of_fault(struct buffer *out, struct trace *trace, const struct fault *fault,
		   const struct line_style *style)
{
	add_times(out, trace, style, fault->time_ns, fault->duration_ns);
	add_origin(out, trace, fault, style);
	add_memory(out, trace, fault, style);
}

static const struct buffer *cached_origin(struct line_sink *lines, const struct fault *fault)
{
	struct origin *origin = &lines->origins[(fault->task * 31 + fault->site) % CACHED_ORIGINS];
	uint32_t round = lines->trace->forgetting.rounds;

	if (!origin->text.size || origin->task != fault->task || origin->site != fault->site ||
	    origin->type != fault->type || origin->round != round) {
		*origin = (struct origin){ origin->text, fault->task, fault->site, fault->type,
					   round };
		origin->text.size = 0;
		add_origin(&origin->text, lines->trace, fault, &lines->style);
	}
	return &origin->text;
}

static void add_syscall(const struct line_sink *lines, struct buffer *out,
			const struct notice *notice)
{
	add_times(out, lines->trace, &lines->style, notice->time_ns, notice->syscall.duration_ns);
	label_task(out, lines->trace, notice->task, !lines->style.no_comm);
	buffer_char(out, ' ');
	text_printable(out, trace_string(lines->trace, notice->syscall.name) ?: "?");
	buffer_char(out, '(');
	syscall_text_arguments(out, lines->trace, &notice->syscall);
	buffer_text(out, ") = ");
	syscall_text_result(out, lines->trace, &notice->syscall);
	buffer_char(out, '\n');
}

static void add_loss(const struct line_sink *lines, struct buffer *out, const struct notice *notice)
{
	const struct loss *loss = &notice->loss;
	bool in_faults = loss->faults != UNMEASURED;
	uint64_t count = in_faults ? loss->faults : loss->records;

	add_times(out, lines->trace, &lines->style, notice->time_ns,
		  loss->until_ns > notice->time_ns ? loss->until_ns - notice->time_ns : UNMEASURED);
	paint(out, &lines->style, BOLD_RED);
	buffer_format(out, "LOST %s %s%s", show_count(count).text, in_faults ? "fault" : "record",
		      plural(count));
	if (notice->cpu != NO_CPU)
		buffer_format(out, " on CPU %d", notice->cpu);
	paint(out, &lines->style, PLAIN);
	buffer_char(out, '\n');
}

static struct line_sink *lines_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct line_sink, sink);
}

static struct error *print_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct line_sink *lines = lines_of(sink);

	for (size_t i = 0; i < count; i++) {
		const struct buffer *origin = cached_origin(lines, &faults[i]);
		struct buffer *out = &lines->stream->buffer;

		add_times(out, lines->trace, &lines->style, faults[i].time_ns,
			  faults[i].duration_ns);
		buffer_add(out, origin->bytes, origin->size);
		add_memory(out, lines->trace, &faults[i], &lines->style);
		TRY(stream_drain(lines->stream));
	}
	return NULL;
}

static struct error *print_notice(struct sink *sink, const struct notice *notice)
{
	struct line_sink *lines = lines_of(sink);

	if (notice->type == NOTICE_SYSCALL)
		add_syscall(lines, &lines->stream->buffer, notice);
	else if (notice->type == NOTICE_LOSS)
		add_loss(lines, &lines->stream->buffer, notice);
	return stream_drain(lines->stream);
}

static struct error *flush(struct sink *sink, uint64_t now_ns)
{
	return stream_flush(lines_of(sink)->stream);
}

static void destroy(struct sink *sink)
{
	for (size_t i = 0; i < CACHED_ORIGINS; i++)
		buffer_free(&lines_of(sink)->origins[i].text);
	free(lines_of(sink));
}

struct sink *line_sink_create(struct trace *trace, struct stream *stream,
			      const struct line_style *style)
{
	struct line_sink *lines = NEW(struct line_sink);

	*lines = (struct line_sink){ { .faults = print_faults,
				       .notice = print_notice,
				       .tick = flush,
				       .destroy = destroy },
				     trace,
				     stream,
				     *style };
	return &lines->sink;
}
