#include "live/bpf/probes.h"

#include "base/hash.h"
#include "base/kernel_release.h"
#include "trace/architecture.h"

#include <errno.h>
#include <sys/ioctl.h>

/* Whether a thread outside pgflt's pid namespace lives can't be asked. */
#define UNNUMBERED_PATIENCE_NS (60 * NS_PER_S)

_Static_assert(sizeof(struct fault_record) == CELL_BYTES, "a cell's size");
_Static_assert(sizeof(struct user_sample) % CELL_BYTES == 0, "a sample's padding");
_Static_assert((int)RECORD_MINOR == FAULT_MINOR && (int)RECORD_MAJOR == FAULT_MAJOR &&
		       (int)RECORD_UNFINISHED == FAULT_UNFINISHED,
	       "record types");

static struct event_spec spec_for(const struct bpf_probes *probes, size_t program)
{
	static const uint64_t configs[PROGRAMS] = { PERF_COUNT_SW_PAGE_FAULTS_MIN,
						    PERF_COUNT_SW_PAGE_FAULTS_MAJ,
						    PERF_COUNT_SW_PAGE_FAULTS };
	struct event_spec spec = {
		.attr = perf_attr(PERF_TYPE_SOFTWARE, configs[program], probes->events->features),
		.ring = RING_FAULTS,
		.bpf_program = probes->loaded.programs[program],
	};

	/* The kernel gathers whatever is asked for before it runs the program. */
	spec.attr.sample_type = 0;
	spec.attr.sample_period = program == PROGRAM_ENTRY ? probes->request.settings.stride : 1;
	spec.attr.read_format = 0;
	return spec;
}

struct error *bpf_probes_attach_to_self(const struct bpf_probes *probes, int program, int *event)
{
	struct event_spec spec = spec_for(probes, PROGRAM_MINOR);

	*event = perf_open(&spec.attr, 0, -1, false);
	if (*event < 0 || ioctl(*event, PERF_EVENT_IOC_SET_BPF, program) != 0)
		return error_errno(errno, "cannot attach a BPF program to a perf event");
	return NULL;
}

/*
 * An entry that the event itself passes over costs far less than one that runs a program. Few loops
 * keep in step with this prime, and few of a thread's last faults fall short of it.
 */
static uint32_t stride_for(uint32_t period)
{
	enum { STRIDE = 13 };

	return period >= STRIDE ? STRIDE : 1;
}

static uint32_t cpu_limit(const id_list *cpus)
{
	int32_t highest = 0;

	VECTOR_EACH(cpu, cpus)
		highest = MAX(highest, *cpu);
	return (uint32_t)highest + 1;
}

struct error *bpf_probes_open(struct bpf_probes *probes, struct session *session,
			      const struct capture_options *options)
{
	struct program_settings *settings = &probes->request.settings;
	const struct trace *trace = session_events(session)->trace;

	probes->events = session_events(session);
	probes->request.cpus = cpu_limit(&probes->events->cpus);
	probes->request.trace = trace;
	settings->own_pid = (uint32_t)getpid();
	settings->period = options->period;
	settings->paired = !options->light && !trace_entries_are_late(trace);
	settings->stride = settings->paired ? stride_for(options->period) : 1;
	/* A program can't read a task's registers before that. */
	settings->with_causes = settings->paired && trace->info.flags & TRACE_CAUSES &&
				!kernel_is_before(trace_string(trace, trace->info.kernel), 5, 15);
	TRY(proc_pid_namespace(&settings->pid_namespace));
	return bpf_loader_load(&probes->request, &probes->loaded);
}

struct error *bpf_probes_add_events(struct bpf_probes *probes)
{
	AUTO_CLOSE int trial = -1;

	/* Better to fail now, when another engine can still be chosen, than at the attach. */
	TRY(bpf_probes_attach_to_self(probes, probes->loaded.programs[PROGRAM_MINOR], &trial));
	/* Completions first, so that no entry is seen whose completion could not be. */
	for (size_t i = 0; i < (probes->request.settings.paired ? PROGRAMS : PROGRAM_ENTRY); i++) {
		struct event_spec spec = spec_for(probes, i);

		spec.context = probes;
		event_set_add(probes->events, &spec);
	}
	return NULL;
}

void bpf_probes_close(struct bpf_probes *probes)
{
	bpf_loader_unload(&probes->loaded);
}

uint64_t bpf_probes_events(const struct bpf_probes *probes, bool entries)
{
	uint64_t sum = 0, count;

	VECTOR_EACH(event, &probes->events->events)
		if (event->spec->context == probes &&
		    (event->spec->attr.config == PERF_COUNT_SW_PAGE_FAULTS) == entries &&
		    read(event->fd, &count, sizeof(count)) == sizeof(count))
			sum += count;
	return sum;
}

