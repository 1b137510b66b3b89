#include "live/session/session.h"

#include "linux/cpus.h"
#include "linux/machine.h"
#include "live/cold_start.h"
#include "live/engines.h"
#include "live/overdue.h"
#include "live/proc_probe.h"
#include "live/session/signals.h"
#include "live/tracepoints/collectors.h"
#include "live/wait_probe.h"

#include <errno.h>
#include <sys/eventfd.h>

#define USER_RESCAN_NS (100 * NS_PER_MS)
#define CPU_RESCAN_NS (500 * NS_PER_MS)

struct live {
	struct source source;
	struct trace *trace;
	struct capture_options options;
	struct tracee tracee;
	struct event_set events;
	struct ring_reader reader;
	struct live_probe probe;
	struct assembler *assembler;
	struct sink *sink; /* The wait probe, before the command's own. */
	VECTOR(struct collector *) collectors;
	struct collector *observer;
	struct tracepoints *tracepoints;
	int wake_fd;
	int32_t own_pid;
	uint64_t from_ns; /* UINT64_MAX until tracing begins, */
	uint64_t until_ns; /* and until it ends. */
	uint64_t next_scan_ns;
	uint64_t next_cpu_scan_ns;
	uint64_t next_overdue_check_ns;
};

struct event_set *live_events(struct live *live)
{
	return &live->events;
}

struct tracepoints *live_tracepoints(struct live *live)
{
	return live->tracepoints;
}

struct source *live_source(struct live *live)
{
	return &live->source;
}

void live_add_collector(struct live *live, struct collector *collector)
{
	VECTOR_PUSH(&live->collectors, collector);
	if (collector->observe)
		live->observer = collector;
}

bool live_makes_tallies(const struct live *live)
{
	return live->options.tallies;
}

static struct error *push(struct live *live, const struct event *event)
{
	if (live->observer)
		live->observer->observe(live->observer, event);
	/* The observer makes the tallies, and the assembler only tells the sink of losses. */
	if (live_makes_tallies(live) && event->type != EVENT_LOSS)
		return NULL;
	return assembler_push(live->assembler, event);
}

static void activate(struct live *live, bool on)
{
	VECTOR_EACH(collector, &live->collectors)
		if ((*collector)->activate)
			(*collector)->activate(*collector, on);
}

static struct error *deliver_loss(struct live *live, const struct event *event)
{
	struct event loss = *event;

	if (event->loss.until_ns < live->from_ns || event->time_ns > live->until_ns)
		loss.loss.faults = loss.loss.records = 0;
	if (loss.loss.faults != UNMEASURED)
		live->trace->totals.lost += loss.loss.faults;
	return push(live, &loss);
}

/*
 * The kernel numbers all threads outside pgflt's pid namespace 0, and those being reaped -1. They
 * can't be told apart, so nothing of theirs is paired or placed.
 */
static struct error *deliver_unnumbered(struct live *live, const struct event *event)
{
	struct event whole = *event;

	if (event->type != EVENT_FAULT_DONE && event->type != EVENT_FAULT)
		return NULL;
	whole.type = EVENT_FAULT;
	whole.pid = whole.tid = NO_PID;
	return push(live, &whole);
}

struct error *live_deliver(struct live *live, const struct event *event)
{
	if (event->type == EVENT_LOSS)
		return deliver_loss(live, event);
	if (event->type == EVENT_MAPPINGS_LOST) {
		live->tracee.count.inexact = true;
		remark(&live->trace->remarks, REMARK_WARNING,
		       "records of mappings were lost, so some faults have no names\nwrite to a "
		       "faster output, or trace less");
	} else if (event->tid <= 0) {
		return deliver_unnumbered(live, event);
	} else if (event->pid == live->own_pid && event->type != EVENT_FORK) {
		/* Reporting its own faults would cause more. */
		return NULL;
	}
	if (event->time_ns <= live->until_ns)
		kernel_count_observe(&live->tracee.count, event);
	return push(live, event);
}

void live_saw_userfaultfd(struct live *live, int32_t pid)
{
	wait_probe_saw_userfaultfd(live->sink, pid);
}

static struct error *deliver(void *live, const struct event *event)
{
	return live_deliver(live, event);
}

static uint64_t count_lost(void *events, size_t cpu_index)
{
	return event_set_lost(events, cpu_index);
}

static struct error *attach(struct live *live)
{
	TRY(event_set_attach(&live->events));
	VECTOR_EACH(pid, &live->tracee.processes)
		if (!live_makes_tallies(live))
			TRY(assembler_adopt(live->assembler, *pid));
	live->next_scan_ns = clock_ns(CLOCK_MONOTONIC) + USER_RESCAN_NS;
	return NULL;
}

