/*
 * Threads fault, sleep and migrate at random, and their records are cut into runs for each CPU,
 * some of which are lost. What comes out of the merger and the assembler must be true.
 */
#include "assemble/assembler.h"
#include "assemble/merge.h"
#include "unit.h"

enum { THREADS = 5, CPUS = 3, FAULTS = 600, PAGE = 4096, FIRST_TID = 100, SEEDS = 200 };

struct truth {
	uint64_t began_ns;
	uint64_t duration_ns;
	uint64_t blocked_ns;
	int32_t tid;
	bool unfinished;
	bool completion_lost;
	unsigned seen;
};

struct simulated_thread {
	struct truth *open;
	uint64_t asleep_since_ns; /* 0 while it runs. */
	int32_t cpu;
};

struct simulation {
	struct sink sink;
	uint64_t seed;
	bool lossy;
	uint64_t now_ns;
	uint64_t latest_began_ns;
	struct truth faults[FAULTS]; /* The nth touches the nth page. */
	size_t begun;
	struct simulated_thread threads[THREADS];
	VECTOR(struct event) rings[CPUS];
	uint64_t losing_until_ns[CPUS];
	struct assembler *assembler;
};

struct slice {
	struct run run;
	struct assembler *assembler;
	const struct event *next;
	const struct event *end;
};

/* Gives whether the record reached its ring. */
static bool record(struct simulation *sim, size_t thread, struct event event)
{
	int32_t cpu = sim->threads[thread].cpu;

	if (sim->now_ns >= sim->losing_until_ns[cpu] && sim->lossy &&
	    !random_below(&sim->seed, 60)) {
		sim->losing_until_ns[cpu] = sim->now_ns + 1 + random_below(&sim->seed, 900);
		VECTOR_PUSH(&sim->rings[cpu],
			    (struct event){ .type = EVENT_LOSS,
					    .time_ns = sim->now_ns,
					    .loss.until_ns = sim->losing_until_ns[cpu] });
	}
	if (sim->now_ns < sim->losing_until_ns[cpu])
		return false;
	event.pid = FIRST_TID;
	event.tid = FIRST_TID + (int32_t)thread;
	event.cpu = cpu;
	event.time_ns = sim->now_ns;
	VECTOR_PUSH(&sim->rings[cpu], event);
	return true;
}

static struct event fault_event(const struct simulation *sim, enum event_type type,
				const struct truth *fault)
{
	uint64_t page = (uint64_t)(fault - sim->faults) * PAGE;
	bool done = type == EVENT_FAULT_DONE;

	/* The completion's address is rounded down, as on 32-bit ARM. */
	return (struct event){ .type = type,
			       .fault = { .address = done ? page : page + 12,
					  .weight = 1,
					  .type = done ? FAULT_MINOR : FAULT_UNKNOWN } };
}

static void step(struct simulation *sim, size_t index)
{
	struct simulated_thread *thread = &sim->threads[index];
	struct truth *open = thread->open;

	sim->now_ns += 1 + random_below(&sim->seed, 50);
	if (thread->asleep_since_ns) {
		thread->cpu = (int32_t)random_below(&sim->seed, CPUS);
		record(sim, index, (struct event){ .type = EVENT_SWITCH_IN });
		if (open)
			open->blocked_ns += sim->now_ns - thread->asleep_since_ns;
		thread->asleep_since_ns = 0;
	} else if (!random_below(&sim->seed, 4)) {
		record(sim, index, (struct event){ .type = EVENT_SWITCH_OUT });
		thread->asleep_since_ns = sim->now_ns;
	} else if (open) {
		open->unfinished = !random_below(&sim->seed, 10);
		open->duration_ns = sim->now_ns - open->began_ns;
		if (!open->unfinished)
			open->completion_lost =
				!record(sim, index, fault_event(sim, EVENT_FAULT_DONE, open));
		thread->open = NULL;
	} else if (sim->begun < FAULTS) {
		thread->open = &sim->faults[sim->begun++];
		*thread->open = (struct truth){ .began_ns = sim->now_ns,
						.tid = FIRST_TID + (int32_t)index };
		record(sim, index, fault_event(sim, EVENT_FAULT_ENTRY, thread->open));
	}
}

