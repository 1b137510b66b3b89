/* Takes a recording's definitions into a trace, and turns the file's ids into the catalog's. */
#pragma once

#include "format/recording/records.h"
#include "symbol/names.h"

/* Set `trace`, and leave the rest at zero. */
struct dictionary_reader {
	struct trace *trace;
	struct holder holder;
	struct map ids[RECORD_FRAME + 1]; /* By tag, from the file's id. */
	struct map images;
	SIDE_TABLE(uint16_t) depths; /* By stack. */
	struct map shortened; /* Stacks that are deeper than --max-stack. */
	struct layout layout; /* These two gather the parts of a record that is yet to come. */
	VECTOR(struct source_line) lines;
	bool has_info;
	uint64_t definitions;
	uint64_t undefined; /* How many ids had no definition, and so became 0. */
	uint64_t rejected; /* How many records made no sense. */
};

void dictionary_reader_free(struct dictionary_reader *dictionary);
/* Translates the ids in a shape or a notice. */
void dictionary_resolve_ids(struct dictionary_reader *dictionary, struct record *record);
/* Fails once it holds more definitions than `stored_bytes` of any real input could. */
MUST_CHECK struct error *dictionary_reader_check_room(const struct dictionary_reader *dictionary,
						      const char *name, uint64_t stored_bytes);
/* Takes in a record from a chunk of definitions. A round of forgetting may come first. */
void dictionary_read(struct dictionary_reader *dictionary, struct record *record);
