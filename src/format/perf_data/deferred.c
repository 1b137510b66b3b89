#include "format/perf_data/deferred.h"

#include "base/file.h"
#include "base/temporary.h"

#include <errno.h>

#define MAX_BATCH_BYTES (4 * MIB)

enum { WORD = 8 };

struct user_chain {
	uint64_t number;
	uint64_t cookie;
	uint64_t samples; /* Those that are held for it. */
	uint32_t size; /* Of `ips`, which is 0 until they come. */
	bool is_awaited;
	/* A thread can fault again between writing its chain and leaving, as for a signal. */
	bool is_latest;
	uint8_t ips[]; /* In the file's byte order. */
};

/* Its body follows it. */
struct held_record {
	uint64_t chain; /* The number of a sample's user part, or 0. */
	uint32_t event; /* An index, plus one; or 0. */
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	uint16_t chain_begin; /* Where the sample's own chain lies in the body. */
	uint16_t chain_end;
};

struct batch_head {
	size_t record_bytes;
	size_t chain_bytes;
};

static void drop_if_unused(struct perf_data_deferred *deferred, struct user_chain *chain)
{
	if (chain->samples || chain->is_latest)
		return;
	map_remove(&deferred->chains, chain->number);
	free(chain);
}

/* Nothing more will come of this thread's last stay in the kernel. */
static void move_on(struct perf_data_deferred *deferred, int32_t tid)
{
	struct user_chain *chain = map_get_pointer(&deferred->latest, (uint32_t)tid);

	if (!chain)
		return;
	map_remove(&deferred->latest, (uint32_t)tid);
	chain->is_latest = chain->is_awaited = false;
	drop_if_unused(deferred, chain);
}

static void make_latest(struct perf_data_deferred *deferred, int32_t tid, struct user_chain *chain)
{
	map_set_pointer(&deferred->chains, chain->number, chain);
	map_set_pointer(&deferred->latest, (uint32_t)tid, chain);
}

static struct user_chain *chain_of(struct perf_data_deferred *deferred, int32_t tid,
				   uint64_t cookie)
{
	struct user_chain *chain = map_get_pointer(&deferred->latest, (uint32_t)tid);

	if (chain && chain->cookie == cookie)
		return chain;
	move_on(deferred, tid);
	chain = NEW(struct user_chain);
	chain->number = ++deferred->last_number;
	chain->cookie = cookie;
	chain->is_awaited = chain->is_latest = true;
	make_latest(deferred, tid, chain);
	return chain;
}

static void take_chain(struct perf_data_deferred *deferred, const struct perf_data_event *event,
		       const struct perf_record *record)
{
	struct reader body = record->body;
	uint64_t cookie = reader_u64(&body);
	struct reader ips = reader_array(&body, reader_u64(&body), WORD);
	struct perf_sample trailer;

	if (body.failed ||
	    !perf_decode_trailer(&event->layout, &(struct perf_record){ .body = body }, &trailer)) {
		perf_data_events_count_unreadable(deferred->events);
		return;
	}

	struct user_chain *chain = chain_of(deferred, trailer.tid, cookie);
	uint32_t size = (uint32_t)MIN(ips.left, (size_t)MAX_STACK_DEPTH * WORD);

	if (!chain->is_awaited)
		return;
	chain = memory_resize(chain, sizeof(*chain) + size, 1);
	chain->is_awaited = false;
	chain->size = size;
	reader_copy(&ips, chain->ips, size);
	deferred->newest_chain_bytes += sizeof(*chain) + size;
	make_latest(deferred, trailer.tid, chain);
}

