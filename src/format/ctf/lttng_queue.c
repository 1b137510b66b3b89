/* Gives each fault its duration, from the calls to handle_mm_fault that follow it. */
#if HAVE_CTF

#include "format/ctf/lttng_state.h"

/* Two calls from within this many bytes come from one function. */
enum { SAME_FUNCTION = 4096 };

static void deliver(struct lttng *lttng, const struct event *event)
{
	if (!lttng->error)
		lttng->error = assembler_push(lttng->assembler, event);
}

static void release(struct lttng *lttng)
{
	for (; lttng->count && !lttng->queue[lttng->first].waits_for; lttng->count--) {
		deliver(lttng, &lttng->queue[lttng->first].event);
		lttng->first = (lttng->first + 1) % HELD_EVENTS;
	}
	if (!lttng->count)
		lttng->first = 0;
}

/* A finished fault is released at once. An open one is released late, out of order. */
static void make_room(struct lttng *lttng)
{
	struct held_event *oldest = &lttng->queue[lttng->first];
	struct open_fault *fault = &oldest->waits_for->fault;

	if (fault->left_ns && !fault->called_ns && !fault->asleep_since_ns) {
		lttng_end_fault(lttng, oldest->waits_for, false);
		return;
	}
	fault->overdue = oldest->event;
	fault->event = &fault->overdue;
	*oldest = (struct held_event){ .event.type = EVENT_NONE };
	release(lttng);
}

static struct event *hold(struct lttng *lttng, const struct event *event,
			  struct lttng_thread *waits_for)
{
	if (lttng->count == HELD_EVENTS)
		make_room(lttng);

	struct held_event *held = &lttng->queue[(lttng->first + lttng->count++) % HELD_EVENTS];

	*held = (struct held_event){ *event, waits_for };
	return &held->event;
}

void lttng_push(struct lttng *lttng, const struct event *event)
{
	if (!lttng->count) {
		deliver(lttng, event);
		return;
	}
	hold(lttng, event, NULL);
	release(lttng);
}

void lttng_begin_fault(struct lttng *lttng, struct lttng_thread *thread, const struct event *event)
{
	struct open_fault *fault = &thread->fault;
	/* A fault on the kernel's own memory never reaches handle_mm_fault, however it ends. */
	bool is_kernels = event->fault.mode == MODE_KERNEL && (int64_t)event->fault.address < 0;

	lttng_end_fault(lttng, thread, true);
	if (!lttng->has_handler || thread->tid == NO_PID || is_kernels) {
		lttng_push(lttng, event);
		return;
	}
	fault->called_ns = fault->entered_ns = fault->left_ns = fault->asleep_since_ns = 0;
	fault->event = hold(lttng, event, thread);
}

static bool is_near(uint64_t a, uint64_t b)
{
	return a - b + SAME_FUNCTION < UINT64_C(2) * SAME_FUNCTION;
}

void lttng_handler_entered(struct lttng_thread *thread, uint64_t time_ns)
{
	struct open_fault *fault = &thread->fault;

	fault->called_ns = time_ns;
	if (!fault->entered_ns)
		fault->slept_ns = 0;
}

/*
 * mlock and exec call handle_mm_fault too, but nearly all first calls are the fault handler's. Only
 * the exit event has the true caller: the entry's is left from an earlier call.
 */
void lttng_handler_left(struct lttng *lttng, struct lttng_thread *thread,
			const struct ctf_event *read)
{
	struct open_fault *fault = &thread->fault;
	uint64_t caller = ctf_number(read, CTF_PARENT_IP, 0);
	uint64_t called_ns = fault->called_ns;

	if (!fault->event || !called_ns)
		return;
	fault->called_ns = 0;
	if (!fault->entered_ns && !lttng->caller_votes)
		lttng->handler_caller = caller;

	bool is_handler = is_near(caller, lttng->handler_caller);

	if (!fault->entered_ns)
		lttng->caller_votes =
			is_handler ? lttng->caller_votes + 1 : lttng->caller_votes - 1;
	if (!is_handler) {
		lttng_end_fault(lttng, thread, true);
		return;
	}
	fault->entered_ns = fault->entered_ns ?: called_ns;
	fault->left_ns = read->time_ns;
	fault->event->fault.blocked_ns = fault->slept_ns;
}

void lttng_switched(struct lttng_thread *thread, uint64_t time_ns, bool falls_asleep)
{
	struct open_fault *fault = &thread->fault;

	if (fault->asleep_since_ns && time_ns > fault->asleep_since_ns)
		fault->slept_ns += time_ns - fault->asleep_since_ns;
	fault->asleep_since_ns = falls_asleep ? time_ns : 0;
}

void lttng_end_fault(struct lttng *lttng, struct lttng_thread *thread, bool moved_on)
{
	struct open_fault *fault = &thread->fault;
	struct event *event = fault->event;

	if (!event)
		return;
	fault->event = NULL;
	if (!fault->called_ns && fault->left_ns && fault->left_ns >= fault->entered_ns) {
		event->fault.duration_ns = fault->left_ns - fault->entered_ns;
		event->fault.sampled |=
			(uint8_t)(SAMPLED_DURATION | (lttng->has_switches ? SAMPLED_BLOCKED : 0));
	} else if (!fault->called_ns && !fault->entered_ns && moved_on && lttng->caller_votes) {
		event->fault.type = FAULT_UNFINISHED;
	}
	if (event == &fault->overdue) {
		deliver(lttng, event);
		return;
	}
	CONTAINER_OF(event, struct held_event, event)->waits_for = NULL;
	release(lttng);
}

#endif
