/*
 * Names of generated code that came after its faults had been saved. A reader of a file looks ahead
 * for them, so that each site has its name from the start.
 */
#pragma once

#include "format/input.h"
#include "format/recording/dictionary_read.h"
#include "format/recording/dictionary_write.h"

/* For a site that has just been defined without a name. */
void late_names_await(struct dictionary_writer *dictionary, site_id site);
/* Call before the definitions are written. */
void late_names_save(struct dictionary_writer *dictionary);

struct late_names_reader {
	struct buffer records;
	struct map places; /* 1 + where its record is, by the file's id of a site. */
	bool has_looked;
};

/* Call for each record, once the dictionary has read it. */
void late_names_read(struct late_names_reader *late, const struct input *input,
		     struct dictionary_reader *dictionary, const struct record *record);
void late_names_reader_free(struct late_names_reader *late);
