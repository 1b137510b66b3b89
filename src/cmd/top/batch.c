#include "cmd/top/top.h"
#include "render/values.h"

struct top_batch {
	struct sink sink;
	struct top *top;
	struct stream *output;
	bool as_json;
	size_t most_rows;
};

static void add_json_row(struct buffer *out, const struct top *top, const struct process_row *row)
{
	enum row_kind kind = top->rates->kind;

	json_begin(out);
	json_text(out, "event", kind == ROWS_BY_PID ? "process" : row_kind_names[kind]);
	json_number(out, "time_ns", trace_elapsed_ns(top->trace, top->interval_began_ns));
	json_number(out, "interval_ns", top->rates->interval_ns);
	if (kind == ROWS_BY_PID)
		json_id(out, "pid", row->key.pid);
	if (kind != ROWS_BY_CGROUP)
		json_text(out, "comm", row->key.command[0] ? row->key.command : NULL);
	if (kind != ROWS_BY_COMM)
		json_text(out, "cgroup", row->cgroup);
	json_number(out, "faults", row->last[RATE_FAULTS]);
	json_number(out, "major", top_knows_major(top) ? row->last[RATE_MAJOR] : UNMEASURED);
	json_number(out, "stall_ns",
		    top_knows_stall(top, row->last) ? row->last[RATE_STALL] : UNMEASURED);
	json_text(out, "cause", cause_names[row->cause]);
	json_number(out, "cause_ns", row->cause ? row->cause_ns : UNMEASURED);
	json_end(out);
}

static void add_text(struct top_batch *batch, const process_ranking *ranking, size_t shown)
{
	struct buffer *out = &batch->output->buffer;
	struct text_style style = text_style_of(batch->output);

	top_title(out, batch->top);
	buffer_char(out, '\n');
	top_sum(out, batch->top);
	buffer_char(out, '\n');
	if (shown)
		top_table(out, batch->top, ranking->items, shown, &style, false);
	if (shown < ranking->count)
		buffer_format(out, "and %s more\n", show_count(ranking->count - shown).text);
	buffer_char(out, '\n');
}

static void add_frame(struct top_batch *batch, uint64_t now_ns)
{
	struct top *top = batch->top;
	process_ranking ranking = { 0 };

	top_roll(top, now_ns);
	process_rates_rank(top->rates, &(struct process_choice){ .order = top->order }, &ranking);

	size_t shown = MIN(ranking.count, batch->most_rows);

	if (batch->as_json)
		for (size_t i = 0; i < shown; i++)
			add_json_row(&batch->output->buffer, top, ranking.items[i]);
	else
		add_text(batch, &ranking, shown);
	VECTOR_FREE(&ranking);
}

static struct error *tick(struct sink *sink, uint64_t now_ns)
{
	struct top_batch *batch = CONTAINER_OF(sink, struct top_batch, sink);

	if (!top_is_due(batch->top, now_ns))
		return NULL;
	add_frame(batch, now_ns);
	return stream_flush(batch->output);
}

static struct error *finish(struct sink *sink)
{
	struct top_batch *batch = CONTAINER_OF(sink, struct top_batch, sink);
	struct top *top = batch->top;
	struct buffer *out = &batch->output->buffer;

	top->interval_began_ns = MAX(top->interval_began_ns, top->trace->info.start_ns);
	if (top->frames_left)
		add_frame(batch, MAX(top->trace->info.end_ns, top->interval_began_ns));
	/* Counts don't pass the selector, which would have set this. */
	top->trace->totals.matched = top->counted;
	if (batch->as_json) {
		json_begin(out);
		json_text(out, "event", "totals");
		json_totals_members(out, top->trace);
		json_end(out);
	}
	return NULL;
}

struct sink *top_batch_create(struct top *top, struct stream *output, bool as_json,
			      size_t most_rows)
{
	struct top_batch *batch = NEW(struct top_batch);

	*batch = (struct top_batch){ { .tick = tick, .finish = finish, .destroy = sink_free },
				     top,
				     output,
				     as_json,
				     most_rows ?: SIZE_MAX };
	return &batch->sink;
}
