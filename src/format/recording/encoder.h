/* Turns faults and notices into chunks, for whoever writes or holds them. */
#pragma once

#include "format/recording/chunks.h"
#include "format/recording/columns.h"
#include "format/recording/dictionary_write.h"

/* Half of the second that a killed recorder may lose. The rest is for events on their way here. */
#define SAVE_EVERY_NS (500 * NS_PER_MS)

enum { FULL_CHUNK_FAULTS = 16384 };
enum { MOST_FAULT_BYTES = 8 }; /* Compressed, in real traces. */

/* Sums from the start of the run, so that two of them give the totals of what came between. */
struct tally {
	struct totals left_out; /* Of the faults that were counted, and didn't come here. */
	uint64_t losses; /* Notices of loss, */
	uint64_t unsized_losses; /* those of them that give no number, */
	uint64_t lost; /* and the sum of the others. */
	uint64_t lost_until_ns;
	uint64_t now_ns;
};

struct encoder {
	struct trace *trace;
	struct chunk_writer chunks; /* Its owner begins it. */
	struct column_writer columns;
	struct record_history history; /* Of both lists in a chunk of events, whose tags differ. */
	struct dictionary_writer dictionary;
	struct buffer content;
	struct totals given; /* Of the faults that came here. */
	struct tally tally;
	uint64_t earliest_ns; /* Of what came since its owner last set this to UINT64_MAX. */
	uint64_t saved_count; /* Of all the faults that had been counted by the last chunk. */
	uint32_t full_faults; /* How many fill a chunk. */
};

void encoder_init(struct encoder *encoder, struct trace *trace);
void encoder_free(struct encoder *encoder);

/* These two say whether the chunk is now full. */
bool encoder_add_fault(struct encoder *encoder, const struct fault *fault);
bool encoder_add_notice(struct encoder *encoder, const struct notice *notice);
/* Only between batches, since the totals count a whole batch before any of it comes here. */
void encoder_note_left_out(struct encoder *encoder);
bool encoder_has_news(const struct encoder *encoder);

/* Each appends a chunk to `out`. Definitions go first, and only if there are any. */
MUST_CHECK struct error *encoder_put_definitions(struct encoder *encoder, struct buffer *out);
/* `totals` may be NULL. */
MUST_CHECK struct error *encoder_put_events(struct encoder *encoder, const struct record *totals,
					    struct buffer *out);
MUST_CHECK struct error *encoder_put_end(struct encoder *encoder, const struct record *totals,
					 struct buffer *out);
