#include "live/session/session.h"

#include "linux/cpus.h"
#include "linux/machine.h"
#include "live/session/ring_reader.h"
#include "live/session/signals.h"
#include "live/session/strays.h"

#include <errno.h>
#include <sys/eventfd.h>

#define USER_RESCAN_NS (100 * NS_PER_MS)
#define CPU_RESCAN_NS (500 * NS_PER_MS)

struct observer {
	event_observer *observe;
	void *context;
};

struct session {
	struct trace *trace;
	struct tracee tracee;
	struct strays strays;
	struct event_set events;
	struct ring_reader reader;
	VECTOR(struct collector *) collectors;
	VECTOR(struct observer) observers;
	struct session_hooks hooks;
	struct error *(*started)(void *context);
	void *started_context;
	struct sink *sink;
	int wake_fd;
	int32_t own_pid;
	uint64_t from_ns; /* UINT64_MAX until tracing begins, */
	uint64_t until_ns; /* and until it ends. */
	uint64_t next_scan_ns;
	uint64_t next_cpu_scan_ns;
};

struct event_set *session_events(struct session *session)
{
	return &session->events;
}

void session_add_collector(struct session *session, struct collector *collector)
{
	VECTOR_PUSH(&session->collectors, collector);
}

void session_add_observer(struct session *session, event_observer *observe, void *context)
{
	VECTOR_PUSH(&session->observers, (struct observer){ observe, context });
}

void session_on_start(struct session *session, struct error *(*started)(void *context),
		      void *context)
{
	session->started = started;
	session->started_context = context;
}

void session_describe_engine(struct session *session, enum engine engine,
			     const struct capture_options *options)
{
	struct trace *trace = session->trace;
	/* With a period, perf samples entries and completions apart, and they can't be paired. */
	bool timed = !options->light && (engine == ENGINE_BPF || options->period == 1);

	trace_set_engine(trace, engine);
	trace->info.period = options->period;
	trace->info.flags |=
		(timed ? TRACE_DURATIONS : 0U) | (trace->needs.stacks ? TRACE_STACKS : 0U);
	if (!timed)
		trace->info.flags &= ~(uint32_t)TRACE_CAUSES;
	/* Switches alone tell of a fault that was preempted, or never left its CPU. */
	trace->watched |= trace->info.flags & TRACE_CAUSES ? WATCHED_RUNQUEUE : 0;
	gaps_add(&trace->gaps, options->period > 1 ? GAP_SAMPLED : 0U);
}

static struct error *push(struct session *session, const struct event *event)
{
	VECTOR_EACH(observer, &session->observers)
		TRY(observer->observe(observer->context, event));
	return NULL;
}

static void announce_window(struct session *session)
{
	if (session->hooks.window)
		session->hooks.window(session->hooks.context, session->from_ns, session->until_ns);
}

/* The last on is the first off, so that each one's time lies inside that of those before it. */
static void activate(struct session *session, bool on)
{
	const size_t count = session->collectors.count;

	for (size_t i = 0; i < count; i++) {
		struct collector *collector = session->collectors.items[on ? i : count - 1 - i];

		if (collector->activate)
			collector->activate(collector, on);
	}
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

/* Threads outside pgflt's pid namespace have tid 0, and reaped ones -1, so none can be paired. */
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
	if (event->type == EVENT_CAUSES_LOST) {
		remark(&session->trace->remarks, REMARK_NOTE,
		       "records of why faults were slow were lost, so some have the cause "
		       "`unknown`\n"
		       "write to a faster output, or trace less");
		return push(session, event);
	}
	if (event->type == EVENT_ALLOCATIONS_LOST) {
		gaps_warn(
			&session->trace->gaps, GAP_NAMES,
			"records of allocations were lost, so the blocks that were live then have "
			"no names\nwrite to a faster output; a child in a new pid namespace also "
			"causes this");
		return push(session, event);
	}
	if (event->type == EVENT_MAPPINGS_LOST) {
		session->tracee.count.inexact = true;
		gaps_warn(&session->trace->gaps, GAP_LOST_MAPPINGS,
			  "records of mappings were lost, so some faults have no names\nwrite to a "
			  "faster output, or trace less");
	} else if (event->tid <= 0) {
		return deliver_unnumbered(session, event);
	} else if (event->pid == session->own_pid && event->type != EVENT_FORK) {
		/* Reporting its own faults would cause more. */
		return NULL;
	}
	if (!tracee_observe(&session->tracee, event))
		return NULL;
	if (event->time_ns <= session->until_ns) {
		kernel_count_observe(&session->tracee.count, event);
		if (event->type == EVENT_MAP ||
		    (event->type >= EVENT_FORK && event->type <= EVENT_EXIT))
			strays_observe(&session->strays, event);
	}
	return push(session, event);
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
	if (session->hooks.attached)
		TRY(session->hooks.attached(session->hooks.context, &session->tracee.processes));
	session->next_scan_ns = clock_ns(CLOCK_MONOTONIC) + USER_RESCAN_NS;
	return NULL;
}

