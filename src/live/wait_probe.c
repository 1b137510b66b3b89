#include "live/sources.h"

#include "base/file.h"
#include "base/range.h"
#include "linux/memory_limit.h"
#include "trace/process_table.h"
#include "trace/stage.h"

/* Reading smaps walks a process's page tables, so it is rationed. */
enum { READING_PERCENT = 2, FIRST_LIMIT_CHECK = 16, MAJORS_PER_LIMIT_CHECK = 4096 };

static const uint64_t FREE_READING_NS = 200 * NS_PER_MS;
static const uint64_t REREAD_NS = 5 * NS_PER_S;

struct process_view {
	uint64_t read_ns; /* When smaps was last tried, or 0. */
	bool was_read;
	bool made_userfaultfd;
	VECTOR(struct range) registered;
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
	uint64_t majors;
};

static uint64_t count_swap_ins(void)
{
	AUTO_BUFFER text = { 0 };
	uint64_t count = 0;

	error_free(file_read("/proc/vmstat", MIB, &text));
	for (struct reader lines = reader_over(text.bytes, text.size); lines.left;) {
		struct reader line = reader_until(&lines, '\n');

		if (reader_accept_text(&line, "pswpin ") || reader_accept_text(&line, "zswpin ") ||
		    reader_accept_text(&line, "swpin_zero "))
			count += reader_digits(&line, 10);
	}
	return text.size ? count : UNMEASURED;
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
		else if (reader_accept_text(&line, "VmFlags:") &&
			 (memmem(line.next, line.left, " um", 3) ||
			  memmem(line.next, line.left, " ui", 3)))
			VECTOR_PUSH(&view->registered, range);
	}
}

static void refresh(struct wait_probe *probe, const struct task *task, struct process_view *view)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO_BUFFER smaps = { 0 };

	if ((view->read_ns && now_ns - view->read_ns < REREAD_NS) ||
	    probe->reading_ns >
		    FREE_READING_NS + (now_ns - probe->began_ns) / 100 * READING_PERCENT)
		return;
	if (proc_read(task->pid, NO_PID, "smaps", &smaps) && smaps.size) {
		find_registered(&smaps, view);
		view->was_read = true;
	}
	view->read_ns = clock_ns(CLOCK_MONOTONIC);
	probe->reading_ns += view->read_ns - now_ns;
}

static bool is_registered(const struct process_view *view, uint64_t address)
{
	VECTOR_EACH(range, &view->registered)
		if (range->start <= address && address < range->end)
			return true;
	return false;
}

static uint16_t evidence_of_wait(struct wait_probe *probe, const struct fault *fault)
{
	const uint32_t sees_calls = TRACE_EXACT_MAPPINGS | TRACE_FROM_EXEC;
	const struct task *task = catalog_task(&probe->trace->catalog, fault->task);
	struct process_view *view = view_of(probe, task->pid);
	unsigned evidence = EVIDENCE_USERFAULTFD;

	/* That settles a major fault, and saves reading smaps. */
	if (fault->type == FAULT_MAJOR && !may_be_swap(probe, fault))
		return EVIDENCE_NO_SWAP_IN;
	refresh(probe, task, view);
	if (!is_registered(view, fault->address)) {
		if (view->made_userfaultfd || view->registered.count ||
		    (!view->was_read && (probe->trace->info.flags & sees_calls) != sees_calls))
			return 0;
		evidence = EVIDENCE_NO_USERFAULTFD;
	}
	return (uint16_t)(evidence | (may_be_swap(probe, fault) ? 0 : EVIDENCE_NO_SWAP_IN));
}

static void check_limit(struct wait_probe *probe, const struct fault *fault)
{
	struct trace *trace = probe->trace;
	const struct task *task = catalog_task(&trace->catalog, fault->task);
	uint64_t majors = ++probe->majors, bytes;

	if (majors < FIRST_LIMIT_CHECK ||
	    (majors & (majors - 1) && majors % MAJORS_PER_LIMIT_CHECK))
		return;

	AUTO_FREE char *file =
		memory_limit_reached(task->pid, trace_string(trace, task->cgroup), &bytes);

	if (file) {
		trace->info.memory_limit_file = catalog_add_string(&trace->catalog, file);
		trace->info.memory_limit = bytes;
	}
}

static struct error *examine(struct sink *sink, struct fault *faults, size_t count)
{
	struct wait_probe *probe = CONTAINER_OF(sink, struct wait_probe, stage.sink);
	const struct catalog *catalog = &probe->trace->catalog;

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		bool major = fault->type == FAULT_MAJOR;

		if (!major && (!fault->blocked_ns || fault->blocked_ns == UNMEASURED))
			continue;

		enum region_type type = catalog_mapping(catalog, fault->mapping)->type;

		if (major)
			check_limit(probe, fault);
		if (type != REGION_UNKNOWN && type != REGION_FILE && type != REGION_SPECIAL &&
		    !(fault->evidence & EVIDENCE_PRESENT))
			fault->evidence |= evidence_of_wait(probe, fault);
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

static struct error *observe(void *probe, const struct event *event)
{
	if (event->type == EVENT_USERFAULTFD)
		view_of(probe, event->pid)->made_userfaultfd = true;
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
	return &probe->stage.sink;
}
