#include "live/kernel_path/store.h"

#include "symbol/names.h"

/* A path is given up this long after its fault ended: the rest of it, or the fault, was lost. */
#define PATIENCE_NS (2 * NS_PER_S)

struct path_store {
	struct sink sink;
	struct trace *trace;
	struct sink *next;
	struct reorder_buffer *reorder;
	struct map by_thread;
	struct map by_key;
	struct map names; /* From an address to one more than its function. */
	object_id kernel;
	uint64_t next_sweep_ns;
};

void path_builder_enter(struct path_builder *builder, struct kernel_call call, uint64_t key,
			uint64_t time_ns)
{
	size_t index = builder->path.calls.count;

	call.depth = (uint16_t)MIN(builder->stack.count, MAX_PATH_DEPTH);
	call.duration_ns = UNMEASURED;
	if (!kernel_path_add(&builder->path, &call))
		index = SIZE_MAX;
	VECTOR_PUSH(&builder->stack, (struct open_call){ key, time_ns, index });
}

void path_builder_leave(struct path_builder *builder, size_t depth, uint64_t time_ns)
{
	while (builder->stack.count > depth) {
		const struct open_call *call = &builder->stack.items[--builder->stack.count];

		if (call->index != SIZE_MAX && time_ns != UNMEASURED && time_ns >= call->began_ns)
			builder->path.calls.items[call->index].duration_ns =
				time_ns - call->began_ns;
	}
}

void path_builder_free(struct path_builder *builder)
{
	VECTOR_FREE(&builder->path.calls);
	VECTOR_FREE(&builder->stack);
	builder->path.is_cut = false;
}

static uint64_t key_of(int32_t tid, uint64_t time_ns)
{
	return hash_word((uint32_t)tid) ^ time_ns;
}

struct open_path *path_store_current(const struct path_store *store, int32_t tid)
{
	return map_get_pointer(&store->by_thread, (uint32_t)tid);
}

struct open_path *path_store_find(const struct path_store *store, uint64_t key)
{
	return map_get_pointer(&store->by_key, key);
}

static void end_fault(struct path_store *store, struct open_path *open, uint64_t time_ns)
{
	if (!open || open->ended_ns)
		return;
	open->ended_ns = MAX(time_ns, 1);
	map_remove(&store->by_thread, (uint32_t)open->tid);
}

void path_store_observe(struct path_store *store, const struct event *event)
{
	if (event->type == EVENT_LOSS) {
		MAP_EACH(entry, &store->by_thread)
			((struct open_path *)entry->pointer)->builder.path.is_cut = true;
		return;
	}
	if (event->type != EVENT_FAULT_ENTRY && event->type != EVENT_FAULT_DONE &&
	    event->type != EVENT_EXIT)
		return;
	end_fault(store, path_store_current(store, event->tid), event->time_ns);

	uint64_t key = key_of(event->tid, event->time_ns);

	if (event->type != EVENT_FAULT_ENTRY || path_store_find(store, key))
		return;

	struct open_path *open = NEW(struct open_path);

	*open = (struct open_path){ .key = key, .tid = event->tid, .began_ns = event->time_ns };
	map_set_pointer(&store->by_key, key, open);
	map_set_pointer(&store->by_thread, (uint32_t)event->tid, open);
}

/* Frees it, and hands its fault on if that has come. */
static void retire(struct path_store *store, struct open_path *open)
{
	struct kernel_path *path = &open->builder.path;
	bool completed = open->fault.type == FAULT_MINOR || open->fault.type == FAULT_MAJOR;

	path->is_cut |= open->is_awaited;
	if (open->place && (completed || !open->needs_completion))
		open->fault.path = kernel_paths_add(&store->trace->paths, path);
	if (open->place)
		reorder_fault(store->reorder, open->place, &open->fault);
	end_fault(store, open, open->began_ns);
	map_remove(&store->by_key, open->key);
	path_builder_free(&open->builder);
	free(open);
}

void path_store_settle(struct path_store *store, struct open_path *open)
{
	open->is_awaited = false;
	if (open->place)
		retire(store, open);
}

static void give_up_before(struct path_store *store, uint64_t time_ns)
{
	VECTOR(struct open_path *) overdue = { 0 };

	MAP_EACH(entry, &store->by_key) {
		struct open_path *open = entry->pointer;

		if ((open->ended_ns ?: UINT64_MAX) <= time_ns)
			VECTOR_PUSH(&overdue, open);
	}
	VECTOR_EACH(open, &overdue)
		retire(store, *open);
	VECTOR_FREE(&overdue);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct path_store *store = CONTAINER_OF(sink, struct path_store, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		int32_t tid = catalog_task(&store->trace->catalog, fault->task)->tid;
		struct open_path *open = path_store_find(store, key_of(tid, fault->time_ns));

		if (!open || open->place) {
			reorder_fault(store->reorder, NO_SLOT, fault);
			continue;
		}
		open->fault = *fault;
		open->place = reorder_reserve(store->reorder, fault->time_ns);
		end_fault(store, open, fault->time_ns);
		if (!open->is_awaited)
			retire(store, open);
	}
	return reorder_release(store->reorder, faults[count - 1].time_ns);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct path_store *store = CONTAINER_OF(sink, struct path_store, sink);

	reorder_notice(store->reorder, NO_SLOT, notice);
	return reorder_release(store->reorder, notice->time_ns);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct path_store *store = CONTAINER_OF(sink, struct path_store, sink);

	if (now_ns >= store->next_sweep_ns && now_ns > PATIENCE_NS) {
		give_up_before(store, now_ns - PATIENCE_NS);
		store->next_sweep_ns = now_ns + PATIENCE_NS;
	}
	TRY(reorder_flush(store->reorder, now_ns));
	return sink_tick(store->next, now_ns);
}

struct sink *path_store_stage(struct path_store *store, struct sink *next)
{
	store->next = next;
	store->reorder = reorder_create(next);
	return &store->sink;
}

static struct error *on_finish(struct sink *sink)
{
	struct path_store *store = CONTAINER_OF(sink, struct path_store, sink);

	give_up_before(store, UINT64_MAX);
	TRY(reorder_flush(store->reorder, UINT64_MAX));
	return sink_finish(store->next);
}

static void destroy_next(struct sink *sink)
{
	sink_destroy(CONTAINER_OF(sink, struct path_store, sink)->next);
}

string_id path_store_name(struct path_store *store, uint64_t address, bool is_return)
{
	uint64_t known = map_get(&store->names, address - is_return);

	if (!known) {
		struct site site = { address, store->kernel, is_return };
		site_id id = catalog_add_site(&store->trace->catalog, &site);

		known = names_code(store->trace->names, id).function + UINT64_C(1);
		map_set(&store->names, address - is_return, known);
	}
	return (string_id)(known - 1);
}

struct path_store *path_store_create(struct trace *trace)
{
	struct path_store *store = NEW(struct path_store);
	struct object kernel = { .type = OBJECT_KERNEL,
				 .path = catalog_add_string(&trace->catalog, "kernel") };

	store->sink = (struct sink){ on_faults, on_notice, on_tick, on_finish, destroy_next };
	trace->paths.are_given = true;
	store->trace = trace;
	store->kernel = catalog_add_object(&trace->catalog, &kernel);
	return store;
}

void path_store_destroy(struct path_store *store)
{
	if (!store)
		return;
	give_up_before(store, UINT64_MAX);
	if (store->reorder)
		reorder_destroy(store->reorder);
	map_free(&store->by_thread);
	map_free(&store->by_key);
	map_free(&store->names);
	free(store);
}
