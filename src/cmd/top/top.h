/* Processes by their rates of faults: as frames for a log, or as a screen. */
#pragma once

#include "base/stream.h"
#include "cmd/top/focus.h"
#include "cmd/top/held_output.h"
#include "cmd/top/rates.h"
#include "render/text_table.h"

/* What both forms work from. */
struct top {
	struct counts_sink counts_sink;
	struct process_rates rates_by[ROW_KINDS];
	struct process_rates *rates; /* The one that is shown. */
	bool may_switch; /* So the others are kept up too. */
	struct held_output held;
	struct trace *trace;
	enum rate_order order;
	uint64_t frames_left; /* Before the run stops. */
	uint64_t interval_began_ns;
	uint64_t counted; /* Faults, since the start. */
	bool knows_a_cgroup;
	bool why; /* Tables show causes, if those were sought. */
};

/* By `enum row_kind`. */
extern const char *const row_kind_names[ROW_KINDS];

void top_init(struct top *top, uint64_t interval_ns, enum row_kind kind);
/* Keeps every kind of row, with its history. Call it before the source is opened. */
void top_ready_for_screen(struct top *top);
void top_free(struct top *top);
/* Whether an interval has just run out. If so, call top_roll unless it is to be stretched. */
bool top_is_due(struct top *top, uint64_t now_ns);
void top_roll(struct top *top, uint64_t now_ns);

/* Ends the run, as was asked for. */
void top_stop(struct top *top);
/* False where the input doesn't tell major faults from minor ones, or leaves them out. */
bool top_knows_major(const struct top *top);
bool top_knows_stall(const struct top *top, const uint64_t counts[RATES]);

/* One line each, with no newline: what is traced and how; and the sum of every process. */
void top_title(struct buffer *out, const struct top *top);
void top_sum(struct buffer *out, const struct top *top);
/* A line of titles, and one for each of `rows`. With a `history`, there are sparklines. */
void top_table(struct buffer *out, const struct top *top, const struct process_row *const *rows,
	       size_t count, const struct text_style *style, bool history);
/* At most `lines` lines. */
void top_focus_tables(struct buffer *out, struct process_focus *focus, enum rate_order order,
		      const struct text_style *style, unsigned lines);

/* `most_rows` is 0 for all. */
struct sink *top_batch_create(struct top *top, struct stream *output, bool as_json,
			      size_t most_rows);
/* `has_faults`: the sink gets whole faults. `is_shared`: a command may open the terminal too. */
struct sink *top_screen_create(struct top *top, bool has_faults, bool is_shared);
