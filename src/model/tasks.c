#include "model/tasks.h"

static void free_process(struct process *process)
{
	address_space_clear(&process->space);
	free(process);
}

void tasks_free(struct tasks *tasks)
{
	MAP_EACH(entry, &tasks->threads)
		free(entry->pointer);
	MAP_EACH(entry, &tasks->processes)
		free_process(entry->pointer);
	map_free(&tasks->threads);
	map_free(&tasks->processes);
}

struct thread *tasks_add(struct tasks *tasks, int32_t pid, int32_t tid)
{
	struct process *process = tasks_find_process(tasks, pid);
	struct thread *thread = NEW(struct thread);

	if (!process) {
		process = NEW(struct process);
		process->pid = pid;
		process->image = ++tasks->images;
		map_set_pointer(&tasks->processes, (uint32_t)pid, process);
	}
	process->threads++;
	thread->process = process;
	thread->task = (struct task){ .pid = pid, .tid = tid };
	map_set_pointer(&tasks->threads, (uint32_t)tid, thread);
	return thread;
}

struct thread *tasks_fork(struct tasks *tasks, const struct thread *parent, int32_t pid,
			  int32_t tid)
{
	struct thread *child = tasks_add(tasks, pid, tid);

	child->task.comm = parent->task.comm;
	child->task.cgroup = parent->task.cgroup;
	child->cgroup_id = parent->cgroup_id;
	if (child->process != parent->process && pid == tid) {
		tasks_exec(tasks, child);
		address_space_copy(&child->process->space, &parent->process->space);
		child->process->described = parent->process->described;
	}
	return child;
}

void tasks_exec(struct tasks *tasks, struct thread *thread)
{
	address_space_clear(&thread->process->space);
	thread->process->image = ++tasks->images;
	thread->process->described = true;
}

void tasks_remove(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	map_remove(&tasks->threads, (uint32_t)thread->task.tid);
	free(thread);
	if (--process->threads)
		return;
	map_remove(&tasks->processes, (uint32_t)process->pid);
	free_process(process);
}
