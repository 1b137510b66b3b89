#include "live/session/ring_reader.h"

/* A sample begins with id, ip, thread and time. Other records end with thread, time and id. */
enum { SAMPLE_TIME_OFFSET = 24, TRAILER_SIZE = 24, TRAILER_TIME_OFFSET = 8 };

struct chunk_run {
	struct run run;
	struct ring_reader *reader;
	struct chunk *chunk;
	struct reader records;
	struct perf_record next;
	uint64_t next_id;
	uint64_t followed_ns; /* When the ring's next chunk begins, or 0 until that has come. */
};

static bool peek(struct chunk_run *run)
{
	if (!perf_record_next(&run->records, &run->next))
		return false;

	struct reader body = run->next.body;

	if (run->next.type == PERF_RECORD_SAMPLE) {
		run->next_id = reader_u64(&body);
		reader_skip(&body, SAMPLE_TIME_OFFSET - sizeof(uint64_t));
		run->run.time_ns = reader_u64(&body);
	} else {
		reader_skip(&body, body.left - TRAILER_SIZE + TRAILER_TIME_OFFSET);
		run->run.time_ns = reader_u64(&body);
		run->next_id = reader_u64(&body);
	}
	return true;
}

/*
 * A thread that starts during an attach may both inherit events and be given its own. It then
 * writes each record twice in a row, under different ids, or on some kernels as an exact copy.
 */
static bool is_echo(struct chunk_run *run, const struct event_spec *spec, uint64_t content)
{
	struct last_record *last = &run->reader->cpus[run->chunk->cpu_index].last[run->chunk->kind];

	if (last->spec == spec && last->content == content &&
	    (last->id != run->next_id || last->time_ns == run->run.time_ns) &&
	    tracee_may_echo(run->reader->events->tracee))
		return true;
	*last = (struct last_record){ spec, run->next_id, run->run.time_ns, content };
	return false;
}

static int32_t cpu_of(const struct chunk_run *run)
{
	return run->reader->events->cpus.items[run->chunk->cpu_index];
}

/* No later than that of the ring's next record, even one that was lost or is still to come. */
static uint64_t time_of_next(const struct chunk_run *run)
{
	struct chunk_run ahead = *run;

	if (peek(&ahead))
		return ahead.run.time_ns;
	if (run->chunk->was_full)
		return run->run.time_ns;
	return run->followed_ns ?: run->run.time_ns + STAMP_TO_RING_NS;
}

static struct error *deliver_sample(struct chunk_run *run, const struct event_spec *spec)
{
	struct perf_sample sample;

	if (!spec->on_sample || !perf_decode_sample(&spec->layout, &run->next, &sample))
		return NULL;
	if (spec->is_completion)
		run->reader->received_faults += spec->attr.sample_period;
	/* The samples for causes differ only in their raw part, and a second copy does no harm. */
	if (run->chunk->kind != RING_CAUSES &&
	    is_echo(run, spec, sample.address ^ sample.ip << 7 ^ (uint64_t)sample.tid << 40))
		return NULL;
	sample.cpu = cpu_of(run);
	if (spec->wants_next)
		sample.next_ns = time_of_next(run);
	return spec->on_sample(spec, &run->next, &sample);
}

static struct error *deliver_sideband(struct chunk_run *run, const struct event_spec *spec)
{
	const struct reader *body = &run->next.body;
	struct ring_reader *reader = run->reader;
	struct event event;

	if (!perf_decode_sideband(&spec->layout, &run->next, &event))
		return NULL;
	event.cpu = cpu_of(run);
	if (event.type == EVENT_LOSS && run->chunk->kind == RING_MAPPINGS) {
		event.type = EVENT_MAPPINGS_LOST;
	} else if (event.type == EVENT_LOSS && run->chunk->kind == RING_CAUSES) {
		event = (struct event){ EVENT_CAUSES_LOST, .time_ns = event.time_ns,
					.loss.until_ns = event.time_ns };
	} else if (event.type == EVENT_LOSS) {
		reader->overflowed = true;
		/* Since Linux 6.0 the loss was counted when the full ring was drained. */
		if (reader->events->features & PERF_HAS_LOST_COUNT)
			event.loss = (struct loss){ .until_ns = event.time_ns };
	} else {
		/* Forks and exits hold a time of their own after four ids. */
		size_t size = event.type == EVENT_FORK || event.type == EVENT_EXIT
				      ? 4 * sizeof(uint32_t)
				      : body->left - TRAILER_SIZE;

		if (is_echo(run, spec,
			    hash_bytes(body->next, size) ^ event.type ^ (uint64_t)event.tid << 32))
			return NULL;
	}
	return reader->deliver(reader->context, &event);
}

static struct error *deliver_gap(struct ring_reader *reader, size_t cpu_index, uint64_t lost_so_far,
				 uint64_t from_ns, uint64_t until_ns)
{
	struct cpu_state *cpu = &reader->cpus[cpu_index];
	struct event event = { .type = EVENT_LOSS,
			       .cpu = reader->events->cpus.items[cpu_index],
			       .time_ns = from_ns,
			       .loss.until_ns = until_ns };

	if (lost_so_far == UNMEASURED) {
		reader->overflowed = true;
		cpu->full_since_ns = from_ns;
	} else if (lost_so_far > cpu->lost_faults) {
		event.loss.faults = lost_so_far - cpu->lost_faults;
		event.loss.records = UNMEASURED;
		cpu->lost_faults = lost_so_far;
	} else {
		return NULL;
	}
	return reader->deliver(reader->context, &event);
}

