#include "live/session/event_set.h"

#include "base/file.h"
#include "base/thread.h"
#include "linux/cpus.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

struct error *event_set_init(struct event_set *set, struct tracee *tracee, struct trace *trace)
{
	const struct target *target = tracee->target;

	*set = (struct event_set){ .trace = trace,
				   .tracee = tracee,
				   .enabled = !target->delay_ns,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	TRY(cpus_online(&set->cpus));
	return target->cpus ? cpus_chosen(target->cpus, &set->traced_cpus)
			    : cpus_online(&set->traced_cpus);
}

struct probe {
	uint32_t features;
	int errnum;
};

static void *run_probe(void *context)
{
	struct probe *probe = context;

	probe->errnum = perf_probe(&probe->features);
	return NULL;
}

struct error *event_set_probe(struct event_set *set, void (*meanwhile)(void *context),
			      void *context)
{
	struct probe probe;
	pthread_t thread;
	bool is_apart = meanwhile && thread_start(&thread, run_probe, &probe) == 0;

	if (meanwhile)
		meanwhile(context);
	if (is_apart)
		pthread_join(thread, NULL);
	else
		run_probe(&probe);
	set->features = probe.features;
	if (!trace_needs(set->trace, NEED_CGROUP))
		set->features &= ~(uint32_t)PERF_HAS_CGROUP;
	return probe.errnum ? perf_refusal(probe.errnum, NULL, set->trace) : NULL;
}

void event_set_free(struct event_set *set)
{
	VECTOR_EACH(event, &set->events)
		close(event->fd);
	VECTOR_EACH(spec, &set->specs)
		free(*spec);
	VECTOR_FREE(&set->events);
	VECTOR_FREE(&set->specs);
	VECTOR_FREE(&set->cpus);
	VECTOR_FREE(&set->traced_cpus);
	map_free(&set->by_id);
}

bool descriptors_are_spare(size_t descriptors)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	return descriptors <= files.rlim_cur / 2;
}

bool event_set_can_spare(struct event_set *set, size_t descriptors)
{
	if (descriptors_are_spare(descriptors))
		return true;
	remark(&set->trace->remarks, REMARK_NOTE,
	       "there are too few file descriptors to find every cause, or the calls that fault "
	       "with no event\n"
	       "raise the hard limit (ulimit -Hn, as root), or trace a cgroup with -G");
	return false;
}

struct event_spec bpf_output_spec(const struct event_set *set, int map, sample_handler *on_sample,
				  void *context)
{
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT,
						     set->features),
				   .ring = RING_CAUSES,
				   .bpf_output_map = map,
				   .on_sample = on_sample,
				   .context = context };

	spec.attr.sample_type |= PERF_SAMPLE_RAW;
	return spec;
}

struct event_spec *event_set_add(struct event_set *set, const struct event_spec *spec)
{
	struct event_spec *copy = memory_copy(spec, sizeof(*spec));

	copy->layout = perf_layout_of(&spec->attr);
	VECTOR_PUSH(&set->specs, copy);
	return copy;
}

static bool store_output(int map, uint32_t cpu, int event)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = (uint32_t)map;
	attr.key = (uintptr_t)&cpu;
	attr.value = (uintptr_t)&event;
	return syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &attr, sizeof(attr)) == 0;
}

static struct error *open_event(struct event_set *set, struct event_spec *spec,
				const struct attach_point *point, size_t cpu_index)
{
	struct perf_event_attr attr = spec->attr;
	bool on = spec->ring == RING_MAPPINGS || (set->enabled && !spec->resting);
	bool waits_for_exec = set->tracee->target->kind == TARGET_COMMAND && !spec->bpf_output_map;
	uint64_t id;

	attr.inherit = point->pid >= 0 && !point->is_cgroup &&
		       (spec->ring == RING_MAPPINGS || tracee_inherits(set->tracee));
	attr.disabled = waits_for_exec || !on;
	attr.enable_on_exec = waits_for_exec && on;

	AUTO_CLOSE int fd =
		perf_open(&attr, point->pid, set->cpus.items[cpu_index], point->is_cgroup);

	if (fd < 0)
		return perf_refusal(errno, point, set->trace);
	if (spec->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) != 0)
		return error_errno(errno, "the kernel refuses the tracepoint filter '%s'",
				   spec->filter);
	if (spec->bpf_program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, spec->bpf_program) != 0)
		return error_errno(errno, "cannot attach a BPF program to a perf event");
	/* A thread may inherit an event before its BPF program, and must not sample then. */
	if (file_ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
	    (!spec->bpf_program && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
					 rings_fd(set->rings, cpu_index, spec->ring)) != 0))
		return error_errno(errno, "cannot connect a perf event to its ring");
	if (spec->bpf_output_map &&
	    !store_output(spec->bpf_output_map, (uint32_t)set->cpus.items[cpu_index], fd))
		return error_errno(errno, "cannot give a perf event to the BPF programs");
	map_set_pointer(&set->by_id, id, spec);
	VECTOR_PUSH(&set->events, (struct open_event){ take_fd(&fd), (uint32_t)cpu_index, spec });
	return NULL;
}

