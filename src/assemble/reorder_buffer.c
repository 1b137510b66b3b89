#include "assemble/reorder_buffer.h"

#define PATIENCE_NS (80 * NS_PER_MS)

enum { FIRST_SLOTS = 64, MAX_HELD = 60000, BATCH_FAULTS = 256 };

enum slot_state { SLOT_RESERVED, SLOT_CANCELLED, SLOT_FAULT, SLOT_NOTICE };

struct slot {
	enum slot_state state;
	union {
		uint64_t reserved_ns;
		struct fault fault;
		struct notice *notice; /* Rarer and larger than a fault. */
	};
};

struct reorder_buffer {
	struct sink *next;
	struct slot *slots; /* A ring, indexed by ticket. */
	size_t capacity;
	reorder_slot first;
	reorder_slot end;
	size_t batched;
	struct fault batch[BATCH_FAULTS];
};

static struct slot *slot_of(const struct reorder_buffer *reorder, reorder_slot place)
{
	return &reorder->slots[place & (reorder->capacity - 1)];
}

struct reorder_buffer *reorder_create(struct sink *next)
{
	struct reorder_buffer *reorder = NEW(struct reorder_buffer);

	reorder->next = next;
	reorder->capacity = FIRST_SLOTS;
	reorder->slots = memory_zeroed(FIRST_SLOTS, sizeof(struct slot));
	reorder->first = reorder->end = NO_SLOT + 1;
	return reorder;
}

void reorder_destroy(struct reorder_buffer *reorder)
{
	for (reorder_slot place = reorder->first; place < reorder->end; place++)
		if (slot_of(reorder, place)->state == SLOT_NOTICE)
			free(slot_of(reorder, place)->notice);
	free(reorder->slots);
	free(reorder);
}

static struct slot *append(struct reorder_buffer *reorder)
{
	if (reorder->end - reorder->first == reorder->capacity) {
		size_t capacity = reorder->capacity;

		/* Doubling the contents keeps each slot's index valid under the wider mask. */
		reorder->slots = memory_resize(reorder->slots, capacity * 2, sizeof(struct slot));
		memcpy(reorder->slots + capacity, reorder->slots, capacity * sizeof(struct slot));
		reorder->capacity *= 2;
	}
	return slot_of(reorder, reorder->end++);
}

static struct slot *claim(struct reorder_buffer *reorder, reorder_slot place)
{
	return place >= reorder->first ? slot_of(reorder, place) : append(reorder);
}

reorder_slot reorder_reserve(struct reorder_buffer *reorder, uint64_t time_ns)
{
	struct slot *slot = append(reorder);

	slot->state = SLOT_RESERVED;
	slot->reserved_ns = time_ns;
	return reorder->end - 1;
}

void reorder_fault(struct reorder_buffer *reorder, reorder_slot place, const struct fault *fault)
{
	struct slot *slot = claim(reorder, place);

	slot->state = SLOT_FAULT;
	slot->fault = *fault;
}

void reorder_notice(struct reorder_buffer *reorder, reorder_slot place, const struct notice *notice)
{
	struct slot *slot = claim(reorder, place);

	slot->state = SLOT_NOTICE;
	slot->notice = memory_copy(notice, sizeof(*notice));
}

void reorder_cancel(struct reorder_buffer *reorder, reorder_slot place)
{
	claim(reorder, place)->state = SLOT_CANCELLED;
}

void reorder_keep(const struct reorder_buffer *reorder, struct trace *trace)
{
	for (reorder_slot place = reorder->first; place < reorder->end; place++) {
		const struct slot *slot = slot_of(reorder, place);

		if (slot->state == SLOT_FAULT)
			trace_keep_fault(trace, &slot->fault);
		else if (slot->state == SLOT_NOTICE)
			trace_keep_notice(trace, slot->notice);
	}
	for (size_t i = 0; i < reorder->batched; i++)
		trace_keep_fault(trace, &reorder->batch[i]);
}

static struct error *hand_over_batch(struct reorder_buffer *reorder)
{
	size_t count = reorder->batched;

	reorder->batched = 0;
	return sink_faults(reorder->next, reorder->batch, count);
}

struct error *reorder_release(struct reorder_buffer *reorder, uint64_t now_ns)
{
	while (reorder->first < reorder->end) {
		struct slot *slot = slot_of(reorder, reorder->first);

		if (slot->state == SLOT_RESERVED && now_ns < slot->reserved_ns + PATIENCE_NS &&
		    reorder->end - reorder->first < MAX_HELD)
			break;
		reorder->first++;
		if (slot->state == SLOT_FAULT) {
			reorder->batch[reorder->batched++] = slot->fault;
			if (reorder->batched == BATCH_FAULTS)
				TRY(hand_over_batch(reorder));
		} else if (slot->state == SLOT_NOTICE) {
			AUTO_FREE struct notice *notice = slot->notice;

			TRY(hand_over_batch(reorder));
			TRY(sink_notice(reorder->next, notice));
		}
	}
	return NULL;
}

struct error *reorder_flush(struct reorder_buffer *reorder, uint64_t now_ns)
{
	TRY(reorder_release(reorder, now_ns));
	return hand_over_batch(reorder);
}
