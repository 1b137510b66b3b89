/*
 * Faults in which a thread has been asleep for long. One has no duration until it completes, and
 * never gets one if its thread is killed or the run ends first.
 */
#pragma once

#include "trace/process_counts.h"
#include "trace/sink.h"
#include "trace/trace.h"

struct long_fault {
	uint64_t began_ns;
	uint64_t seen_ns; /* When it was last under way. */
	int32_t tid;
	char comm[COMMAND_SIZE];
};

struct long_faults {
	struct source *source; /* A live one, of faults. */
	struct trace *trace;
	struct map by_tid; /* To a struct long_fault. */
	uint64_t looked_ns;
};

void long_faults_free(struct long_faults *faults);
/* At each tick. */
void long_faults_advance(struct long_faults *faults, uint64_t now_ns);
/* The least that a fault with no duration lasted, or 0. */
uint64_t long_faults_least_ns(const struct long_faults *faults, const struct fault *fault);
/* Adds a line about those that are still under way, if any is. */
void long_faults_describe(const struct long_faults *faults, struct buffer *text);
