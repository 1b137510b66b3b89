/* Faults that were added up in the kernel. */
#include "linux/cgroup_names.h"
#include "live/bpf/probes.h"
#include "live/engines.h"

/* Soon enough to find a short-lived cgroup's name, and to leave the tables room. */
#define HARVEST_INTERVAL_NS NS_PER_S

enum { BASE_TALLIES = 4096, TALLIES_PER_CPU = 128 };

struct bpf_tallies {
	struct collector collector;
	struct bpf_probes probes;
	struct tally_sink *sink;
	struct cgroup_names cgroups;
	struct tally_counts overflowed; /* Handed over so far. */
	uint64_t next_harvest_ns;
	uint8_t turn;
	bool is_active;
};

static struct bpf_tallies *tallies_of(struct collector *collector)
{
	return CONTAINER_OF(collector, struct bpf_tallies, collector);
}

static void hand_over(struct bpf_tallies *tallies, const struct tally *tally)
{
	totals_add_tally(&tallies->probes.events->trace->totals, &tally->counts);
	tallies->sink->add(tallies->sink, tally);
}

static void take_tally(void *context, const struct tally_key *key, const struct tally_value *value)
{
	struct bpf_tallies *tallies = context;
	char command[COMMAND_SIZE] = "";

	memcpy(command, key->command, sizeof(command) - 1);
	hand_over(tallies,
		  &(struct tally){ .pid = (int32_t)value->pid ?: NO_PID,
				   .command = command,
				   .cgroup = cgroup_names_get(&tallies->cgroups, key->cgroup_id,
							      (int32_t)value->pid),
				   .counts = value->counts });
}

static void take_open(struct bpf_tallies *tallies, const struct fault_record *fault,
		      enum fault_type type)
{
	struct tally_key key = { fault->cgroup_id, { fault->command[0], fault->command[1] } };
	uint32_t weight = tallies->probes.request.settings.period;

	take_tally(tallies, &key,
		   &(struct tally_value){ tally_counts_of(type, UNMEASURED, weight), fault->pid });
}

static void take_unfinished(void *tallies, const struct fault_record *fault)
{
	take_open(tallies, fault, FAULT_UNFINISHED);
}

static void take_unknown(void *tallies, const struct fault_record *fault)
{
	take_open(tallies, fault, FAULT_UNKNOWN);
}

static void take_overflow(struct bpf_tallies *tallies)
{
	struct tally_counts all = bpf_probes_unlisted(&tallies->probes);
	struct tally tally = { NO_PID, "", "", true, all };

	tally_counts_subtract(&tally.counts, &tallies->overflowed);
	if (!tally_counts_faults(&tally.counts))
		return;
	tallies->overflowed = all;
	hand_over(tallies, &tally);
}

static struct error *harvest(struct bpf_tallies *tallies, uint64_t now_ns)
{
	struct bpf_probes *probes = &tallies->probes;
	const uint8_t turn = tallies->turn;

	tallies->turn = !turn;
	VECTOR_EACH(cpu, &probes->events->cpus)
		__atomic_store_n(&bpf_probes_share(probes, *cpu)->turn, !turn, __ATOMIC_SEQ_CST);
	/* This waits for the programs that are running, so none is left with the old turn. */
	TRY(bpf_loader_take_tallies(&probes->loaded, take_tally, tallies));
	VECTOR_EACH(cpu, &probes->events->cpus) {
		struct running_tally *running = &bpf_probes_share(probes, *cpu)->running[turn];

		if (tally_counts_faults(&running->value.counts))
			take_tally(tallies, &running->key, &running->value);
		running->value = (struct tally_value){ 0 };
	}
	take_overflow(tallies);
	bpf_probes_bury(probes, now_ns, take_unfinished, tallies);
	probes->events->trace->totals.lost += bpf_probes_unseen(probes, !tallies->is_active);
	return NULL;
}

static struct error *collect(struct collector *collector, struct orderer *orderer,
			     uint64_t *watermark_ns)
{
	struct bpf_tallies *tallies = tallies_of(collector);

	if (!tallies->is_active ||
	    *watermark_ns < MIN(tallies->next_harvest_ns, tallies->sink->due_ns))
		return NULL;
	tallies->next_harvest_ns = *watermark_ns + HARVEST_INTERVAL_NS;
	return harvest(tallies, *watermark_ns);
}

static void activate(struct collector *collector, bool on)
{
	struct bpf_tallies *tallies = tallies_of(collector);

	tallies->is_active = on;
	tallies->next_harvest_ns = clock_ns(CLOCK_MONOTONIC) + HARVEST_INTERVAL_NS;
	bpf_probes_activate(&tallies->probes, on);
}

static struct error *finish(struct collector *collector)
{
	struct bpf_tallies *tallies = tallies_of(collector);

	TRY(harvest(tallies, UINT64_MAX));
	bpf_probes_each_open(&tallies->probes, UINT64_MAX, take_unknown, tallies);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct bpf_tallies *tallies = tallies_of(collector);

	bpf_probes_close(&tallies->probes);
	cgroup_names_free(&tallies->cgroups);
	free(tallies);
}

struct error *bpf_tallies_add(struct live *live, const struct capture_options *options)
{
	struct bpf_tallies *tallies = NEW(struct bpf_tallies);

	tallies->collector = (struct collector){
		.collect = collect, .activate = activate, .finish = finish, .destroy = destroy
	};
	tallies->sink = options->tallies;
	tallies->probes.request = (struct bpf_request){
		.purpose = BPF_FOR_TALLIES,
		.settings.by_process = options->tallies->by_process,
		.tallies = BASE_TALLIES + TALLIES_PER_CPU * (uint32_t)live_events(live)->cpus.count,
	};

	struct error *error = bpf_probes_open(&tallies->probes, live, options, 0);

	if (error)
		destroy(&tallies->collector);
	else
		live_add_collector(live, &tallies->collector);
	return error;
}
