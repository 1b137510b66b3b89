/*
 * Rebuilds a fault's path from the call chains of the tracepoints that fire inside it. A function
 * is timed from the first chain that holds it to the last, so it took at least that long.
 */
#include "live/tracepoints/tracepoints.h"
#include "base/quantiles.h"
#include "base/text.h"
#include "live/kernel_path/ftrace_pages.h"
#include "live/kernel_path/methods.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

/* Those that the kernel lacks are passed over. */
static const char *const wanted[] = {
	"kmem/mm_page_alloc",
	"kmem/rss_stat",
	"memcg/count_memcg_events",
	"pagemap/mm_lru_insertion",
	"filemap/mm_filemap_fault",
	"filemap/mm_filemap_map_pages",
	"filemap/mm_filemap_add_to_page_cache",
	"writeback/writeback_dirty_folio",
	"block/block_bio_queue",
	"tlb/tlb_flush",
	"sched/sched_switch",
};

struct watched {
	struct chain_collector *chains;
	string_id name;
	struct traced_member flags;
};

struct chain_collector {
	struct collector collector;
	struct trace *trace;
	struct path_store *store;
	uint64_t cost_ns; /* Of one sample, or UNMEASURED. */
	struct watched watched[COUNT_OF(wanted)];
	uint64_t chain[MAX_STACK_DEPTH];
	string_id functions[MAX_STACK_DEPTH];
};

static bool is_entry_point(const char *function)
{
	static const char *const entries[] = { "exc_page_fault",   "page_fault",
					       "do_mem_abort",	   "do_DataAbort",
					       "do_PrefetchAbort", "handle_page_fault" };

	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (text_equal(function, entries[i]))
			return true;
	return false;
}

/* The frames from `*inner` up to the result are the fault's own. 0 if it isn't in a fault. */
static uint32_t fault_frames(struct chain_collector *chains, uint32_t depth, uint32_t *inner)
{
	uint32_t outer = 0;

	*inner = 0;
	for (uint32_t i = 0; i < depth; i++) {
		chains->functions[i] = path_store_name(chains->store, chains->chain[i], i > 0);

		const char *name = trace_string(chains->trace, chains->functions[i]) ?: "";

		if (text_starts(name, "perf_trace_") || text_starts(name, "__traceiter_"))
			*inner = i + 1;
		if (is_entry_point(name))
			return i + 1;
		if (text_equal(name, "do_page_fault"))
			outer = i + 1;
	}
	return outer;
}

/* Ends the latest tracepoint, whose sample took the usual time unless the next came sooner. */
static void leave_tracepoint(const struct chain_collector *chains, struct open_path *open,
			     uint64_t now_ns)
{
	struct path_builder *builder = &open->builder;
	size_t depth = builder->stack.count;

	if (!depth || builder->stack.items[depth - 1].key)
		return;
	if (chains->cost_ns != UNMEASURED)
		open->seen_ns = MIN(open->seen_ns + chains->cost_ns, now_ns);
	path_builder_leave(builder, depth - 1,
			   chains->cost_ns == UNMEASURED ? UNMEASURED : open->seen_ns);
}

static struct error *on_sample(const struct event_spec *spec, const struct perf_record *record,
			       const struct perf_sample *sample)
{
	const struct watched *watched = spec->context;
	struct chain_collector *chains = watched->chains;
	struct open_path *open = path_store_current(chains->store, sample->tid);
	struct reader raw = sample->raw;
	uint32_t inner;

	if (!open || traced_value(&raw, watched->flags) & TRACED_IN_INTERRUPT)
		return NULL;

	struct path_builder *builder = &open->builder;
	uint32_t outer = fault_frames(
		chains, perf_sample_callchain(sample, chains->chain).kernel_depth, &inner);

	if (outer <= inner)
		return NULL;
	leave_tracepoint(chains, open, sample->time_ns);
	for (uint32_t i = outer; i-- > inner;) {
		size_t depth = outer - 1 - i;
		/* The same function, called from the same place, is taken for the same call. */
		uint64_t key = hash_word(depth ? chains->chain[i + 1] : 0) ^ chains->functions[i];

		key = key ?: 1;
		if (depth < builder->stack.count && builder->stack.items[depth].key == key)
			continue;
		path_builder_leave(builder, depth, open->seen_ns);
		path_builder_enter(
			builder,
			(struct kernel_call){ .address = chains->chain[i],
					      .function = chains->functions[i] },
			key, builder->path.calls.count || depth ? sample->time_ns : open->began_ns);
	}
	path_builder_leave(builder, outer - inner, open->seen_ns);
	path_builder_enter(
		builder,
		(struct kernel_call){ .function = watched->name, .flags = CALL_TRACEPOINT }, 0,
		sample->time_ns);
	open->seen_ns = sample->time_ns;
	return NULL;
}

static struct error *observe(void *context, const struct event *event)
{
	struct chain_collector *chains = context;
	struct open_path *open = path_store_current(chains->store, event->tid);
	size_t depth = open ? open->builder.stack.count : 0;

