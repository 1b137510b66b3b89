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

struct sequencer {
	struct sink *next;
	struct slot *slots; /* A ring, indexed by ticket. */
	size_t capacity;
	ticket first;
	ticket end;
	size_t batched;
	struct fault batch[BATCH_FAULTS];
};

static struct slot *slot_of(const struct sequencer *sequencer, ticket place)
{
	return &sequencer->slots[place & (sequencer->capacity - 1)];
}

struct sequencer *sequencer_create(struct sink *next)
{
	struct sequencer *sequencer = NEW(struct sequencer);

	sequencer->next = next;
	sequencer->capacity = FIRST_SLOTS;
	sequencer->slots = memory_zeroed(FIRST_SLOTS, sizeof(struct slot));
	sequencer->first = sequencer->end = NO_TICKET + 1;
	return sequencer;
}

void sequencer_destroy(struct sequencer *sequencer)
{
	for (ticket place = sequencer->first; place < sequencer->end; place++)
		if (slot_of(sequencer, place)->state == SLOT_NOTICE)
			free(slot_of(sequencer, place)->notice);
	free(sequencer->slots);
	free(sequencer);
}

static struct slot *append(struct sequencer *sequencer)
{
	if (sequencer->end - sequencer->first == sequencer->capacity) {
		size_t capacity = sequencer->capacity;

		/* With the ring twice over, each ticket finds its slot under the wider mask. */
		sequencer->slots =
			memory_resize(sequencer->slots, capacity * 2, sizeof(struct slot));
		memcpy(sequencer->slots + capacity, sequencer->slots,
		       capacity * sizeof(struct slot));
		sequencer->capacity *= 2;
	}
	return slot_of(sequencer, sequencer->end++);
}

static struct slot *claim(struct sequencer *sequencer, ticket place)
{
	return place >= sequencer->first ? slot_of(sequencer, place) : append(sequencer);
}

ticket sequencer_reserve(struct sequencer *sequencer, uint64_t time_ns)
{
	struct slot *slot = append(sequencer);

	slot->state = SLOT_RESERVED;
	slot->reserved_ns = time_ns;
	return sequencer->end - 1;
}

void sequencer_fault(struct sequencer *sequencer, ticket place, const struct fault *fault)
{
	struct slot *slot = claim(sequencer, place);

	slot->state = SLOT_FAULT;
	slot->fault = *fault;
}

void sequencer_notice(struct sequencer *sequencer, ticket place, const struct notice *notice)
{
	struct slot *slot = claim(sequencer, place);

	slot->state = SLOT_NOTICE;
	slot->notice = memory_copy(notice, sizeof(*notice));
}

void sequencer_cancel(struct sequencer *sequencer, ticket place)
{
	claim(sequencer, place)->state = SLOT_CANCELLED;
}

static struct error *hand_over_batch(struct sequencer *sequencer)
{
	size_t count = sequencer->batched;

	sequencer->batched = 0;
	return sink_faults(sequencer->next, sequencer->batch, count);
}

struct error *sequencer_release(struct sequencer *sequencer, uint64_t now_ns)
{
	while (sequencer->first < sequencer->end) {
		struct slot *slot = slot_of(sequencer, sequencer->first);

		if (slot->state == SLOT_RESERVED && now_ns < slot->reserved_ns + PATIENCE_NS &&
		    sequencer->end - sequencer->first < MAX_HELD)
			break;
		sequencer->first++;
		if (slot->state == SLOT_FAULT) {
			sequencer->batch[sequencer->batched++] = slot->fault;
			if (sequencer->batched == BATCH_FAULTS)
				TRY(hand_over_batch(sequencer));
		} else if (slot->state == SLOT_NOTICE) {
			AUTO_FREE struct notice *notice = slot->notice;

			TRY(hand_over_batch(sequencer));
			TRY(sink_notice(sequencer->next, notice));
		}
	}
	return NULL;
}

struct error *sequencer_flush(struct sequencer *sequencer, uint64_t now_ns)
{
	TRY(sequencer_release(sequencer, now_ns));
	return hand_over_batch(sequencer);
}
