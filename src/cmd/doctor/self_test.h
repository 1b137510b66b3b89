/* Finds out what a capture can do here by making one, of a child whose faults are known. */
#pragma once

#include "trace/trace.h"

enum { SELF_TEST_USER_FAULTS = 16, SELF_TEST_KERNEL_FAULTS = 4 };

/* How many of the child's known faults were seen, and how many of those in user mode had what. */
struct self_test {
	struct error *error;
	unsigned user_faults;
	unsigned kernel_faults;
	unsigned timed;
	unsigned sized;
	unsigned with_frame;
	unsigned with_cgroup;
	unsigned with_access;
	unsigned with_callers;
	unsigned syscalls;
	unsigned releases;
	size_t ring_bytes;
	bool rings_shrank;
};

/* The caller frees the result's error. */
struct self_test self_test_run(const struct needs *needs, enum engine engine);
