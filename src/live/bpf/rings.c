#include "live/bpf/rings.h"

#define QUEUE_BYTES (24 * MIB)
#define BURIAL_INTERVAL_NS (500 * NS_PER_MS)

enum { BUSY_SHARE = 16 };

/* A stalled reader leaves passes queued, and even an empty one takes memory. */
static size_t overhead_of(const struct bpf_pass *pass)
{
	return sizeof(*pass) + pass->open.capacity * sizeof(*pass->open.items);
}

static void note_open(void *context, const struct fault_record *fault)
{
	struct bpf_pass *pass = context;

	VECTOR_PUSH(&pass->open, *fault);
}

static void copy_ring(struct bpf_rings *rings, size_t cpu_index, struct bpf_pass *pass)
{
	const struct bpf_probes *probes = rings->probes;
	const size_t size = probes->request.settings.ring_cells;
	struct bpf_chunk chunk = { .cpu = probes->events->cpus.items[cpu_index] };
	const struct fault_record *cells =
		(const struct fault_record *)probes->loaded.cells.start + (size_t)chunk.cpu * size;
	struct cpu_share *share = bpf_probes_share(probes, chunk.cpu);
	uint64_t head = __atomic_load_n(&share->head, __ATOMIC_ACQUIRE);
	size_t start = (size_t)share->tail & (size - 1);

	chunk.count = (size_t)(head - share->tail);
	if (chunk.count) {
		size_t before_wrap = MIN(chunk.count, size - start);

		chunk.cells = memory_resize(NULL, chunk.count, sizeof(*cells));
		memcpy(chunk.cells, cells + start, before_wrap * sizeof(*cells));
		memcpy(chunk.cells + before_wrap, cells,
		       (chunk.count - before_wrap) * sizeof(*cells));
		__atomic_store_n(&share->tail, head, __ATOMIC_RELEASE);
		__atomic_add_fetch(&rings->held_bytes, chunk.count * sizeof(*cells),
				   __ATOMIC_RELAXED);
	}
	chunk.lost = __atomic_load_n(&share->lost, __ATOMIC_RELAXED) - rings->lost[cpu_index];
	rings->lost[cpu_index] += chunk.lost;
	if (chunk.count || chunk.lost)
		VECTOR_PUSH(&pass->chunks, chunk);
}

static bool drain(void *context, uint64_t watermark_ns, bool last)
{
	struct bpf_rings *rings = context;

	if (!last && __atomic_load_n(&rings->held_bytes, __ATOMIC_RELAXED) >= QUEUE_BYTES)
		return true;

	struct bpf_pass *pass = NEW(struct bpf_pass);
	bool fills_fast = false;

	/* A fault is in a ring before it leaves its slot, so in this order none is missed. */
	pass->watermark_ns = watermark_ns;
	bpf_probes_each_open(rings->probes, last ? UINT64_MAX : watermark_ns, note_open, pass);
	for (size_t i = 0; i < rings->probes->events->cpus.count; i++)
		copy_ring(rings, i, pass);
	VECTOR_EACH(chunk, &pass->chunks)
		fills_fast |=
			chunk->count > rings->probes->request.settings.ring_cells / BUSY_SHARE;
	pass->taken_ns = clock_ns(CLOCK_MONOTONIC);
	if (pass->open.count && watermark_ns >= rings->next_burial_ns) {
		bpf_probes_reap(rings->probes, watermark_ns, NULL, NULL);
		rings->next_burial_ns = watermark_ns + BURIAL_INTERVAL_NS;
	}
	__atomic_add_fetch(&rings->held_bytes, overhead_of(pass), __ATOMIC_RELAXED);
	pthread_mutex_lock(&rings->lock);
	*rings->last = pass;
	rings->last = &pass->next;
	pthread_mutex_unlock(&rings->lock);
	return fills_fast;
}

void bpf_rings_init(struct bpf_rings *rings, struct bpf_probes *probes)
{
	*rings = (struct bpf_rings){ .probes = probes,
				     .lost = memory_zeroed(probes->events->cpus.count,
							   sizeof(*rings->lost)),
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .last = &rings->first };
	rings_also_drain(probes->events->rings, drain, rings);
}

void bpf_rings_free(struct bpf_rings *rings)
{
	while (rings->first)
		bpf_rings_free_pass(rings, bpf_rings_take(rings));
	free(rings->lost);
}

struct bpf_pass *bpf_rings_take(struct bpf_rings *rings)
{
	pthread_mutex_lock(&rings->lock);

	struct bpf_pass *pass = rings->first;

	rings->first = pass ? pass->next : NULL;
	if (!rings->first)
		rings->last = &rings->first;
	pthread_mutex_unlock(&rings->lock);
	return pass;
}

void bpf_rings_free_pass(struct bpf_rings *rings, struct bpf_pass *pass)
{
	__atomic_sub_fetch(&rings->held_bytes, overhead_of(pass), __ATOMIC_RELAXED);
	VECTOR_EACH(chunk, &pass->chunks)
		bpf_rings_free_chunk(rings, chunk);
	VECTOR_FREE(&pass->chunks);
	VECTOR_FREE(&pass->open);
	free(pass);
}

void bpf_rings_free_chunk(struct bpf_rings *rings, struct bpf_chunk *chunk)
{
	if (chunk->cells)
		__atomic_sub_fetch(&rings->held_bytes, chunk->count * sizeof(*chunk->cells),
				   __ATOMIC_RELAXED);
	free(chunk->cells);
}
