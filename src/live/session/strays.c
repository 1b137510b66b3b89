#include "live/session/strays.h"

#include <stdio.h>

struct process {
	bool is_forked; /* Not there before tracing began. */
	bool is_in_exec; /* The kernel has reported one, and no mapping since. */
	uint32_t threads; /* Alive, of a forked one. */
	char comm[16]; /* Empty if it isn't known. */
};

static struct process *process_of(struct strays *strays, int32_t pid)
{
	struct process *process = map_get_pointer(&strays->processes, (uint32_t)pid);

	if (!process)
		map_set_pointer(&strays->processes, (uint32_t)pid, process = NEW(struct process));
	return process;
}

static void forget(struct strays *strays, int32_t pid)
{
	free(map_get_pointer(&strays->processes, (uint32_t)pid));
	map_remove(&strays->processes, (uint32_t)pid);
}

void strays_list_children(struct strays *strays)
{
	const struct tracee *tracee = strays->tracee;
	id_list *children = &strays->trace->gaps.processes_left_out;

	if (tracee->target->kind != TARGET_PROCESSES || tracee->target->descendants)
		return;
	kernel_count_list_descendants(&tracee->count, children);
	id_list_remove(children, getpid());
	id_list_remove(children, tracee->launch.pid);
	strays->listed_ns = clock_ns(CLOCK_MONOTONIC);
}

static void warn_of_older_children(struct strays *strays)
{
	struct gaps *gaps = &strays->trace->gaps;
	size_t count = gaps->processes_left_out.count;
	AUTO_BUFFER ids = { 0 };

	strays->listed_ns = 0;
	if (!count)
		return;
	VECTOR_EACH(pid, &gaps->processes_left_out)
		buffer_format(&ids, ",%d", *pid);
	if (strays->tracee->target->no_inherit)
		gaps_add(gaps, GAP_CHILDREN);
	else
		gaps_warn(
			gaps, GAP_CHILDREN,
			"%s of the target's children %s there before the attach, and %s left out\n"
			"to trace them too, use --descendants, or add: -p %s",
			show_count(count).text, count == 1 ? "was" : "were",
			count == 1 ? "is" : "are", buffer_string(&ids) + 1);
}

static void warn_of_exec(struct strays *strays, int32_t pid, const char *name)
{
	if (trace_lacks(strays->trace, GAP_PRIVILEGED_EXEC))
		return;
	gaps_warn(&strays->trace->gaps, GAP_PRIVILEGED_EXEC,
		  "tracing of %s/%d ended at an exec, and it ran on untraced: the kernel does that "
		  "to "
		  "a program that is set-id, has capabilities or can't be read\n"
		  "trace a plain copy of it, or its cgroup with -G%s",
		  name, pid, geteuid() ? ", which needs root" : "");
}

static void on_fork(struct strays *strays, const struct event *event)
{
	const struct target *target = strays->tracee->target;

	if (target->no_inherit ||
	    (target->kind == TARGET_THREADS && id_list_has(&target->ids, event->parent.tid)))
		gaps_add(&strays->trace->gaps, GAP_CHILDREN);
	if (event->pid != event->tid) {
		process_of(strays, event->pid)->threads++;
		return;
	}
	/* It came after the events were opened, though before the list was made. */
	if (strays->listed_ns)
		id_list_remove(&strays->trace->gaps.processes_left_out, event->pid);
	*process_of(strays, event->pid) = (struct process){ .is_forked = true, .threads = 1 };
	if (event->parent.pid == event->parent.tid)
		memcpy(process_of(strays, event->pid)->comm,
		       process_of(strays, event->parent.pid)->comm,
		       sizeof(((struct process *)0)->comm));
}

static void on_name(struct strays *strays, const struct event *event)
{
	struct process *process = process_of(strays, event->pid);

	if (event->pid == event->tid)
		snprintf(process->comm, sizeof(process->comm), "%s", event->comm);
	if (event->type != EVENT_EXEC)
		return;
	process->is_in_exec = true;
	process->threads = 1;
}

static void on_exit_event(struct strays *strays, const struct event *event)
{
	struct process *process = process_of(strays, event->pid);

	/* The kernel reports an exit when it takes the events away, before it maps the program. */
	if (process->is_in_exec && !trace_lacks(strays->trace, GAP_LOST_MAPPINGS))
		warn_of_exec(strays, event->pid, process->comm);
	if (process->is_forked ? !--process->threads : event->pid == event->tid)
		forget(strays, event->pid);
}

void strays_observe(struct strays *strays, const struct event *event)
{
	/* Events on whole CPUs stay open through any exec, and see every child. */
	if (!tracee_is_tasks(strays->tracee))
		return;
	if (event->type == EVENT_MAP)
		process_of(strays, event->pid)->is_in_exec = false;
	else if (event->type == EVENT_FORK)
		on_fork(strays, event);
	else if (event->type == EVENT_EXIT)
		on_exit_event(strays, event);
	else
		on_name(strays, event);
}

void strays_advance(struct strays *strays, uint64_t watermark_ns)
{
	if (strays->listed_ns && watermark_ns > strays->listed_ns)
		warn_of_older_children(strays);
}

static void warn_of_orphans(struct strays *strays)
{
	bool may_miss_exits = trace_lacks(strays->trace, GAP_LOST_MAPPINGS);
	const struct process *example = NULL;
	uint64_t count = 0, example_pid = 0;

	MAP_EACH(entry, &strays->processes) {
		const struct process *process = entry->pointer;

		if (!process->is_forked || (may_miss_exits && !proc_exists((int32_t)entry->key)))
			continue;
		count++;
		example = process;
		example_pid = entry->key;
	}
	if (example)
		gaps_warn(&strays->trace->gaps, GAP_CHILDREN,
			  "%s of the target's children, such as %s/%d, %s left running, untraced "
			  "from "
			  "then on\nhave it wait for them, or trace a cgroup with -G",
			  show_count(count).text, *example->comm ? example->comm : "?",
			  (int)example_pid, count == 1 ? "was" : "were");
}

void strays_finish(struct strays *strays, bool target_ended)
{
	strays_advance(strays, UINT64_MAX);
	/* Descendants are waited for. One that ended during the attach may have told of no exit. */
	if (target_ended && tracee_inherits(strays->tracee) && !strays->tracee->target->descendants)
		warn_of_orphans(strays);
}

void strays_free(struct strays *strays)
{
	map_free_pointers(&strays->processes, free);
}
