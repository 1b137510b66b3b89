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

struct session {
	struct source source;
	struct trace *trace;
	struct capture_options options;
	struct tracee tracee;
	struct event_set events;
	struct ring_reader reader;
	struct proc_probe probe;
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

struct event_set *session_events(struct session *session)
{
	return &session->events;
}

struct tracepoints *live_tracepoints(struct session *session)
{
	return session->tracepoints;
}

struct source *live_source(struct session *session)
{
	return &session->source;
}

void session_add_collector(struct session *session, struct collector *collector)
{
	VECTOR_PUSH(&session->collectors, collector);
	if (collector->observe)
		session->observer = collector;
}

bool live_makes_tallies(const struct session *session)
{
	return session->options.counts_sink;
}

static struct error *push(struct session *session, const struct event *event)
{
	if (session->observer)
		session->observer->observe(session->observer, event);
	/* The observer makes the tallies, and the assembler only tells the sink of losses. */
	if (live_makes_tallies(session) && event->type != EVENT_LOSS)
		return NULL;
	return assembler_push(session->assembler, event);
}

static void activate(struct session *session, bool on)
{
	VECTOR_EACH(collector, &session->collectors)
		if ((*collector)->activate)
			(*collector)->activate(*collector, on);
}

static struct error *deliver_loss(struct session *session, const struct event *event)
{
	struct event loss = *event;

	if (event->loss.until_ns < session->from_ns || event->time_ns > session->until_ns)
		loss.loss.faults = loss.loss.records = 0;
	if (loss.loss.faults != UNMEASURED)
		session->trace->totals.lost += loss.loss.faults;
	return push(session, &loss);
}

/*
 * The kernel numbers all threads outside pgflt's pid namespace 0, and those being reaped -1. They
 * can't be told apart, so nothing of theirs is paired or placed.
 */
static struct error *deliver_unnumbered(struct session *session, const struct event *event)
{
	struct event whole = *event;

	if (event->type != EVENT_FAULT_DONE && event->type != EVENT_FAULT)
		return NULL;
	whole.type = EVENT_FAULT;
	whole.pid = whole.tid = NO_PID;
	return push(session, &whole);
}

struct error *session_deliver(struct session *session, const struct event *event)
{
	if (event->type == EVENT_LOSS)
		return deliver_loss(session, event);
	if (event->type == EVENT_MAPPINGS_LOST) {
		session->tracee.count.inexact = true;
		remark(&session->trace->remarks, REMARK_WARNING,
		       "records of mappings were lost, so some faults have no names\nwrite to a "
		       "faster output, or trace less");
	} else if (event->tid <= 0) {
		return deliver_unnumbered(session, event);
	} else if (event->pid == session->own_pid && event->type != EVENT_FORK) {
		/* Reporting its own faults would cause more. */
		return NULL;
	}
	if (event->time_ns <= session->until_ns)
		kernel_count_observe(&session->tracee.count, event);
	return push(session, event);
}

void live_saw_userfaultfd(struct session *session, int32_t pid)
{
	wait_probe_saw_userfaultfd(session->sink, pid);
}

static struct error *deliver(void *session, const struct event *event)
{
	return session_deliver(session, event);
}

static uint64_t count_lost(void *events, size_t cpu_index)
{
	return event_set_lost(events, cpu_index);
}

static struct error *attach(struct session *session)
{
	TRY(event_set_attach(&session->events));
	VECTOR_EACH(pid, &session->tracee.processes)
		if (!live_makes_tallies(session))
			TRY(assembler_adopt(session->assembler, *pid));
	session->next_scan_ns = clock_ns(CLOCK_MONOTONIC) + USER_RESCAN_NS;
	return NULL;
}

/* The counters are read outside the window at both ends, so they never miss a traced fault. */
static struct error *begin(struct session *session)
{
	const struct target *target = session->tracee.target;
	struct trace_info *info = &session->trace->info;

