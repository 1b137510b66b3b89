/*
 * Faults that were paired in the kernel. Each is delivered as an entry and a completion again, at
 * their own times, so that mappings, switches and syscalls fall between them as they do with perf.
 */
#include "capture/bpf_rings.h"
#include "capture/engines.h"

#define RING_BYTES (4 * MIB)
#define ALL_RINGS_BYTES (128 * MIB)

struct bpf_faults {
	struct collector collector;
	struct live *live;
	struct bpf_probes probes;
	struct bpf_rings rings;
	struct map announced; /* The open faults whose entries have been delivered, by key_of. */
	uint64_t watermark_ns;
};

struct chunk_run {
	struct run run;
	struct bpf_faults *faults;
	struct bpf_chunk chunk;
	struct fault_record *record; /* RECORD_ENTRY_GIVEN says which half is next. */
};

struct single_run {
	struct run run;
	struct live *live;
	struct event event;
};

static uint64_t key_of(const struct fault_record *record)
{
	return record->begin_ns ^ (uint64_t)record->tid << 42;
}

static struct fault_record *after(struct fault_record *record)
{
	return record + 1 + (record->depth + FRAMES_PER_CELL - 1) / FRAMES_PER_CELL;
}

static struct event event_of(const struct fault_record *record, enum event_type type,
			     uint32_t weight)
{
	bool in_kernel = record->flags & RECORD_KERNEL_MODE;

	return (struct event){
		.type = type,
		.pid = (int32_t)record->pid,
		.tid = (int32_t)record->tid,
		.cpu = record->cpu,
		.time_ns = record->begin_ns ?: record->end_ns,
		.fault = { .ip = record->ip,
			   .address = record->address,
			   .stack_pointer = in_kernel ? 0 : record->stack_pointer,
			   .cgroup_id = record->cgroup_id,
			   .callchain = { (const void *)(record + 1), record->kernel_depth,
					  record->depth },
			   .weight = weight,
			   .evidence = record->flags & RECORD_WAS_PRESENT  ? EVIDENCE_PRESENT
				       : record->flags & RECORD_WAS_ABSENT ? EVIDENCE_ABSENT
									   : 0,
			   .mode = in_kernel ? MODE_KERNEL : MODE_USER },
	};
}

/* Only a thread with a number can be followed from an entry to its end. */
static bool has_halves(const struct fault_record *record)
{
	return record->begin_ns && record->tid;
}

static struct event end_of(const struct fault_record *record, uint32_t weight)
{
	struct event event = event_of(record, EVENT_FAULT, weight);

	event.fault.type = record->type;
	if (record->begin_ns && record->type != RECORD_UNFINISHED) {
		event.fault.duration_ns = record->end_ns - record->begin_ns;
		event.fault.sampled |= SAMPLED_DURATION;
	}
	if (!has_halves(record))
		return event;
	event.time_ns = record->end_ns;
	event.type = record->type == RECORD_UNFINISHED ? EVENT_FAULT_LEFT : EVENT_FAULT_DONE;
	if (event.type == EVENT_FAULT_LEFT)
		event.fault_began_ns = record->begin_ns;
	return event;
}

static bool entry_is_next(const struct fault_record *record)
{
	return has_halves(record) && !(record->flags & RECORD_ENTRY_GIVEN);
}

static uint64_t next_time(const struct fault_record *record)
{
	return entry_is_next(record) ? record->begin_ns : record->end_ns;
}

static struct error *deliver_next(struct run *base)
{
	struct chunk_run *run = CONTAINER_OF(base, struct chunk_run, run);
	struct fault_record *record = run->record;
	uint32_t weight = run->faults->probes.request.settings.period;
	struct event event = { .type = EVENT_NONE };

