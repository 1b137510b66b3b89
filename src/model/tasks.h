/* The threads and processes that are alive at this point of the input. */
#pragma once

#include "model/address_space.h"
#include "model/pairer.h"

struct process {
	int32_t pid;
	uint32_t image;
	uint32_t threads;
	bool described; /* Its mappings have been seen from its start, or read from the system. */
	struct address_space space;
};

struct open_syscall {
	struct notice notice;
	ticket place; /* NO_TICKET outside a syscall. */
};

struct thread {
	struct task task;
	task_id id; /* Of `task`, or 0 until one is needed. */
	struct process *process;
	uint64_t cgroup_id;
	struct pair pair;
	struct open_syscall syscall;
	struct {
		uint64_t address;
		uint16_t evidence;
		uint8_t access;
	} cause; /* Of the entry that comes next. */
};

struct tasks {
	struct catalog *catalog;
	struct map threads; /* By tid. */
	struct map processes; /* By pid. */
	uint32_t images;
};

void tasks_free(struct tasks *tasks);

static inline struct thread *tasks_find(const struct tasks *tasks, int32_t tid)
{
	return map_get_pointer(&tasks->threads, (uint32_t)tid);
}

static inline struct process *tasks_find_process(const struct tasks *tasks, int32_t pid)
{
	return map_get_pointer(&tasks->processes, (uint32_t)pid);
}

/* `tid` must not be alive. The process is made too if it is new. */
struct thread *tasks_add(struct tasks *tasks, int32_t pid, int32_t tid);
/* The same, for a thread or process that `parent` started. */
struct thread *tasks_fork(struct tasks *tasks, const struct thread *parent, int32_t pid,
			  int32_t tid);
/* Gives the thread's process a new, empty address space. */
void tasks_exec(struct tasks *tasks, struct thread *thread);
/* Frees the thread, and its process with the last one. */
void tasks_remove(struct tasks *tasks, struct thread *thread);

static inline task_id tasks_id(struct tasks *tasks, struct thread *thread)
{
	if (!thread->id || thread->task.image != thread->process->image) {
		thread->task.image = thread->process->image;
		thread->id = catalog_add_task(tasks->catalog, &thread->task);
	}
	return thread->id;
}
