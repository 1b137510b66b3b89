/*
 * Faults paired in the kernel. Each is delivered as an entry and a completion, at their own times,
 * so that mappings, switches and syscalls fall between them as they do with perf.
 */
#include "base/kernel_release.h"
#include "live/bpf/delays.h"
#include "live/bpf/engine.h"
#include "live/bpf/rings.h"
#include "live/bpf/samples.h"
#include "live/bpf/survey.h"
#include "live/bpf/tally.h"
#include "live/perf/engine.h"

#define RING_BYTES (4 * MIB)
#define RING_BYTES_WITH_CALLERS (8 * MIB) /* Which leave half of it to faults. */
#define RING_BYTES_WITH_STACKS (16 * MIB)
#define ALL_RINGS_BYTES (128 * MIB)

enum { DWARF_STACK_BYTES = 32 * 1024 };
/* These stand in for physical addresses, of which the programs tell only whether they differ. */
enum { NO_FRAME, FIRST_FRAME, OTHER_FRAME };

struct bpf_faults {
	struct collector collector;
	struct session *session;
	struct bpf_probes probes;
	struct bpf_rings rings;
	struct bpf_tally tally;
	struct map announced; /* The open faults whose entries have been delivered, by key_of. */
	uint64_t watermark_ns;
	struct bpf_samples samples;
};

struct chunk_run {
	struct run run;
	struct bpf_faults *faults;
	struct bpf_chunk chunk;
	struct fault_record *record; /* RECORD_ENTRY_GIVEN says which half is next. */
};

struct single_run {
	struct run run;
	struct session *session;
	struct event event;
};

static uint64_t key_of(const struct fault_record *record)
{
	return record->begin_ns ^ (uint64_t)record->tid << 42;
}

/* These fill an event in place, since copying one costs as much as assembling it. */
static void begin_event(const struct fault_record *record, enum event_type type, uint32_t weight,
			struct event *event)
{
	bool in_kernel = record->flags & RECORD_KERNEL_MODE;

	*event = (struct event){
		.type = type,
		.pid = (int32_t)record->pid,
		.tid = (int32_t)record->tid,
		.cpu = record->cpu,
		.time_ns = record->begin_ns ?: record->end_ns,
		.fault = { .ip = record->ip,
			   .address = record->address,
			   .stack_pointer = in_kernel ? 0 : record->stack_pointer,
			   .cgroup_id = record->cgroup_id,
			   .weight = weight,
			   .mode = in_kernel ? MODE_KERNEL : MODE_USER },
	};
}

static void make_entry(const struct bpf_faults *faults, const struct fault_record *record,
		       struct event *event)
{
	const struct program_settings *settings = &faults->probes.request.settings;
	const struct trace *trace = faults->probes.events->trace;

	begin_event(record, EVENT_FAULT_ENTRY, settings->period, event);
	if (record->flags & (RECORD_WAS_ABSENT | RECORD_WAS_PRESENT))
		event->fault.sampled = SAMPLED_PAGE_SIZE | SAMPLED_PHYSICAL;
	if (record->flags & RECORD_WAS_PRESENT) {
		event->fault.page_size = UINT64_C(1) << settings->page_shift;
		event->fault.physical =
			record->flags & RECORD_HAD_NO_FRAME ? NO_FRAME : FIRST_FRAME;
	}
	if (record->flags & RECORD_WAS_HIDDEN && trace->info.flags & TRACE_NUMA_BALANCING)
		event->fault.evidence = EVIDENCE_ABSENT;
}

/* A thread outside pgflt's pid namespace has tid 0, so its entry can't be paired. */
static bool has_halves(const struct fault_record *record)
{
	return record->begin_ns && record->tid;
}