static void await_chain(struct perf_data_deferred *deferred, const struct perf_data_event *event,
			const struct perf_record *record, struct held_record *held)
{
	struct perf_sample sample;
	uint64_t cookie;

	if (!deferred->events->roles->of_event.items[held->event - 1].is_fault ||
	    !perf_decode_sample(&event->layout, record, &sample) ||
	    !perf_sample_is_deferred(&sample, &cookie))
		return;

	struct user_chain *chain = chain_of(deferred, sample.tid, cookie);

	chain->samples++;
	held->chain = chain->number;
	held->chain_begin = (uint16_t)(sample.callchain.next - record->body.next);
	held->chain_end = (uint16_t)(held->chain_begin + sample.callchain.left);
}

/* The chain that is written after an exec is the new program's, not that of exec's caller. */
static void note_task(struct perf_data_deferred *deferred, const struct perf_data_event *event,
		      const struct perf_record *record)
{
	struct event task;

	if (perf_decode_sideband(&event->layout, record, &task) &&
	    (task.type == EVENT_EXIT || task.type == EVENT_EXEC))
		move_on(deferred, task.tid);
}

static void add_word(struct buffer *out, uint64_t word, bool swapped)
{
	word = swapped ? __builtin_bswap64(word) : word;
	buffer_add(out, &word, sizeof(word));
}

/* The body that the sample would have had if nothing were deferred. */
static struct reader join(struct buffer *out, const struct held_record *held, struct reader body,
			  const struct user_chain *chain)
{
	size_t kernel_bytes = (size_t)(held->chain_end - held->chain_begin - 2 * WORD);

	out->size = 0;
	buffer_add(out, body.next, (size_t)(held->chain_begin - WORD));
	add_word(out, (kernel_bytes + chain->size) / WORD + 1, body.swapped);
	buffer_add(out, body.next + held->chain_begin, kernel_bytes);
	add_word(out, (uint64_t)PERF_CONTEXT_USER, body.swapped);
	buffer_add(out, chain->ips, chain->size);
	buffer_add(out, body.next + held->chain_end, body.left - held->chain_end);
	return (struct reader){ (uint8_t *)out->bytes, out->size, body.swapped };
}

/* Chains that only this batch needs go with it. */
static struct error *spill(struct perf_data_deferred *deferred)
{
	struct buffer *batch = &deferred->newest;
	struct batch_head head = { .record_bytes = batch->size };

	while (deferred->number_before_newest < deferred->last_number) {
		struct user_chain *chain =
			map_get_pointer(&deferred->chains, ++deferred->number_before_newest);

		if (!chain || chain->is_latest)
			continue;
		buffer_add(batch, chain, sizeof(*chain) + chain->size);
		map_remove(&deferred->chains, chain->number);
		free(chain);
	}
	head.chain_bytes = batch->size - head.record_bytes;
	if (deferred->spill_fd < 0)
		TRY(temporary_open_unnamed(&deferred->spill_fd));
	lseek(deferred->spill_fd, (off_t)deferred->spill_written, SEEK_SET);
	TRY(file_write_all(deferred->spill_fd, "a temporary file", &head, sizeof(head)));
	TRY(file_write_all(deferred->spill_fd, "a temporary file", batch->bytes, batch->size));
	deferred->spill_written += sizeof(head) + batch->size;
	batch->size = deferred->newest_chain_bytes = 0;
	return NULL;
}

static struct error *read_back(struct perf_data_deferred *deferred)
{
	struct buffer *batch = &deferred->oldest;
	struct batch_head head = { 0 };
	bool has_head = file_read_at(deferred->spill_fd, deferred->spill_read, &head, sizeof(head));
	size_t size = head.record_bytes + head.chain_bytes;

	if (!has_head || !file_read_at(deferred->spill_fd, deferred->spill_read + sizeof(head),
				       buffer_room(batch, size), size))
		return error_errno(errno, "cannot read a temporary file");
	batch->size = head.record_bytes;
	for (size_t at = head.record_bytes; at < size;) {
		struct user_chain chain;

		memcpy(&chain, batch->bytes + at, sizeof(chain));
		map_set_pointer(&deferred->chains, chain.number,
				memory_copy(batch->bytes + at, sizeof(chain) + chain.size));
		at += sizeof(chain) + chain.size;
	}
	deferred->spill_read += sizeof(head) + size;
	if (deferred->spill_read == deferred->spill_written)
		deferred->spill_read = deferred->spill_written = 0;
	return NULL;
}

