#include "live/perf/stack_queue.h"

#include <pthread.h>

#define LONGEST_SAMPLING_NS (10 * NS_PER_MS)

enum {
	WORD = 8,
	BLOCK_BYTES = 256 * 1024,
	/* Where a sample's words are, after its header. */
	THREAD_OFFSET = 3 * WORD,
	CALLCHAIN_OFFSET = 6 * WORD,
};

/* Blocks are used again, so that copying a stack doesn't itself fault. */
struct block {
	struct block *next;
	size_t size;
	uint8_t records[BLOCK_BYTES];
};

struct lane {
	struct block *first; /* The reader's, */
	size_t read;
	size_t peeked;
	struct block *last; /* and the drain's. */
};

struct stack_queue {
	size_t cpus;
	const struct perf_layout *layout;
	size_t register_bytes;
	size_t most_blocks;
	uint32_t own_pid;
	struct lane *lanes;
	struct map cpu_indexes;
	struct stack_sample found; /* The reader's. */
	uint64_t chain[MAX_STACK_DEPTH];
	pthread_mutex_t lock; /* For the rest. */
	struct block *spare;
	size_t full_blocks;
};

struct event_spec stack_queue_spec(const struct event_set *events, uint64_t config)
{
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, config, events->features),
				   .ring = RING_STACKS };

	spec.attr.pinned = 1;
	spec.attr.sample_type |= PERF_SAMPLE_ADDR;
	return spec;
}

struct stack_queue *stack_queue_create(const id_list *cpus, const struct event_spec *spec,
				       size_t most_bytes)
{
	struct stack_queue *queue = NEW(struct stack_queue);

	queue->cpus = cpus->count;
	queue->layout = &spec->layout;
	queue->register_bytes = (size_t)__builtin_popcountll(spec->attr.sample_regs_user) * WORD;
	queue->most_blocks = most_bytes / BLOCK_BYTES;
	queue->own_pid = (uint32_t)getpid();
	queue->lanes = memory_zeroed(cpus->count, sizeof(*queue->lanes));
	pthread_mutex_init(&queue->lock, NULL);
	for (size_t i = 0; i < cpus->count; i++) {
		queue->lanes[i].first = queue->lanes[i].last = NEW(struct block);
		map_set(&queue->cpu_indexes, (uint32_t)cpus->items[i], i + 1);
	}
	return queue;
}

static void free_blocks(struct block *block)
{
	for (struct block *next; block; block = next) {
		next = block->next;
		free(block);
	}
}

void stack_queue_destroy(struct stack_queue *queue)
{
	for (size_t i = 0; i < queue->cpus; i++)
		free_blocks(queue->lanes[i].first);
	free_blocks(queue->spare);
	pthread_mutex_destroy(&queue->lock);
	map_free(&queue->cpu_indexes);
	free(queue->lanes);
	free(queue);
}

unsigned stack_queue_percent_full(struct stack_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	size_t full_blocks = queue->full_blocks;

	pthread_mutex_unlock(&queue->lock);
	return (unsigned)(full_blocks * 100 / queue->most_blocks);
}

static bool make_room(struct stack_queue *queue, struct lane *lane, size_t size)
{
	if (size <= BLOCK_BYTES - lane->last->size)
		return true;
	pthread_mutex_lock(&queue->lock);

	bool has_room = queue->full_blocks < queue->most_blocks;

	if (has_room) {
		struct block *block = queue->spare;

		if (block)
			queue->spare = block->next;
		else
			block = memory_resize(NULL, 1, sizeof(*block));
		block->next = NULL;
		block->size = 0;
		queue->full_blocks++;
		__atomic_store_n(&lane->last->next, block, __ATOMIC_RELEASE);
		lane->last = block;
	}
	pthread_mutex_unlock(&queue->lock);
	return has_room;
}

static uint64_t word_at(const struct ring_span *span, size_t offset)
{
	uint64_t word;

	ring_span_copy(span, offset, &word, sizeof(word));
	return word;
}

