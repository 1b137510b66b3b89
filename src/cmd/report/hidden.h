/* Sums the faults that raised no event, by the system call that made them and by its caller. */
#pragma once

#include "render/text_table.h"
#include "trace/trace.h"

/* All zeros is empty. */
struct hidden_rows {
	VECTOR(struct hidden_row) rows;
	struct map by_names; /* From a call and its caller to their row, plus one. */
};

struct hidden_row {
	string_id call;
	string_id caller; /* A function, else its object, else 0. */
	string_id place; /* The caller's line, if all the calls were made there. */
	uint64_t faults;
	uint64_t major;
	uint64_t calls;
	uint64_t call_ns;
	uint64_t longest_call_ns;
};

void hidden_rows_notice(struct hidden_rows *hidden, struct trace *trace,
			const struct notice *notice);
void hidden_rows_free(struct hidden_rows *hidden);
/* Nothing may be added after these. The text is left out where the faults are few. */
void hidden_rows_json(struct buffer *out, struct hidden_rows *hidden, const struct trace *trace);
void hidden_rows_print(struct buffer *out, struct hidden_rows *hidden, const struct trace *trace,
		       size_t top, const struct text_style *style);