static uint64_t count_unseen(const struct bpf_probes *probes)
{
	uint64_t happened = bpf_probes_events(probes, false), seen = 0;

	VECTOR_EACH(cpu, &probes->events->cpus)
		seen += __atomic_load_n(&bpf_probes_share(probes, *cpu)->completions,
					__ATOMIC_RELAXED);
	return happened - MIN(happened, seen);
}

void bpf_probes_activate(struct bpf_probes *probes, bool on)
{
	/* An event counts from its opening, a moment before it has a program. */
	if (on)
		probes->unseen_before = probes->unseen_counted = count_unseen(probes);
	VECTOR_EACH(cpu, &probes->events->cpus) {
		struct cpu_share *share = bpf_probes_share(probes, *cpu);

		/* The first sample's place is left to chance too. */
		share->due = (int64_t)(hash_word(clock_ns(CLOCK_MONOTONIC)) %
				       probes->request.settings.period);
		share->may_echo = tracee_may_echo(probes->events->tracee);
		__atomic_store_n(&share->active, on, __ATOMIC_SEQ_CST);
	}
}

uint64_t bpf_probes_unseen(struct bpf_probes *probes, bool at_rest)
{
	uint64_t now = count_unseen(probes);
	/* The counter runs just ahead of the program, so a shortfall must show in two readings. */
	uint64_t sure = at_rest ? now : MIN(now, probes->unseen_before);
	uint64_t fresh = sure - MIN(sure, probes->unseen_counted);

	probes->unseen_before = now;
	probes->unseen_counted += fresh;
	return fresh;
}

struct fault_counts bpf_probes_unlisted(const struct bpf_probes *probes)
{
	struct fault_counts sum = { 0 };

	VECTOR_EACH(cpu, &probes->events->cpus)
		fault_counts_add(&sum, &bpf_probes_share(probes, *cpu)->unlisted);
	return sum;
}

/* A program may be reusing the slot, so the copy holds only if its time is the same afterwards. */
static bool copy_slot(struct open_bucket *bucket, size_t slot, uint64_t until_ns,
		      struct fault_record *copy)
{
	if (!__atomic_load_n(&bucket->owners[slot], __ATOMIC_RELAXED))
		return false;

	uint64_t begin_ns = __atomic_load_n(&bucket->slots[slot].begin_ns, __ATOMIC_ACQUIRE);

	if (!begin_ns || begin_ns > until_ns)
		return false;
	*copy = bucket->slots[slot];
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&bucket->slots[slot].begin_ns, __ATOMIC_ACQUIRE) == begin_ns;
}

static bool is_empty(const struct open_bucket *bucket)
{
	uint32_t owners = 0;

	for (size_t slot = 0; slot < BUCKET_SLOTS; slot++)
		owners |= bucket->owners[slot];
	return !owners;
}

void bpf_probes_each_open(const struct bpf_probes *probes, uint64_t until_ns,
			  open_fault_visitor *visit, void *context)
{
	struct open_bucket *buckets = probes->loaded.open_faults.start;
	struct fault_record fault;

	for (struct open_bucket *bucket = buckets; bucket < buckets + OPEN_BUCKETS; bucket++)
		for (size_t slot = is_empty(bucket) ? BUCKET_SLOTS : 0; slot < BUCKET_SLOTS; slot++)
			if (copy_slot(bucket, slot, until_ns, &fault))
				visit(context, &fault);
}

static bool has_died(const struct fault_record *fault)
{
	struct proc_stat stat;

	if (!fault->tid)
		return clock_ns(CLOCK_MONOTONIC) - fault->begin_ns > UNNUMBERED_PATIENCE_NS;
	if (proc_stat((int32_t)fault->pid, (int32_t)fault->tid, &stat))
		return !proc_stat_is_running(&stat, false);
	return !proc_exists((int32_t)fault->tid);
}

void bpf_probes_reap(const struct bpf_probes *probes, uint64_t until_ns, open_fault_visitor *visit,
		     void *context)
{
	struct open_bucket *buckets = probes->loaded.open_faults.start;
	struct fault_record fault;

	for (struct open_bucket *bucket = buckets; bucket < buckets + OPEN_BUCKETS; bucket++) {
		for (size_t slot = 0; slot < BUCKET_SLOTS; slot++) {
			/* The fault may have completed before its thread ended. */
			if (!copy_slot(bucket, slot, until_ns, &fault) || !has_died(&fault) ||
			    !__sync_bool_compare_and_swap(&bucket->slots[slot].begin_ns,
							  fault.begin_ns, 0))
				continue;
			__atomic_store_n(&bucket->owners[slot], 0, __ATOMIC_RELEASE);
			if (visit && fault.tid)
				visit(context, &fault);
		}
	}
}
