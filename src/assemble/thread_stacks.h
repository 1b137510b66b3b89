/* Finds each thread's stack. The stack pointer alone would mistake a coroutine's stack for it. */
#pragma once

#include "assemble/resolver.h"

/* For a new thread or process. */
void thread_stack_inherit(struct resolver *resolver, struct thread *child,
			  const struct thread *parent, uint64_t time_ns);
/* For a thread that was running before. */
void thread_stack_adopt(struct resolver *resolver, struct thread *thread);
/* Call it for each fault while `thread->stack.is_open`. */
void thread_stack_look(struct resolver *resolver, struct thread *thread,
		       const struct fault_event *fault);
void thread_stack_retire(struct thread *thread);