/* The counters are read outside the window at both ends, so they never miss a traced fault. */
static void begin(struct session *session)
{
	const struct target *target = session->tracee.target;
	struct trace_info *info = &session->trace->info;

	if (!session->events.enabled)
		event_set_enable(&session->events, true);
	kernel_count_begin(&session->tracee.count, info->flags & TRACE_FROM_EXEC);
	info->start_ns = session->from_ns = clock_ns(CLOCK_MONOTONIC);
	info->wall_clock_ns = info->start_ns + machine_clock_offset();
	announce_window(session);
	activate(session, true);
	if (target->kind == TARGET_USER)
		remark(&session->trace->remarks, REMARK_NOTE,
		       "a process that becomes this user's, as by login or sudo, is missed for up "
		       "to "
		       "%s\nto miss nothing, use -G with the user's cgroup, or -a",
		       show_time(USER_RESCAN_NS).text);
}

static struct error *announce_start(struct session *session)
{
	const struct target *target = session->tracee.target;

	if (target->kind == TARGET_COMMAND || session->from_ns == UINT64_MAX)
		return NULL;
	/* Tick first, so the sink is ready when a script that waits for this line goes on. */
	TRY(sink_tick(session->sink, session->from_ns));
	remark(&session->trace->remarks, REMARK_PROGRESS, "tracing %s%s",
	       trace_string(session->trace, session->trace->info.command),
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
	strays_advance(&session->strays, watermark_ns);
	tracee_advance(&session->tracee, watermark_ns);
	if (session->hooks.advance)
		TRY(session->hooks.advance(session->hooks.context,
					   last ? NULL : &session->reader.merger, watermark_ns));
	return session->from_ns == UINT64_MAX
		       ? NULL
		       : sink_tick(session->sink, MAX(watermark_ns, session->from_ns));
}

static void scan_cpus(struct session *session, uint64_t now_ns)
{
	cpus_warn_of_changes(&session->events.traced_cpus, !session->tracee.target->cpus,
			     &session->trace->gaps);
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
		if (session->from_ns == UINT64_MAX && now_ns >= begin_ns) {
			begin(session);
			TRY(announce_start(session));
		}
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
	const struct totals exact = totals_exact(totals);
	uint64_t traced = exact.by_type[FAULT_MINOR] + exact.by_type[FAULT_MAJOR];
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
	bool target_ended = tracee_target_has_ended(&session->tracee);

	tracee_note_end(&session->tracee, session->trace);
	if (session->from_ns == UINT64_MAX) {
		gaps_warn(&session->trace->gaps, GAP_STOPPED,
			  "nothing was traced: it was over before the delay of %s\ngive -D a "
			  "shorter time",
			  show_time(session->tracee.target->delay_ns).text);
		begin(session);
	}
	activate(session, false);
	session->trace->info.end_ns = session->until_ns = clock_ns(CLOCK_MONOTONIC);
	kernel_count_end(&session->tracee.count);
	announce_window(session);
	event_set_enable(&session->events, false);
	rings_stop(session->events.rings);
	TRY(pump(session, true));
	TRY(ring_reader_finish(&session->reader, session->until_ns));
	if (session->hooks.finish)
		TRY(session->hooks.finish(session->hooks.context));
	VECTOR_EACH(collector, &session->collectors)
		if ((*collector)->finish)
			TRY((*collector)->finish(*collector));
	scan_cpus(session, session->until_ns);
	settle_totals(session);
	strays_finish(&session->strays, target_ended);
	return NULL;
}

struct error *session_start(struct session *session, const struct session_hooks *hooks,
			    struct sink *sink)
{
	session->hooks = *hooks;
	session->sink = sink;
	announce_window(session);
	TRY(attach(session));
	strays_list_children(&session->strays);
	if (!session->tracee.target->delay_ns)
		begin(session);
	if (session->tracee.launch.pid)
		TRY(launch_release(&session->tracee.launch));
	if (session->started)
		TRY(session->started(session->started_context));
	return announce_start(session);
}

struct error *session_step(struct session *session)
{
	return pump(session, false);
}

/* A command may run on for long after an error, and shouldn't pay for events that nobody reads. */
static void abandon(struct session *session)
{
	if (session->from_ns != UINT64_MAX && session->until_ns == UINT64_MAX)
		activate(session, false);
	event_set_enable(&session->events, false);
	rings_stop(session->events.rings);
}

struct error *session_run(struct session *session, const struct session_hooks *hooks,
			  struct sink *sink)
{
	signals_watch(session->tracee.launch.pid, session->wake_fd);

