/* Writes, once each, the definitions and names that a recording's other records rely on. */
#pragma once

#include "format/recording/records.h"

/* Set `trace`, and leave the rest at zero. */
struct definer {
	struct trace *trace;
	struct buffer records; /* The content of the next chunk of definitions. */
	struct record_history history;
	VECTOR(bool) defined[RECORD_FRAME + 1]; /* By tag and id. */
	VECTOR(bool) laid_out; /* By object. */
	VECTOR(site_id) unnamed_jit;
	VECTOR(struct map) variables; /* By object and start. */
};

void definer_free(struct definer *definer);
/* Defines every id that the record holds. */
void definer_prepare(struct definer *definer, const struct record *record);
/* The same, and adds the record itself to the definitions. */
void definer_add(struct definer *definer, const struct record *record);
/* Saves the section and the variable that a fault touched. */
void definer_name_data(struct definer *definer, const struct fault *fault);
/* Call before `records` is written: a JIT may have named its code since that first ran. */
void definer_ask_again(struct definer *definer);
/* Call once `records` has been written. */
void definer_next_chunk(struct definer *definer);
