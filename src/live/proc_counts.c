#include "live/proc_counts.h"

#include "linux/cgroups.h"
#include "linux/permission.h"
#include "live/session/perf_open.h"
#include "live/session/signals.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>

enum { TICK_MS = 20 };

struct reading {
	uint64_t start_time;
	uint64_t minor;
	uint64_t major;
};

struct proc_counts {
	struct source source;
	struct trace *trace;
	struct counts_sink *counts_sink;
	struct tracee tracee;
	struct map readings; /* Of each process or thread that is watched, by its id. */
	uint64_t newest_start_time; /* Of any process on the machine, at the last scan. */
};

struct permissions {
	uint32_t features;
	int32_t cpu;
	size_t granted;
	size_t refused;
};

static struct error *try_point(void *context, const struct attach_point *point)
{
	struct permissions *permissions = context;
	struct perf_event_attr attr =
		perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, permissions->features);

	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_open(&attr, point->pid, permissions->cpu, point->is_cgroup);

	permissions->granted += fd >= 0;
	permissions->refused += fd < 0 && perf_is_denial(errno);
	return NULL;
}

bool proc_counts_is_needed(const struct target *target)
{
	struct permissions permissions = { .cpu = MAX(sched_getcpu(), 0) };
	struct target idle = *target;
	struct tracee tracee;

	if (target->cpus)
		return false;
	if (perf_is_denial(perf_probe(&permissions.features)))
		return true;
	if (target->kind == TARGET_COMMAND)
		return false;

	struct trace *trace = trace_create(&(struct needs){ 0 });

	/* Whatever else is wrong with the target, the live source will say. */
	idle.command = NULL;
	/* A descendant that refuses is left out, with a warning, as in every other command. */
	idle.descendants = false;
	error_free(tracee_open(&tracee, &idle, trace)
			   ?: tracee_attach(&tracee, try_point, &permissions));
	tracee_close(&tracee);
	trace_destroy(trace);
	return permissions.refused && !(target->kind == TARGET_USER && permissions.granted);
}

struct scan {
	struct proc_counts *source;
	struct map readings;
	struct map members; /* The processes that a cgroup or a family has now. */
	bool is_first;
};

static void note(struct scan *scan, int32_t pid, int32_t id, const struct proc_stat *stat)
{
	static const struct reading none;
	struct proc_counts *source = scan->source;
	const struct reading *before = map_get_pointer(&source->readings, (uint32_t)id);
	struct reading now = { stat->start_time, stat->minor, stat->major };
	struct process_counts process = { pid, stat->comm, "" };

	map_set_pointer(&scan->readings, (uint32_t)id, memory_copy(&now, sizeof(now)));
	/* An older process that has only now come into the target brings faults from outside it. */
	if (!before || before->start_time != now.start_time)
		before =
			scan->is_first || now.start_time < source->newest_start_time ? &now : &none;
	process.counts.by_type[FAULT_MINOR] = now.minor - MIN(now.minor, before->minor);
	process.counts.by_type[FAULT_MAJOR] = now.major - MIN(now.major, before->major);
	totals_add_counts(&source->trace->totals, &process.counts);
	if (!fault_counts_total(&process.counts))
		return;

	AUTO_FREE char *cgroup = cgroup_of_process(pid);

	process.cgroup = cgroup ?: "";
	source->counts_sink->add(source->counts_sink, &process);
}

static bool is_watched(const struct scan *scan, int32_t pid, const struct proc_stat *stat)
{
	const struct proc_counts *source = scan->source;
	const struct tracee *tracee = &source->tracee;
	const struct reading *known = map_get_pointer(&source->readings, (uint32_t)pid);
	uint64_t uid;

	switch (tracee->target->kind) {
	case TARGET_MACHINE:
		return true;
	case TARGET_CGROUP:
		return map_get(&scan->members, (uint32_t)pid);
	case TARGET_USER:
		return proc_status_number(pid, "Uid", &uid) && uid == tracee->uid;
	case TARGET_THREADS:
		return false;
	default:
		break;
	}
	if (map_get(&scan->members, (uint32_t)pid))
		return true;
	if (scan->is_first)
		return id_list_has(&tracee->processes, pid) ||
		       (tracee->target->kind == TARGET_COMMAND && pid == tracee->launch.pid);
	return (known && known->start_time == stat->start_time) ||
	       (tracee_inherits(tracee) && stat->start_time >= source->newest_start_time &&
		map_get(&scan->readings, (uint32_t)stat->parent));
}

/* Numbers wrap round, so a scan in their order may come to a child before its parent. */
static void list_family(struct proc_counts *source, id_list *family)
{
	MAP_EACH(entry, &source->tracee.family.members)
		VECTOR_PUSH(family, (int32_t)entry->key);
	if (tracee_inherits(&source->tracee))
		proc_list_descendants(family, family);
}

