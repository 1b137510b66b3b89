/* Holds the latest part of a run in memory, compressed, and makes a recording of it on demand. */
#pragma once

#include "format/recording/recording.h"

struct window;

/* Marks are faults that the owner cares about. Each count is from the start of the run. */
struct window_state {
	uint64_t marks;
	uint64_t dropped_marks;
	uint64_t faults; /* That it holds, by weight. */
	bool is_shortened; /* Its size, and not its time, decided where it begins. */
	bool is_too_large; /* It is over its size now, since it has spared a mark. */
};

/* `options` gives its size, as `max_bytes`. */
struct window *window_create(struct trace *trace, uint64_t keep_ns,
			     const struct recording_options *options);
void window_destroy(struct window *window);
struct window_state window_state(const struct window *window);
uint64_t window_length_ns(const struct window *window);

MUST_CHECK struct error *window_add_fault(struct window *window, const struct fault *fault,
					  bool is_marked);
MUST_CHECK struct error *window_add_notice(struct window *window, const struct notice *notice);
/* Only between batches. */
MUST_CHECK struct error *window_advance(struct window *window, uint64_t now_ns);
/*
 * Drops what is too old at `now_ns`, or too much, but no mark beyond the first `settled_marks`.
 * Says whether such a mark stopped it.
 */
bool window_trim(struct window *window, uint64_t now_ns, uint64_t settled_marks);
/* Appends a whole recording to `out`. Its readers are told `note`. */
MUST_CHECK struct error *window_copy(struct window *window, const char *note, bool ends_run,
				     struct buffer *out);
