#include "format/perf_data/events.h"

#include "base/text.h"
#include "symbol/jit/generated.h"
#include "symbol/names.h"

enum { MISC_MAPS_TIMED_OUT = 1 << 12, MISC_FORK_MADE_UP = 1 << 13, KSYMBOL_REMOVED = 1 << 0 };

static const char kernel_path[] = "[kernel.kallsyms]";

void perf_data_events_begin(struct perf_data_events *events, struct sink *sink)
{
	struct assembler_options options = { .cgroups = &events->cgroups,
					     .misses_completions =
						     events->roles->misses_completions };

	events->architecture = trace_architecture(events->header->trace);
	events->entries_are_late = trace_doubt_durations(events->header->trace);
	VECTOR_EACH(event, &events->header->events) {
		options.sees_sleep |= event->sees_switches;
		if (event->has_monotonic_times)
			generated_trust_clock(events->header->trace->names);
	}
	events->assembler = assembler_create(events->header->trace, sink, &options);
}

static struct error *push(struct perf_data_events *events, const struct event *event)
{
	struct trace *trace = events->header->trace;
	struct trace_info *info = &trace->info;

	if (!info->start_ns && event->time_ns) {
		info->start_ns = event->time_ns;
		if (trace->samples.epoch_offset_ns)
			info->wall_clock_ns = info->start_ns + trace->samples.epoch_offset_ns;
	}
	info->end_ns = MAX(info->end_ns, event->time_ns);
	return assembler_push(events->assembler, event);
}

static inline void keep_registers(struct sampled_registers *kept, uint64_t abi, uint64_t mask,
				  struct reader words)
{
	kept->abi = abi;
	if (!abi)
		return;
	kept->mask = mask;
	for (size_t i = 0; words.left && i < MAX_SAMPLED_REGISTERS; i++)
		kept->values[i] = reader_u64(&words);
}

static struct record_detail *keep_sample(struct perf_data_events *events,
					 const struct perf_data_event *source,
					 const struct perf_sample *sample, struct event *event)
{
	const struct perf_layout *layout = &source->layout;
	struct record_detail *detail =
		sample_log_add(&events->header->trace->samples, &event->detail);

	detail->event = (uint32_t)(source - events->header->events.items);
	detail->period = layout->sample_type & PERF_SAMPLE_PERIOD ? sample->period : source->period;
	detail->physical = sample->physical;
	detail->data_page_size = sample->page_size;
	detail->code_page_size = sample->code_page_size;
	detail->data_source = sample->data_source;
	detail->weight = sample->weight;
	keep_registers(&detail->user_registers, sample->register_abi, layout->user_registers,
		       sample->registers);
	keep_registers(&detail->interrupt_registers, sample->interrupt_abi,
		       layout->interrupt_registers, sample->interrupt_registers);
	return detail;
}

/* A tracepoint's chain begins in the fault handler, above the code that faulted. */
static void drop_handler_frames(struct fault_event *fault)
{
	struct callchain *chain = &fault->callchain;
	uint32_t dropped = 0;

	while (dropped < chain->kernel_depth &&
	       (fault->mode == MODE_USER || chain->ips[dropped] != fault->ip))
		dropped++;
	if (fault->mode == MODE_KERNEL && dropped == chain->kernel_depth)
		*chain = (struct callchain){ 0 };
	else if (dropped)
		*chain = (struct callchain){ chain->ips + dropped, chain->kernel_depth - dropped,
					     chain->depth - dropped, chain->sample };
}

/* The sample's own ip and mode are those of the tracepoint; the fault's are in its data. */
static bool read_tracepoint(const struct perf_data_events *events,
			    const struct fault_tracepoint *tracepoint, struct reader raw,
			    struct fault_event *fault, struct record_detail *detail)
{
	uint64_t ip = perf_data_traced_value(&raw, tracepoint->ip);
	uint64_t code = perf_data_traced_value(&raw, tracepoint->error_code);

