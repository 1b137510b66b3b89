#include "live/session/rings.h"

#include "base/thread.h"
#include "live/session/perf_open.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define FAULT_RING_BYTES (4 * MIB)
#define SMALL_FAULT_RING_BYTES (512 * KIB)
#define ALL_FAULT_RINGS_BYTES (128 * MIB)
#define STACK_RING_BYTES (32 * MIB)
#define CAUSE_RING_BYTES (2 * MIB)
#define UNPRIVILEGED_STACK_RING_BYTES (2 * MIB)
#define QUEUE_BYTES (24 * MIB)
#define QUEUE_BYTES_WITH_COPIES (64 * MIB)
#define MORE_FOR_MAPPINGS (8 * MIB)
#define LARGEST_RECORD (64 * KIB)
#define LARGEST_MAPPING_RECORD (4 * KIB + 256) /* A whole path, and the fields around it. */

enum {
	/* While processes start, look often: their files can be reached only while they live. */
	BUSY_PAUSE_MS = 3,
	BUSY_PASSES = 10,
	IDLE_PAUSE_MS = 20,
};

struct ring {
	int fd;
	struct perf_event_mmap_page *control; /* The page before the data. */
	size_t size;
};

struct rings {
	struct rings_options options;
	size_t page_size;
	bool shrank;
	size_t count;
	struct ring *rings; /* RING_KINDS for each CPU in turn. */
	int stop_fd;
	bool draining;
	pthread_t thread;
	pthread_mutex_t lock; /* For the rest. */
	struct chunk *first;
	struct chunk **last;
	size_t held_bytes; /* Queued, or taken and not yet freed. */
	struct stack_drain *stacks;
	other_drain *other;
	void *other_context;
	bool starved; /* The last take found nothing new. */
	uint64_t watermark_ns;
};

static bool faults_have_copies(const struct rings *rings)
{
	return rings->options.copies == COPIES_WITH_FAULTS;
}

static void unmap_rings(struct rings *rings)
{
	for (struct ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
		if (ring->control)
			munmap(ring->control, ring->size + rings->page_size);
		if (ring->size)
			close(ring->fd);
		*ring = (struct ring){ 0 };
	}
}

/* Each ring belongs to an idle event on pgflt, which unlike a traced thread never hangs up. */
static struct error *map_rings(struct rings *rings, const size_t sizes[RING_KINDS],
			       const struct trace *trace, bool *fits)
{
	for (size_t i = 0; i < rings->count; i++) {
		struct perf_event_attr attr =
			perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, rings->options.features);
		size_t size = sizes[i % RING_KINDS];
		bool fills_fast = i % RING_KINDS == RING_STACKS ||
				  (i % RING_KINDS == RING_FAULTS && faults_have_copies(rings));

		if (!size) {
			rings->rings[i].fd = -1;
			continue;
		}
		attr.disabled = 1;
		attr.watermark = 1;
		attr.wakeup_watermark = (uint32_t)(size / (fills_fast ? 16 : 4));

		int fd = perf_open(&attr, 0, rings->options.cpus->items[i / RING_KINDS], false);

		if (fd < 0)
			return perf_refusal(errno, NULL, trace);

		void *pages = mmap(NULL, size + rings->page_size, PROT_READ | PROT_WRITE,
				   MAP_SHARED, fd, 0);

		*fits = pages != MAP_FAILED;
		rings->rings[i] = (struct ring){ fd, *fits ? pages : NULL, size };
		if (!*fits)
			return errno == EPERM || errno == ENOMEM
				       ? NULL
				       : error_errno(errno, "cannot map a perf ring");
	}
	return NULL;
}

static size_t wanted_ring_size(const struct rings *rings)
{
	size_t size = rings->options.pages			    ? rings->page_size
		      : faults_have_copies(rings) && geteuid() == 0 ? 4 * FAULT_RING_BYTES
								    : FAULT_RING_BYTES;

	while (size / rings->page_size < rings->options.pages)
		size *= 2;
	while (!rings->options.pages && size > SMALL_FAULT_RING_BYTES &&
	       size * rings->options.cpus->count > ALL_FAULT_RINGS_BYTES)
		size /= 2;
	return size;
}