static void add_sample(struct stack_queue *queue, struct lane *lane, const struct ring_span *span,
		       size_t at, struct perf_event_header header)
{
	uint32_t pid;

	ring_span_copy(span, at + THREAD_OFFSET, &pid, sizeof(pid));

	/* Any offset is safe to read, so the lengths are checked once, at the end. */
	size_t abi = CALLCHAIN_OFFSET;

	if (queue->layout->sample_type & PERF_SAMPLE_CALLCHAIN)
		abi += WORD * (1 + (size_t)(uint16_t)word_at(span, at + CALLCHAIN_OFFSET));

	size_t stack = abi + WORD + queue->register_bytes + WORD;
	size_t reserved = (uint16_t)word_at(span, at + stack - WORD);
	/* With no room reserved, as in the middle of an exec, this count is left out. */
	uint64_t filled = reserved ? word_at(span, at + stack + reserved) : 0;

	if (pid == queue->own_pid || !word_at(span, at + abi) || stack + reserved > header.size ||
	    filled > reserved)
		return;

	uint64_t padded = (filled + WORD - 1) / WORD * WORD;

	header.size = (uint16_t)(stack + padded + WORD);
	if (header.size < stack || !make_room(queue, lane, header.size))
		return;

	uint8_t *record = lane->last->records + lane->last->size;

	ring_span_copy(span, at, record, header.size);
	memcpy(record, &header, sizeof(header));
	memcpy(record + stack - WORD, &padded, WORD);
	memcpy(record + stack + padded, &filled, WORD);
	__atomic_store_n(&lane->last->size, lane->last->size + header.size, __ATOMIC_RELEASE);
}

size_t stack_queue_add(struct stack_queue *queue, size_t cpu_index, const struct ring_span *span)
{
	struct perf_event_header header;
	size_t samples = 0;

	for (size_t at = 0; at < span->size; at += header.size) {
		ring_span_copy(span, at, &header, sizeof(header));
		if (header.size < sizeof(header) || header.size > span->size - at)
			break;
		if (header.type == PERF_RECORD_SAMPLE) {
			add_sample(queue, &queue->lanes[cpu_index], span, at, header);
			samples++;
		}
	}
	return samples;
}

static bool peek(struct stack_queue *queue, struct lane *lane, struct perf_record *record)
{
	for (;;) {
		struct block *block = lane->first;
		/* In this order, because a block that has a successor has its final size. */
		struct block *next = __atomic_load_n(&block->next, __ATOMIC_ACQUIRE);
		size_t size = __atomic_load_n(&block->size, __ATOMIC_ACQUIRE);
		struct reader records = reader_over(block->records + lane->read, size - lane->read);

		if (perf_record_next(&records, record)) {
			lane->peeked = size - records.left;
			return true;
		}
		if (!next)
			return false;
		lane->first = next;
		lane->read = 0;
		pthread_mutex_lock(&queue->lock);
		block->next = queue->spare;
		queue->spare = block;
		queue->full_blocks--;
		pthread_mutex_unlock(&queue->lock);
	}
}

/* A stack is stamped with its fault event's time, or between that and the CPU's next record. */
struct callchain stack_queue_find(struct stack_queue *queue, const struct perf_sample *fault)
{
	struct lane *lane = &queue->lanes[map_get(&queue->cpu_indexes, (uint32_t)fault->cpu) - 1];
	uint64_t before_ns = MIN(fault->next_ns, fault->time_ns + LONGEST_SAMPLING_NS);
	struct perf_record record;
	struct perf_sample stack;

	while (peek(queue, lane, &record)) {
		bool is_whole = perf_decode_sample(queue->layout, &record, &stack);
		bool matches = is_whole && stack.time_ns >= fault->time_ns &&
			       stack.tid == fault->tid && stack.ip == fault->ip &&
			       stack.address == fault->address;

		/* A later fault's must stay, though it may be on the same page. */
		if (is_whole && stack.time_ns > fault->time_ns &&
		    (!matches || stack.time_ns >= before_ns))
			break;
		lane->read = lane->peeked;
		if (matches)
			return perf_sample_stack(queue->layout, &stack, queue->chain,
						 &queue->found);
	}
	return (struct callchain){ 0 };
}
