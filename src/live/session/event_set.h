/* The perf events of one capture: each kind of event, on each attach point, on each CPU. */
#pragma once

#include "live/session/perf_open.h"
#include "live/session/rings.h"

#include <pthread.h>

struct event_spec;

/* Turns a sample into events for session_deliver. */
typedef struct error *sample_handler(const struct event_spec *spec,
				     const struct perf_record *record,
				     const struct perf_sample *sample);

struct event_spec {
	struct perf_event_attr
		attr; /* Begun with perf_attr. The set decides inheritance and enabling. */
	/* RING_MAPPINGS events are always on, on every thread and CPU, traced or not. */
	enum ring_kind ring;
	bool is_completion; /* Each of its samples that is lost is a lost fault. */
	bool resting; /* Off, whether or not the set is enabled. */
	bool wants_next; /* Set its samples' next_ns to the time of the ring's next record. */
	/* If set, the event is spare: it is closed, and this called, if descriptors run short. */
	void (*give_up)(struct trace *trace);
	const char *filter; /* A tracepoint's filter, or NULL. */
	int bpf_program; /* A descriptor to attach, or 0. */
	/* For PERF_COUNT_SW_BPF_OUTPUT: the map through which programs reach each CPU's event. */
	int bpf_output_map;
	sample_handler *on_sample;
	void *context;
	struct perf_layout layout; /* Set by the event set. */
};

struct open_event {
	int fd;
	uint32_t cpu_index;
	const struct event_spec *spec;
};

struct event_set {
	struct trace *trace;
	struct tracee *tracee;
	struct rings *rings;
	uint32_t features;
	id_list cpus; /* Online. */
	id_list traced_cpus;
	bool enabled; /* Whether events for RING_FAULTS are on when they are opened. */
	bool is_short; /* Of descriptors, so spare events are closed. */
	bool has_outputs; /* The events that BPF programs write to are open. */
	VECTOR(struct event_spec *) specs;
	struct map by_id; /* From a record's id to its spec. */
	pthread_mutex_t
		lock; /* For what the draining thread uses: `events`, `enabled`, `resting`. */
	VECTOR(struct open_event) events;
};

/* Finds the CPUs. Free the set whatever this returns. */
MUST_CHECK struct error *event_set_init(struct event_set *set, struct tracee *tracee,
					struct trace *trace);
void event_set_free(struct event_set *set);
/*
 * Finds the features. After a quiet second, the first perf event waits some 20 ms for every CPU, so
 * `meanwhile` runs beside it, unless it is NULL.
 */
MUST_CHECK struct error *event_set_probe(struct event_set *set, void (*meanwhile)(void *context),
					 void *context);

/* Whether that many descriptors leave enough for the rest. */
bool descriptors_are_spare(size_t descriptors);
/* The same. If not, a remark tells of the causes. */
bool event_set_can_spare(struct event_set *set, size_t descriptors);
/* For the records that BPF programs write through that map. Each is a sample's raw part. */
struct event_spec bpf_output_spec(const struct event_set *set, int map, sample_handler *on_sample,
				  void *context);
/* Before the first attach. Gives the set's own copy. */
struct event_spec *event_set_add(struct event_set *set, const struct event_spec *spec);
/* Opens every spec on each attach point that is new. */
MUST_CHECK struct error *event_set_attach(struct event_set *set);
/* Switches the events for RING_FAULTS on or off, in the threads that inherited them too. */
void event_set_enable(struct event_set *set, bool on);
/* Changes a spec's `resting`. The draining thread may call this. */
void event_set_rest(struct event_set *set, struct event_spec *spec, bool resting);
/* Completions that overflowed one CPU's ring, in faults; UNMEASURED before Linux 6.0. */
uint64_t event_set_lost(struct event_set *set, size_t cpu_index);
/* The faults that completed on every CPU, whether or not they reached a ring. */
uint64_t event_set_completed(struct event_set *set);