static void list_members(struct scan *scan)
{
	const struct tracee *tracee = &scan->source->tracee;
	id_list pids = { 0 };

	if (tracee->target->kind == TARGET_CGROUP)
		cgroup_list_processes(tracee->cgroup_fd, &pids);
	else if (tracee->target->descendants)
		list_family(scan->source, &pids);
	VECTOR_EACH(pid, &pids)
		map_set(&scan->members, (uint32_t)*pid, 1);
	VECTOR_FREE(&pids);
}

static void scan_processes(struct proc_counts *source, bool is_first)
{
	struct scan scan = { .source = source, .is_first = is_first };
	uint64_t newest_start_time = 0;
	struct proc_stat stat;
	id_list pids = { 0 };

	list_members(&scan);
	proc_list_processes(&pids);
	VECTOR_EACH(pid, &pids) {
		if (!proc_stat(*pid, NO_PID, &stat))
			continue;
		newest_start_time = MAX(newest_start_time, stat.start_time);
		if (*pid == getpid() || !is_watched(&scan, *pid, &stat))
			continue;
		note(&scan, *pid, *pid, &stat);
		if (source->tracee.target->descendants && proc_stat_is_running(&stat, true))
			survivors_add(&source->tracee.family, *pid);
	}
	if (source->tracee.target->kind == TARGET_THREADS)
		VECTOR_EACH(task, &source->tracee.count.tasks)
			if (proc_stat(task->pid, task->tid, &stat))
				note(&scan, task->pid, task->tid, &stat);
	map_free_pointers(&source->readings, free);
	source->readings = scan.readings;
	source->newest_start_time = newest_start_time;
	map_free(&scan.members);
	VECTOR_FREE(&pids);
}

static bool is_over(const struct proc_counts *source, uint64_t now_ns)
{
	const struct trace *trace = source->trace;
	uint64_t duration_ns = source->tracee.target->duration_ns;

	return tracee_has_ended(&source->tracee) || signals_want_stop() || trace->stop_requested ||
	       (duration_ns && trace_elapsed_ns(trace, now_ns) >= duration_ns);
}

static struct error *follow(struct proc_counts *source, struct sink *sink)
{
	const struct target *target = source->tracee.target;
	struct trace_info *info = &source->trace->info;
	AUTO_FREE char *hint = permission_hint(target_privileges(target));
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	info->start_ns = now_ns + target->delay_ns;
	info->wall_clock_ns = clock_ns(CLOCK_REALTIME) + target->delay_ns;
	if (target->descendants)
		VECTOR_EACH(pid, &source->tracee.processes)
			survivors_add(&source->tracee.family, *pid);
	if (!target->delay_ns)
		scan_processes(source, true);
	remark(&source->trace->remarks, REMARK_PROGRESS,
	       "tracing %s is refused to this user, so the counts come from /proc\n%s "
	       "for stall times, and for processes that live less than an interval",
	       trace_string(source->trace, info->command), hint);
	if (source->tracee.launch.pid)
		TRY(launch_release(&source->tracee.launch));
	for (bool has_begun = !target->delay_ns; !is_over(source, now_ns);
	     poll(NULL, 0, TICK_MS), now_ns = clock_ns(CLOCK_MONOTONIC)) {
		tracee_advance(&source->tracee, now_ns);
		if (now_ns < info->start_ns)
			continue;
		if (now_ns >= source->counts_sink->due_ns)
			scan_processes(source, !has_begun);
		has_begun = true;
		TRY(sink_tick(sink, now_ns));
	}
	scan_processes(source, false);
	info->end_ns = now_ns;
	return NULL;
}

static struct error *run(struct source *base, struct sink *sink)
{
	struct proc_counts *source = CONTAINER_OF(base, struct proc_counts, source);

	signals_watch(source->tracee.launch.pid, -1);

	struct error *error = follow(source, sink);

	tracee_note_end(&source->tracee, source->trace);
	tracee_finish(&source->tracee, source->trace, error);
	return error;
}

static void destroy(struct source *base)
{
	struct proc_counts *source = CONTAINER_OF(base, struct proc_counts, source);

	map_free_pointers(&source->readings, free);
	tracee_close(&source->tracee);
	free(source);
}

struct error *proc_counts_open(const struct target *target, struct counts_sink *counts_sink,
			       struct trace *trace, struct source **opened)
{
	struct proc_counts *source = NEW(struct proc_counts);

	*source = (struct proc_counts){ { run, destroy }, trace, counts_sink };
	*opened = &source->source;
	trace_set_engine(trace, ENGINE_PROC);
	return tracee_open(&source->tracee, target, trace);
}
