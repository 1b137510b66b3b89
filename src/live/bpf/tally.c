#include "live/bpf/tally.h"

#define READING_INTERVAL_NS NS_PER_S

/* Entries that no completion followed. The counters are read one by one, so they must be still. */
static uint64_t count_unfinished(const struct bpf_probes *probes)
{
	const struct program_settings *settings = &probes->request.settings;

	if (!settings->paired || settings->period == 1)
		return UNMEASURED;

	uint64_t entries = bpf_probes_events(probes, true);
	uint64_t completions = bpf_probes_events(probes, false);

	return entries == bpf_probes_events(probes, true) && completions <= entries
		       ? entries - completions
		       : UNMEASURED;
}

void bpf_tally_activate(struct bpf_tally *tally, bool on)
{
	tally->next_reading_ns = on ? clock_ns(CLOCK_MONOTONIC) + READING_INTERVAL_NS : 0;
	if (on) {
		tally->unfinished_before = count_unfinished(tally->probes);
		return;
	}

	/* A thread that still runs may be in a fault that will complete. */
	bool is_over = tracee_target_has_ended(tally->probes->events->tracee);
	uint64_t now = is_over ? count_unfinished(tally->probes) : UNMEASURED;

	tally->unfinished = now == UNMEASURED || now < tally->unfinished_before
				    ? UNMEASURED
				    : now - tally->unfinished_before;
}

static void add_counts(struct bpf_tally *tally)
{
	const struct bpf_probes *probes = tally->probes;
	struct totals *totals = &probes->events->trace->totals;
	struct fault_counts all = bpf_probes_unlisted(probes), fresh = all;

	fault_counts_subtract(&fresh, &tally->unlisted);
	totals_add_counts(totals, &fresh);
	tally->unlisted = all;
	totals->counted_minor = totals->counted_major = 0;
	VECTOR_EACH(cpu, &probes->events->cpus) {
		const uint64_t *counted = bpf_probes_share(probes, *cpu)->counted;

		totals->counted_minor += __atomic_load_n(&counted[RECORD_MINOR], __ATOMIC_RELAXED);
		totals->counted_major += __atomic_load_n(&counted[RECORD_MAJOR], __ATOMIC_RELAXED);
	}
}

uint64_t bpf_tally_advance(struct bpf_tally *tally, uint64_t now_ns)
{
	add_counts(tally);
	if (!tally->next_reading_ns || now_ns < tally->next_reading_ns)
		return 0;
	tally->next_reading_ns = now_ns + READING_INTERVAL_NS;
	return bpf_probes_unseen(tally->probes, false);
}

void bpf_tally_finish(struct bpf_tally *tally)
{
	struct totals *totals = &tally->probes->events->trace->totals;

	add_counts(tally);
	totals->lost += bpf_probes_unseen(tally->probes, true);
	totals->counted_unfinished = tally->unfinished == UNMEASURED ? 0 : tally->unfinished + 1;
}