static struct error *take_next_batch(struct perf_data_deferred *deferred)
{
	deferred->oldest.size = deferred->delivered_bytes = 0;
	if (deferred->spill_written)
		return read_back(deferred);

	struct buffer empty = deferred->oldest;

	deferred->oldest = deferred->newest;
	deferred->newest = empty;
	deferred->newest_chain_bytes = 0;
	deferred->number_before_newest = deferred->last_number;
	return NULL;
}

static struct error *deliver(struct perf_data_deferred *deferred, const struct held_record *held,
			     const uint8_t *body, struct user_chain *chain)
{
	const struct perf_data_header *header = deferred->events->header;
	struct perf_record record = { held->type,
				      held->misc,
				      { body, held->size, header->swapped } };

	if (chain) {
		if (chain->size)
			record.body = join(&deferred->joined, held, record.body, chain);
		chain->samples--;
		drop_if_unused(deferred, chain);
	}
	return perf_data_events_push(deferred->events,
				     held->event ? &header->events.items[held->event - 1] : NULL,
				     &record);
}

/* Up to the first sample that must still wait. */
static struct error *deliver_ready(struct perf_data_deferred *deferred)
{
	while (!deferred->events->header->trace->stop_requested) {
		if (deferred->delivered_bytes == deferred->oldest.size)
			TRY(take_next_batch(deferred));
		if (!deferred->oldest.size)
			break;

		const uint8_t *next = (uint8_t *)deferred->oldest.bytes + deferred->delivered_bytes;
		struct held_record held;

		memcpy(&held, next, sizeof(held));

		struct user_chain *chain = map_get_pointer(&deferred->chains, held.chain);

		if (chain && chain->is_awaited)
			break;
		deferred->delivered_bytes += sizeof(held) + held.size;
		TRY(deliver(deferred, &held, next + sizeof(held), chain));
	}
	return NULL;
}

static void hold(struct perf_data_deferred *deferred, const struct perf_data_event *event,
		 const struct perf_record *record)
{
	struct held_record held = {
		.event = event ? (uint32_t)(event - deferred->events->header->events.items) + 1 : 0,
		.type = record->type,
		.misc = record->misc,
		.size = (uint16_t)record->body.left,
	};

	if (event && record->type == PERF_RECORD_SAMPLE)
		await_chain(deferred, event, record, &held);
	else if (event && (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_COMM))
		note_task(deferred, event, record);
	buffer_add(&deferred->newest, &held, sizeof(held));
	buffer_add(&deferred->newest, record->body.next, held.size);
}

struct error *perf_data_deferred_push(void *context, const struct perf_data_event *event,
				      const struct perf_record *record)
{
	struct perf_data_deferred *deferred = context;

	if (event && record->type == RECORD_CALLCHAIN_DEFERRED)
		take_chain(deferred, event, record);
	else
		hold(deferred, event, record);
	TRY(deliver_ready(deferred));
	if (deferred->newest.size &&
	    deferred->newest.size + deferred->newest_chain_bytes > MAX_BATCH_BYTES)
		return spill(deferred);
	return NULL;
}

struct error *perf_data_deferred_finish(struct perf_data_deferred *deferred)
{
	MAP_EACH(entry, &deferred->latest)
		((struct user_chain *)entry->pointer)->is_awaited = false;
	return deliver_ready(deferred);
}

void perf_data_deferred_free(struct perf_data_deferred *deferred)
{
	cleanup_close(&deferred->spill_fd);
	buffer_free(&deferred->oldest);
	buffer_free(&deferred->newest);
	buffer_free(&deferred->joined);
	map_free_pointers(&deferred->chains, free);
	map_free(&deferred->latest);
}