static size_t wanted_stack_ring_size(const struct rings *rings, const struct trace *trace)
{
	size_t size = geteuid() == 0 ? STACK_RING_BYTES : UNPRIVILEGED_STACK_RING_BYTES;

	while (size > MIB && size * rings->options.cpus->count > ALL_FAULT_RINGS_BYTES)
		size /= 2;
	if (trace->needs.stacks == STACKS_DWARF)
		return size;
	return rings->options.copies == COPIES_APART
		       ? MAX(size, rings->options.pages ? wanted_ring_size(rings) : 0)
		       : 0;
}

/* How small a ring of stacks gets before a ring of `other` bytes is halved instead. */
static size_t spared_stack_ring_size(const struct rings *rings, const struct trace *trace,
				     size_t other)
{
	if (trace->needs.stacks == STACKS_DWARF)
		return MAX(other, 2 * LARGEST_RECORD);
	/* Callers give way to a size that was asked for, and to faults that have little room. */
	if (rings->options.pages || other <= SMALL_FAULT_RING_BYTES)
		return MAX(MIN(other, SMALL_FAULT_RING_BYTES) / 4, rings->page_size);
	return other;
}

static size_t wanted_cause_ring_size(const struct rings *rings)
{
	size_t size = CAUSE_RING_BYTES;

	while (size > 256 * KIB && size * rings->options.cpus->count > ALL_FAULT_RINGS_BYTES / 4)
		size /= 2;
	return rings->options.with_causes ? size : 0;
}

static struct error *map_largest_rings(struct rings *rings, struct trace *trace)
{
	static const char remedy[] = "raise the limit (ulimit -l, or kernel.perf_event_mlock_kb), "
				     "or end this user's other tracers";
	const size_t stacks = wanted_stack_ring_size(rings, trace);
	const bool shares_allowance = stacks && geteuid() != 0 && !rings->options.pages;
	const bool unused = rings->options.unused;
	const size_t wanted =
		unused ? 0 : MIN(wanted_ring_size(rings), shares_allowance ? stacks : SIZE_MAX);
	/* The smaller size leaves two full rings of faults room in the usual 8 MiB allowance. */
	size_t sizes[RING_KINDS] = { wanted,
				     unused	      ? 0
				     : geteuid() == 0 ? MIB
						      : 256 * KIB,
				     stacks, wanted_cause_ring_size(rings) };
	bool fits = true;

	for (;;) {
		TRY(map_rings(rings, sizes, trace, &fits));
		if (fits)
			break;
		unmap_rings(rings);

		size_t *larger = &sizes[sizes[RING_MAPPINGS] > sizes[RING_FAULTS] / 2 &&
							sizes[RING_MAPPINGS] > rings->page_size
						? RING_MAPPINGS
						: RING_FAULTS];

		if (sizes[RING_STACKS] > spared_stack_ring_size(rings, trace, *larger))
			larger = &sizes[RING_STACKS];
		if (sizes[RING_CAUSES] > MAX(*larger / 4, rings->page_size))
			larger = &sizes[RING_CAUSES];
		if (*larger <= rings->page_size)
			return error_remedy(error_new("cannot map even the smallest rings: no "
						      "locked memory is left"),
					    remedy);
		*larger /= 2;
	}
	rings->shrank = sizes[RING_FAULTS] < wanted;
	if (rings->shrank)
		remark(&trace->remarks, REMARK_NOTE,
		       "rings are %s a CPU, not %s, to fit the locked-memory allowance\nif faults "
		       "are lost, %s",
		       show_size(sizes[RING_FAULTS]).text, show_size(wanted).text, remedy);
	return NULL;
}

