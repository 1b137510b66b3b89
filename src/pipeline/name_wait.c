/*
 * A runtime may name its code long after that ran: a JVM at its exit, node when a buffer fills.
 * This stage holds back all that follows a fault in such code, in order, until the name has come.
 * It then gives each fault the code that a jitdump says was there at its time.
 */
#include "pipeline/stages.h"

#include "linux/perf_record.h"
#include "symbol/jit/generated.h"
#include "trace/stage.h"

#include <zstd.h>

#define MAX_HELD_BYTES (32 * MIB)
#define BLOCK_BYTES (256 * KIB)
#define SHORT_WAIT_NS NS_PER_S
/* How far the assembler may be behind a tick. */
#define LONGEST_LAG_NS (200 * NS_PER_MS)

enum { BLOCKS_IN_WAIT = 4, BLOCKS_PER_TICK = 16, RECENT_AWAITED = 64, FASTEST_LEVEL = 1 };
enum { STACK_UNSEEN, STACK_PLAIN, STACK_GENERATED };

struct awaited {
	site_id site;
	uint64_t time_ns;
};

/* A notice, or so many faults, follow it. */
struct item {
	uint64_t faults;
};

struct block {
	struct block *next;
	uint64_t began_ns;
	VECTOR(struct awaited) awaited;
	struct buffer bytes;
	size_t unpacked_size; /* 0 while it isn't compressed. */
	size_t held_bytes; /* The same. */
};

struct name_wait {
	struct stage stage;
	struct holder holder;
	struct trace *trace;
	enum patience patience;
	SIDE_TABLE(uint8_t) stacks;
	struct block *first;
	struct block *last;
	size_t held_bytes;
	struct buffer unpacked;
};

static struct name_wait *of_sink(struct sink *sink)
{
	return CONTAINER_OF(sink, struct name_wait, stage.sink);
}

static bool is_generated(const struct name_wait *wait, site_id site)
{
	const struct catalog *catalog = &wait->trace->catalog;

	return catalog_object(catalog, catalog_site(catalog, site)->object)->type == OBJECT_JIT;
}

static bool has_generated(struct name_wait *wait, stack_id stack)
{
	uint8_t *known = SIDE_AT(&wait->stacks, &wait->trace->catalog.frames, stack);

	if (*known == STACK_UNSEEN) {
		*known = STACK_PLAIN;
		STACK_EACH(frame, &wait->trace->catalog, stack)
			if (is_generated(wait, frame->site))
				*known = STACK_GENERATED;
	}
	return *known == STACK_GENERATED;
}

static site_id site_at(struct name_wait *wait, site_id site, uint64_t time_ns)
{
	struct names *names = wait->trace->names;

	return is_generated(wait, site) && generated_has_times(names, site)
		       ? generated_at(names, site, time_ns)
		       : site;
}

static stack_id stack_at(struct name_wait *wait, stack_id stack, uint64_t time_ns)
{
	struct catalog *catalog = &wait->trace->catalog;
	const struct frame *frames[MAX_STACK_DEPTH];
	size_t depth = 0;
	stack_id outer = 0;

	if (!has_generated(wait, stack))
		return stack;
	STACK_EACH(frame, catalog, stack)
		if (depth < COUNT_OF(frames))
			frames[depth++] = frame;
	while (depth--) {
		struct frame frame = { frames[depth]->ip,
				       site_at(wait, frames[depth]->site, time_ns), outer };

		if (frame.site == frames[depth]->site && outer == frames[depth]->caller)
			outer = depth ? frames[depth - 1]->caller : stack;
		else
			outer = catalog_add_frame(catalog, &frame);
	}
	return outer;
}

static void settle(struct name_wait *wait, struct fault *fault)
{
	fault->site = site_at(wait, fault->site, fault->time_ns);
	fault->stack = stack_at(wait, fault->stack, fault->time_ns);
	fault->short_stack = stack_at(wait, fault->short_stack, fault->time_ns);
}

/* Code never comes back to a site, so faults between two that agree agree with them. */
static struct error *pass_faults(struct name_wait *wait, struct fault *faults, size_t count)
{
	for (size_t i = 0, length; i < count; i += length) {
		length = fault_run_length(faults + i, count - i);

		struct fault *last = &faults[i + length - 1];

		settle(wait, &faults[i]);
		if (length > 1)
			settle(wait, last);
		for (struct fault *fault = &faults[i + 1]; fault < last; fault++) {
			if (fault_shapes_equal(&faults[i].shape, &last->shape))
				fault->shape = last->shape;
			else
				settle(wait, fault);
		}
	}
	return sink_faults(wait->stage.next, faults, count);
}

