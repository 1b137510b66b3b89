/* Takes a fault's path from ftrace's function_graph, which records every call and return. */
#include "base/text.h"
#include "linux/procfs.h"
#include "linux/tracefs.h"
#include "live/kernel_path/ftrace_pages.h"
#include "live/kernel_path/ftrace_session.h"
#include "live/kernel_path/methods.h"
#include "live/tracepoints/tracepoints.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

/* These run before the kernel counts itself as in an interrupt, or after. */
static const char interrupt_functions[] =
	"irq_enter*,irq_exit*,__irq_exit_rcu,__sysvec_*,__common_interrupt,do_interrupt_handler,"
	"gic_handle_irq,generic_handle_arch_irq,handle_irq,do_IRQ,smp_*_interrupt,*do_softirq*,"
	"handle_softirqs";
/* What the kernel does for pgflt's own events. */
static const char tracing_functions[] = "*perf_sw_event,*perf_event_task_*,perf_event_mmap";

enum role { ROLE_UNSEEN, ROLE_PLAIN, ROLE_ROOT, ROLE_INTERRUPT, ROLE_TRACING };

struct record_layout {
	uint64_t id;
	struct traced_member type, flags, pid, function, depth;
};

/* A thread that is inside a root. */
struct graph_thread {
	struct path_builder builder;
	int32_t root_depth;
	size_t folded_depth; /* Calls this deep or deeper are left out; 0 for none. */
	uint64_t fault; /* The key of the fault that this is for, or 0. */
};

struct graph_collector {
	struct collector collector;
	struct trace *trace;
	struct path_store *store;
	int root;
	struct ftrace_session session;
	struct ftrace_pages pages;
	struct record_layout entry, exit;
	struct map threads; /* By the kernel's own number for each. */
	struct map roles; /* By function. */
	/* Inside a pid namespace, ftrace's numbers aren't perf's. */
	bool numbers_differ;
	struct map running; /* From a CPU to the kernel's number in its latest record. */
	struct map kernel_numbers, own_numbers;
	string_id interrupt, tracing;
	sigset_t signals_before;
	bool holds_signals;
};

static enum role role_of(struct graph_collector *graph, string_id function)
{
	enum role role = (enum role)map_get(&graph->roles, function);
	const char *name = trace_string(graph->trace, function) ?: "";

	if (!role) {
		role = text_matches_any(ftrace_graph_roots, name)    ? ROLE_ROOT
		       : text_matches_any(interrupt_functions, name) ? ROLE_INTERRUPT
		       : text_matches_any(tracing_functions, name)   ? ROLE_TRACING
								     : ROLE_PLAIN;
		map_set(&graph->roles, function, role);
	}
	return role;
}

static void assign(struct graph_thread *thread, struct open_path *open)
{
	if (!thread || !open || thread->fault)
		return;
	thread->fault = open->key;
	open->is_awaited = true;
}

static void close_root(struct graph_collector *graph, uint64_t pid, struct graph_thread *thread)
{
	struct open_path *open =
		thread->fault ? path_store_find(graph->store, thread->fault) : NULL;

	if (open) {
		open->builder.path.is_cut |=
			thread->builder.path.is_cut || thread->builder.stack.count;
		VECTOR_EACH(call, &thread->builder.path.calls)
			kernel_path_add(&open->builder.path, call);
		path_store_settle(graph->store, open);
	}
	map_remove(&graph->threads, pid);
	path_builder_free(&thread->builder);
	free(thread);
}

/* Where a root is below the fault's entry event, a retried fault has several. */
static struct graph_thread *open_root(struct graph_collector *graph, uint64_t pid, int32_t depth)
{
	struct graph_thread *thread = NEW(struct graph_thread);
	uint64_t tid = graph->numbers_differ ? map_get(&graph->own_numbers, pid) : pid;
	struct open_path *open = path_store_current(graph->store, (int32_t)tid);

	thread->root_depth = depth;
	map_set_pointer(&graph->threads, pid, thread);
	if (open && text_equal(ftrace_graph_roots, "handle_mm_fault")) {
		/* mlock and the like call it too, perhaps after a fault that ended in a signal. */
		open->needs_completion = true;
		assign(thread, open);
	}
	return thread;
}

/* An interrupt, or pgflt's own sampling, is shown as one call. Adjacent ones are merged. */
static void enter_folded(struct graph_thread *thread, struct kernel_call call, uint64_t time_ns)
{
	struct kernel_path *path = &thread->builder.path;
	const struct kernel_call *last =
		path->calls.count ? &path->calls.items[path->calls.count - 1] : NULL;

	if (last && last->function == call.function && last->depth == thread->builder.stack.count &&
	    last->duration_ns != UNMEASURED) {
		time_ns -= last->duration_ns;
		path->calls.count--;
	}
	path_builder_enter(&thread->builder, call, call.address, time_ns);
	thread->folded_depth = thread->builder.stack.count;
}

