/*
 * What a place in the kernel means, by the names of its functions. A place is a stack, innermost
 * first, as those names joined by semicolons.
 */
#pragma once

#include "trace/trace.h"

struct kernel_wait {
	uint8_t cause; /* Of a sleep there. */
	bool is_queued; /* For a lock, whether or not the thread sleeps yet. */
	bool unlocks;
	bool in_syscall;
};

struct kernel_wait kernel_wait_at(const char *place);

typedef SIDE_TABLE(uint8_t) wait_causes;

/* `known` only saves work. Free it with SIDE_FREE. */
enum cause kernel_wait_cause(struct trace *trace, wait_causes *known, string_id place);
/* The name of the system call that a place is in, or 0. */
string_id kernel_wait_call(struct strings *strings, const char *place);
/* Whether it runs a BPF program for a tracepoint. */
bool kernel_wait_is_tracing(const char *function);
/* Whether the kernel enters a fault here. Frames beyond it say nothing about the fault's waits. */
bool kernel_wait_is_entry(const char *function);

/* A wait has this cause if its stack has one of `functions`, and one of `callers` if it lists any.
 */
struct wait_rule {
	enum cause cause;
	const char *functions; /* Shell patterns, joined by commas. */
	const char *callers;
};

/* The first that fits decides. It ends with zeros. */
extern const struct wait_rule wait_rules[];
/* Whether any of the patterns matches, without the suffix that a compiler gives a copy. */
bool kernel_function_matches(const char *patterns, const char *function);
