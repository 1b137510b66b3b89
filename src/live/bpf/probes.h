/* The BPF programs on a live source's events, and what they share with pgflt whatever their job. */
#pragma once

#include "live/bpf/loader.h"
#include "live/session/session.h"

struct bpf_probes {
	struct event_set *events;
	struct bpf_request request;
	struct loaded_bpf loaded;
	uint64_t unseen_before; /* At the last reading. */
	uint64_t unseen_counted;
};

/* Completes `probes->request`, and loads the programs. Close the probes whatever this returns. */
MUST_CHECK struct error *bpf_probes_open(struct bpf_probes *probes, struct session *session,
					 const struct capture_options *options);
/* A failure adds none. */
MUST_CHECK struct error *bpf_probes_add_events(struct bpf_probes *probes);
/* Runs a program on this thread's minor faults. Close `event` whatever this returns. */
MUST_CHECK struct error *bpf_probes_attach_to_self(const struct bpf_probes *probes, int program,
						   int *event);
void bpf_probes_close(struct bpf_probes *probes);
void bpf_probes_activate(struct bpf_probes *probes, bool on);

static inline struct cpu_share *bpf_probes_share(const struct bpf_probes *probes, int32_t cpu)
{
	return (struct cpu_share *)probes->loaded.cpus.start + cpu;
}

/* What the events themselves have counted: entries, or completions. */
uint64_t bpf_probes_events(const struct bpf_probes *probes, bool entries);
/*
 * Faults since the last call that the kernel ran no program for, because that CPU was in other BPF
 * work. `at_rest` is whether the events have been switched off.
 */
uint64_t bpf_probes_unseen(struct bpf_probes *probes, bool at_rest);
/* The sum of every CPU's `unlisted`. */
struct fault_counts bpf_probes_unlisted(const struct bpf_probes *probes);

typedef void open_fault_visitor(void *context, const struct fault_record *fault);

/* Shows a copy of each open fault that began by `until_ns`. */
void bpf_probes_each_open(const struct bpf_probes *probes, uint64_t until_ns,
			  open_fault_visitor *visit, void *context);
/* Frees the slots of those whose threads have died, and shows them to `visit` unless it is NULL. */
void bpf_probes_reap(const struct bpf_probes *probes, uint64_t until_ns, open_fault_visitor *visit,
		     void *context);