/* The counters are read outside the window at both ends, so they never miss a traced fault. */
static struct error *begin(struct live *live)
{
	const struct target *target = live->tracee.target;
	struct trace_info *info = &live->trace->info;

	if (!live->events.enabled)
		event_set_enable(&live->events, true);
	kernel_count_begin(&live->tracee.count, info->flags & TRACE_FROM_EXEC);
	info->start_ns = live->from_ns = clock_ns(CLOCK_MONOTONIC);
	info->wall_clock_ns = info->start_ns + machine_clock_offset();
	assembler_set_window(live->assembler, live->from_ns, live->until_ns);
	activate(live, true);
	if (target->kind == TARGET_USER)
		remark(&live->trace->remarks, REMARK_NOTE,
		       "a process that becomes this user's, as by login or sudo, is missed for up "
		       "to "
		       "%s\nto miss nothing, use -G with the user's cgroup, or -a",
		       show_time(USER_RESCAN_NS).text);
	if (target->kind == TARGET_COMMAND)
		return NULL;
	/* The sink sees how things stand before a script is told to go on. */
	TRY(sink_tick(live->sink, live->from_ns));
	remark(&live->trace->remarks, REMARK_PROGRESS, "tracing %s%s",
	       trace_string(live->trace, info->command),
	       target->command || target->duration_ns ? "" : "; Ctrl-C stops");
	return NULL;
}

static struct error *pump(struct live *live, bool last)
{
	uint64_t watermark_ns = ring_reader_collect(&live->reader);

	VECTOR_EACH(collector, &live->collectors)
		if ((*collector)->collect)
			TRY((*collector)
				    ->collect(*collector, &live->reader.orderer, &watermark_ns));
	TRY(orderer_release(&live->reader.orderer, last ? UINT64_MAX : watermark_ns));
	if (watermark_ns >= live->next_overdue_check_ns && !last) {
		overdue_check(live->assembler, &live->reader.orderer, watermark_ns);
		live->next_overdue_check_ns = watermark_ns + OVERDUE_NS;
	}
	TRY(assembler_advance(live->assembler, watermark_ns));
	return live->from_ns == UINT64_MAX
		       ? NULL
		       : sink_tick(live->sink, MAX(watermark_ns, live->from_ns));
}

static void scan_cpus(struct live *live, uint64_t now_ns)
{
	cpus_warn_of_changes(&live->events.traced_cpus, !live->tracee.target->cpus,
			     &live->trace->remarks);
	live->next_cpu_scan_ns = now_ns + CPU_RESCAN_NS;
}

static struct error *follow(struct live *live)
{
	const struct target *target = live->tracee.target;
	uint64_t begin_ns = clock_ns(CLOCK_MONOTONIC) + target->delay_ns;
	eventfd_t wakes;

	for (;;) {
		eventfd_read(live->wake_fd, &wakes);

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		bool time_is_up = target->duration_ns && now_ns > live->from_ns &&
				  now_ns - live->from_ns >= target->duration_ns;

		if (tracee_has_ended(&live->tracee) || time_is_up || signals_want_stop())
			return NULL;
		if (live->from_ns == UINT64_MAX && now_ns >= begin_ns)
			TRY(begin(live));
		if (target->kind == TARGET_USER && now_ns >= live->next_scan_ns)
			TRY(attach(live));
		if (now_ns >= live->next_cpu_scan_ns)
			scan_cpus(live, now_ns);
		TRY(pump(live, false));
		if (live->trace->stop_requested)
			return NULL;
	}
}

static void settle_totals(struct live *live)
{
	struct totals *totals = &live->trace->totals;
	uint64_t traced = totals->by_type[FAULT_MINOR] + totals->by_type[FAULT_MAJOR];
	uint64_t kernel_count = kernel_count_total(&live->tracee.count);

	totals->lost += ring_reader_missing(&live->reader);
	if (kernel_count == UNMEASURED || kernel_count < traced || live->trace->stop_requested)
		return;
	totals->kernel_count = kernel_count;
	totals->kernel_major = kernel_count_major(&live->tracee.count);
	/* A loss that straddles an end of the window is counted whole. */
	totals->lost = MIN(totals->lost, kernel_count - traced);
}

static struct error *end(struct live *live)
{
	if (live->from_ns == UINT64_MAX)
		TRY(begin(live));
	activate(live, false);
	live->trace->info.end_ns = live->until_ns = clock_ns(CLOCK_MONOTONIC);
	kernel_count_end(&live->tracee.count);
	assembler_set_window(live->assembler, live->from_ns, live->until_ns);
	event_set_enable(&live->events, false);
	rings_stop(live->events.rings);
	TRY(pump(live, true));
	TRY(ring_reader_finish(&live->reader, live->until_ns));
	TRY(assembler_finish(live->assembler));
	VECTOR_EACH(collector, &live->collectors)
		if ((*collector)->finish)
			TRY((*collector)->finish(*collector));
	scan_cpus(live, live->until_ns);
	settle_totals(live);
	return NULL;
}

