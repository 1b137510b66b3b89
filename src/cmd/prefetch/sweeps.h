/*
 * From Linux 6.18 a fault maps a whole large folio, so a program that reads a file in order faults
 * only where each folio ends. No input gives a folio's size, but such a sweep has a pattern.
 */
#pragma once

#include "cmd/prefetch/list.h"
#include "query/file_use.h"

/* With fault-around, one fault may have mapped any page of the aligned window round it. */
#define FAULT_AROUND_BYTES (64 * KIB)

struct sweep {
	struct byte_range range;
	/* A program that read one page in every stride would have had the same faults. */
	bool is_doubtful;
};

typedef VECTOR(struct sweep) sweep_list;

/* Adds a file's sweeps, by offset. Its touches are settled. */
void sweeps_find(const struct trace *trace, const struct used_file *file, sweep_list *sweeps);
