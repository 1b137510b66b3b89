#include "assemble/merge.h"

static bool precedes(const struct run *a, const struct run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

void orderer_add(struct orderer *orderer, struct run *run)
{
	size_t at = orderer->heap.count;

	run->arrival = orderer->arrivals++;
	VECTOR_PUSH(&orderer->heap, run);
	for (; at && precedes(run, orderer->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		orderer->heap.items[at] = orderer->heap.items[(at - 1) / 2];
	orderer->heap.items[at] = run;
}

static void sink_from_top(struct orderer *orderer, struct run *run)
{
	struct run **heap = orderer->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < orderer->heap.count; at = child, child = child * 2 + 1) {
		if (child + 1 < orderer->heap.count && precedes(heap[child + 1], heap[child]))
			child++;
		if (precedes(run, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

struct error *orderer_release(struct orderer *orderer, uint64_t watermark_ns)
{
	while (orderer->heap.count && orderer->heap.items[0]->time_ns <= watermark_ns) {
		struct run *run = orderer->heap.items[0];

		TRY(run->deliver(run));
		if (!run->exhausted) {
			sink_from_top(orderer, run);
			continue;
		}
		if (--orderer->heap.count)
			sink_from_top(orderer, orderer->heap.items[orderer->heap.count]);
		run->destroy(run);
	}
	return NULL;
}

void orderer_free(struct orderer *orderer)
{
	VECTOR_EACH(run, &orderer->heap)
		(*run)->destroy(*run);
	VECTOR_FREE(&orderer->heap);
}
