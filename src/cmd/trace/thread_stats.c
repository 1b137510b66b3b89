#include "cmd/trace/thread_stats.h"

void thread_stats_init(struct thread_stats *stats)
{
	*stats = (struct thread_stats){ 0 };
	table_init(&stats->rows, sizeof(struct thread_row), offsetof(struct thread_row, comm));
}

void thread_stats_free(struct thread_stats *stats)
{
	for (uint32_t id = 1; id < stats->rows.count; id++) {
		struct thread_row *row = table_at(&stats->rows, id);

		VECTOR_EACH(syscall, &row->syscalls)
			quantiles_free(&syscall->durations);
		VECTOR_FREE(&row->syscalls);
		quantiles_free(&row->durations);
	}
	table_free(&stats->rows);
	VECTOR_FREE(&stats->ranked);
}

static struct thread_row *row_of(struct thread_stats *stats, const struct task *task)
{
	const int32_t key[] = { task->pid, task->tid };
	struct thread_row *row = table_at(&stats->rows, table_intern(&stats->rows, key));

	row->comm = task->comm;
	return row;
}

void thread_stats_add_fault(struct thread_stats *stats, const struct task *task,
			    const struct fault *fault)
{
	struct thread_row *row = row_of(stats, task);

	row->by_type[fault->type] += fault->weight;
	row->stall_ns += fault_stall_ns(fault);
	if (fault->duration_ns != UNMEASURED)
		quantiles_add(&row->durations, fault_held_ns(fault));
}

void thread_stats_add_syscall(struct thread_stats *stats, const struct task *task,
			      const struct syscall *syscall)
{
	struct thread_row *row = row_of(stats, task);
	size_t index = 0;

	while (index < row->syscalls.count && row->syscalls.items[index].name != syscall->name)
		index++;

	struct syscall_stats *entry = VECTOR_AT(&row->syscalls, index);

	entry->name = syscall->name;
	entry->calls++;
	if (syscall->duration_ns == UNMEASURED)
		return;
	entry->errors += syscall_failed(syscall);
	entry->total_ns += syscall->duration_ns;
	quantiles_add(&entry->durations, syscall->duration_ns);
}

static int compare_rows(const void *left, const void *right)
{
	const struct thread_row *a = *(struct thread_row *const *)left;
	const struct thread_row *b = *(struct thread_row *const *)right;

	return COMPARE(b->stall_ns, a->stall_ns) ?: COMPARE(b->by_type[FAULT_MINOR], a->by_type[FAULT_MINOR]) ?: COMPARE(a->tid, b->tid);
}

static int compare_syscalls(const void *a, const void *b)
{
	return COMPARE(((const struct syscall_stats *)b)->total_ns,
		       ((const struct syscall_stats *)a)->total_ns);
}

void thread_stats_rank(struct thread_stats *stats)
{
	for (uint32_t id = 1; id < stats->rows.count; id++) {
		struct thread_row *row = table_at(&stats->rows, id);

		VECTOR_SORT(&row->syscalls, compare_syscalls);
		VECTOR_PUSH(&stats->ranked, row);
	}
	VECTOR_SORT(&stats->ranked, compare_rows);
}
