/* Loads the embedded BPF programs, or says why this build, kernel or user can't. */
#pragma once

#include "base/error.h"
#include "live/bpf/programs/shared.h"

#include <stdbool.h>

enum bpf_purpose { BPF_FOR_FAULTS, BPF_FOR_COUNTS };
enum { PROGRAM_MINOR, PROGRAM_MAJOR, PROGRAM_ENTRY, PROGRAMS };

struct bpf_request {
	enum bpf_purpose purpose;
	struct program_settings settings;
	const struct trace *trace; /* For a refusal's remedy. */
	uint32_t cpus; /* One more than the highest CPU's number. */
	uint32_t table_size; /* How many processes' counts each table holds. */
};

struct shared_area {
	void *start;
	size_t size;
};

struct loaded_bpf {
	struct bpf_object *object;
	int programs[PROGRAMS];
	struct shared_area cpus; /* struct cpu_share */
	struct shared_area open_faults; /* struct open_bucket */
	/* These three are for BPF_FOR_FAULTS. */
	struct shared_area cells; /* struct fault_record */
	struct shared_area survey; /* struct page_survey */
	int survey_program;
	bool second_table_in_use;
};

/* `loaded` starts as zeros. Unload it whatever this returns. */
MUST_CHECK struct error *bpf_loader_load(const struct bpf_request *request,
					 struct loaded_bpf *loaded);
void bpf_loader_unload(struct loaded_bpf *loaded);

typedef void counts_taker(void *context, const struct counts_key *key,
			  const struct counts_value *value);

/* Swaps the two tables of counts, and empties the one that was in use into `take`. */
MUST_CHECK struct error *bpf_loader_take_counts(struct loaded_bpf *loaded, counts_taker *take,
						void *context);
