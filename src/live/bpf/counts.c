/* Faults that were added up in the kernel. */
#include "linux/cgroup_names.h"
#include "live/bpf/cause_counts.h"
#include "live/bpf/delays.h"
#include "live/bpf/engine.h"
#include "live/bpf/survey.h"

/* Soon enough to find a short-lived cgroup's name, and to leave the tables room. */
#define READ_INTERVAL_NS NS_PER_S
/* By process, a fork takes a key for each name that it has and each CPU that it faults on. */
#define PROCESS_READ_INTERVAL_NS (250 * NS_PER_MS)

enum { BASE_KEYS = 4096, KEYS_PER_CPU = 128 };
/* A CPU can fork about 1,000 times in that interval. The limit keeps both tables to 15 MB. */
enum { PROCESS_KEYS_PER_CPU = 2048, MAX_PROCESS_KEYS = 32768 };

struct bpf_counter {
	struct collector collector;
	struct bpf_probes probes;
	struct counts_sink *sink;
	struct cgroup_names cgroups;
	struct cause_counts causes;
	uint64_t released_ns; /* Every record up to this time has been taken. */
	struct fault_counts overflowed; /* Handed over so far. */
	uint64_t next_read_ns;
	uint8_t turn;
	bool is_active;
};

static struct bpf_counter *counter_of(struct collector *collector)
{
	return CONTAINER_OF(collector, struct bpf_counter, collector);
}

static uint64_t read_interval_ns(const struct bpf_counter *counter)
{
	return counter->sink->by_process ? PROCESS_READ_INTERVAL_NS : READ_INTERVAL_NS;
}

static uint32_t table_size(const struct counts_sink *sink, uint32_t cpus)
{
	uint32_t for_forks = sink->by_process ? PROCESS_KEYS_PER_CPU * cpus : 0;

	return MAX(BASE_KEYS + KEYS_PER_CPU * cpus, MIN(BASE_KEYS + for_forks, MAX_PROCESS_KEYS));
}

static void hand_over(struct bpf_counter *counter, const struct process_counts *process)
{
	struct totals *totals = &counter->probes.events->trace->totals;

	totals_add_counts(totals, &process->counts);
	if (counter->probes.request.settings.period > 1) {
		totals->counted_minor = totals->by_type[FAULT_MINOR];
		totals->counted_major = totals->by_type[FAULT_MAJOR];
	}
	counter->sink->add(counter->sink, process);
}

/* `process` has all but its names. */
static void take_named(struct bpf_counter *counter, const uint64_t *name, uint64_t cgroup_id,
		       struct process_counts process)
{
	char command[COMMAND_SIZE] = "";

	memcpy(command, name, sizeof(command) - 1);
	process.command = command;
	process.cgroup = cgroup_names_get(&counter->cgroups, cgroup_id, process.pid);
	process.pid = process.pid ?: NO_PID;
	hand_over(counter, &process);
}

static void take_counts(void *context, const struct counts_key *key,
			const struct counts_value *value)
{
	take_named(context, key->command, key->cgroup_id,
		   (struct process_counts){ (int32_t)value->pid, .counts = value->counts });
}

static void take_slow(void *context, const struct fault_record *fault, enum cause cause,
		      uint64_t stall_ns, bool is_timed)
{
	struct bpf_counter *counter = context;
	uint32_t weight = counter->probes.request.settings.period;
	struct process_counts process = { (int32_t)fault->pid, .cause = cause,
					  .cause_ns = cause ? stall_ns * weight : 0 };

	if (!is_timed)
		fault_counts_time(&process.counts, stall_ns, weight);
	take_named(counter, fault->command, fault->cgroup_id, process);
}

static void take_open(struct bpf_counter *counter, const struct fault_record *fault,
		      enum fault_type type)
{
	uint32_t weight = counter->probes.request.settings.period;

	take_named(counter, fault->command, fault->cgroup_id,
		   (struct process_counts){ (int32_t)fault->pid,
					    .counts = fault_counts_of(type, UNMEASURED, weight) });
}

static void take_unfinished(void *counter, const struct fault_record *fault)
{
	take_open(counter, fault, FAULT_UNFINISHED);
}

static void take_unknown(void *counter, const struct fault_record *fault)
{
	take_open(counter, fault, FAULT_UNKNOWN);
}