	fault->address = perf_data_traced_value(&raw, tracepoint->address);
	fault->evidence = 0;
	error_code_read(events->architecture, code, fault);
	if (detail) {
		detail->traced_ip = ip;
		detail->error_code = code;
		detail->traced_in_kernel = tracepoint->mode == MODE_KERNEL;
	}
	if (!trace_needs(events->header->trace, NEED_RAW_SAMPLES)) {
		fault->ip = ip;
		fault->mode = (uint8_t)tracepoint->mode;
		fault->sampled = 0;
		drop_handler_frames(fault);
	}
	return !raw.failed;
}

static uint32_t weight_of(const struct perf_data_event *source, const struct perf_sample *sample)
{
	uint64_t period = source->layout.sample_type & PERF_SAMPLE_PERIOD ? sample->period
			  : source->by_frequency			  ? 1
									  : source->period;

	return (uint32_t)MIN(MAX(period, 1), UINT32_MAX);
}

/* Where pairs mean nothing, faults are made from whichever end tells of them all. */
static enum event_type unpaired(const struct perf_data_roles *roles, enum event_type type)
{
	if (type != EVENT_FAULT_ENTRY && type != EVENT_FAULT_DONE)
		return type;
	return (type == EVENT_FAULT_ENTRY) == roles->misses_completions ? EVENT_FAULT : EVENT_NONE;
}

void perf_data_events_count_unreadable(struct perf_data_events *events)
{
	events->unreadable++;
	gaps_add(&events->header->trace->gaps, GAP_DAMAGED);
}

/* The kernel's part alone would pass for a whole stack, so such a sample gets none. */
static void take_stack(struct perf_data_events *events, const struct perf_layout *layout,
		       const struct perf_sample *sample, struct fault_event *fault)
{
	uint64_t cookie;

	if (!perf_sample_is_deferred(sample, &cookie)) {
		fault->callchain = perf_sample_stack(layout, sample, events->chain, &events->stack);
		return;
	}
	events->unjoined++;
	gaps_add(&events->header->trace->gaps, GAP_THINNED_STACKS);
}

static struct error *on_sample(struct perf_data_events *events,
			       const struct perf_data_event *source,
			       const struct perf_record *record)
{
	size_t index = (size_t)(source - events->header->events.items);
	const struct perf_data_role *role = &events->roles->of_event.items[index];
	struct trace *trace = events->header->trace;
	struct record_detail *detail = NULL;
	struct perf_sample sample;
	struct event event;

	trace->samples.events.items[index].samples++;
	if (!role->is_fault)
		return NULL;
	if (!perf_decode_sample(&source->layout, record, &sample)) {
		perf_data_events_count_unreadable(events);
		return NULL;
	}
	events->has_run = true;
	perf_sample_to_fault(&source->layout, record, &sample, &event);
	event.type = role->in_mode[source->tracepoint.mode ?: event.fault.mode];
	if (events->entries_are_late)
		event.type = unpaired(events->roles, event.type);
	if (event.type == EVENT_NONE)
		return NULL;
	/* Pairing goes by address, so only raw samples can do without theirs. */
	if (trace_needs(trace, NEED_RAW_SAMPLES) && !trace_needs(trace, NEED_MEMORY))
		event.fault.evidence |= EVIDENCE_NO_ADDRESS;
	event.fault.type = (uint8_t)role->type;
	event.fault.weight = weight_of(source, &sample);
	if (sample.callchain.left || sample.registers.left)
		take_stack(events, &source->layout, &sample, &event.fault);
	if (trace->samples.has_details) {
		detail = keep_sample(events, source, &sample, &event);
		detail->record_type = record->type;
		detail->misc = record->misc;
	}
	if (source->tracepoint.mode &&
	    !read_tracepoint(events, &source->tracepoint, sample.raw, &event.fault, detail)) {
		perf_data_events_count_unreadable(events);
		return NULL;
	}
	return push(events, &event);
}

