#include "assemble/merge.h"

static bool precedes(const struct run *a, const struct run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

void merger_add(struct merger *merger, struct run *run)
{
	size_t at = merger->heap.count;

	run->arrival = merger->arrivals++;
	VECTOR_PUSH(&merger->heap, run);
	for (; at && precedes(run, merger->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		merger->heap.items[at] = merger->heap.items[(at - 1) / 2];
	merger->heap.items[at] = run;
}

static void sink_from_top(struct merger *merger, struct run *run)
{
	struct run **heap = merger->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < merger->heap.count; at = child, child = child * 2 + 1) {
		if (child + 1 < merger->heap.count && precedes(heap[child + 1], heap[child]))
			child++;
		if (precedes(run, heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

struct error *merger_release(struct merger *merger, uint64_t watermark_ns)
{
	while (merger->heap.count && merger->heap.items[0]->time_ns <= watermark_ns) {
		struct run *run = merger->heap.items[0];

		TRY(run->deliver(run));
		if (!run->exhausted) {
			sink_from_top(merger, run);
			continue;
		}
		if (--merger->heap.count)
			sink_from_top(merger, merger->heap.items[merger->heap.count]);
		run->destroy(run);
	}
	return NULL;
}

void merger_free(struct merger *merger)
{
	VECTOR_EACH(run, &merger->heap)
		(*run)->destroy(*run);
	VECTOR_FREE(&merger->heap);
}
