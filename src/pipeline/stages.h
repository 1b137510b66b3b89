/* The pipeline's own stages. Each owns `next`. */
#pragma once

#include "query/filter.h"
#include "query/time_ranges.h"
#include "trace/process_counts.h"
#include "trace/trace.h"

/* What --pid, --tid and -C list. */
struct chosen_ids {
	id_list pids;
	id_list tids;
	id_list cpus;
};

void chosen_ids_free(struct chosen_ids *ids);

/* The trace's needs add `only_type` and `min_duration_ns`. All zeros passes everything. */
struct selection {
	struct filter *filter; /* Not owned. */
	bool keeps_unmatched; /* The faults that fail it go on too, for a sink that judges them. */
	uint64_t from_ns; /* Since the trace began. */
	uint64_t until_ns; /* 0 for no end. */
	time_ranges times; /* On the input's own clock; empty for all. Not owned. */
	field_set listed; /* The fields that flags such as --comms gave a list of values for. */
	struct chosen_ids *awaited; /* May be NULL. An id leaves it when any fault has it. */
	uint64_t max_events; /* Faults and syscalls; the run stops at the last of them. */
};

/* Counts every fault into the totals, and passes on those that were asked for. */
struct sink *selector_create(struct trace *trace, const struct selection *selection,
			     struct sink *next);

/* Adds faults up by process. For a saved input it also ticks, by the faults' own times. */
struct sink *process_counter_create(struct trace *trace, struct counts_sink *counts_sink,
				    struct sink *next);

/* Says at the end why many faults have no caller. */
struct sink *missing_callers_create(struct trace *trace, struct sink *next);

/* For the names of generated code. All but the last need a sign that a name is coming. */
enum patience { WAITS_FOR_NO_NAME, WAITS_BRIEFLY, WAITS_FOR_PROMISED_NAMES, WAITS_FOR_ANY_NAME };

/* Comes before any stage that asks for a function's name. */
struct sink *name_wait_create(struct trace *trace, enum patience patience, struct sink *next);

/* First after a saved input's source. */
struct sink *implied_gaps_create(struct trace *trace, struct sink *next);
