/* Reads back a trace that pgflt exported, with the catalog in its metadata. */
#pragma once

#include "format/ctf/reader.h"
#include "format/recording/dictionary_read.h"

/* Set `dictionary.trace`, and leave the rest at zero. */
struct ctf_own {
	struct dictionary_reader dictionary;
	struct running_totals running;
	VECTOR(struct notice) notices;
};

/* Describes the trace. False where there is no catalog, or it is damaged. */
bool ctf_own_open(struct ctf_own *own, const struct ctf_description *description);
MUST_CHECK struct error *ctf_own_run(struct ctf_own *own, struct ctf_reader *reader,
				     struct sink *sink);
void ctf_own_free(struct ctf_own *own);