static void simulate(struct simulation *sim)
{
	while (sim->begun < FAULTS)
		step(sim, random_below(&sim->seed, THREADS));
	for (size_t i = 0; i < THREADS; i++) {
		while (sim->threads[i].open || sim->threads[i].asleep_since_ns)
			step(sim, i);
		sim->now_ns++;
		record(sim, i, (struct event){ .type = EVENT_EXIT });
	}
}

static struct error *check_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct simulation *sim = CONTAINER_OF(sink, struct simulation, sink);

	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		struct truth *truth = &sim->faults[fault->address / PAGE];

		truth->seen++;
		assert_int_equal(fault->type, truth->unfinished ? FAULT_UNFINISHED : FAULT_MINOR);
		assert_true(fault->time_ns >= sim->latest_began_ns);
		sim->latest_began_ns = fault->time_ns;
		if (fault->duration_ns == UNMEASURED) {
			assert_true(sim->lossy || truth->unfinished);
			continue;
		}
		assert_int_equal(fault->time_ns, truth->began_ns);
		assert_int_equal(fault->duration_ns, truth->duration_ns);
		assert_int_equal(fault->blocked_ns, truth->blocked_ns);
	}
	return NULL;
}

static struct error *deliver(struct run *run)
{
	struct slice *slice = CONTAINER_OF(run, struct slice, run);

	TRY(assembler_push(slice->assembler, slice->next++));
	run->exhausted = slice->next == slice->end;
	run->time_ns = run->exhausted ? 0 : slice->next->time_ns;
	return NULL;
}

static void destroy(struct run *run)
{
	free(CONTAINER_OF(run, struct slice, run));
}

/* Each pass takes from every ring all up to the watermark, and by chance some records past it. */
static void replay(struct simulation *sim)
{
	struct merger merger = { 0 };
	size_t taken[CPUS] = { 0 };

	for (uint64_t watermark_ns = 0; watermark_ns <= sim->now_ns;) {
		watermark_ns += random_below(&sim->seed, 2000);
		for (size_t cpu = 0; cpu < CPUS; cpu++) {
			uint64_t until_ns = watermark_ns + random_below(&sim->seed, 500);
			const struct event *ring = sim->rings[cpu].items;
			size_t first = taken[cpu];

			while (taken[cpu] < sim->rings[cpu].count &&
			       ring[taken[cpu]].time_ns <= until_ns)
				taken[cpu]++;
			if (taken[cpu] == first)
				continue;

			struct slice *slice = NEW(struct slice);

			*slice = (struct slice){ { .time_ns = ring[first].time_ns,
						   .deliver = deliver,
						   .destroy = destroy },
						 sim->assembler,
						 ring + first,
						 ring + taken[cpu] };
			merger_add(&merger, &slice->run);
		}
		assert_succeeds(merger_release(&merger, watermark_ns));
		assert_succeeds(assembler_advance(sim->assembler, watermark_ns));
	}
	assert_succeeds(assembler_finish(sim->assembler));
	merger_free(&merger);
}

static void run_seed(uint64_t seed, bool lossy)
{
	struct trace *trace = named_trace(&(struct needs){ 0 });
	AUTO_FREE struct simulation *sim = NEW(struct simulation);

	sim->sink.faults = check_faults;
	sim->seed = seed << 32;
	sim->lossy = lossy;
	sim->assembler = assembler_create(trace, &sim->sink,
					  &(struct assembler_options){ .sees_sleep = true });
	simulate(sim);
	replay(sim);
	for (const struct truth *truth = sim->faults; truth < sim->faults + FAULTS; truth++) {
		if (truth->unfinished && lossy)
			assert_in_range(truth->seen, 0, 1);
		else
			assert_int_equal(truth->seen, !truth->completion_lost);
	}
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		VECTOR_FREE(&sim->rings[cpu]);
	assembler_destroy(sim->assembler);
	named_trace_destroy(trace);
}

static void any_interleaving_pairs_exactly(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		run_seed(seed, false);
}

static void no_loss_makes_a_false_fault(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		run_seed(seed, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_interleaving_pairs_exactly),
		cmocka_unit_test(no_loss_makes_a_false_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