	if (!session->events.enabled)
		event_set_enable(&session->events, true);
	kernel_count_begin(&session->tracee.count, info->flags & TRACE_FROM_EXEC);
	info->start_ns = session->from_ns = clock_ns(CLOCK_MONOTONIC);
	info->wall_clock_ns = info->start_ns + machine_clock_offset();
	assembler_set_window(session->assembler, session->from_ns, session->until_ns);
	activate(session, true);
	if (target->kind == TARGET_USER)
		remark(&session->trace->remarks, REMARK_NOTE,
		       "a process that becomes this user's, as by login or sudo, is missed for up "
		       "to "
		       "%s\nto miss nothing, use -G with the user's cgroup, or -a",
		       show_time(USER_RESCAN_NS).text);
	if (target->kind == TARGET_COMMAND)
		return NULL;
	/* The sink sees how things stand before a script is told to go on. */
	TRY(sink_tick(session->sink, session->from_ns));
	remark(&session->trace->remarks, REMARK_PROGRESS, "tracing %s%s",
	       trace_string(session->trace, info->command),
	       target->command || target->duration_ns ? "" : "; Ctrl-C stops");
	return NULL;
}

static struct error *pump(struct session *session, bool last)
{
	uint64_t watermark_ns = ring_reader_collect(&session->reader);

	VECTOR_EACH(collector, &session->collectors)
		if ((*collector)->collect)
			TRY((*collector)
				    ->collect(*collector, &session->reader.merger, &watermark_ns));
	TRY(merger_release(&session->reader.merger, last ? UINT64_MAX : watermark_ns));
	if (watermark_ns >= session->next_overdue_check_ns && !last) {
		overdue_check(session->assembler, &session->reader.merger, watermark_ns);
		session->next_overdue_check_ns = watermark_ns + OVERDUE_NS;
	}
	TRY(assembler_advance(session->assembler, watermark_ns));
	return session->from_ns == UINT64_MAX
		       ? NULL
		       : sink_tick(session->sink, MAX(watermark_ns, session->from_ns));
}

static void scan_cpus(struct session *session, uint64_t now_ns)
{
	cpus_warn_of_changes(&session->events.traced_cpus, !session->tracee.target->cpus,
			     &session->trace->remarks);
	session->next_cpu_scan_ns = now_ns + CPU_RESCAN_NS;
}

static struct error *follow(struct session *session)
{
	const struct target *target = session->tracee.target;
	uint64_t begin_ns = clock_ns(CLOCK_MONOTONIC) + target->delay_ns;
	eventfd_t wakes;

	for (;;) {
		eventfd_read(session->wake_fd, &wakes);

		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		bool time_is_up = target->duration_ns && now_ns > session->from_ns &&
				  now_ns - session->from_ns >= target->duration_ns;

		if (tracee_has_ended(&session->tracee) || time_is_up || signals_want_stop())
			return NULL;
		if (session->from_ns == UINT64_MAX && now_ns >= begin_ns)
			TRY(begin(session));
		if (target->kind == TARGET_USER && now_ns >= session->next_scan_ns)
			TRY(attach(session));
		if (now_ns >= session->next_cpu_scan_ns)
			scan_cpus(session, now_ns);
		TRY(pump(session, false));
		if (session->trace->stop_requested)
			return NULL;
	}
}

static void settle_totals(struct session *session)
{
	struct totals *totals = &session->trace->totals;
	uint64_t traced = totals->by_type[FAULT_MINOR] + totals->by_type[FAULT_MAJOR];
	uint64_t kernel_count = kernel_count_total(&session->tracee.count);

	totals->lost += ring_reader_missing(&session->reader);
	if (kernel_count == UNMEASURED || kernel_count < traced || session->trace->stop_requested)
		return;
	totals->kernel_count = kernel_count;
	totals->kernel_major = kernel_count_major(&session->tracee.count);
	/* A loss that straddles an end of the window is counted whole. */
	totals->lost = MIN(totals->lost, kernel_count - traced);
}

static struct error *end(struct session *session)
{
	if (session->from_ns == UINT64_MAX)
		TRY(begin(session));
	activate(session, false);
	session->trace->info.end_ns = session->until_ns = clock_ns(CLOCK_MONOTONIC);
	kernel_count_end(&session->tracee.count);
	assembler_set_window(session->assembler, session->from_ns, session->until_ns);
	event_set_enable(&session->events, false);
	rings_stop(session->events.rings);
	TRY(pump(session, true));
	TRY(ring_reader_finish(&session->reader, session->until_ns));
	TRY(assembler_finish(session->assembler));
	VECTOR_EACH(collector, &session->collectors)
		if ((*collector)->finish)
			TRY((*collector)->finish(*collector));
	scan_cpus(session, session->until_ns);
	settle_totals(session);
	return NULL;
}

struct error *live_start(struct session *session, struct sink *sink)
{
	struct assembler_options options = { .probe = &session->probe.probe,
					     .sees_sleep =
						     session->trace->info.flags & TRACE_DURATIONS };

