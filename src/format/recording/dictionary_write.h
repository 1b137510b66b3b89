/* Writes, once each, the definitions and names that a recording's other records rely on. */
#pragma once

#include "format/recording/records.h"

/* Set `trace`, and leave the rest at zero. */
struct dictionary_writer {
	struct trace *trace;
	struct buffer records; /* The content of the next chunk of definitions. */
	struct record_history history;
	VECTOR(bool) defined[RECORD_FRAME + 1]; /* By tag and id. */
	VECTOR(bool) laid_out; /* By object. */
	VECTOR(site_id) unnamed_jit;
	VECTOR(struct map) variables; /* By object and start. */
};

void dictionary_writer_free(struct dictionary_writer *dictionary);
/* Defines every id that the record holds. */
void dictionary_define_ids(struct dictionary_writer *dictionary, const struct record *record);
/* The same, and adds the record itself to the definitions. */
void dictionary_write(struct dictionary_writer *dictionary, const struct record *record);
/* Saves the section and the variable that a fault touched. */
void dictionary_writer_name_data(struct dictionary_writer *dictionary, const struct fault *fault);
/* Call before `records` is written: a JIT may have named its code since that first ran. */
void dictionary_writer_ask_again(struct dictionary_writer *dictionary);
/* Call once `records` has been written. */
void dictionary_writer_next_chunk(struct dictionary_writer *dictionary);
