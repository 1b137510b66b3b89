#include "assemble/assembler.h"
#include "linux/procfs.h"
#include "live/proc_probe.h"
#include "live/sources.h"

#include <stdio.h>

/* A fault that ends in a signal has no completion, so ask /proc about one this old. */
#define OVERDUE_NS (40 * NS_PER_MS)

/* A start seldom maps more files than this. */
enum { FILES_OF_A_START = 1024 };
enum { LOOK_UPS_PER_PASS = 32 };

struct fault_source {
	struct source source;
	struct session *session;
	struct proc_probe probe;
	struct holder holder;
	struct assembler *assembler;
	struct merger *merger;
	uint64_t next_overdue_check_ns;
	unsigned look_ups;
};

struct sighting {
	struct run run;
	struct assembler *assembler;
	struct event event;
	char function[64];
};

static struct error *deliver(struct run *run)
{
	struct sighting *sighting = CONTAINER_OF(run, struct sighting, run);

	run->exhausted = true;
	return assembler_push(sighting->assembler, &sighting->event);
}

static void free_sighting(struct run *run)
{
	free(CONTAINER_OF(run, struct sighting, run));
}

/*
 * In /proc/TID/syscall, a thread asleep in a fault shows -1, and one in a syscall its number.
 * 32-bit ARM shows the last call's number in a fault too, so the instruction at the line's end must
 * differ.
 */
static bool sleeps_in_syscall(const struct task *task, const struct fault *fault)
{
	AUTO_BUFFER text = { 0 };

	return proc_read(task->pid, task->tid, "syscall", &text) && text.size &&
	       text.bytes[0] >= '0' && text.bytes[0] <= '9' &&
	       strtoull(strrchr(buffer_string(&text), ' ') ?: "", NULL, 16) != fault->ip;
}

/* It goes through the merger, because the completion may be in a ring already. */
static struct sighting *add_sighting(const struct fault_source *faults, const struct task *task,
				     enum event_type type)
{
	struct sighting *sighting = NEW(struct sighting);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	sighting->run =
		(struct run){ .time_ns = now_ns, .deliver = deliver, .destroy = free_sighting };
	sighting->assembler = faults->assembler;
	sighting->event = (struct event){ type, task->pid, task->tid, .time_ns = now_ns };
	merger_add(faults->merger, &sighting->run);
	return sighting;
}

static void look_up_overdue(void *faults, const struct task *task, const struct fault *fault)
{
	if (fault->mode == MODE_USER && sleeps_in_syscall(task, fault))
		add_sighting(faults, task, EVENT_FAULT_LEFT)->event.fault_began_ns = fault->time_ns;
}

/* Anyone may ask which function a thread of theirs sleeps in. */
static void look_up_sleep(void *context, const struct task *task, const struct fault *fault)
{
	struct fault_source *faults = context;
	uint64_t since_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO_BUFFER text = { 0 };

	if (faults->look_ups++ >= LOOK_UPS_PER_PASS ||
	    !proc_read(task->pid, task->tid, "wchan", &text))
		return;

	struct sighting *sighting = add_sighting(faults, task, EVENT_WAIT_SEEN);

	snprintf(sighting->function, sizeof(sighting->function), "%s", buffer_string(&text));
	sighting->event.delay =
		(struct delay_event){ .function = sighting->function, .since_ns = since_ns };
}

static struct error *observe(void *assembler, const struct event *event)
{
	return assembler_push(assembler, event);
}

static struct error *adopt(void *context, const id_list *processes)
{
	VECTOR_EACH(pid, processes)
		TRY(assembler_adopt(((struct fault_source *)context)->assembler, *pid));
	return NULL;
}

static void set_window(void *context, uint64_t from_ns, uint64_t until_ns)
{
	assembler_set_window(((struct fault_source *)context)->assembler, from_ns, until_ns);
}

static struct error *advance(void *context, struct merger *merger, uint64_t watermark_ns)
{
	struct fault_source *faults = context;

	faults->merger = merger;
	faults->look_ups = 0;
	if (merger && (faults->probe.trace->info.flags & (TRACE_CAUSES | TRACE_KERNEL_CAUSES)) ==
			      TRACE_CAUSES)
		assembler_each_open(faults->assembler, watermark_ns, true, look_up_sleep, faults);
	if (merger && watermark_ns >= faults->next_overdue_check_ns) {
		assembler_each_open(faults->assembler, watermark_ns - MIN(watermark_ns, OVERDUE_NS),
				    false, look_up_overdue, faults);
		faults->next_overdue_check_ns = watermark_ns + OVERDUE_NS;
	}
	return assembler_advance(faults->assembler, watermark_ns);
}

void fault_source_each_stuck(struct source *source, uint64_t now_ns, task_fault_visitor *visit,
			     void *context)
{
	/* By then /proc has been asked, and those that ended in a signal are closed. */
	const uint64_t age_ns = 3 * OVERDUE_NS;

	assembler_each_open(CONTAINER_OF(source, struct fault_source, source)->assembler,
			    now_ns - MIN(now_ns, age_ns), true, visit, context);
}

static struct error *finish(void *context)
{
	return assembler_finish(((struct fault_source *)context)->assembler);
}

static struct session_hooks assemble_for(struct fault_source *faults, struct sink *sink)
{
	struct trace *trace = faults->probe.trace;
	struct assembler_options options = { .probe = &faults->probe.probe,
					     .sees_sleep = trace->info.flags & TRACE_DURATIONS };

	faults->assembler = assembler_create(trace, sink, &options);
	session_add_observer(faults->session, observe, faults->assembler);
	return (struct session_hooks){ adopt, set_window, advance, finish, faults };
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);
	struct session_hooks hooks = assemble_for(faults, sink);

	return session_run(faults->session, &hooks, sink);
}

struct error *fault_source_start(struct source *source, struct sink *sink)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);
	struct session_hooks hooks = assemble_for(faults, sink);

	return session_start(faults->session, &hooks, sink);
}

/* cold_start.c describes a launched command's files when it ends, for a later reading. */
static void keep_files(struct holder *holder, struct trace *trace)
{
	const struct catalog *catalog = &trace->catalog;
	uint32_t end = trace->info.flags & (TRACE_COLD | TRACE_EVERY_PAGE) ? UINT32_MAX
		       : trace_needs(trace, NEED_MAPPINGS)		   ? FILES_OF_A_START
									   : 0;

	for (object_id id = 1; id < MIN(catalog->objects.count, end); id++)
		if (catalog_object(catalog, id)->type == OBJECT_FILE)
			trace_keep(trace, ID_OBJECT, id);
}

static void destroy(struct source *source)
{
	struct fault_source *faults = CONTAINER_OF(source, struct fault_source, source);

	assembler_destroy(faults->assembler);
	holder_remove(&faults->holder);
	proc_probe_free(&faults->probe);
	free(faults);
}

struct source *fault_source_create(struct session *session)
{
	struct fault_source *faults = NEW(struct fault_source);

	faults->source = (struct source){ run, destroy };
	faults->session = session;
	proc_probe_init(&faults->probe, session_events(session)->trace);
	faults->holder.keep = keep_files;
	if (session_events(session)->tracee->target->kind == TARGET_COMMAND)
		trace_add_holder(faults->probe.trace, &faults->holder);
	return &faults->source;
}