static void make_end(const struct fault_record *record, uint32_t weight, struct event *event)
{
	begin_event(record, EVENT_FAULT, weight, event);
	event->fault.type = record->type;
	if (record->page_shift) {
		event->fault.sampled = SAMPLED_PAGE_SIZE | SAMPLED_PHYSICAL;
		event->fault.page_size = UINT64_C(1) << record->page_shift;
		event->fault.physical = record->flags & RECORD_HAS_NO_FRAME ? NO_FRAME
					: record->flags & RECORD_FRAME_KEPT ? FIRST_FRAME
									    : OTHER_FRAME;
	}
	if (record->flags & RECORD_UNTIMED) {
		event->fault.sampled |= SAMPLED_APART;
	} else if (record->begin_ns && record->type != RECORD_UNFINISHED) {
		event->fault.duration_ns = record->end_ns - record->begin_ns;
		event->fault.sampled |= SAMPLED_DURATION;
	}
	event->fault.sampled |= (record->flags & RECORD_READING ? SAMPLED_READING : 0) |
				(record->flags & RECORD_OVER_HIGH ? 0 : SAMPLED_UNTHROTTLED);
	if (!has_halves(record))
		return;
	event->time_ns = record->end_ns;
	event->type = record->type == RECORD_UNFINISHED ? EVENT_FAULT_LEFT : EVENT_FAULT_DONE;
	if (event->type == EVENT_FAULT_LEFT)
		event->fault_began_ns = record->begin_ns;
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
	struct bpf_samples *samples = &run->faults->samples;
	uint32_t weight = run->faults->probes.request.settings.period;
	struct event event;

	event.type = EVENT_NONE;
	if (entry_is_next(record)) {
		make_entry(run->faults, record, &event);
		if (record->type == RECORD_ENTRY)
			event.fault.callchain = bpf_samples_read(samples, record);
		record->flags |= RECORD_ENTRY_GIVEN;
	} else {
		if (record->type != RECORD_ENTRY)
			make_end(record, weight, &event);
		if (record->type == RECORD_MINOR || record->type == RECORD_MAJOR)
			event.fault.callchain = bpf_samples_read(samples, record);
		else
			bpf_samples_follow(samples, record);
		run->record = bpf_samples_after(samples, record);
	}
	base->exhausted = run->record >= run->chunk.cells + run->chunk.count;
	if (!base->exhausted)
		base->time_ns = next_time(run->record);
	return event.type ? session_deliver(run->faults->session, &event) : NULL;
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
	return session_deliver(run->session, &run->event);
}

static void destroy_single(struct run *base)
{
	free(CONTAINER_OF(base, struct single_run, run));
}

static void add_single(struct bpf_faults *faults, struct merger *merger, struct event event)
{
	struct single_run *run = NEW(struct single_run);

	*run = (struct single_run){
		{ .time_ns = event.time_ns, .deliver = deliver_single, .destroy = destroy_single },
		faults->session,
		event
	};
	merger_add(merger, &run->run);
}

static void add_entry(struct bpf_faults *faults, struct merger *merger,
		      const struct fault_record *record)
{
	struct event event;

	make_entry(faults, record, &event);
	add_single(faults, merger, event);
}

static struct event loss_of(int32_t cpu, uint64_t lost, uint64_t from_ns, uint64_t until_ns)
{
	return (struct event){ .type = EVENT_LOSS,
			       .cpu = cpu,
			       .time_ns = from_ns,
			       .loss = { lost, lost ? UNMEASURED : 0, until_ns } };
}

static void add_chunk(struct bpf_faults *faults, struct merger *merger, const struct bpf_pass *pass,
		      struct bpf_chunk *chunk, const struct map *open)
{
	uint64_t latest_ns = 0;

