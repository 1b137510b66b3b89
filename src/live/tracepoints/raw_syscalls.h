/* The two tracepoints through which every syscall passes, of 64-bit and 32-bit programs alike. */
#pragma once

#include "live/tracepoints/tracepoints.h"

struct raw_syscalls {
	struct tracepoint entry;
	struct tracepoint exit;
	struct traced_member entry_number;
	struct traced_member exit_number;
	struct traced_member arguments;
	struct traced_member result;
};

struct raw_syscall {
	int32_t number;
	bool is_32_bit;
	uint64_t ip; /* In user space, or 0. */
	uint64_t arguments[SYSCALL_ARGUMENTS]; /* At its entry, */
	int64_t result; /* or at its exit. */
};

MUST_CHECK struct error *raw_syscalls_find(struct tracepoints *tracepoints,
					   struct raw_syscalls *raw);
/* Samples what it takes to tell the program's word size, and where it called from. */
void raw_syscalls_sample(struct perf_event_attr *attr, uint32_t features);
/* For a sample of either tracepoint. */
bool raw_syscalls_decode(const struct raw_syscalls *raw, const struct event_spec *spec,
			 const struct perf_sample *sample, struct raw_syscall *call);