static struct error *deliver_next(struct run *base)
{
	struct chunk_run *run = CONTAINER_OF(base, struct chunk_run, run);
	const struct event_spec *spec = map_get_pointer(&run->reader->events->by_id, run->next_id);
	const struct chunk *chunk = run->chunk;

	if (chunk->kind == RING_FAULTS)
		run->reader->cpus[chunk->cpu_index].full_since_ns = 0;
	/* On some kernels, all events that sample one fault write the id of the first. */
	run->reader->mixed_up |= !spec;
	if (!spec)
		gaps_warn(&run->reader->events->trace->gaps, GAP_OTHER,
			  "the kernel mixed up some records with another tracer's, and they were "
			  "dropped\ntrace with one tool at a time");
	else
		TRY(run->next.type == PERF_RECORD_SAMPLE ? deliver_sample(run, spec)
							 : deliver_sideband(run, spec));
	base->exhausted = !peek(run);
	if (base->exhausted && chunk->was_full && chunk->kind == RING_FAULTS)
		return deliver_gap(run->reader, chunk->cpu_index, chunk->lost_faults, base->time_ns,
				   chunk->taken_ns);
	/* PERF_RECORD_LOST comes later, after faults were named from stale mappings. */
	if (base->exhausted && chunk->was_full)
		return run->reader->deliver(run->reader->context,
					    &(struct event){ .type = chunk->kind == RING_CAUSES
									     ? EVENT_CAUSES_LOST
									     : EVENT_MAPPINGS_LOST,
							     .time_ns = base->time_ns,
							     .loss.until_ns = chunk->taken_ns });
	return NULL;
}

static void destroy_run(struct run *base)
{
	struct chunk_run *run = CONTAINER_OF(base, struct chunk_run, run);
	struct cpu_state *cpu = &run->reader->cpus[run->chunk->cpu_index];

	if (cpu->newest_faults == run)
		cpu->newest_faults = NULL;
	rings_free_chunk(run->reader->events->rings, run->chunk);
	free(run);
}

void ring_reader_init(struct ring_reader *reader, struct event_set *events,
		      struct error *(*deliver)(void *context, const struct event *event),
		      void *context)
{
	*reader = (struct ring_reader){ .events = events, .deliver = deliver, .context = context };
	reader->cpus = memory_zeroed(events->cpus.count, sizeof(*reader->cpus));
}

void ring_reader_free(struct ring_reader *reader)
{
	merger_free(&reader->merger);
	free(reader->cpus);
}

static void follow(struct cpu_state *cpu, struct chunk_run *run)
{
	if (cpu->newest_faults)
		cpu->newest_faults->followed_ns = run->run.time_ns;
	cpu->newest_faults = run;
}

uint64_t ring_reader_collect(struct ring_reader *reader)
{
	uint64_t watermark_ns;

	for (struct chunk *chunk = rings_take(reader->events->rings, &watermark_ns), *next; chunk;
	     chunk = next) {
		struct chunk_run *run = NEW(struct chunk_run);

		next = chunk->next;
		run->run = (struct run){ .deliver = deliver_next, .destroy = destroy_run };
		run->reader = reader;
		run->chunk = chunk;
		run->records = reader_over(chunk->records, chunk->size);
		if (!peek(run)) {
			destroy_run(&run->run);
			continue;
		}
		if (chunk->kind == RING_FAULTS)
			follow(&reader->cpus[chunk->cpu_index], run);
		merger_add(&reader->merger, &run->run);
	}
	return watermark_ns;
}

struct error *ring_reader_finish(struct ring_reader *reader, uint64_t end_ns)
{
	for (size_t i = 0; i < reader->events->cpus.count; i++) {
		struct event unsized = { .type = EVENT_LOSS,
					 .cpu = reader->events->cpus.items[i],
					 .time_ns = reader->cpus[i].full_since_ns,
					 .loss = { UNMEASURED, UNMEASURED, end_ns } };

		if (reader->events->features & PERF_HAS_LOST_COUNT)
			TRY(deliver_gap(reader, i, event_set_lost(reader->events, i), end_ns,
					end_ns));
		else if (unsized.time_ns && ring_reader_missing(reader))
			TRY(reader->deliver(reader->context, &unsized));
	}
	return NULL;
}

uint64_t ring_reader_missing(struct ring_reader *reader)
{
	bool losses_are_counted = reader->events->features & PERF_HAS_LOST_COUNT;
	uint64_t known = reader->received_faults;

	if (!reader->mixed_up && (losses_are_counted || !reader->overflowed))
		return 0;
	for (size_t i = 0; i < reader->events->cpus.count; i++)
		known += reader->cpus[i].lost_faults;

	uint64_t completed = event_set_completed(reader->events);

	return completed - MIN(completed, known);
}
