/* Writes, once each, the definitions and names that a recording's other records rely on. */
#pragma once

#include "format/recording/records.h"

/* Set `trace`, and leave the rest at zero. */
struct dictionary_writer {
	struct trace *trace;
	size_t saved_remarks;
	struct buffer records; /* The content of the next chunk of definitions. */
	struct record_history history;
	SIDE_TABLE(bool) defined[RECORD_FRAME + 1]; /* By tag and id. */
	SIDE_TABLE(bool) laid_out; /* By object. */
	VECTOR(site_id) unnamed_jit;
	SIDE_TABLE(struct map) variables; /* By object and start. */
};

/* The trace's description and gaps, and the remarks that are new since the last call. */
struct record dictionary_info_record(struct trace *trace);
void dictionary_write_remarks(struct dictionary_writer *dictionary);
void dictionary_writer_free(struct dictionary_writer *dictionary);
/* Defines every id that the record holds. */
void dictionary_define_ids(struct dictionary_writer *dictionary, const struct record *record);
/* The same, and appends the record to `out`, with the file's ids in place of the catalog's. */
void dictionary_encode(struct dictionary_writer *dictionary, struct record_history *history,
		       const struct record *record, struct buffer *out);
/* The same, where `out` is the definitions. */
void dictionary_write(struct dictionary_writer *dictionary, const struct record *record);
/* Saves the section and the variable that a fault touched. */
void dictionary_writer_name_data(struct dictionary_writer *dictionary, const struct fault *fault);
/* Call before `records` is written: a JIT may have named its code since that first ran. */
void dictionary_writer_ask_again(struct dictionary_writer *dictionary);
/* Call once `records` has been written. */
void dictionary_writer_next_chunk(struct dictionary_writer *dictionary);