static void on_call(struct graph_collector *graph, uint64_t pid, int32_t depth, uint64_t address,
		    bool in_interrupt, uint64_t time_ns)
{
	struct graph_thread *thread = map_get_pointer(&graph->threads, pid);

	if (thread && depth <= thread->root_depth) { /* Its return was lost. */
		close_root(graph, pid, thread);
		thread = NULL;
	}

	size_t level = thread ? (size_t)(depth - thread->root_depth) : 0;

	if (thread && thread->folded_depth && level >= thread->folded_depth)
		return;

	struct kernel_call call = { address,
				    .function = path_store_name(graph->store, address, false) };
	enum role role = role_of(graph, call.function);

	if (!thread && (role != ROLE_ROOT || in_interrupt))
		return;
	thread = thread ?: open_root(graph, pid, depth);
	if (in_interrupt || role == ROLE_INTERRUPT)
		enter_folded(
			thread,
			(struct kernel_call){ address, 0, graph->interrupt, 0, CALL_INTERRUPT },
			time_ns);
	else if (role == ROLE_TRACING)
		enter_folded(thread,
			     (struct kernel_call){ address, 0, graph->tracing, 0, CALL_TRACEPOINT },
			     time_ns);
	else
		path_builder_enter(&thread->builder, call, address, time_ns);
	/* An interrupt in the middle of recording a call comes a level too deep. */
	if (thread->folded_depth)
		thread->folded_depth = level + 1;
}

static void on_return(struct graph_collector *graph, uint64_t pid, int32_t depth, uint64_t address,
		      uint64_t time_ns)
{
	struct graph_thread *thread = map_get_pointer(&graph->threads, pid);

	if (!thread ||
	    (thread->folded_depth && depth - thread->root_depth >= (int32_t)thread->folded_depth))
		return;

	struct path_builder *builder = &thread->builder;
	size_t open = builder->stack.count;

	thread->folded_depth = 0;
	while (open && builder->stack.items[open - 1].key != address)
		open--;
	builder->path.is_cut |= open != builder->stack.count;
	if (open) {
		path_builder_leave(builder, open, UNMEASURED);
		path_builder_leave(builder, open - 1, time_ns);
	}
	if (depth <= thread->root_depth || !builder->stack.count)
		close_root(graph, pid, thread);
}

static void on_record(void *context, int32_t cpu, uint64_t time_ns, struct reader record)
{
	struct graph_collector *graph = context;
	uint64_t type = traced_value(&record, graph->entry.type);
	const struct record_layout *layout = type == graph->entry.id ? &graph->entry : &graph->exit;
	uint64_t pid = traced_value(&record, layout->pid);
	uint64_t address = traced_value(&record, layout->function);
	int32_t depth = (int32_t)traced_value(&record, layout->depth);
	bool in_interrupt = traced_value(&record, layout->flags) & TRACED_IN_INTERRUPT;

	if (record.failed || type != layout->id || depth < 0)
		return;
	if (graph->numbers_differ)
		map_set(&graph->running, (uint32_t)cpu, pid);
	if (layout == &graph->entry)
		on_call(graph, pid, depth, address, in_interrupt, time_ns);
	else
		on_return(graph, pid, depth, address, time_ns);
}

static void close_all_roots(void *context)
{
	struct graph_collector *graph = context;

	for (struct map_entry *entry; (entry = map_next(&graph->threads, NULL));)
		close_root(graph, entry->key, entry->pointer);
}

static struct error *observe(void *context, const struct event *event)
{
	struct graph_collector *graph = context;
	uint64_t tid = (uint32_t)event->tid;

	/* A completion comes from inside a root, so the CPU's latest record is that thread's. */
	if (graph->numbers_differ && event->type == EVENT_FAULT_DONE &&
	    !map_get(&graph->kernel_numbers, tid)) {
		uint64_t running = map_get(&graph->running, (uint32_t)event->cpu);

		if (map_get(&graph->threads, running) && !map_get(&graph->own_numbers, running)) {
			map_set(&graph->kernel_numbers, tid, running);
			map_set(&graph->own_numbers, running, tid);
		}
	}

	uint64_t pid = graph->numbers_differ ? map_get(&graph->kernel_numbers, tid) : tid;
	struct graph_thread *thread = map_get_pointer(&graph->threads, pid);

	if (event->type == EVENT_FAULT_DONE)
		assign(thread, path_store_current(graph->store, event->tid));
	path_store_observe(graph->store, event);
	if (event->type == EVENT_FAULT_ENTRY)
		assign(thread, path_store_current(graph->store, event->tid));
	if (event->type != EVENT_EXIT && event->type != EVENT_EXEC)
		return NULL;
	if (thread)
		close_root(graph, pid, thread);
	map_remove(&graph->kernel_numbers, tid);
	map_remove(&graph->own_numbers, pid);
	return NULL;
}

static void release_signals(struct graph_collector *graph)
{
	if (graph->holds_signals)
		pthread_sigmask(SIG_SETMASK, &graph->signals_before, NULL);
	graph->holds_signals = false;
}

/* Until the source runs and handles them, a signal would end pgflt with ftrace still set. */
static void hold_signals(struct graph_collector *graph)
{
	sigset_t all;

	sigfillset(&all);
	graph->holds_signals = pthread_sigmask(SIG_BLOCK, &all, &graph->signals_before) == 0;
}