void ring_span_copy(const struct ring_span *span, size_t offset, void *to, size_t size)
{
	size_t start = (span->start + offset) & (span->ring_size - 1);
	size_t before_wrap = MIN(size, span->ring_size - start);

	memcpy(to, span->data + start, before_wrap);
	memcpy((uint8_t *)to + before_wrap, span->data, size - before_wrap);
}

static struct ring_span unread(const struct rings *rings, const struct ring *ring, uint64_t *head)
{
	uint64_t tail = ring->control->data_tail;

	*head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	/* A 32-bit kernel's positions wrap at 32 bits. */
	size_t size = (uint32_t)(*head - tail);

	return (struct ring_span){ (const uint8_t *)ring->control + rings->page_size, ring->size,
				   (size_t)tail, size > ring->size ? 0 : size };
}

static void take_stacks(struct rings *rings, struct stack_drain *stacks, size_t index)
{
	const struct ring *ring = &rings->rings[index];
	uint64_t head;
	struct ring_span span = unread(rings, ring, &head);

	stacks->take(stacks, index / RING_KINDS, &span);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

static struct chunk *copy_ring(struct rings *rings, size_t index)
{
	const struct ring *ring = &rings->rings[index];
	uint64_t tail = ring->control->data_tail, head;
	struct ring_span span = unread(rings, ring, &head);
	size_t size = span.size;

	if (!size)
		return NULL;

	struct chunk *chunk = memory_resize(NULL, sizeof(*chunk) + size, 1);

	*chunk = (struct chunk){ .cpu_index = index / RING_KINDS,
				 .kind = (enum ring_kind)(index % RING_KINDS),
				 .size = size };
	ring_span_copy(&span, 0, chunk->records, size);

	size_t largest = chunk->kind == RING_FAULTS ? LARGEST_RECORD : LARGEST_MAPPING_RECORD;
	/* It may have filled up during the copy. */
	size_t filled =
		(uint32_t)(__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - tail);

	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
	chunk->was_full = filled + MIN(largest, ring->size / 4) > ring->size;
	chunk->taken_ns = clock_ns(CLOCK_MONOTONIC);
	if (chunk->was_full && chunk->kind == RING_FAULTS)
		chunk->lost_faults =
			rings->options.count_lost(rings->options.context, chunk->cpu_index);
	return chunk;
}

/* Gives whether to look again soon. */
static bool drain_once(struct rings *rings, bool whatever_is_held)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	size_t limit = faults_have_copies(rings) ? QUEUE_BYTES_WITH_COPIES : QUEUE_BYTES;
	bool mappings_changed = false;

	pthread_mutex_lock(&rings->lock);
	/* A reader that holds only records above the watermark needs a pass to move it. */
	size_t held = whatever_is_held || rings->starved ? 0 : rings->held_bytes;
	struct stack_drain *stacks = rings->stacks;
	other_drain *other = rings->other;

	rings->starved = false;
	pthread_mutex_unlock(&rings->lock);
	for (size_t i = 0; i < rings->count; i++) {
		if (i % RING_KINDS == RING_STACKS) {
			if (stacks)
				take_stacks(rings, stacks, i);
			continue;
		}

		bool has_room =
			held < limit + (i % RING_KINDS == RING_MAPPINGS ? MORE_FOR_MAPPINGS : 0);
		struct chunk *chunk = has_room && rings->rings[i].size ? copy_ring(rings, i) : NULL;

		if (!chunk)
			continue;
		mappings_changed |= chunk->kind == RING_MAPPINGS;
		pthread_mutex_lock(&rings->lock);
		rings->held_bytes += sizeof(*chunk) + chunk->size;
		*rings->last = chunk;
		rings->last = &chunk->next;
		pthread_mutex_unlock(&rings->lock);
	}
	pthread_mutex_lock(&rings->lock);
	if (held < limit)
		rings->watermark_ns = began_ns - STAMP_TO_RING_NS;
	pthread_mutex_unlock(&rings->lock);
	if (stacks)
		stacks->after_pass(stacks, (unsigned)(held / (limit / 100)));

	bool fills_fast =
		other && other(rings->other_context, began_ns - STAMP_TO_RING_NS, whatever_is_held);

	eventfd_write(rings->options.wake_fd, 1);
	return mappings_changed || fills_fast;
}

