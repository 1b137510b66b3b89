#include "cmd/record/switcher.h"

#include "cmd/record/requests.h"
#include "trace/stage.h"

struct switcher {
	struct stage stage; /* Its next is the writer. */
	struct trace *trace;
	struct output_series *series;
	struct recording_progress *progress;
	struct stream *output;
	uint64_t period_ns;
	uint64_t piece_bytes;
	uint64_t periods; /* That had passed at the last switch. */
	uint64_t asked_ns;
	uint64_t opening_bytes; /* What the piece in hand began with. */
	uint64_t faults_before; /* In earlier pieces. */
};

static struct switcher *switcher_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct switcher, stage.sink);
}

static struct error *close_piece(struct switcher *switcher)
{
	const struct recording_progress *progress = switcher->progress;
	struct remarks *remarks = &switcher->trace->remarks;
	struct stream *output = switcher->output;
	uint64_t faults = progress->faults - switcher->faults_before;
	AUTO_FREE char *path = NULL;
	struct error *error = output_series_publish(switcher->series, output, &path);

	/* Somebody who tidies the folder is no reason to stop. */
	if (error)
		remark_in_passing(remarks, REMARK_ALERT, "%s", error->message);
	else
		remark_in_passing(remarks, REMARK_PROGRESS, "wrote %s: %s fault%s (%s)", path,
				  show_count(faults).text, plural(faults),
				  show_size(progress->file_bytes).text);
	error_free(error);
	switcher->faults_before = progress->faults;
	switcher->output = NULL;
	return stream_close(output);
}

/* Every event before `time_ns` has come. */
static struct error *switch_if_due(struct switcher *switcher, uint64_t time_ns)
{
	struct trace *trace = switcher->trace;
	uint64_t periods =
		switcher->period_ns ? trace_elapsed_ns(trace, time_ns) / switcher->period_ns : 0;

	take_request(&switcher->asked_ns);

	bool is_asked = switcher->asked_ns && time_ns >= switcher->asked_ns;
	/* What a piece must repeat may be over the size by itself. */
	bool is_full = switcher->piece_bytes &&
		       switcher->progress->file_bytes >= switcher->piece_bytes &&
		       switcher->progress->file_bytes > switcher->opening_bytes;

	if (trace->stop_requested || !(is_asked || is_full || periods > switcher->periods))
		return NULL;
	switcher->periods = MAX(switcher->periods, periods);
	switcher->asked_ns = is_asked ? 0 : switcher->asked_ns;
	TRY(recording_end_piece(switcher->stage.next, time_ns));
	TRY(close_piece(switcher));
	TRY(output_series_begin(switcher->series, false, &switcher->output));
	TRY(recording_begin_piece(switcher->stage.next, switcher->output));
	switcher->opening_bytes = switcher->progress->file_bytes;
	return NULL;
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	TRY(switch_if_due(switcher_of(sink), faults->time_ns));
	return sink_faults(switcher_of(sink)->stage.next, faults, count);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	TRY(switch_if_due(switcher_of(sink), now_ns - MIN(now_ns, SETTLE_NS)));
	return sink_tick(switcher_of(sink)->stage.next, now_ns);
}

static struct error *on_finish(struct sink *sink)
{
	TRY(sink_finish(switcher_of(sink)->stage.next));
	return close_piece(switcher_of(sink));
}

/* After an error, the piece in hand stays under the name that the message gave. */
static void destroy(struct sink *sink)
{
	struct switcher *switcher = switcher_of(sink);

	if (switcher->output && switcher->progress->faults == switcher->faults_before)
		output_series_discard(switcher->series, switcher->output);
	stream_abandon(switcher->output);
	stage_destroy(sink);
}

struct error *switcher_create(struct trace *trace, struct output_series *series, uint64_t period_ns,
			      const struct recording_options *options,
			      struct recording_progress *progress, struct sink **sink)
{
	struct switcher *switcher = stage_create(sizeof(*switcher),
						 (struct sink){ .faults = on_faults,
								.tick = on_tick,
								.finish = on_finish,
								.destroy = destroy },
						 NULL);

	switcher->trace = trace;
	switcher->series = series;
	switcher->progress = progress;
	switcher->period_ns = period_ns;
	switcher->piece_bytes = options->piece_bytes;

	struct error *error = output_series_begin(series, false, &switcher->output)
				      ?: recording_sink_create(trace, switcher->output, options,
							       progress, &switcher->stage.next);

	switcher->opening_bytes = progress->file_bytes;
	if (error)
		destroy(&switcher->stage.sink);
	else
		*sink = &switcher->stage.sink;
	return error;
}
