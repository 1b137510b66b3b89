#include "live/allocations/receiver.h"

#include "base/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#define QUEUE_BYTES (32 * MIB)

/* A copy of a record, which no traced process can change. */
struct received {
	struct record record;
	uint64_t lost_until_ns; /* If it stands for a loss. */
	size_t stack_size;
	uint64_t registers[]; /* For a call, MAX_REGISTERS and then the stack. */
};

typedef VECTOR(struct received *) received_list;

struct receiver {
	struct collector collector;
	struct session *session;
	struct channel *channel;
	pthread_t thread;
	bool has_thread;
	bool stops;
	pthread_mutex_t lock; /* For the rest, and for reading the channel. */
	received_list queue;
	size_t queued_bytes;
};

struct received_run {
	struct run run;
	struct session *session;
	received_list records;
	size_t next;
};

static void wake_all(uint32_t *futex)
{
	SHARED_ADD(*futex, 1);
	syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static struct received *enqueue(struct receiver *receiver, size_t extra)
{
	struct received *received = memory_resize(NULL, sizeof(*received) + extra, 1);

	*received = (struct received){ 0 };
	VECTOR_PUSH(&receiver->queue, received);
	receiver->queued_bytes += sizeof(*received) + extra;
	return received;
}

static void read_call(struct receiver *receiver, const struct call_record *call)
{
	const uint64_t claimed = SHARED_LOAD(call->stack_size);
	const size_t size = (size_t)MIN(claimed, sizeof(call->stack));
	struct received *received = enqueue(receiver, sizeof(call->registers) + size);

	received->record = call->record;
	received->stack_size = size;
	memcpy(received->registers, call->registers, sizeof(call->registers));
	memcpy(received->registers + MAX_REGISTERS, call->stack, size);
}

static void read_channel(struct receiver *receiver)
{
	struct channel *channel = receiver->channel;

	for (size_t i = 0; i < CALL_SLOTS; i++) {
		if (SHARED_LOAD(channel->call_states[i]) != SLOT_FULL)
			continue;
		read_call(receiver, &channel->calls[i]);
		SHARED_STORE(channel->call_states[i], SLOT_FREE);
	}
	for (size_t i = 0; i < PLAIN_SLOTS; i++) {
		if (SHARED_LOAD(channel->plain_states[i]) != SLOT_FULL)
			continue;
		enqueue(receiver, 0)->record = channel->plain[i];
		SHARED_STORE(channel->plain_states[i], SLOT_FREE);
	}
	SHARED_STORE(channel->next_call, 0);
	SHARED_STORE(channel->next_plain, 0);

	uint64_t lost_ns = __atomic_exchange_n(&channel->lost_since_ns, 0, __ATOMIC_SEQ_CST);

	if (lost_ns) {
		struct received *loss = enqueue(receiver, 0);

		loss->record.time_ns = lost_ns;
		loss->lost_until_ns = clock_ns(CLOCK_MONOTONIC);
	}
	wake_all(&channel->readings);
}

/* When the queue is full, writers wait. A stray write to the bell can't delay the end for long. */
static void *drain(void *context)
{
	struct receiver *receiver = context;
	struct channel *channel = receiver->channel;

	for (;;) {
		const uint32_t rung = SHARED_LOAD(channel->bell);
		const long one_second[] = { 1, 0 };

		if (SHARED_LOAD(receiver->stops))
			return NULL;
		pthread_mutex_lock(&receiver->lock);
		if (receiver->queued_bytes < QUEUE_BYTES)
			read_channel(receiver);
		pthread_mutex_unlock(&receiver->lock);
		syscall(SYS_futex, &channel->bell, FUTEX_WAIT, rung, one_second, NULL, 0);
	}
}

static struct error *deliver_record(struct session *session, const struct received *received)
{
	const struct record *record = &received->record;
	const struct stack_sample sample = {
		CALL_REGISTERS,
		reader_over(received->registers, MAX_REGISTERS * sizeof(uint64_t)),
		reader_over(received->registers + (received->stack_size ? MAX_REGISTERS : 0),
			    received->stack_size),
		sizeof(void *) == sizeof(uint32_t),
	};
	struct event event = { EVENT_ALLOCATION, record->pid, record->tid, NO_CPU,
			       record->time_ns };

	if (received->lost_until_ns) {
		event.type = EVENT_ALLOCATIONS_LOST;
		event.loss.until_ns = received->lost_until_ns;
	} else {
		event.allocation.step = record->step;
		event.allocation.callchain.sample = received->stack_size ? &sample : NULL;
	}
	return session_deliver(session, &event);
}

static struct error *deliver_next(struct run *base)
{
	struct received_run *run = CONTAINER_OF(base, struct received_run, run);
	AUTO_FREE struct received *received = run->records.items[run->next++];

	base->exhausted = run->next == run->records.count;
	if (!base->exhausted)
		base->time_ns = run->records.items[run->next]->record.time_ns;
	return deliver_record(run->session, received);
}

static void free_records(received_list *records, size_t first)
{
	for (size_t i = first; i < records->count; i++)
		free(records->items[i]);
	VECTOR_FREE(records);
}

static void destroy_run(struct run *base)
{
	struct received_run *run = CONTAINER_OF(base, struct received_run, run);

	free_records(&run->records, run->next);
	free(run);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE((*(struct received *const *)a)->record.time_ns,
		       (*(struct received *const *)b)->record.time_ns);
}

/*
 * A thread goes on only once its record can be read, and this reading begins after the watermark.
 * So it has every record that an event before the watermark depends on.
 */
static struct error *collect(struct collector *collector, struct merger *merger,
			     uint64_t *watermark_ns)
{
	struct receiver *receiver = CONTAINER_OF(collector, struct receiver, collector);

	pthread_mutex_lock(&receiver->lock);
	read_channel(receiver);

	received_list records = receiver->queue;

	receiver->queue = (received_list){ 0 };
	receiver->queued_bytes = 0;
	pthread_mutex_unlock(&receiver->lock);
	if (!records.count)
		return NULL;

	struct received_run *run = NEW(struct received_run);
	const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	/* One from the future would stay in the merger for good. */
	VECTOR_EACH(received, &records)
		(*received)->record.time_ns = MIN((*received)->record.time_ns, now_ns);
	qsort(records.items, records.count, sizeof(struct received *), compare_times);
	*run = (struct received_run){ { .time_ns = records.items[0]->record.time_ns,
					.deliver = deliver_next,
					.destroy = destroy_run },
				      receiver->session,
				      records };
	merger_add(merger, &run->run);
	return NULL;
}

/* A command that runs on shouldn't wait for a reader that has stopped. */
static struct error *finish(struct collector *collector)
{
	SHARED_STORE(CONTAINER_OF(collector, struct receiver, collector)->channel->is_closed, 1);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct receiver *receiver = CONTAINER_OF(collector, struct receiver, collector);

	SHARED_STORE(receiver->stops, true);
	wake_all(&receiver->channel->bell);
	if (receiver->has_thread)
		pthread_join(receiver->thread, NULL);
	pthread_mutex_destroy(&receiver->lock);
	free_records(&receiver->queue, 0);
	free(receiver);
}

struct error *allocation_receiver_add(struct session *session, struct channel *channel)
{
	struct receiver *receiver = NEW(struct receiver);

	receiver->collector =
		(struct collector){ .collect = collect, .finish = finish, .destroy = destroy };
	receiver->session = session;
	receiver->channel = channel;
	pthread_mutex_init(&receiver->lock, NULL);
	session_add_collector(session, &receiver->collector);

	int errnum = thread_start(&receiver->thread, drain, receiver);

	receiver->has_thread = !errnum;
	return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}
