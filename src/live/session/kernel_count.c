#include "live/session/kernel_count.h"

void kernel_count_add(struct kernel_count *count, int32_t pid, int32_t tid)
{
	VECTOR_PUSH(&count->tasks, (struct counted_task){ .pid = pid, .tid = tid });
}

static bool is_counted(const struct kernel_count *count, int32_t pid)
{
	VECTOR_EACH(task, &count->tasks)
		if (task->pid == pid)
			return true;
	return false;
}

static bool follows_children(const struct kernel_count *count)
{
	return count->tasks.count && count->tasks.items[0].tid == NO_PID;
}

static void list_descendants(const struct kernel_count *count, bool with_zombies, id_list *found)
{
	struct map parents = { 0 };
	id_list pids = { 0 }, listed = { 0 };
	struct proc_stat stat;

	proc_list_processes(&pids);
	VECTOR_EACH(pid, &pids) {
		if (!proc_stat(*pid, NO_PID, &stat))
			continue;
		map_set(&parents, (uint32_t)*pid, (uint32_t)stat.parent);
		if (with_zombies || stat.state != 'Z' || stat.threads > 1)
			VECTOR_PUSH(&listed, *pid);
	}
	VECTOR_EACH(pid, &listed) {
		int32_t ancestor = *pid;

		/* The listing takes time, so reused numbers could make a circle. */
		for (size_t steps = pids.count; steps && ancestor && !is_counted(count, ancestor);
		     steps--)
			ancestor = (int32_t)map_get(&parents, (uint32_t)ancestor);
		if (ancestor && ancestor != *pid)
			VECTOR_PUSH(found, *pid);
	}
	map_free(&parents);
	VECTOR_FREE(&pids);
	VECTOR_FREE(&listed);
}

void kernel_count_list_descendants(const struct kernel_count *count, id_list *found)
{
	list_descendants(count, false, found);
}

static bool any_has_children(const struct kernel_count *count)
{
	id_list found = { 0 };

	list_descendants(count, true, &found);

	bool has_any = found.count;

	VECTOR_FREE(&found);
	return has_any;
}

void kernel_count_begin(struct kernel_count *count, bool fresh)
{
	count->had_children = !fresh && follows_children(count) && any_has_children(count);
	VECTOR_EACH(task, &count->tasks)
		count->inexact |= !proc_stat(task->pid, task->tid, &task->at_start);
}

void kernel_count_end(struct kernel_count *count)
{
	VECTOR_EACH(task, &count->tasks)
		count->inexact |= !proc_stat(task->pid, task->tid, &task->at_end) ||
				  task->at_end.start_time != task->at_start.start_time;
}

static void count_child(struct kernel_count *count, uint32_t parent, int change)
{
	map_set(&count->children, parent,
		(uint64_t)((int64_t)map_get(&count->children, parent) + change));
}

void kernel_count_observe(struct kernel_count *count, const struct event *event)
{
	uint32_t pid = (uint32_t)event->pid;

	if (!follows_children(count))
		return;
	if (event->type == EVENT_FORK && event->pid == event->tid) {
		count->forked = true;
		map_set(&count->parents, pid, (uint32_t)event->parent.pid);
		count_child(count, (uint32_t)event->parent.pid, 1);
	} else if (event->type == EVENT_EXIT && event->pid == event->tid) {
		uint32_t parent = (uint32_t)map_get(&count->parents, pid);

		/* An orphan's faults go to whoever adopts it. */
		count->inexact |= map_get(&count->children, pid) != 0;
		if (parent)
			count_child(count, parent, -1);
		map_remove(&count->parents, pid);
	} else if (event->type == EVENT_FAULT_DONE || event->type == EVENT_FAULT) {
		if (count->forked && event->fault.type != FAULT_UNFINISHED &&
		    !is_counted(count, event->pid))
			count->descendant_faults += event->fault.weight;
	}
}

uint64_t kernel_count_total(const struct kernel_count *count)
{
	uint64_t own = 0;
	uint64_t reaped = 0;

	if (!count->tasks.count || count->inexact)
		return UNMEASURED;
	VECTOR_EACH(task, &count->tasks) {
		const struct proc_stat *start = &task->at_start;
		const struct proc_stat *end = &task->at_end;

		own += end->minor + end->major - start->minor - start->major;
		reaped += end->children_minor + end->children_major - start->children_minor -
			  start->children_major;
	}
	if (!count->forked)
		return own;
	if (count->had_children || count->parents.count || count->descendant_faults > reaped)
		return UNMEASURED;
	return own + reaped;
}

uint64_t kernel_count_major(const struct kernel_count *count)
{
	uint64_t major = 0;

	VECTOR_EACH(task, &count->tasks) {
		major += task->at_end.major - task->at_start.major;
		if (count->forked)
			major += task->at_end.children_major - task->at_start.children_major;
	}
	return major;
}

void kernel_count_free(struct kernel_count *count)
{
	VECTOR_FREE(&count->tasks);
	map_free(&count->parents);
	map_free(&count->children);
}
