/* What sets a part of a run apart from a whole recording. A part is a piece, or a window. */
#pragma once

#include "format/recording/code_maps.h"
#include "format/recording/encoder.h"

/* The content of a CHUNK_PART. */
struct part {
	uint64_t series; /* The pieces of one run share it. Never 0. */
	uint64_t number; /* A piece's, from 1; 0 for a window. */
	uint64_t earliest_ns; /* Of its events, where that is before its start; else 0. */
	uint64_t is_last; /* The run ended with it, and these three are the whole run's: */
	uint64_t lost;
	uint64_t kernel_count;
	uint64_t kernel_major;
};

/* The stretch of a run that a part holds. */
struct stretch {
	const struct tally *from; /* Its `now_ns` is 0 for the start of the run. */
	const struct tally *to;
	bool ends_run;
};

uint64_t part_new_series(void);
struct record part_description(struct trace *trace, struct stretch stretch);
struct record part_totals(const struct trace *trace, struct stretch stretch);
MUST_CHECK struct error *part_put(const struct part *part, struct encoder *encoder,
				  struct buffer *out);
/* Puts the definitions so far, and the code that was mapped before `step`. */
MUST_CHECK struct error *part_put_past(const struct code_maps *maps, uint64_t step,
				       struct encoder *encoder, struct buffer *out);

/* Leaves `part` alone if the content makes no sense. */
void part_parse(struct reader content, struct part *part);
/* Looks at both ends of a seekable recording, without moving it. All zeros if it is no part. */
MUST_CHECK struct error *part_find(const struct input *input, struct part *part);
