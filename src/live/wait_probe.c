#include "live/sources.h"

#include "base/range.h"
#include "linux/machine.h"
#include "trace/architecture.h"
#include "trace/process_table.h"
#include "trace/stage.h"

/* Reading smaps walks a process's page tables, so it is rationed. */
enum { READING_PERCENT = 2 };

static const uint64_t FREE_READING_NS = 200 * NS_PER_MS;
/* A process may register memory at any time, but most do so as they start. */
static const uint64_t FIRST_REREAD_NS = 5 * NS_PER_MS;
static const uint64_t LONGEST_REREAD_NS = 5 * NS_PER_S;

struct registration {
	struct range range;
	bool serves_absent;
	bool guards_writes;
};

struct process_view {
	uint64_t read_ns; /* When smaps was last tried, or 0. */
	uint64_t reread_ns; /* How long that reading is kept. */
	bool was_read;
	bool made_userfaultfd;
	VECTOR(struct registration) registered;
};

struct wait_probe {
	struct stage stage;
	struct trace *trace;
	struct process_table processes;
	uint64_t began_ns;
	uint64_t reading_ns;
	uint64_t swap_ins; /* The machine's, before tracing began; or UNMEASURED. */
	uint64_t swap_checked_ns;
	bool swap_was_read;
	uint16_t of_present; /* Evidence that holds for every fault on a present page. */
	bool has_registrations; /* Or a process has made a userfaultfd. */
};

static uint64_t count_swap_ins(void)
{
	return machine_count_events("pswpin,zswpin,swpin_zero");
}

/* Whether anything on the machine may have come from swap, up to the end of this fault. */
static bool may_be_swap(struct wait_probe *probe, const struct fault *fault)
{
	if (!probe->swap_was_read &&
	    probe->swap_checked_ns <= fault->time_ns + fault_stall_ns(fault)) {
		probe->swap_checked_ns = clock_ns(CLOCK_MONOTONIC);
		probe->swap_was_read =
			probe->swap_ins == UNMEASURED || count_swap_ins() != probe->swap_ins;
	}
	return probe->swap_was_read;
}

static struct process_view *view_of(struct wait_probe *probe, int32_t pid)
{
	return process_table_get(&probe->processes, &(struct task){ .pid = pid });
}

static void release_view(void *view)
{
	VECTOR_FREE(&((struct process_view *)view)->registered);
}

static bool has_flag(struct reader line, const char *flag)
{
	return memmem(line.next, line.left, flag, strlen(flag));
}

static void find_registered(const struct buffer *smaps, struct process_view *view)
{
	struct range range = { 0 };

	view->registered.count = 0;
	for (struct reader lines = reader_over(smaps->bytes, smaps->size); lines.left;) {
		struct reader line = reader_until(&lines, '\n');
		struct reader numbers = line;
		uint64_t start = reader_digits(&numbers, 16);

		if (reader_accept(&numbers, '-'))
			range = (struct range){ start, reader_digits(&numbers, 16) };
		if (!reader_accept_text(&line, "VmFlags:"))
			continue;

		struct registration found = { range, has_flag(line, " um") || has_flag(line, " ui"),
					      has_flag(line, " uw") };

		if (found.serves_absent || found.guards_writes)
			VECTOR_PUSH(&view->registered, found);
	}
}

static void refresh(struct wait_probe *probe, const struct task *task, struct process_view *view)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO_BUFFER smaps = { 0 };

	if ((view->read_ns && now_ns - view->read_ns < view->reread_ns) ||
	    probe->reading_ns >
		    FREE_READING_NS + (now_ns - probe->began_ns) / 100 * READING_PERCENT)
		return;
	if (proc_read(task->pid, NO_PID, "smaps", &smaps) && smaps.size) {
		find_registered(&smaps, view);
		view->was_read = true;
		probe->has_registrations |= view->registered.count > 0;
	}
	view->read_ns = clock_ns(CLOCK_MONOTONIC);
	probe->reading_ns += view->read_ns - now_ns;
	view->reread_ns = MIN(MAX(view->reread_ns * 4, FIRST_REREAD_NS), LONGEST_REREAD_NS);
}

static struct registration registration_at(const struct process_view *view, uint64_t address)
{
	VECTOR_EACH(registration, &view->registered)
		if (range_holds(registration->range, address))
			return *registration;
	return (struct registration){ 0 };
}

static bool sees_calls(const struct wait_probe *probe)
{
	const uint32_t flags = TRACE_EXACT_MAPPINGS | TRACE_FROM_EXEC;

	return (probe->trace->info.flags & flags) == flags &&
	       !trace_lacks(probe->trace, GAP_LOST_MAPPINGS);
}

