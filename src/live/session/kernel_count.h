/* The kernel's own count of faults, where a counter covers exactly the traced tasks. */
#pragma once

#include "linux/procfs.h"

struct counted_task {
	int32_t pid;
	int32_t tid; /* NO_PID for the whole process. */
	struct proc_stat at_start;
	struct proc_stat at_end;
};

/* All zeros counts nothing. */
struct kernel_count {
	VECTOR(struct counted_task) tasks;
	struct map parents; /* Of each traced descendant that is alive. */
	struct map children; /* How many of those each process has. */
	uint64_t descendant_faults;
	bool had_children; /* When counting began. */
	bool forked;
	bool inexact;
};

void kernel_count_add(struct kernel_count *count, int32_t pid, int32_t tid);
/* The living processes below the counted ones, that aren't counted themselves. */
void kernel_count_list_descendants(const struct kernel_count *count, id_list *found);
/* `fresh` is whether the tasks have yet to run, and so can have no children. */
void kernel_count_begin(struct kernel_count *count, bool fresh);
void kernel_count_end(struct kernel_count *count);
/* Shows it a fork, an exit or a completed fault from before the end. */
void kernel_count_observe(struct kernel_count *count, const struct event *event);
/* Or UNMEASURED. */
uint64_t kernel_count_total(const struct kernel_count *count);
/* The major faults among those, where the total is known. */
uint64_t kernel_count_major(const struct kernel_count *count);
void kernel_count_free(struct kernel_count *count);