static void keep_mapping(struct perf_data_events *events, const struct perf_data_event *source,
			 const struct perf_record *record, struct event *event)
{
	struct trace *trace = events->header->trace;
	struct record_detail *detail = sample_log_add(&trace->samples, &event->detail);
	struct perf_sample trailer;

	perf_decode_trailer(&source->layout, record, &trailer);
	detail->event = (uint32_t)(source - events->header->events.items);
	detail->record_type = record->type;
	detail->misc = record->misc;
	detail->pid = trailer.pid;
	detail->tid = trailer.tid;
	detail->sideband = *event;
	detail->sideband.map.path =
		trace_string(trace, catalog_add_string(&trace->catalog, event->map.path));
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" and "[snd_pcm]" are both snd_pcm to the kernel. */
static string_id module_name(struct catalog *catalog, const char *path)
{
	AUTO_FREE char *name = string_copy(*path == '[' ? path + 1 : text_basename(path));

	name[strcspn(name, ".]")] = '\0';
	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
		*dash = '_';
	return catalog_add_string(catalog, name);
}

static void note_kernel_map(const struct perf_data_header *header, struct map_event *map)
{
	struct trace *trace = header->trace;

	if (!text_starts(map->path, kernel_path)) {
		names_add_kernel_range(trace->names, map->start, map->end - map->start,
				       module_name(&trace->catalog, map->path), 0);
		return;
	}
	perf_data_find_build_id(header, kernel_path, &map->identity);

	const char *anchor = map->path + strlen(kernel_path);
	struct kernel_identity kernel = {
		.anchor_address = map->file_offset,
		.anchor = *anchor ? catalog_add_string(&trace->catalog, anchor) : 0,
		.host = trace->info.host,
		.release = trace->info.kernel,
		.build_id_size = map->identity.build_id_size,
	};

	memcpy(kernel.build_id, map->identity.build_id, sizeof(kernel.build_id));
	names_add_kernel(trace->names, &kernel);
}

/* False if the assembler has no use for it. */
static bool prepare_map(struct perf_data_events *events, uint16_t misc, struct event *event)
{
	const struct perf_data_header *header = events->header;
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (misc & MISC_MAPS_TIMED_OUT)
		gaps_warn(
			&header->trace->gaps, GAP_LOST_MAPPINGS,
			"perf ran out of time listing a process's mappings, so some have no name\n"
			"record with a larger --proc-map-timeout");
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return false;
	if (mode != PERF_RECORD_MISC_KERNEL) {
		perf_data_find_build_id(header, event->map.path, &event->map.identity);
		return true;
	}
	note_kernel_map(header, &event->map);
	/* It is in no process, and goes on only for its detail to be shown. */
	event->map.path = "";
	event->map.flags = 0;
	return event->detail;
}

/* perf writes mappings to the same rings as samples, so a loss may have taken either. */
static struct error *on_loss(struct perf_data_events *events, struct event *event)
{
	if (!event->loss.records)
		return NULL;
	events->lost_by_rings += event->loss.records;
	gaps_add(&events->header->trace->gaps, GAP_LOST | GAP_LOST_MAPPINGS);
	TRY(push(events, event));
	event->type = EVENT_MAPPINGS_LOST;
	return push(events, event);
}

static struct error *on_sideband(struct perf_data_events *events,
				 const struct perf_data_event *source,
				 const struct perf_record *record)
{
	struct event event;

	if (!perf_decode_sideband(&source->layout, record, &event)) {
		perf_data_events_count_unreadable(events);
		return NULL;
	}
	if (record->type == PERF_RECORD_LOST_SAMPLES) {
		events->lost_by_events += event.loss.records;
		return NULL;
	}
	/* A process that was running already has its own mappings, not its parent's. */
	if (event.type == EVENT_NONE ||
	    (event.type == EVENT_FORK && record->misc & MISC_FORK_MADE_UP))
		return NULL;
	if (events->header->trace->samples.has_details && event.type == EVENT_MAP)
		keep_mapping(events, source, record, &event);
	events->begins_with_exec |= event.type == EVENT_EXEC && !events->has_run;
	events->has_run |= event.type == EVENT_FORK || (event.type == EVENT_MAP && event.pid > 0);
	if (event.type == EVENT_LOSS)
		return on_loss(events, &event);
	if (event.type == EVENT_MAP && !prepare_map(events, record->misc, &event))
		return NULL;
	return push(events, &event);
}

static void on_kernel_symbol(struct trace *trace, struct reader body)
{
	uint64_t start = reader_u64(&body);
	uint32_t size = reader_u32(&body);

	reader_u16(&body);

	bool removed = reader_u16(&body) & KSYMBOL_REMOVED;
	const char *name = reader_string(&body);

	if (!body.failed && !removed)
		names_add_kernel_range(trace->names, start, size,
				       catalog_add_string(&trace->catalog, "bpf"),
				       catalog_add_string(&trace->catalog, name));
}

struct error *perf_data_events_push(void *context, const struct perf_data_event *source,
				    const struct perf_record *record)
{
	struct perf_data_events *events = context;
	struct trace *trace = events->header->trace;
	struct reader body = record->body;

	if (!source) {
		perf_data_events_count_unreadable(events);
	} else if (record->type == PERF_RECORD_SAMPLE) {
		return on_sample(events, source, record);
	} else if (record->type == RECORD_KSYMBOL) {
		on_kernel_symbol(trace, body);
	} else if (record->type == RECORD_CGROUP) {
		uint64_t id = reader_u64(&body);

		map_set(&events->cgroups, id,
			catalog_add_string(&trace->catalog, reader_string(&body)));
	} else {
		return on_sideband(events, source, record);
	}
	return NULL;
}

struct error *perf_data_events_finish(struct perf_data_events *events)
{
	const struct perf_data_header *header = events->header;
	struct trace *trace = header->trace;
	uint64_t lost = MAX(events->lost_by_rings, events->lost_by_events);

	if (lost) {
		trace->totals.lost = UNMEASURED;
		gaps_warn(&trace->gaps, GAP_LOST,
			  "perf lost %s record%s while it wrote %s%s\nrecord with larger buffers, "
			  "as with -m 4096",
			  show_count(lost).text, plural(lost), header->path,
			  events->lost_by_rings
				  ? ", so what was mapped before a loss may have no name after it"
				  : "");
	}
	if (trace->info.flags & TRACE_FROM_EXEC && !events->begins_with_exec &&
	    !header->has_arguments && !trace->stop_requested &&
	    !trace_lacks(trace,
			 GAP_LOST | GAP_DAMAGED | GAP_UNOBSERVED | GAP_NO_TIMES | GAP_FILTERED))
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "%s lacks the start of its command, as the later files of perf's "
			  "--switch-output do",
			  header->path);
	if (events->unjoined)
		gaps_warn(&trace->gaps, GAP_THINNED_STACKS,
			  "%s lacks the deferred user stack of %s sample%s, so %s no stack\n"
			  "to have each stack in its sample, record with --call-graph fp",
			  header->path, show_count(events->unjoined).text, plural(events->unjoined),
			  events->unjoined == 1 ? "it has" : "they have");
	if (events->unreadable) {
		gaps_warn(
			&trace->gaps, GAP_DAMAGED,
			"%s is damaged: %s record%s fitted none of its events, and had to be left "
			"out",
			header->path, show_count(events->unreadable).text,
			plural(events->unreadable));
	}
	return assembler_finish(events->assembler);
}

void perf_data_events_free(struct perf_data_events *events)
{
	assembler_destroy(events->assembler);
	map_free(&events->cgroups);
}
