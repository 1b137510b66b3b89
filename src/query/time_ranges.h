/* perf's --time: spans of the input's own clock, or shares of the time that its samples cover. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"
#include "base/vector.h"

/* Both ends are included. */
struct time_range {
	uint64_t first_ns;
	uint64_t last_ns;
};

typedef VECTOR(struct time_range) time_ranges;

struct time_choice {
	const char *text; /* As typed, or NULL for all of the time. */
	bool from_first_sample; /* Its seconds count from there, and not from the clock's zero. */
};

/* Whether the choice means nothing without the times of the first and last samples. */
static inline bool time_choice_is_relative(const struct time_choice *choice)
{
	return choice->text && (choice->from_first_sample || strchr(choice->text, '%'));
}

/* Appends the ranges of "1.5,2 7," or of "10%/2,50%-75%". */
MUST_CHECK struct error *time_ranges_parse(const struct time_choice *choice,
					   struct time_range samples, time_ranges *ranges);
/* In the form that time_ranges_parse takes. */
void time_ranges_format(struct buffer *out, const time_ranges *ranges);
/* 1234.000000500 */
struct shown show_clock(uint64_t time_ns);

static inline bool time_ranges_hold(const time_ranges *ranges, uint64_t time_ns)
{
	VECTOR_EACH(range, ranges)
		if (time_ns >= range->first_ns && time_ns <= range->last_ns)
			return true;
	return false;
}