static void close_spare_events(struct event_set *set)
{
	size_t kept = 0;

	pthread_mutex_lock(&set->lock);
	VECTOR_EACH(event, &set->events) {
		if (event->spec->give_up)
			close(event->fd);
		else
			set->events.items[kept++] = *event;
	}
	set->events.count = kept;
	pthread_mutex_unlock(&set->lock);
	set->is_short = true;
	VECTOR_EACH(spec, &set->specs)
		if ((*spec)->give_up)
			(*spec)->give_up(set->trace);
}

static bool has_spare_events(const struct event_set *set)
{
	VECTOR_EACH(spec, &set->specs)
		if ((*spec)->give_up)
			return !set->is_short;
	return false;
}

static struct error *attach(void *context, const struct attach_point *point)
{
	struct event_set *set = context;

	if (has_spare_events(set) &&
	    !event_set_can_spare(set, set->events.count + set->specs.count * set->cpus.count))
		close_spare_events(set);
	VECTOR_EACH(spec, &set->specs) {
		for (size_t i = 0; i < set->cpus.count; i++) {
			bool traced = !point->is_bystander &&
				      id_list_has(&set->traced_cpus, set->cpus.items[i]);

			if ((*spec)->bpf_output_map || ((*spec)->give_up && set->is_short) ||
			    (!traced && (*spec)->ring != RING_MAPPINGS))
				continue;
			pthread_mutex_lock(&set->lock);

			struct error *error = open_event(set, *spec, point, i);

			pthread_mutex_unlock(&set->lock);
			TRY(error);
		}
	}
	return NULL;
}

/* These belong to a CPU, but count nothing by themselves. */
static struct error *open_outputs(struct event_set *set)
{
	struct error *error = NULL;

	pthread_mutex_lock(&set->lock);
	VECTOR_EACH(spec, &set->specs)
		for (size_t i = 0; (*spec)->bpf_output_map && i < set->cpus.count && !error; i++)
			error = open_event(set, *spec, &(struct attach_point){ .pid = -1 }, i);
	pthread_mutex_unlock(&set->lock);
	set->has_outputs = true;
	return error;
}

struct error *event_set_attach(struct event_set *set)
{
	if (!set->has_outputs)
		TRY(open_outputs(set));
	return tracee_attach(set->tracee, attach, set);
}

void event_set_enable(struct event_set *set, bool on)
{
	pthread_mutex_lock(&set->lock);
	set->enabled = on;
	/* Off in reverse, so that an event is on for all the time of those that were added later.
	 */
	for (size_t i = 0, count = set->events.count; i < count; i++) {
		const struct open_event *event = &set->events.items[on ? i : count - 1 - i];

		if (event->spec->ring != RING_MAPPINGS && !event->spec->resting)
			ioctl(event->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
	pthread_mutex_unlock(&set->lock);
}

void event_set_rest(struct event_set *set, struct event_spec *spec, bool resting)
{
	pthread_mutex_lock(&set->lock);
	VECTOR_EACH(event, &set->events)
		if (event->spec == spec && spec->resting != resting && set->enabled)
			ioctl(event->fd, resting ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
			      0);
	spec->resting = resting;
	pthread_mutex_unlock(&set->lock);
}

struct reading {
	uint64_t count;
	uint64_t lost;
};

static struct reading read_completions(const struct open_event *event)
{
	struct reading reading = { 0 };

	if (!event->spec->is_completion || read(event->fd, &reading, sizeof(reading)) <= 0)
		return (struct reading){ 0 };
	return reading;
}

uint64_t event_set_lost(struct event_set *set, size_t cpu_index)
{
	uint64_t lost = 0;

	if (!(set->features & PERF_HAS_LOST_COUNT))
		return UNMEASURED;
	pthread_mutex_lock(&set->lock);
	VECTOR_EACH(event, &set->events)
		if (event->cpu_index == cpu_index)
			lost += read_completions(event).lost * event->spec->attr.sample_period;
	pthread_mutex_unlock(&set->lock);
	return lost;
}

uint64_t event_set_completed(struct event_set *set)
{
	uint64_t count = 0;

	VECTOR_EACH(event, &set->events)
		count += read_completions(event).count;
	return count;
}