static void take_overflow(struct bpf_counter *counter)
{
	struct fault_counts all = bpf_probes_unlisted(&counter->probes);
	struct process_counts process = { NO_PID, "", "", true, all };

	fault_counts_subtract(&process.counts, &counter->overflowed);
	if (!fault_counts_total(&process.counts))
		return;
	counter->overflowed = all;
	hand_over(counter, &process);
}

static struct error *read_maps(struct bpf_counter *counter, uint64_t now_ns)
{
	struct bpf_probes *probes = &counter->probes;
	const uint8_t turn = counter->turn;

	counter->turn = !turn;
	VECTOR_EACH(cpu, &probes->events->cpus)
		__atomic_store_n(&bpf_probes_share(probes, *cpu)->turn, !turn, __ATOMIC_SEQ_CST);
	/* This waits for running BPF programs, so none is left writing to the old table. */
	TRY(bpf_loader_take_counts(&probes->loaded, take_counts, counter));
	VECTOR_EACH(cpu, &probes->events->cpus) {
		struct running_counts *running = &bpf_probes_share(probes, *cpu)->running[turn];

		if (fault_counts_total(&running->value.counts))
			take_counts(counter, &running->key, &running->value);
		running->value = (struct counts_value){ 0 };
	}
	take_overflow(counter);
	bpf_probes_reap(probes, now_ns, take_unfinished, counter);
	probes->events->trace->totals.lost += bpf_probes_unseen(probes, !counter->is_active);
	return NULL;
}

static struct error *collect(struct collector *collector, struct merger *merger,
			     uint64_t *watermark_ns)
{
	struct bpf_counter *counter = counter_of(collector);

	cause_counts_settle(&counter->causes, counter->released_ns);
	counter->released_ns = *watermark_ns;
	if (!counter->is_active ||
	    *watermark_ns < MIN(counter->next_read_ns, counter->sink->due_ns))
		return NULL;
	counter->next_read_ns = *watermark_ns + read_interval_ns(counter);
	return read_maps(counter, *watermark_ns);
}

static void activate(struct collector *collector, bool on)
{
	struct bpf_counter *counter = counter_of(collector);

	counter->is_active = on;
	counter->next_read_ns = clock_ns(CLOCK_MONOTONIC) + read_interval_ns(counter);
	bpf_probes_activate(&counter->probes, on);
}

static struct error *finish(struct collector *collector)
{
	struct bpf_counter *counter = counter_of(collector);

	cause_counts_settle(&counter->causes, UINT64_MAX);
	TRY(read_maps(counter, UINT64_MAX));
	bpf_probes_each_open(&counter->probes, UINT64_MAX, take_unknown, counter);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct bpf_counter *counter = counter_of(collector);

	bpf_probes_close(&counter->probes);
	cause_counts_free(&counter->causes);
	cgroup_names_free(&counter->cgroups);
	free(counter);
}

struct error *bpf_counts_add(struct session *session, const struct capture_options *options)
{
	struct bpf_counter *counter = NEW(struct bpf_counter);

	counter->collector = (struct collector){
		.collect = collect, .activate = activate, .finish = finish, .destroy = destroy
	};
	counter->sink = options->counts_sink;
	counter->probes.request = (struct bpf_request){
		.purpose = BPF_FOR_COUNTS,
		.settings = { .by_process = options->counts_sink->by_process,
			      .page_shift = (uint8_t)__builtin_ctzll(
				      trace_page_size(session_events(session)->trace)) },
		.table_size =
			table_size(counter->sink, (uint32_t)session_events(session)->cpus.count),
	};

	struct error *error = bpf_probes_open(&counter->probes, session, options)
				      ?: bpf_delays_attach(&counter->probes) ?: bpf_probes_add_events(&counter->probes);

	if (error) {
		destroy(&counter->collector);
		return error;
	}
	session_add_collector(session, &counter->collector);
	if (!counter->probes.request.settings.with_causes)
		return NULL;
	/* Without it, huge pages' faults have the cause "unknown". */
	error_free(bpf_survey_page_tables(&counter->probes));
	counter->causes = (struct cause_counts){ .take = take_slow, .context = counter };
	cause_counts_add(&counter->causes, &counter->probes, session);
	return NULL;
}