/* --every-page registers files for write protection, with no handler. */
static bool may_have_handler(const struct wait_probe *probe, const struct process_view *view)
{
	VECTOR_EACH(registration, &view->registered)
		if (registration->serves_absent || !(probe->trace->info.flags & TRACE_EVERY_PAGE))
			return true;
	return view->made_userfaultfd || (!view->was_read && !sees_calls(probe));
}

/* Only a wait is worth a reading, but a quick handler leaves none, so the others use the last. */
static uint16_t evidence_of_guard(struct wait_probe *probe, const struct fault *fault, bool waited)
{
	const struct task *task = catalog_task(&probe->trace->catalog, fault->task);
	struct process_view *view = view_of(probe, task->pid);

	if (view->made_userfaultfd || (waited && !sees_calls(probe)))
		refresh(probe, task, view);
	if (registration_at(view, fault->address).guards_writes)
		return EVIDENCE_USERFAULTFD;
	return waited && !may_have_handler(probe, view) ? EVIDENCE_NO_USERFAULTFD : 0;
}

static uint16_t evidence_of_wait(struct wait_probe *probe, const struct fault *fault)
{
	const struct task *task = catalog_task(&probe->trace->catalog, fault->task);
	struct process_view *view = view_of(probe, task->pid);
	unsigned evidence = EVIDENCE_USERFAULTFD;

	/* That settles a major fault, and saves reading smaps. */
	if (fault->type == FAULT_MAJOR && !may_be_swap(probe, fault))
		return EVIDENCE_NO_SWAP_IN;
	refresh(probe, task, view);
	if (!registration_at(view, fault->address).serves_absent) {
		if (may_have_handler(probe, view))
			return 0;
		evidence = EVIDENCE_NO_USERFAULTFD;
	}
	return (uint16_t)(evidence | (may_be_swap(probe, fault) ? 0 : EVIDENCE_NO_SWAP_IN));
}

static struct error *examine(struct sink *sink, struct fault *faults, size_t count)
{
	struct wait_probe *probe = CONTAINER_OF(sink, struct wait_probe, stage.sink);
	const struct catalog *catalog = &probe->trace->catalog;

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		bool present = fault->evidence & EVIDENCE_PRESENT;
		bool waited = fault_waited(fault);

		if (present)
			fault->evidence |= probe->of_present;
		if (!waited && !(present && probe->has_registrations))
			continue;

		enum region_type type = catalog_mapping(catalog, fault->mapping)->type;

		if (type != REGION_UNKNOWN && type != REGION_FILE && type != REGION_SPECIAL)
			fault->evidence |= present ? evidence_of_guard(probe, fault, waited)
						   : evidence_of_wait(probe, fault);
	}
	return sink_faults(probe->stage.next, faults, count);
}

static struct error *take_notice(struct sink *sink, const struct notice *notice)
{
	struct wait_probe *probe = CONTAINER_OF(sink, struct wait_probe, stage.sink);
	const struct catalog *catalog = &probe->trace->catalog;
	const struct process_view *parent =
		notice->type == NOTICE_FORK
			? process_table_find(&probe->processes,
					     catalog_task(catalog, notice->parent))
			: NULL;

	if (parent && parent->made_userfaultfd)
		view_of(probe, catalog_task(catalog, notice->task)->pid)->made_userfaultfd = true;
	process_table_notice(&probe->processes, catalog, notice);
	return sink_notice(probe->stage.next, notice);
}

static struct error *observe(void *context, const struct event *event)
{
	struct wait_probe *probe = context;

	if (event->type != EVENT_USERFAULTFD)
		return NULL;

	struct process_view *view = view_of(probe, event->pid);

	view->made_userfaultfd = probe->has_registrations = true;
	view->reread_ns = 0;
	return NULL;
}

static void destroy(struct sink *sink)
{
	process_table_free(&CONTAINER_OF(sink, struct wait_probe, stage.sink)->processes);
	stage_destroy(sink);
}

struct sink *wait_probe_create(struct session *session, struct sink *next)
{
	struct wait_probe *probe = stage_create(
		sizeof(*probe),
		(struct sink){ .faults = examine, .notice = take_notice, .destroy = destroy },
		next);

	probe->trace = session_events(session)->trace;
	probe->processes =
		(struct process_table){ sizeof(struct process_view), release_view, true };
	session_add_observer(session, observe, probe);
	probe->began_ns = clock_ns(CLOCK_MONOTONIC);
	probe->swap_ins = count_swap_ins();
	if (trace_architecture(probe->trace) != ARCHITECTURE_X86 && machine_sets_access_flag())
		probe->of_present = EVIDENCE_HARDWARE_ACCESS_FLAG;
	return &probe->stage.sink;
}
