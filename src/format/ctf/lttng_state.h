/* What the parts of the LTTng reader share. */
#pragma once

#include "format/ctf/lttng.h"
#include "trace/architecture.h"

enum { HELD_EVENTS = 1 << 15 };

/* A fault whose duration may yet grow: one that is retried calls handle_mm_fault again. */
struct open_fault {
	struct event *event; /* In the queue or in `overdue`; NULL while there is none. */
	struct event overdue;
	uint64_t called_ns; /* Of a call in progress, or 0. */
	uint64_t entered_ns; /* These two span the calls that have returned, or are 0. */
	uint64_t left_ns;
	uint64_t asleep_since_ns;
	uint64_t slept_ns;
};

struct lttng_thread {
	int32_t tid;
	int32_t pid;
	const char *comm; /* In the catalog, or NULL. */
	const char *told_comm; /* As the assembler has it, */
	int32_t told_pid; /* under this process. */
	struct open_fault fault;
	const struct ctf_class *call; /* The syscall that it is in, or NULL. */
	uint64_t arguments[CTF_MAX_NUMBERS];
	string_id opening;
};

struct lttng_process {
	uint64_t heap_start; /* The first break that was seen, or 0. */
	uint64_t heap_end;
	struct map paths; /* By descriptor. */
};

struct held_event {
	struct event event;
	struct lttng_thread *waits_for;
};

struct lttng {
	struct trace *trace;
	struct assembler *assembler;
	struct error *error; /* The assembler's first. */
	enum architecture architecture;
	bool has_handler;
	bool has_switches;
	bool has_closes;
	struct map threads; /* By tid. */
	struct map processes; /* By pid. */
	struct map running; /* By CPU: the tid, plus one. */
	uint64_t handler_caller; /* Where the fault handler calls handle_mm_fault from. */
	uint64_t caller_votes;
	/* Events wait here, in order, behind a fault whose duration isn't known yet. */
	struct held_event *queue;
	size_t first;
	size_t count;
};

/* lttng_queue.c */
void lttng_push(struct lttng *lttng, const struct event *event);
void lttng_begin_fault(struct lttng *lttng, struct lttng_thread *thread, const struct event *event);
void lttng_handler_entered(struct lttng_thread *thread, uint64_t time_ns);
void lttng_handler_left(struct lttng *lttng, struct lttng_thread *thread,
			const struct ctf_event *read);
void lttng_switched(struct lttng_thread *thread, uint64_t time_ns, bool falls_asleep);
/* With `moved_on`, the thread was seen to do something else, and no event was lost meanwhile. */
void lttng_end_fault(struct lttng *lttng, struct lttng_thread *thread, bool moved_on);

/* lttng_syscalls.c */
void lttng_syscall_entered(struct lttng *lttng, struct lttng_thread *thread,
			   const struct ctf_event *read);
void lttng_syscall_left(struct lttng *lttng, struct lttng_thread *thread,
			const struct ctf_event *read);
void lttng_forget_process(struct lttng *lttng, int32_t pid);
void lttng_inherit_process(struct lttng *lttng, int32_t pid, int32_t parent);
void lttng_forget_processes(struct lttng *lttng);

static inline struct event lttng_event(enum event_type type, const struct lttng_thread *thread,
				       const struct ctf_event *read)
{
	return (struct event){ .type = type,
			       .pid = thread->pid,
			       .tid = thread->tid,
			       .cpu = read->cpu,
			       .time_ns = read->time_ns };
}
