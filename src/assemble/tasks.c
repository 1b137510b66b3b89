#include "assemble/tasks.h"

static void free_process(void *pointer)
{
	struct process *process = pointer;

	address_space_clear(&process->space);
	address_space_clear(&process->stacks);
	address_space_clear(&process->set_aside);
	address_space_clear(&process->blocks.space);
	free(process);
}

static void free_thread(void *thread)
{
	free(((struct thread *)thread)->ledger);
	free(thread);
}

void tasks_free(struct tasks *tasks)
{
	map_free_pointers(&tasks->threads, free_thread);
	map_free_pointers(&tasks->processes, free_process);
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
	thread->next = process->first_thread;
	if (thread->next)
		thread->next->previous = thread;
	process->first_thread = thread;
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
		address_space_copy(&child->process->set_aside, &parent->process->set_aside);
		child->process->blocks = parent->process->blocks;
		child->process->blocks.is_awaited = false;
		address_space_copy(&child->process->blocks.space, &parent->process->blocks.space);
		child->process->parent_pid = parent->process->pid;
		child->process->described = parent->process->described;
		child->process->program = parent->process->program;
	}
	return child;
}

void tasks_exec(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	address_space_clear(&process->space);
	address_space_clear(&process->stacks);
	address_space_clear(&process->set_aside);
	address_space_clear(&process->blocks.space);
	process->blocks = (struct live_blocks){ 0 };
	process->image = ++tasks->images;
	process->described = true;
	process->program = (struct program){ .is_loading = true };
	process->jit = 0;
	process->idle_stacks = 0;
	thread->stack = (struct stack_search){ 0 };
	thread->last_mapped = (struct range){ 0 };
	thread->allocating = (struct allocating_call){ 0 };
}

struct thread *tasks_end(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	int32_t *slot = &tasks->lingering[tasks->endings++ % LINGERING_THREADS];
	struct thread *oldest =
		tasks->endings > LINGERING_THREADS ? tasks_find(tasks, *slot) : NULL;

	*slot = thread->task.tid;
	thread->has_ended = true;
	thread->ended_ns = time_ns;
	thread->process->threads--;
	return oldest && oldest != thread && oldest->has_ended ? oldest : NULL;
}

void tasks_remove(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	map_remove(&tasks->threads, (uint32_t)thread->task.tid);
	*(thread->previous ? &thread->previous->next : &process->first_thread) = thread->next;
	if (thread->next)
		thread->next->previous = thread->previous;
	process->threads -= !thread->has_ended;
	free_thread(thread);
	if (process->first_thread)
		return;
	map_remove(&tasks->processes, (uint32_t)process->pid);
	free_process(process);
}