static void *drain(void *argument)
{
	struct rings *rings = argument;
	AUTO_FREE struct pollfd *waits = memory_zeroed(rings->count + 1, sizeof(*waits));

	for (size_t i = 0; i <= rings->count; i++)
		waits[i] = (struct pollfd){ .fd = i < rings->count ? rings->rings[i].fd
								   : rings->stop_fd,
					    .events = POLLIN };
	for (int busy = BUSY_PASSES;;
	     busy = drain_once(rings, false) ? BUSY_PASSES : MAX(busy - 1, 0))
		if (poll(waits, (nfds_t)rings->count + 1, busy ? BUSY_PAUSE_MS : IDLE_PAUSE_MS) >
			    0 &&
		    waits[rings->count].revents)
			return NULL;
}

static struct error *start_draining(struct rings *rings)
{
	rings->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (rings->stop_fd < 0)
		return error_remedy(error_errno(errno, "cannot start draining the rings"),
				    "raise the limit on open files: ulimit -n");

	int errnum = thread_start(&rings->thread, drain, rings);

	rings->draining = errnum == 0;
	return errnum ? error_errno(errnum, "cannot start the thread that drains the rings") : NULL;
}

struct error *rings_open(const struct rings_options *options, struct trace *trace,
			 struct rings **opened)
{
	struct rings *rings = NEW(struct rings);

	rings->options = *options;
	rings->page_size = (size_t)sysconf(_SC_PAGESIZE);
	rings->count = options->cpus->count * RING_KINDS;
	rings->rings = memory_zeroed(rings->count, sizeof(struct ring));
	rings->stop_fd = -1;
	rings->last = &rings->first;
	pthread_mutex_init(&rings->lock, NULL);

	struct error *error = map_largest_rings(rings, trace) ?: start_draining(rings);

	if (error)
		rings_close(rings);
	else
		*opened = rings;
	return error;
}

void rings_stop(struct rings *rings)
{
	if (!rings->draining)
		return;
	eventfd_write(rings->stop_fd, 1);
	pthread_join(rings->thread, NULL);
	rings->draining = false;
	drain_once(rings, true);
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	rings_stop(rings);
	for (struct chunk *chunk = rings->first, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	unmap_rings(rings);
	cleanup_close(&rings->stop_fd);
	pthread_mutex_destroy(&rings->lock);
	free(rings->rings);
	free(rings);
}

void rings_drain_stacks(struct rings *rings, struct stack_drain *drain)
{
	pthread_mutex_lock(&rings->lock);
	rings->stacks = drain;
	pthread_mutex_unlock(&rings->lock);
}

void rings_also_drain(struct rings *rings, other_drain *other, void *context)
{
	pthread_mutex_lock(&rings->lock);
	rings->other = other;
	rings->other_context = context;
	pthread_mutex_unlock(&rings->lock);
}

bool rings_shrank(const struct rings *rings)
{
	return rings->shrank;
}

size_t rings_size(const struct rings *rings, enum ring_kind kind)
{
	return rings->rings[kind].size;
}

int rings_fd(const struct rings *rings, size_t cpu_index, enum ring_kind kind)
{
	return rings->rings[cpu_index * RING_KINDS + kind].fd;
}

struct chunk *rings_take(struct rings *rings, uint64_t *watermark_ns)
{
	pthread_mutex_lock(&rings->lock);

	struct chunk *first = rings->first;

	rings->starved = !first;
	rings->first = NULL;
	rings->last = &rings->first;
	*watermark_ns = rings->watermark_ns;
	pthread_mutex_unlock(&rings->lock);
	return first;
}

void rings_free_chunk(struct rings *rings, struct chunk *chunk)
{
	pthread_mutex_lock(&rings->lock);
	rings->held_bytes -= sizeof(*chunk) + chunk->size;
	pthread_mutex_unlock(&rings->lock);
	free(chunk);
}