static struct block *open_block(struct name_wait *wait, uint64_t time_ns)
{
	if (!wait->first || wait->last->unpacked_size) {
		struct block *block = NEW(struct block);

		block->began_ns = time_ns;
		*(wait->first ? &wait->last->next : &wait->first) = block;
		wait->last = block;
	}
	return wait->last;
}

static void seal(struct name_wait *wait, struct block *block)
{
	size_t bound = ZSTD_compressBound(block->bytes.size);
	AUTO_FREE char *room = memory_resize(NULL, bound, 1);
	size_t size =
		ZSTD_compress(room, bound, block->bytes.bytes, block->bytes.size, FASTEST_LEVEL);

	if (ZSTD_isError(size))
		return;
	block->unpacked_size = block->bytes.size;
	buffer_free(&block->bytes);
	block->bytes = (struct buffer){ 0 };
	buffer_add(&block->bytes, room, size);
	block->held_bytes =
		block->bytes.capacity + block->awaited.capacity * sizeof(struct awaited);
	wait->held_bytes += block->held_bytes;
}

/* Valid until the next call. */
static struct buffer *unpack(struct name_wait *wait, struct block *block)
{
	if (!block->unpacked_size)
		return &block->bytes;
	wait->unpacked.size = 0;

	size_t size = ZSTD_decompress(buffer_room(&wait->unpacked, block->unpacked_size),
				      block->unpacked_size, block->bytes.bytes, block->bytes.size);

	wait->unpacked.size = ZSTD_isError(size) ? 0 : size;
	return &wait->unpacked;
}

static struct error *replay(const struct buffer *items, struct sink *sink)
{
	for (char *next = items->bytes; next && next < items->bytes + items->size;) {
		size_t count = (size_t)((const struct item *)(void *)next)->faults;
		void *content = next + sizeof(struct item);

		TRY(count ? sink_faults(sink, content, count) : sink_notice(sink, content));
		next = (char *)content +
		       (count ? count * sizeof(struct fault) : sizeof(struct notice));
	}
	return NULL;
}

/* A sink for what comes out of a block. */
struct outlet {
	struct sink sink;
	struct name_wait *wait;
};

static struct name_wait *of_outlet(struct sink *sink)
{
	return CONTAINER_OF(sink, struct outlet, sink)->wait;
}

static struct error *release_faults(struct sink *sink, struct fault *faults, size_t count)
{
	return pass_faults(of_outlet(sink), faults, count);
}

static struct error *release_notice(struct sink *sink, const struct notice *notice)
{
	return sink_notice(of_outlet(sink)->stage.next, notice);
}

static struct error *keep_faults(struct sink *sink, struct fault *faults, size_t count)
{
	for (size_t i = 0; i < count; i += fault_run_length(faults + i, count - i))
		trace_keep_fault(of_outlet(sink)->trace, &faults[i]);
	return NULL;
}

static struct error *keep_notice(struct sink *sink, const struct notice *notice)
{
	trace_keep_notice(of_outlet(sink)->trace, notice);
	return NULL;
}

static void keep(struct holder *holder, struct trace *trace)
{
	struct name_wait *wait = CONTAINER_OF(holder, struct name_wait, holder);
	struct outlet keeper = { { keep_faults, keep_notice }, wait };

	for (struct block *block = wait->first; block; block = block->next)
		error_free(replay(unpack(wait, block), &keeper.sink));
}

static void drop_first(struct name_wait *wait)
{
	struct block *block = wait->first;

	wait->first = block->next;
	wait->held_bytes -= block->held_bytes;
	VECTOR_FREE(&block->awaited);
	buffer_free(&block->bytes);
	free(block);
}

static struct error *release_first(struct name_wait *wait)
{
	struct outlet outlet = { { release_faults, release_notice }, wait };
	struct error *error = replay(unpack(wait, wait->first), &outlet.sink);

	drop_first(wait);
	return error;
}

static bool is_awaited(const struct name_wait *wait, struct awaited awaited)
{
	return generated_is_awaited(wait->trace->names, awaited.site, awaited.time_ns,
				    wait->patience == WAITS_FOR_ANY_NAME);
}

static void await(struct name_wait *wait, struct awaited awaited, uint64_t began_ns)
{
	if (!is_generated(wait, awaited.site) || !is_awaited(wait, awaited))
		return;

	struct block *block = open_block(wait, began_ns);
	size_t count = block->awaited.count;

	for (size_t i = count - MIN(count, RECENT_AWAITED); i < count; i++) {
		if (block->awaited.items[i].site == awaited.site) {
			block->awaited.items[i].time_ns = awaited.time_ns;
			return;
		}
	}
	VECTOR_PUSH(&block->awaited, awaited);
}