	if (entry_is_next(record)) {
		event = event_of(record, EVENT_FAULT_ENTRY, weight);
		record->flags |= RECORD_ENTRY_GIVEN;
	} else {
		if (record->type != RECORD_ENTRY)
			event = end_of(record, weight);
		run->record = after(record);
	}
	base->exhausted = run->record >= run->chunk.cells + run->chunk.count;
	if (!base->exhausted)
		base->time_ns = next_time(run->record);
	return event.type ? live_deliver(run->faults->live, &event) : NULL;
}

static void destroy_chunk_run(struct run *base)
{
	struct chunk_run *run = CONTAINER_OF(base, struct chunk_run, run);

	bpf_rings_free_chunk(&run->faults->rings, &run->chunk);
	free(run);
}

static struct error *deliver_single(struct run *base)
{
	struct single_run *run = CONTAINER_OF(base, struct single_run, run);

	base->exhausted = true;
	return live_deliver(run->live, &run->event);
}

static void destroy_single(struct run *base)
{
	free(CONTAINER_OF(base, struct single_run, run));
}

static void add_single(struct bpf_faults *faults, struct orderer *orderer, struct event event)
{
	struct single_run *run = NEW(struct single_run);

	*run = (struct single_run){
		{ .time_ns = event.time_ns, .deliver = deliver_single, .destroy = destroy_single },
		faults->live,
		event
	};
	orderer_add(orderer, &run->run);
}

/* Its stack, if it has one, comes with its completion. */
static void add_entry(struct bpf_faults *faults, struct orderer *orderer,
		      const struct fault_record *record)
{
	struct event entry =
		event_of(record, EVENT_FAULT_ENTRY, faults->probes.request.settings.period);

	entry.fault.callchain = (struct callchain){ 0 };
	add_single(faults, orderer, entry);
}

static struct event loss_of(int32_t cpu, uint64_t lost, uint64_t from_ns, uint64_t until_ns)
{
	return (struct event){ .type = EVENT_LOSS,
			       .cpu = cpu,
			       .time_ns = from_ns,
			       .loss = { lost, lost ? UNMEASURED : 0, until_ns } };
}

static void add_chunk(struct bpf_faults *faults, struct orderer *orderer,
		      const struct bpf_pass *pass, struct bpf_chunk *chunk, const struct map *open)
{
	uint64_t latest_ns = 0;

	for (struct fault_record *record = chunk->cells;
	     record && record < chunk->cells + chunk->count; record = after(record)) {
		if (map_get(open, key_of(record)) || map_get(&faults->announced, key_of(record)))
			record->flags |= RECORD_ENTRY_GIVEN;
		/* Others ran while it slept, so its entry would put this run out of order. */
		if (entry_is_next(record) && record->begin_ns < latest_ns) {
			add_entry(faults, orderer, record);
			record->flags |= RECORD_ENTRY_GIVEN;
		}
		latest_ns = record->end_ns;
	}
	if (chunk->cells) {
		struct chunk_run *run = NEW(struct chunk_run);

		*run = (struct chunk_run){ { .time_ns = next_time(chunk->cells),
					     .deliver = deliver_next,
					     .destroy = destroy_chunk_run },
					   faults,
					   *chunk,
					   chunk->cells };
		orderer_add(orderer, &run->run);
		chunk->cells = NULL;
	}
	if (!chunk->lost)
		return;
	add_single(
		faults, orderer,
		loss_of(chunk->cpu, chunk->lost, latest_ns ?: pass->watermark_ns, pass->taken_ns));
	/* An entry from within the gap may have lost its completion too. */
	add_single(faults, orderer, loss_of(chunk->cpu, 0, pass->taken_ns, pass->taken_ns));
}

