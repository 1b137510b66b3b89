/* A filter for raw_syscalls' tracepoints. The kernel runs it on each call of a traced thread. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct syscall_term {
	uint32_t number;
	const char *condition; /* What else must hold, in the kernel's filter language; or NULL. */
};

struct syscall_filter {
	VECTOR(struct syscall_term) terms;
	struct buffer text;
};

/* It passes what meets any term, of which there must be one. Valid until the filter is freed. */
const char *syscall_filter_text(struct syscall_filter *filter);
void syscall_filter_free(struct syscall_filter *filter);