	struct error *error = session_start(session, hooks, sink) ?: follow(session) ?: end(session);

	if (error)
		abandon(session);
	tracee_finish(&session->tracee, session->trace, error);
	return error;
}

void session_close(struct session *session)
{
	if (!session)
		return;
	ring_reader_free(&session->reader);
	rings_close(session->events.rings);
	event_set_free(&session->events);
	VECTOR_EACH(collector, &session->collectors)
		(*collector)->destroy(*collector);
	VECTOR_FREE(&session->collectors);
	VECTOR_FREE(&session->observers);
	strays_free(&session->strays);
	tracee_close(&session->tracee);
	cleanup_close(&session->wake_fd);
	free(session);
}

struct error *session_open_rings(struct session *session, uint32_t pages, enum sideband sideband,
				 enum copies copies)
{
	struct event_set *events = &session->events;

	/* Whatever counts the faults, the tasks that it can't follow must be told of. */
	if (sideband == SIDEBAND_NONE && tracee_is_tasks(&session->tracee))
		sideband = SIDEBAND_TASKS;

	struct rings_options rings = { &events->cpus,
				       events->features,
				       pages,
				       session->wake_fd,
				       count_lost,
				       events,
				       sideband == SIDEBAND_NONE,
				       session->trace->info.flags & TRACE_CAUSES &&
					       events->features & PERF_HAS_KERNEL,
				       copies };
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
						     events->features),
				   .ring = RING_MAPPINGS };

	TRY(rings_open(&rings, session->trace, &events->rings));
	ring_reader_init(&session->reader, events, deliver, session);
	/* The mappings of code show that an exec was followed. */
	spec.attr.mmap = spec.attr.mmap2 =
		sideband == SIDEBAND_MAPPINGS || tracee_is_tasks(&session->tracee);
	spec.attr.mmap_data = sideband == SIDEBAND_MAPPINGS;
	spec.attr.comm = spec.attr.comm_exec = spec.attr.task = 1;
	if (sideband != SIDEBAND_NONE)
		event_set_add(events, &spec);
	return NULL;
}

struct error *session_open(const struct target *target, struct trace *trace,
			   struct session **opened)
{
	struct session *session = *opened = NEW(struct session);

	session->trace = trace;
	session->strays = (struct strays){ trace, &session->tracee };
	session->wake_fd = -1;
	session->own_pid = getpid();
	session->from_ns = session->until_ns = UINT64_MAX;
	TRY(machine_check_clock());
	TRY(tracee_open(&session->tracee, target, trace));
	machine_raise_limits();
	machine_describe(trace);
	TRY(event_set_init(&session->events, &session->tracee, trace));
	if (target->kind == TARGET_THREADS || target->no_inherit)
		gaps_add(&trace->gaps, GAP_SOME_THREADS);
	session->wake_fd = eventfd(0, EFD_CLOEXEC);
	return session->wake_fd < 0 ? perf_refusal(errno, NULL, trace) : NULL;
}

struct error *session_probe(struct session *session, void (*meanwhile)(void *context),
			    void *context)
{
	TRY(event_set_probe(&session->events, meanwhile, context));
	if (session->events.features & PERF_HAS_KERNEL)
		session->trace->info.flags |= TRACE_PRIVILEGED;
	else
		gaps_add(&session->trace->gaps, GAP_USER_ONLY);
	return NULL;
}