static void add_pass(struct bpf_faults *faults, struct orderer *orderer, struct bpf_pass *pass)
{
	struct map open = { 0 };

	faults->watermark_ns = pass->watermark_ns;
	VECTOR_EACH(record, &pass->open) {
		bool is_announced = map_get(&faults->announced, key_of(record));

		if (!entry_is_next(record))
			continue;
		/* It may yet be filtered out, so wait for the next pass to see. */
		if (!is_announced && record->flags & RECORD_CLOSING) {
			faults->watermark_ns = MIN(faults->watermark_ns, record->begin_ns - 1);
			continue;
		}
		if (!is_announced)
			add_entry(faults, orderer, record);
		map_set(&open, key_of(record), 1);
	}
	VECTOR_EACH(chunk, &pass->chunks)
		add_chunk(faults, orderer, pass, chunk, &open);
	map_free(&faults->announced);
	faults->announced = open;
}

static struct error *collect(struct collector *collector, struct orderer *orderer,
			     uint64_t *watermark_ns)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	for (struct bpf_pass *pass; (pass = bpf_rings_take(&faults->rings));) {
		add_pass(faults, orderer, pass);
		bpf_rings_free_pass(&faults->rings, pass);
	}
	*watermark_ns = MIN(*watermark_ns, faults->watermark_ns);
	return NULL;
}

static void activate(struct collector *collector, bool on)
{
	bpf_probes_activate(&CONTAINER_OF(collector, struct bpf_faults, collector)->probes, on);
}

static struct error *finish(struct collector *collector)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);
	struct totals *totals = &faults->probes.events->trace->totals;
	struct tally_counts filtered = bpf_probes_unlisted(&faults->probes);

	totals_add_tally(totals, &filtered);
	totals->lost += bpf_probes_unseen(&faults->probes, true);
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	bpf_rings_free(&faults->rings);
	bpf_probes_close(&faults->probes);
	map_free(&faults->announced);
	free(faults);
}

static uint32_t ring_cells(const struct capture_options *options, size_t cpus)
{
	uint64_t wanted = (uint64_t)options->ring_pages * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = wanted ? 4 * KIB : RING_BYTES;

	while (bytes < wanted)
		bytes *= 2;
	while (!wanted && bytes > 512 * KIB && bytes * cpus > ALL_RINGS_BYTES)
		bytes /= 2;
	return (uint32_t)(bytes / sizeof(struct fault_record));
}

/* They tell a fault that slept from one that was preempted. */
static void add_switches(struct event_set *events)
{
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
						     events->features),
				   .ring = RING_FAULTS };

	spec.attr.context_switch = 1;
	event_set_add(events, &spec);
}

struct error *bpf_faults_add(struct live *live, const struct capture_options *options)
{
	struct event_set *events = live_events(live);
	const struct needs *needs = &events->trace->needs;

	if (needs->stacks == STACKS_DWARF)
		return error_remedy(error_new("it takes stacks by frame pointers alone"),
				    "use -g instead of --call-graph dwarf");

	struct bpf_faults *faults = NEW(struct bpf_faults);
	/* At the entry alone: a second look, for the size of the new page, costs as much again. */
	bool sizes_pages = events->features & PERF_HAS_PAGE_SIZE;

	faults->probes.request = (struct bpf_request){
		.purpose = BPF_FOR_FAULTS,
		.settings = { .min_duration_ns = needs->min_duration_ns,
			      .ring_cells = ring_cells(options, events->cpus.count),
			      .max_stack = needs->stacks ? needs->max_stack : 0,
			      .only_type = (uint8_t)needs->only_type },
	};

	struct error *error = bpf_probes_open(&faults->probes, live, options,
					      sizes_pages ? SAMPLE_DATA_PAGE_SIZE : 0);

	if (error) {
		destroy(&faults->collector);
		return error;
	}
	faults->collector = (struct collector){
		.collect = collect, .activate = activate, .finish = finish, .destroy = destroy
	};
	faults->live = live;
	live_add_collector(live, &faults->collector);
	bpf_rings_init(&faults->rings, &faults->probes);
	if (!options->light)
		add_switches(events);
	if (needs->only_type || needs->min_duration_ns)
		events->trace->is_prefiltered = true;
	return NULL;
}
