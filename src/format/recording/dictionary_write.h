/* Writes, once each, the definitions and names that a recording's other records rely on. */
#pragma once

#include "format/recording/records.h"

typedef VECTOR(uint32_t) file_id_list;

struct awaited_site {
	site_id site;
	uint32_t file_id;
	struct jit_reason reason; /* The last that was saved. */
};

/*
 * Set `trace`, and leave the rest at zero. The catalog uses an id again, but the file doesn't, so a
 * reader that misses a definition can't take an older one for it.
 */
struct dictionary_writer {
	struct trace *trace;
	size_t saved_remarks;
	struct buffer records; /* The content of the next chunk of definitions. */
	struct record_history history;
	struct holder holder;
	SIDE_TABLE(uint32_t) file_ids[RECORD_FRAME + 1]; /* By tag and id; 0 until it is defined. */
	uint32_t last_file_id[RECORD_FRAME + 1];
	file_id_list forgotten[RECORD_FRAME + 1]; /* The next chunk of events may still use them. */
	SIDE_TABLE(bool) laid_out; /* By object. */
	VECTOR(struct awaited_site) awaited; /* See late_names.h. */
	SIDE_TABLE(struct map) variables; /* By object and start. */
};

/* The trace's description and gaps, and the remarks that are new since the last call. */
struct record dictionary_info_record(struct trace *trace);
void dictionary_write_remarks(struct dictionary_writer *dictionary);
void dictionary_writer_free(struct dictionary_writer *dictionary);
/* The file's id for one of the catalog's, which is defined if it is new. */
uint32_t dictionary_id(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id);
/* Appends the record to `out`, with such ids in its members. */
void dictionary_encode(struct dictionary_writer *dictionary, struct record_history *history,
		       const struct record *record, struct buffer *out);
/* The same, where `out` is the definitions. */
void dictionary_write(struct dictionary_writer *dictionary, const struct record *record);
/* Saves the section and the variable that a fault touched. */
void dictionary_writer_name_data(struct dictionary_writer *dictionary, const struct fault *fault);
/* Between chunks: what follows will need no earlier definition. */
void dictionary_writer_begin_afresh(struct dictionary_writer *dictionary);
/* Call once `records` has been written. The events so far must be written before it is again. */
void dictionary_writer_next_chunk(struct dictionary_writer *dictionary);