static struct error *collect(struct collector *collector, struct merger *merger,
			     uint64_t *watermark_ns)
{
	struct graph_collector *graph = CONTAINER_OF(collector, struct graph_collector, collector);

	release_signals(graph);
	ftrace_pages_collect(&graph->pages, merger, watermark_ns);
	return NULL;
}

static void warn_if_failed(struct graph_collector *graph, struct error *error)
{
	if (error)
		gaps_warn(&graph->trace->gaps, GAP_OTHER, "%s", error->message);
	error_free(error);
}

static void activate(struct collector *collector, bool on)
{
	struct graph_collector *graph = CONTAINER_OF(collector, struct graph_collector, collector);

	warn_if_failed(graph, tracefs_write(graph->session.folder, "tracing_on", on ? "1" : "0"));
}

static struct error *finish(struct collector *collector)
{
	close_all_roots(CONTAINER_OF(collector, struct graph_collector, collector));
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct graph_collector *graph = CONTAINER_OF(collector, struct graph_collector, collector);

	close_all_roots(graph);
	ftrace_pages_close(&graph->pages);
	warn_if_failed(graph, ftrace_session_close(&graph->session));
	cleanup_close(&graph->root);
	release_signals(graph);
	map_free(&graph->threads);
	map_free(&graph->roles);
	map_free(&graph->running);
	map_free(&graph->kernel_numbers);
	map_free(&graph->own_numbers);
	free(graph);
}

static struct error *read_layout(struct tracepoints *tracepoints, const char *name,
				 struct record_layout *layout)
{
	struct tracepoint event;

	TRY(tracepoints_describe(tracepoints, name, &event));
	*layout = (struct record_layout){ event.id,
					  tracepoint_format_find(event.format, "common_type"),
					  tracepoint_format_find(event.format, "common_flags"),
					  tracepoint_format_find(event.format, "common_pid"),
					  tracepoint_format_find(event.format, "func"),
					  tracepoint_format_find(event.format, "depth") };
	return NULL;
}

static bool is_in_pid_namespace(void)
{
	const ino_t first_namespace = 0xeffffffc;
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) == 0)
		return status.st_ino != first_namespace;
	return stat("/proc/self", &status) != 0;
}

/* Leaves it empty where the target is no list of threads. Others' graphs are then dropped here. */
static void list_threads(const struct tracee *tracee, id_list *threads)
{
	if (tracee->target->kind == TARGET_COMMAND)
		VECTOR_PUSH(threads, tracee->launch.pid);
	if (tracee->target->kind == TARGET_THREADS)
		VECTOR_EACH(tid, &tracee->target->ids)
			VECTOR_PUSH(threads, *tid);
	if (tracee->target->kind == TARGET_PROCESSES)
		VECTOR_EACH(pid, &tracee->processes)
			proc_list_threads(*pid, threads);
}

static struct error *start(struct graph_collector *graph, struct session *session,
			   struct tracepoints *tracepoints)
{
	const struct event_set *events = session_events(session);
	id_list threads = { 0 };
	int root;

	TRY(tracepoints_root(tracepoints, &root));
	/* The ftrace session outlives the tracepoints' descriptor. */
	graph->root = fcntl(root, F_DUPFD_CLOEXEC, 0);
	if (!graph->numbers_differ)
		list_threads(events->tracee, &threads);

	struct ftrace_options options = { &threads, tracee_inherits(events->tracee),
					  events->cpus.count };
	struct error *error = ftrace_session_open(&graph->session, graph->root, &options);

	VECTOR_FREE(&threads);
	TRY(error);
	TRY(read_layout(tracepoints, "ftrace/funcgraph_entry", &graph->entry));
	TRY(read_layout(tracepoints, "ftrace/funcgraph_exit", &graph->exit));
	return ftrace_pages_open(&graph->pages, root, graph->session.folder, &events->cpus);
}

struct error *path_graph_add(struct session *session, struct tracepoints *tracepoints,
			     struct path_store *store)
{
	struct graph_collector *graph = NEW(struct graph_collector);
	struct trace *trace = session_events(session)->trace;

	*graph = (struct graph_collector){
		.collector = { .collect = collect,
			       .finish = finish,
			       .destroy = destroy,
			       .activate = activate },
		.trace = trace,
		.store = store,
		.root = -1,
		.pages = { on_record, close_all_roots, graph },
		.numbers_differ = is_in_pid_namespace(),
		.interrupt = catalog_add_string(&trace->catalog, "[interrupt]"),
		.tracing = catalog_add_string(&trace->catalog, "[tracing]"),
	};
	hold_signals(graph);

	struct error *error = start(graph, session, tracepoints);

	if (error) {
		destroy(&graph->collector);
		return error;
	}
	session_add_collector(session, &graph->collector);
	session_add_observer(session, observe, graph);
	trace_set_engine(trace, ENGINE_FUNCTION_GRAPH);
	return NULL;
}