	session->sink = wait_probe_create(session->trace, sink);
	session->assembler = assembler_create(session->trace, session->sink, &options);
	assembler_set_window(session->assembler, session->from_ns, session->until_ns);
	TRY(attach(session));
	if (!session->tracee.target->delay_ns)
		TRY(begin(session));
	return NULL;
}

struct error *live_step(struct session *session)
{
	return pump(session, false);
}

static struct error *capture(struct session *session, struct sink *sink)
{
	TRY(live_start(session, sink));
	if (session->tracee.launch.pid)
		TRY(launch_release(&session->tracee.launch));
	TRY(follow(session));
	return end(session);
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct session *session = CONTAINER_OF(source, struct session, source);

	signals_watch(session->tracee.launch.pid, session->wake_fd);

	struct error *error = capture(session, sink);

	signals_unwatch();
	session->trace->exit_status = launch_finish(&session->tracee.launch);
	return error;
}

static void destroy(struct source *source)
{
	struct session *session = CONTAINER_OF(source, struct session, source);

	ring_reader_free(&session->reader);
	rings_close(session->events.rings);
	event_set_free(&session->events);
	VECTOR_EACH(collector, &session->collectors)
		(*collector)->destroy(*collector);
	VECTOR_FREE(&session->collectors);
	assembler_destroy(session->assembler);
	sink_destroy(session->sink);
	proc_probe_free(&session->probe);
	tracee_close(&session->tracee);
	cleanup_close(&session->wake_fd);
	free(session);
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

static struct error *prepare(struct session *session, const struct target *target)
{
	struct trace *trace = session->trace;

	TRY(machine_check_clock());
	TRY(tracee_open(&session->tracee, target, trace));
	machine_raise_limits();
	machine_describe(trace);
	if (target->kind == TARGET_COMMAND)
		TRY(cold_start_add(session, target, session->tracee.launch.pid, trace));
	TRY(event_set_init(&session->events, &session->tracee, trace));
	trace->info.flags |=
		session->events.features & PERF_HAS_KERNEL ? TRACE_PRIVILEGED : TRACE_USER_ONLY;
	if (target->kind == TARGET_THREADS || target->no_inherit)
		trace->info.flags |= TRACE_SOME_THREADS;
	session->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (session->wake_fd < 0)
		return perf_refusal(errno, NULL, trace);

	enum engine tally_engine = ENGINE_DEFAULT;

	if (session->options.counts_sink)
		TRY(engine_add_for_tallies(session, &session->options, &tally_engine));
	if (tally_engine == ENGINE_DEFAULT)
		session->options.counts_sink = NULL;

	struct rings_options rings = { &session->events.cpus,
				       session->events.features,
				       session->options.ring_pages,
				       session->wake_fd,
				       count_lost,
				       &session->events };

	rings.unused = tally_engine == ENGINE_BPF;
	TRY(rings_open(&rings, trace, &session->events.rings));
	ring_reader_init(&session->reader, &session->events, deliver, session);
	if (tally_engine != ENGINE_BPF)
		add_sideband(&session->events, !live_makes_tallies(session));
	if (live_makes_tallies(session))
		return NULL;
	TRY(engine_add_for_faults(session, &session->options));
	session->tracepoints = tracepoints_add(session);
	return tracepoint_collectors_add(session, session->tracepoints, &session->options);
}

struct error *live_open(const struct target *target, const struct capture_options *options,
			struct trace *trace, struct session **opened)
{
	struct session *session = NEW(struct session);

	session->source = (struct source){ run, destroy };
	session->trace = trace;
	session->options = *options;
	session->wake_fd = -1;
	session->own_pid = getpid();
	session->from_ns = session->until_ns = UINT64_MAX;
	proc_probe_init(&session->probe, trace);

	struct error *error = prepare(session, target);

	if (error)
		destroy(&session->source);
	else
		*opened = session;
	return error;
}
