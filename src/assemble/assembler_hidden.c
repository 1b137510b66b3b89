/* Gives the system calls that faulted pages in with no event their threads and their callers. */
#include "assemble/assembler_state.h"

void assembler_lose_hidden(struct assembler *assembler, uint64_t from_ns, uint64_t until_ns)
{
	if (assembler->trace->info.seeks_hidden && until_ns >= assembler->from_ns &&
	    from_ns <= assembler->until_ns)
		announce(assembler, &(struct notice){ NOTICE_HIDDEN, NO_CPU, from_ns,
						      .hidden.duration_ns =
							      until_ns - MIN(until_ns, from_ns) });
}

void assembler_on_hidden(struct assembler *assembler, struct thread *thread,
			 const struct event *event)
{
	const struct hidden_event *hidden = &event->hidden;
	const uint64_t began_ns = event->time_ns - hidden->call.duration_ns;
	const struct fault *last = &thread->pair.fault;
	struct notice notice = notice_of(assembler, NOTICE_HIDDEN, thread, event);

	/* The kernel's count may lack a part of a call that began too early. */
	if (began_ns < assembler->from_ns || !in_window(assembler, event)) {
		assembler->trace->info.misses_hidden |= hidden_call_faults(&hidden->call) &&
							event->time_ns >= assembler->from_ns &&
							began_ns <= assembler->until_ns;
		return;
	}
	/* The kernel skips a program that is running already, and so may join two calls. */
	if (last->mode == MODE_USER && last->time_ns > began_ns) {
		assembler_lose_hidden(assembler, event->time_ns, event->time_ns);
		return;
	}
	notice.hidden = hidden->call;
	if (!hidden->is_new_program) {
		notice.hidden.stack =
			resolve_stack(&assembler->resolver, thread->process, &hidden->callchain);
	} else if (thread->exec_origin.time_ns >= began_ns) {
		notice.task = thread->exec_origin.task;
		notice.hidden.stack = thread->exec_origin.stack;
	}
	if (hidden_call_faults(&hidden->call)) {
		announce(assembler, &notice);
		memset(&thread->exec_origin, 0, sizeof(thread->exec_origin));
		return;
	}
	thread->exec_origin.time_ns = event->time_ns;
	thread->exec_origin.task = notice.task;
	thread->exec_origin.stack = notice.hidden.stack;
}
