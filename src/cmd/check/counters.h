/* One reading of the kernel's fault counters for a process and each of its threads. */
#pragma once

#include "linux/procfs.h"

enum count_kind { COUNT_ALL, COUNT_MAJOR, COUNT_KINDS };

struct counts {
	uint64_t of[COUNT_KINDS];
};

/* The counts held at some moment between the two times. */
struct counter_reading {
	uint64_t began_ns;
	uint64_t ended_ns;
	struct counts counts;
};

struct thread_counters {
	int32_t tid;
	bool is_exiting;
	struct counter_reading reading;
};

/* All zeros is ready to be read into, again and again. */
struct process_counters {
	uint64_t start_time;
	int32_t parent;
	VECTOR(struct thread_counters) threads;
	struct counter_reading reaped; /* The sum of the children that it has waited for. */
	struct counter_reading departed; /* The sum of its threads that are gone, */
	bool knows_departed; /* which can be told only while the others hold still. */
};

/* False if the process is gone. */
bool counters_read(int32_t pid, struct process_counters *counters);