	for (struct fault_record *record = chunk->cells;
	     record && record < chunk->cells + chunk->count;
	     record = bpf_samples_after(&faults->samples, record)) {
		if (map_get(open, key_of(record)) || map_get(&faults->announced, key_of(record)))
			record->flags |= RECORD_ENTRY_GIVEN;
		/* Others ran while it slept, so its entry would put this run out of order. */
		if (entry_is_next(record) && record->begin_ns < latest_ns) {
			add_entry(faults, merger, record);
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
		merger_add(merger, &run->run);
		chunk->cells = NULL;
	}
	if (!chunk->lost)
		return;
	add_single(
		faults, merger,
		loss_of(chunk->cpu, chunk->lost, latest_ns ?: pass->watermark_ns, pass->taken_ns));
	/* An entry from within the gap may have lost its completion too. */
	add_single(faults, merger, loss_of(chunk->cpu, 0, pass->taken_ns, pass->taken_ns));
}

static void add_pass(struct bpf_faults *faults, struct merger *merger, struct bpf_pass *pass)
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
			add_entry(faults, merger, record);
		map_set(&open, key_of(record), 1);
	}
	VECTOR_EACH(chunk, &pass->chunks)
		add_chunk(faults, merger, pass, chunk, &open);
	map_free(&faults->announced);
	faults->announced = open;
}

static uint64_t count_without_callers(struct bpf_faults *faults)
{
	uint64_t count = 0;

	VECTOR_EACH(cpu, &faults->probes.events->cpus)
		count += bpf_probes_share(&faults->probes, *cpu)->without_callers;
	return count;
}

static struct error *collect(struct collector *collector, struct merger *merger,
			     uint64_t *watermark_ns)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	for (struct bpf_pass *pass; (pass = bpf_rings_take(&faults->rings));) {
		add_pass(faults, merger, pass);
		bpf_rings_free_pass(&faults->rings, pass);
	}
	if (count_without_callers(faults))
		gaps_add(&faults->probes.events->trace->gaps, GAP_THINNED_STACKS);
	*watermark_ns = MIN(*watermark_ns, faults->watermark_ns);

	uint64_t unseen = bpf_tally_advance(&faults->tally, *watermark_ns);

	if (unseen)
		add_single(faults, merger, loss_of(NO_CPU, unseen, *watermark_ns, *watermark_ns));
	return NULL;
}

static void activate(struct collector *collector, bool on)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	bpf_probes_activate(&faults->probes, on);
	bpf_tally_activate(&faults->tally, on);
}

static struct error *finish(struct collector *collector)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	bpf_tally_finish(&faults->tally);
	remark_on_dropped_copies(faults->probes.events->trace, count_without_callers(faults));
	return NULL;
}

static void destroy(struct collector *collector)
{
	struct bpf_faults *faults = CONTAINER_OF(collector, struct bpf_faults, collector);

	bpf_rings_free(&faults->rings);
	bpf_probes_close(&faults->probes);
	map_free(&faults->announced);
	bpf_samples_free(&faults->samples);
	free(faults);
}

static uint32_t ring_cells(const struct capture_options *options, size_t cpus, uint64_t usual)
{
	uint64_t wanted = (uint64_t)options->ring_pages * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t bytes = wanted ? 4 * KIB : usual;

	while (bytes < wanted)
		bytes *= 2;
	while (!wanted && bytes > 512 * KIB && bytes * cpus > ALL_RINGS_BYTES)
		bytes /= 2;
	return (uint32_t)(bytes / sizeof(struct fault_record));
}

static struct error *on_delay(const struct event_spec *spec, const struct perf_record *header,
			      const struct perf_sample *sample)
{
	const struct bpf_faults *faults = spec->context;
	struct delay_record record;
	struct event events[EVENTS_PER_DELAY];

	for (size_t i = 0, count = bpf_delays_read(sample, &record, events); i < count; i++)
		TRY(session_deliver(faults->session, &events[i]));
	return NULL;
}

/* Without causes, these tell a fault that slept from one that was preempted. */
static void add_switches(struct event_set *events)
{
	struct event_spec spec = { .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
						     events->features),
				   .ring = RING_FAULTS };

	spec.attr.context_switch = 1;
	event_set_add(events, &spec);
}