static void await_names(struct name_wait *wait, const struct fault *fault, uint64_t began_ns)
{
	const stack_id stacks[] = { fault->stack, fault->short_stack, fault->allocation };

	await(wait, (struct awaited){ fault->site, fault->time_ns }, began_ns);
	for (size_t i = 0; i < COUNT_OF(stacks); i++)
		if (has_generated(wait, stacks[i]))
			STACK_EACH(frame, &wait->trace->catalog, stacks[i])
				await(wait, (struct awaited){ frame->site, fault->time_ns },
				      began_ns);
}

static struct error *hold(struct name_wait *wait, uint64_t time_ns, struct item item,
			  const void *content, size_t size)
{
	struct block *block = open_block(wait, time_ns);

	buffer_add(&block->bytes, &item, sizeof(item));
	buffer_add(&block->bytes, content, size);
	if (block->bytes.size >= BLOCK_BYTES)
		seal(wait, block);
	while (wait->first && wait->held_bytes > MAX_HELD_BYTES)
		TRY(release_first(wait));
	return NULL;
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct name_wait *wait = of_sink(sink);

	if (!generated_exists(wait->trace->names))
		return sink_faults(wait->stage.next, faults, count);
	generated_advance(wait->trace->names, faults[count - 1].time_ns);
	for (size_t i = 0; i < count && wait->patience != WAITS_FOR_NO_NAME;) {
		i += fault_run_length(faults + i, count - i);
		await_names(wait, &faults[i - 1], faults->time_ns);
	}
	return wait->first ? hold(wait, faults->time_ns, (struct item){ count }, faults,
				  count * sizeof(*faults))
			   : pass_faults(wait, faults, count);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct name_wait *wait = of_sink(sink);

	return wait->first ? hold(wait, MAX(notice->time_ns, wait->last->began_ns),
				  (struct item){ 0 }, notice, sizeof(*notice))
			   : sink_notice(wait->stage.next, notice);
}

static bool must_wait(struct name_wait *wait, struct block *block, uint64_t now_ns)
{
	if (wait->patience == WAITS_BRIEFLY && now_ns > block->began_ns + SHORT_WAIT_NS)
		return false;
	for (; block->awaited.count; block->awaited.count--)
		if (is_awaited(wait, block->awaited.items[block->awaited.count - 1]))
			return true;
	return false;
}

static struct error *release_all(struct name_wait *wait)
{
	/* Nothing that is still to come could spoil a name. */
	if (wait->first)
		generated_advance(wait->trace->names, UINT64_MAX);
	while (wait->first)
		TRY(release_first(wait));
	return NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct name_wait *wait = of_sink(sink);

	if (wait->first)
		generated_advance(wait->trace->names, now_ns - MIN(now_ns, LONGEST_LAG_NS));
	/* A sink's last tick comes after all of its faults. */
	if (wait->trace->info.end_ns)
		TRY(release_all(wait));
	/* A few at a time, since the source has to keep up meanwhile. */
	for (int i = 0; i < BLOCKS_PER_TICK && wait->first && !must_wait(wait, wait->first, now_ns);
	     i++)
		TRY(release_first(wait));
	if (!wait->first)
		return sink_tick(wait->stage.next, now_ns);
	if (wait->patience == WAITS_BRIEFLY && !wait->last->unpacked_size &&
	    now_ns > wait->last->began_ns + SHORT_WAIT_NS / BLOCKS_IN_WAIT)
		seal(wait, wait->last);
	return sink_tick(wait->stage.next, MIN(now_ns, wait->first->began_ns));
}

static struct error *on_finish(struct sink *sink)
{
	struct name_wait *wait = of_sink(sink);

	TRY(release_all(wait));
	return sink_finish(wait->stage.next);
}

static void destroy(struct sink *sink)
{
	struct name_wait *wait = of_sink(sink);

	while (wait->first)
		drop_first(wait);
	holder_remove(&wait->holder);
	SIDE_FREE(&wait->stacks);
	buffer_free(&wait->unpacked);
	stage_destroy(sink);
}

struct sink *name_wait_create(struct trace *trace, enum patience patience, struct sink *next)
{
	struct name_wait *wait = stage_create(
		sizeof(*wait), (struct sink){ on_faults, on_notice, on_tick, on_finish, destroy },
		next);

	wait->trace = trace;
	wait->patience = patience;
	wait->holder.keep = keep;
	trace_add_holder(trace, &wait->holder);
	return &wait->stage.sink;
}
