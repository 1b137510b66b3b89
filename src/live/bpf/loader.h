/* Loads the embedded BPF programs, or says why this build, kernel or user can't. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "live/bpf/programs/hidden_shared.h"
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
	struct shared_area cells; /* struct fault_record, for BPF_FOR_FAULTS */
	struct shared_area survey; /* struct page_survey */
	int survey_program;
	int delays_map;
	VECTOR(int) links;
	bool second_table_in_use;
};

/* `loaded` starts as zeros. Unload it whatever this returns. */
MUST_CHECK struct error *bpf_loader_load(const struct bpf_request *request,
					 struct loaded_bpf *loaded);
/* Runs a program on a raw tracepoint, for every task, until they are unloaded. */
MUST_CHECK struct error *bpf_loader_hook(struct loaded_bpf *loaded, const char *program,
					 const char *tracepoint);
void bpf_loader_unload(struct loaded_bpf *loaded);

typedef void counts_taker(void *context, const struct counts_key *key,
			  const struct counts_value *value);

/* Swaps the two tables of counts, and empties the one that was in use into `take`. */
MUST_CHECK struct error *bpf_loader_take_counts(struct loaded_bpf *loaded, counts_taker *take,
						void *context);

enum hidden_hook { HOOK_CALL_EXIT, HOOK_CALL_ENTRY, HOOK_WAKE, HIDDEN_HOOKS };

/* The programs of hidden.bpf.c. All are descriptors, or 0. */
struct loaded_hidden {
	struct bpf_object *object;
	int seen_minor;
	int seen_major;
	int output; /* The maps of each CPU's events, for calls */
	int wake_output; /* and for wakes. */
	int hooks[HIDDEN_HOOKS];
	int links[HIDDEN_HOOKS]; /* These keep them attached. */
};

/* `loaded` starts as zeros. Unload it whatever these return. */
bool bpf_loader_load_hidden(const struct hidden_settings *settings, struct loaded_hidden *loaded);
bool bpf_loader_attach_hidden(struct loaded_hidden *loaded, enum hidden_hook hook);
void bpf_loader_unload_hidden(struct loaded_hidden *loaded);