struct error *live_start(struct live *live, struct sink *sink)
{
	struct assembler_options options = { .probe = &live->probe.probe,
					     .sees_sleep =
						     live->trace->info.flags & TRACE_DURATIONS };

	live->sink = wait_probe_create(live->trace, sink);
	live->assembler = assembler_create(live->trace, live->sink, &options);
	assembler_set_window(live->assembler, live->from_ns, live->until_ns);
	TRY(attach(live));
	if (!live->tracee.target->delay_ns)
		TRY(begin(live));
	return NULL;
}

struct error *live_step(struct live *live)
{
	return pump(live, false);
}

static struct error *capture(struct live *live, struct sink *sink)
{
	TRY(live_start(live, sink));
	if (live->tracee.launch.pid)
		TRY(launch_release(&live->tracee.launch));
	TRY(follow(live));
	return end(live);
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct live *live = CONTAINER_OF(source, struct live, source);

	signals_watch(live->tracee.launch.pid, live->wake_fd);

	struct error *error = capture(live, sink);

	signals_unwatch();
	live->trace->exit_status = launch_finish(&live->tracee.launch);
	return error;
}

static void destroy(struct source *source)
{
	struct live *live = CONTAINER_OF(source, struct live, source);

	ring_reader_free(&live->reader);
	rings_close(live->events.rings);
	event_set_free(&live->events);
	VECTOR_EACH(collector, &live->collectors)
		(*collector)->destroy(*collector);
	VECTOR_FREE(&live->collectors);
	assembler_destroy(live->assembler);
	sink_destroy(live->sink);
	live_probe_free(&live->probe);
	tracee_close(&live->tracee);
	cleanup_close(&live->wake_fd);
	free(live);
}

static void add_sideband(struct event_set *events, bool with_mappings)
{
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
						     events->features),
				   .ring = RING_MAPPINGS };

	spec.attr.mmap = spec.attr.mmap2 = spec.attr.mmap_data = with_mappings;
	spec.attr.comm = spec.attr.comm_exec = spec.attr.task = 1;
	event_set_add(events, &spec);
}

static struct error *prepare(struct live *live, const struct target *target)
{
	struct trace *trace = live->trace;

	TRY(machine_check_clock());
	TRY(tracee_open(&live->tracee, target, trace));
	machine_raise_limits();
	machine_describe(trace);
	if (target->kind == TARGET_COMMAND)
		TRY(start_collector_add(live, target, live->tracee.launch.pid, trace));
	TRY(event_set_init(&live->events, &live->tracee, trace));
	trace->info.flags |=
		live->events.features & PERF_HAS_KERNEL ? TRACE_PRIVILEGED : TRACE_USER_ONLY;
	if (target->kind == TARGET_THREADS || target->no_inherit)
		trace->info.flags |= TRACE_SOME_THREADS;
	live->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (live->wake_fd < 0)
		return perf_refusal(errno, NULL, trace);

	enum engine tally_engine = ENGINE_DEFAULT;

	if (live->options.tallies)
		TRY(engine_add_for_tallies(live, &live->options, &tally_engine));
	if (tally_engine == ENGINE_DEFAULT)
		live->options.tallies = NULL;

	struct rings_options rings = {
		&live->events.cpus, live->events.features, live->options.ring_pages, live->wake_fd,
		count_lost,	    &live->events
	};

	rings.unused = tally_engine == ENGINE_BPF;
	TRY(rings_open(&rings, trace, &live->events.rings));
	ring_reader_init(&live->reader, &live->events, deliver, live);
	if (tally_engine != ENGINE_BPF)
		add_sideband(&live->events, !live_makes_tallies(live));
	if (live_makes_tallies(live))
		return NULL;
	TRY(engine_add_for_faults(live, &live->options));
	live->tracepoints = tracepoints_add(live);
	return tracepoint_collectors_add(live, live->tracepoints, &live->options);
}

struct error *live_open(const struct target *target, const struct capture_options *options,
			struct trace *trace, struct live **opened)
{
	struct live *live = NEW(struct live);

	live->source = (struct source){ run, destroy };
	live->trace = trace;
	live->options = *options;
	live->wake_fd = -1;
	live->own_pid = getpid();
	live->from_ns = live->until_ns = UINT64_MAX;
	live_probe_init(&live->probe, trace);

	struct error *error = prepare(live, target);

	if (error)
		destroy(&live->source);
	else
		*opened = live;
	return error;
}
