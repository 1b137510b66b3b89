/* Where a slow fault's time went. BPF programs include this too, so it needs no C library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A fault that holds its thread for less than this has no cause. */
#define SLOW_FAULT_NS 50000

/* A smaller page is cleared in far less time than makes a fault slow. */
enum { SMALLEST_HUGE_SHIFT = 20 };

enum cause {
	CAUSE_NONE,
	CAUSE_UNKNOWN,
	CAUSE_DISK,
	CAUSE_SWAP,
	CAUSE_WRITEBACK,
	CAUSE_DIRTY_THROTTLE,
	CAUSE_MMAP_LOCK,
	CAUSE_FS_LOCK,
	CAUSE_USERFAULT,
	CAUSE_CGROUP_RECLAIM,
	CAUSE_MEMORY_HIGH,
	CAUSE_RECLAIM,
	CAUSE_COMPACTION,
	CAUSE_HUGE_PAGE,
	CAUSE_PREEMPTED,
	CAUSES,
};

/* The kernel's work that a pair of tracepoints encloses. Recordings hold these values. */
enum work {
	WORK_NONE,
	WORK_CGROUP_RECLAIM,
	WORK_RECLAIM,
	WORK_COMPACTION,
	WORK_OVER_HIGH, /* A cgroup's reclaim for memory.high. */
	WORKS,
};

/* What was observed of a fault's time. Recordings hold these bits. */
enum watched_flags {
	WATCHED_RUNQUEUE = 1 << 0, /* Its runqueue_ns is known, */
	WATCHED_THROTTLE = 1 << 1, /* as is its throttled_ns. */
	WATCHED_WORK = 1 << 2, /* Any reclaim or compaction would have been seen. */
	WATCHED_READING = 1 << 3, /* It asked a disk to read. */
	/* As a rule, the next three are what /proc shows of the time round the fault. */
	WATCHED_NO_COMPACTION = 1 << 4, /* No thread on the machine compacted memory. */
	WATCHED_FREE_CPU = 1 << 5, /* Little of its wait_ns can have been a wait for a CPU. */
	WATCHED_USED_DISK = 1 << 6, /* The thread read from a disk. */
	WATCHED_REALTIME = 1 << 7, /* Just after it, its thread had a real-time policy. */
};

/* All but throttled_ns are parts of the duration, and don't overlap. */
struct delays {
	uint64_t runqueue_ns;
	uint64_t throttled_ns; /* On the way back, after the completion. */
	uint64_t wait_ns; /* Asleep in `waited_in`, or in other places with the same cause. */
	uint64_t work_ns; /* In its `work`, with any sleep there. */
	uint64_t lesser_ns; /* In its other waits and work. */
};

/* The first is NULL. */
extern const char *const cause_names[CAUSES];

static inline bool cause_is_lock(enum cause cause)
{
	return cause == CAUSE_MMAP_LOCK || cause == CAUSE_FS_LOCK;
}
