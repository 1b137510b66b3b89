/* The CoreSight trace in a perf.data. AUX records give each stretch's time and thread. */
#pragma once

#include "assemble/assembler.h"
#include "format/perf_data/files.h"

struct coresight_perf;

/* Sets `perf` if the AUXTRACE_INFO record is CoreSight's. */
MUST_CHECK struct error *coresight_perf_create(struct perf_data_files *files,
					       const struct perf_record *record,
					       struct coresight_perf **perf);
/* Readies it to decode, and describes the trace. */
MUST_CHECK struct error *coresight_perf_open(struct coresight_perf *perf);
/* Takes each record as it is read. */
MUST_CHECK struct error *coresight_perf_note(struct coresight_perf *perf,
					     const struct perf_data_item *item);
/* Comes once all have been read. */
void coresight_perf_begin(struct coresight_perf *perf, struct assembler *assembler);
/* Takes each of the kernel's records in time order. */
MUST_CHECK struct error *coresight_perf_push(struct coresight_perf *perf,
					     const struct perf_data_event *event,
					     const struct perf_record *record);
MUST_CHECK struct error *coresight_perf_finish(struct coresight_perf *perf);
void coresight_perf_destroy(struct coresight_perf *perf);