	if (depth && (event->type == EVENT_SWITCH_IN || event->type == EVENT_FAULT_DONE)) {
		size_t latest = open->builder.stack.items[depth - 1].index;
		bool was_switch =
			latest != SIZE_MAX && open->builder.path.calls.items[latest].function ==
						      chains->watched[COUNT_OF(wanted) - 1].name;

		leave_tracepoint(chains, open, event->time_ns);
		if (event->type == EVENT_FAULT_DONE) {
			path_builder_leave(&open->builder, 1, open->seen_ns);
			path_builder_leave(&open->builder, 0, event->time_ns);
		} else if (was_switch) { /* A thread resumes where it was switched out. */
			open->seen_ns = event->time_ns;
		}
	}
	path_store_observe(chains->store, event);
	return NULL;
}

enum { TRIAL_PAGES = 16, TRIAL_ROUNDS = 15 };

/* Gives how long pgflt took to fault on the pages, and adds how many samples that caused. */
static uint64_t time_faults(volatile char *pages, size_t page_size, const int *fds, size_t count,
			    uint64_t *samples)
{
	madvise((char *)pages, TRIAL_PAGES * page_size, MADV_DONTNEED);
	for (size_t i = 0; i < count; i++) {
		ioctl(fds[i], PERF_EVENT_IOC_RESET, 0);
		ioctl(fds[i], PERF_EVENT_IOC_ENABLE, 0);
	}

	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < TRIAL_PAGES; i++)
		pages[i * page_size] = 1;

	uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;

	for (size_t i = 0; i < count; i++) {
		uint64_t fired = 0;

		ioctl(fds[i], PERF_EVENT_IOC_DISABLE, 0);
		if (read(fds[i], &fired, sizeof(fired)) > 0)
			*samples += fired;
	}
	return spent_ns;
}

/* The median over rounds of faults with and without the same events. */
static uint64_t measure_cost(const int *fds, size_t count, size_t page_size)
{
	char *pages = mmap(NULL, TRIAL_PAGES * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct quantiles costs = { 0 };

	if (pages == MAP_FAILED)
		return UNMEASURED;
	madvise(pages, TRIAL_PAGES * page_size, MADV_NOHUGEPAGE);
	for (int round = 0; round < TRIAL_ROUNDS; round++) {
		uint64_t samples = 0;
		uint64_t plain_ns = time_faults(pages, page_size, fds, 0, &samples);
		uint64_t traced_ns = time_faults(pages, page_size, fds, count, &samples);

		if (samples && traced_ns > plain_ns)
			quantiles_add(&costs, (traced_ns - plain_ns) / samples);
	}
	munmap(pages, TRIAL_PAGES * page_size);

	uint64_t median_ns = quantiles_at(&costs, 50);

	quantiles_free(&costs);
	return median_ns;
}

/* Also gives an idle copy of the event on pgflt itself, or -1. */
static struct error *watch(struct session *session, struct tracepoints *tracepoints,
			   const char *name, struct watched *watched, int *trial)
{
	AUTO_FREE char *shown = string_copy(name);
	struct tracepoint tracepoint;

	TRY(tracepoints_find(tracepoints, name, &tracepoint));
	*strchr(shown, '/') = ':';
	watched->name = catalog_add_string(&watched->chains->trace->catalog, shown);
	watched->flags = tracepoint_format_find(tracepoint.format, "common_flags");

	struct event_spec spec = tracepoints_spec(tracepoints, &tracepoint, on_sample, watched);

	perf_attr_add_stack(&spec.attr, MAX_PATH_DEPTH, 0, 0);
	spec.attr.exclude_callchain_user = 1;
	event_set_add(session_events(session), &spec);
	spec.attr.disabled = 1;
	spec.attr.read_format = 0;
	*trial = perf_open(&spec.attr, 0, -1, false);
	return NULL;
}

static void destroy(struct collector *collector)
{
	free(CONTAINER_OF(collector, struct chain_collector, collector));
}

struct error *path_tracepoints_add(struct session *session, struct tracepoints *tracepoints,
				   struct path_store *store)
{
	struct chain_collector *chains = NEW(struct chain_collector);
	struct trace *trace = session_events(session)->trace;
	struct error *first_error = NULL;
	int trials[COUNT_OF(wanted)];
	size_t count = 0;

	chains->collector = (struct collector){ .destroy = destroy };
	chains->trace = trace;
	chains->store = store;
	session_add_collector(session, &chains->collector);
	session_add_observer(session, observe, chains);
	for (size_t i = 0; i < COUNT_OF(wanted); i++) {
		trials[count] = -1;
		chains->watched[i].chains = chains;
		first_error = error_first(first_error, watch(session, tracepoints, wanted[i],
							     &chains->watched[i], &trials[count]));
		count += trials[count] >= 0;
	}
	if (!count && first_error)
		return tracepoints_refusal(tracepoints, first_error, "seeing inside the kernel");
	error_free(first_error);
	chains->cost_ns = measure_cost(trials, count, (size_t)trace_page_size(trace));
	while (count)
		close(trials[--count]);
#ifdef __arm__
	gaps_warn(&trace->gaps, GAP_OTHER,
		  "on 32-bit ARM, tracepoints may show no calls for most faults\n"
		  "function_graph shows them all; see: pgflt doctor");
#endif
	trace->paths.tracepoint_cost_ns = chains->cost_ns;
	trace_set_engine(trace, ENGINE_TRACEPOINTS);
	return NULL;
}
