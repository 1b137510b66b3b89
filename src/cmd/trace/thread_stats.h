/* Faults and syscalls added up for each thread. */
#pragma once

#include "base/quantiles.h"
#include "base/stream.h"
#include "trace/trace.h"

struct syscall_stats {
	string_id name;
	uint64_t calls;
	uint64_t errors;
	uint64_t total_ns;
	struct quantiles durations;
};

struct thread_row {
	int32_t pid; /* These two are the key. */
	int32_t tid;
	string_id comm; /* Its latest. */
	uint64_t by_type[FAULT_TYPES];
	uint64_t stall_ns;
	struct quantiles durations;
	VECTOR(struct syscall_stats) syscalls;
};

struct thread_stats {
	struct table rows;
	VECTOR(struct thread_row *) ranked;
};

void thread_stats_init(struct thread_stats *stats);
void thread_stats_free(struct thread_stats *stats);
void thread_stats_add_fault(struct thread_stats *stats, const struct task *task,
			    const struct fault *fault);
void thread_stats_add_syscall(struct thread_stats *stats, const struct task *task,
			      const struct syscall *syscall);
/* Fills `ranked`, longest stall first, and sorts each thread's syscalls by their total time. */
void thread_stats_rank(struct thread_stats *stats);

/* The statistics for each thread that `trace -s` and `-S` end with. */
struct sink *thread_summary_create(struct trace *trace, struct stream *stream, bool as_jsonl);