struct error *bpf_faults_load(struct session *session, const struct capture_options *options,
			      struct bpf_faults **loaded)
{
	const struct event_set *events = session_events(session);
	const struct trace *trace = events->trace;
	const struct needs *needs = &trace->needs;
	const bool dwarf = needs->stacks == STACKS_DWARF;
	uint64_t register_mask;

	if (dwarf && needs->only_type != FAULT_MAJOR && !needs->min_duration_ns)
		return error_remedy(error_new("it copies stacks for DWARF only from slow faults"),
				    "choose them with --duration MS or -F maj, or use -g");
	TRY(perf_stack_registers(trace, true, &register_mask));
	/* Callers alone are no reason to refuse an engine that was asked for. */
	if (options->engine == ENGINE_BPF && !needs->stacks &&
	    kernel_is_before(trace_string(trace, trace->info.kernel), 5, 15))
		register_mask = 0;

	struct bpf_faults *faults = *loaded = NEW(struct bpf_faults);

	faults->session = session;
	faults->tally.probes = &faults->probes;
	faults->samples =
		(struct bpf_samples){ .settings = &faults->probes.request.settings,
				      .whole_bytes =
					      dwarf ? needs->stack_bytes ?: DWARF_STACK_BYTES : 0 };
	faults->probes.request = (struct bpf_request){
		.purpose = BPF_FOR_FAULTS,
		.settings = { .min_duration_ns = needs->min_duration_ns,
			      .register_mask = register_mask,
			      /* The first cell begins below the stack pointer. */
			      .stack_cells =
				      dwarf ? faults->samples.whole_bytes / CELL_BYTES + 1 : 0,
			      .ring_cells = ring_cells(options, events->cpus.count,
						       needs->stacks   ? RING_BYTES_WITH_STACKS
						       : register_mask ? RING_BYTES_WITH_CALLERS
								       : RING_BYTES),
			      .max_stack = needs->stacks
						   ? MAX(perf_frames_allowed(needs->max_stack), 1U)
						   : 0,
			      .only_type = (uint8_t)needs->only_type,
			      /* Refaults, and some kinds, are told by the faults that came before.
			       */
			      .lists_all = options->engine != ENGINE_BPF &&
					   trace_needs(trace, NEED_KINDS),
			      .page_shift = options->light ? 0
							   : (uint8_t)__builtin_ctzll(
								     trace_page_size(trace)) },
	};
	return bpf_probes_open(&faults->probes, session, options);
}

void bpf_faults_unload(struct bpf_faults *faults)
{
	if (faults)
		destroy(&faults->collector);
}

static struct error *survey(const struct bpf_faults *faults, const struct capture_options *options)
{
	struct error *error = options->light ? NULL : bpf_survey_page_tables(&faults->probes);

	if (!error || options->engine != ENGINE_BPF)
		return error;
	remark(&faults->probes.events->trace->remarks, REMARK_NOTE,
	       "page sizes are unknown and kinds are vaguer: %s\nuse --engine perf for them",
	       error->message);
	error_free(error);
	return NULL;
}

struct error *bpf_faults_add(struct bpf_faults *faults, const struct capture_options *options)
{
	const struct program_settings *settings = &faults->probes.request.settings;
	struct event_set *events = faults->probes.events;

	TRY(survey(faults, options));
	TRY(bpf_delays_attach(&faults->probes));
	TRY(bpf_probes_add_events(&faults->probes));
	faults->collector = (struct collector){
		.collect = collect, .activate = activate, .finish = finish, .destroy = destroy
	};
	session_add_collector(faults->session, &faults->collector);
	bpf_rings_init(&faults->rings, &faults->probes);
	if (settings->with_causes)
		bpf_delays_add_output(&faults->probes, on_delay, faults);
	else if (!options->light)
		add_switches(events);
	if ((settings->only_type || settings->min_duration_ns) && !settings->lists_all)
		gaps_add(&events->trace->gaps, GAP_FILTERED_IN_KERNEL);
	return NULL;
}
