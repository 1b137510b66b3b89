#include "cmd/script/fields.h"

#include "base/text.h"
#include "cmd/script/details.h"
#include "cmd/script/names.h"
#include "linux/perf_record.h"

#include <inttypes.h>

enum {
	COST_FIELDS = SCRIPT_DATA_SRC | SCRIPT_WEIGHT | SCRIPT_INS_LAT,
	MACHINE_FIELDS = SCRIPT_IREGS | SCRIPT_UREGS | SCRIPT_PHYS_ADDR | SCRIPT_DATA_PAGE_SIZE |
			 SCRIPT_CODE_PAGE_SIZE,
	RECENT_THREADS = 64,
	BRANCH_FLAGS_WIDTH = 24,
};

/* The parts of a thread's lines that seldom change: those before its time, and those after. */
struct thread_text {
	const struct script_event *event;
	task_id task;
	uint64_t period;
	struct buffer before;
	struct buffer after;
};

struct script {
	struct sink sink;
	struct trace *trace;
	struct stream *output;
	const struct script_style *style;
	script_events events;
	struct script_names names;
	uint64_t origin_ns; /* For the relative clocks; 0 until the first line. */
	uint64_t millisecond_ns; /* That of the last line, */
	struct buffer millisecond; /* and its digits. */
	struct thread_text recent[RECENT_THREADS];
	uint32_t round; /* Of forgetting, for which those and the names' texts hold. */
	struct record_detail made_up; /* Stands in where the input has no details. */
};

static void write_thread(struct buffer *out, const struct trace *trace,
			 const struct script_event *event, task_id id, int32_t pid, int32_t tid)
{
	const struct task *task = catalog_task(&trace->catalog, id);

	if (event->fields & SCRIPT_COMM) {
		AUTO_FREE char *nameless = string_format(":%" PRId32, task->tid);
		const char *comm = trace_string(trace, task->comm)
					   ?: task->tid ? nameless
							: "swapper";
		AUTO_FREE char *padded = string_format("%*s ", event->shows_stack ? 0 : 16, comm);

		text_printable(out, padded);
	}
	if (event->fields & SCRIPT_PID && event->fields & SCRIPT_TID)
		buffer_format(out, "%5" PRId32 "/%-5" PRId32 " ", pid, tid);
	else if (event->fields & (SCRIPT_PID | SCRIPT_TID))
		buffer_format(out, "%5" PRId32 " ", event->fields & SCRIPT_PID ? pid : tid);
}

static const struct thread_text *text_of(struct script *script, const struct script_event *event,
					 task_id id, uint64_t period)
{
	size_t slot = ((size_t)id * 3 + (size_t)(event - script->events.items)) % RECENT_THREADS;
	struct thread_text *text = &script->recent[slot];
	bool is_known = text->event == event && text->task == id;

	if (is_known && text->period == period)
		return text;
	if (!is_known) {
		const struct task *task = catalog_task(&script->trace->catalog, id);

		text->before.size = 0;
		write_thread(&text->before, script->trace, event, id, task->pid, task->tid);
	}
	text->event = event;
	text->task = id;
	text->period = period;
	text->after.size = 0;
	if (event->fields & SCRIPT_PERIOD) {
		buffer_padded(&text->after, period, 10, ' ');
		buffer_char(&text->after, ' ');
	}
	if (event->fields & SCRIPT_EVENT)
		buffer_text(&text->after, event->label);
	if (event->fields & SCRIPT_FLAGS)
		buffer_repeat(&text->after, ' ', BRANCH_FLAGS_WIDTH);
	return text;
}

static inline char *three_digits(char *text, uint32_t value)
{
	text[0] = (char)('0' + value / 100);
	text[1] = (char)('0' + value / 10 % 10);
	text[2] = (char)('0' + value % 10);
	return text + 3;
}

static void write_time(struct script *script, uint64_t time_ns)
{
	const struct script_style *style = script->style;
	struct buffer *out = &script->output->buffer;
	uint64_t shown_ns = time_ns;

	if (style->clock != CLOCK_AS_RECORDED) {
		script->origin_ns = script->origin_ns ?: time_ns;
		shown_ns -= MIN(script->origin_ns, time_ns);
		if (style->clock == CLOCK_SINCE_PREVIOUS)
			script->origin_ns = time_ns;
	}

	if (shown_ns - script->millisecond_ns >= NS_PER_MS || !script->millisecond.size) {
		script->millisecond_ns = shown_ns - shown_ns % NS_PER_MS;
		script->millisecond.size = 0;
		buffer_padded(&script->millisecond, shown_ns / NS_PER_S, 5, ' ');
		buffer_char(&script->millisecond, '.');
		buffer_padded(&script->millisecond, shown_ns % NS_PER_S / NS_PER_MS, 3, '0');
	}
	buffer_add(out, script->millisecond.bytes, script->millisecond.size);

	uint32_t rest_ns = (uint32_t)(shown_ns - script->millisecond_ns);
	char *next = three_digits(buffer_room(out, sizeof("000000: ")), rest_ns / 1000);

	if (style->nanoseconds)
		next = three_digits(next, rest_ns % 1000);
	*next++ = ':';
	*next++ = ' ';
	out->size = (size_t)(next - out->bytes);
}

static void write_when(struct script *script, uint32_t fields, int32_t cpu, uint64_t time_ns,
		       const struct record_detail *detail)
{
	struct buffer *out = &script->output->buffer;

	if (fields & SCRIPT_CPU && cpu < 0) {
		buffer_text(out, "[-01] ");
	} else if (fields & SCRIPT_CPU) {
		buffer_char(out, '[');
		buffer_padded(out, (uint64_t)cpu, 3, '0');
		buffer_text(out, "] ");
	}
	if (fields & SCRIPT_MISC)
		script_misc(out, detail);
	if (fields & SCRIPT_TOD)
		script_time_of_day(out, script->trace, time_ns, script->style->nanoseconds);
	if (fields & SCRIPT_TIME)
		write_time(script, time_ns);
}

static void write_code(struct script *script, const struct script_event *event,
		       const struct fault *fault)
{
	struct buffer *out = &script->output->buffer;

	buffer_char(out, event->shows_stack ? '\n' : ' ');
	if (!event->shows_stack) {
		script_address(out, fault->ip);
		script_code(&script->names, out, fault->site, event->fields);
		return;
	}
	if (!fault->stack)
		script_frame(&script->names, out, fault->site, event->fields);

	uint32_t frames_left = script->trace->needs.max_stack;

	for (stack_id stack = fault->stack; stack && frames_left; frames_left--) {
		const struct frame *frame = catalog_frame(&script->trace->catalog, stack);

		script_frame(&script->names, out, frame->site, event->fields);
		stack = frame->caller;
	}
}

static const struct record_detail *detail_of_fault(struct script *script, const struct fault *fault)
{
	struct record_detail *detail = &script->made_up;

	detail->event = fault->type;
	detail->record_type = PERF_RECORD_SAMPLE;
	detail->misc = fault->mode == MODE_KERNEL ? PERF_RECORD_MISC_KERNEL
		       : fault->mode == MODE_USER ? PERF_RECORD_MISC_USER
						  : 0;
	detail->period = fault->weight;
	detail->data_page_size = fault->page_shift ? UINT64_C(1) << fault->page_shift % 64 : 0;
	return detail;
}

static void write_fault(struct script *script, const struct fault *fault)
{
	const struct record_detail *detail = sample_log_get(&script->trace->samples, fault->detail)
						     ?: detail_of_fault(script, fault);
	const struct script_event *event = &script->events.items[detail->event];
	struct buffer *out = &script->output->buffer;
	const uint32_t fields = event->fields;

	if (!fields)
		return;

	const struct thread_text *text = text_of(script, event, fault->task, detail->period);

	buffer_add(out, text->before.bytes, text->before.size);
	write_when(script, fields, fault->cpu, fault->time_ns, detail);
	buffer_add(out, text->after.bytes, text->after.size);
	if (fields & SCRIPT_TRACE)
		script_tracepoint(out, script->trace, fault, detail);
	if (fields & SCRIPT_ADDR) {
		script_address(out, fault->address);
		if (!event->is_tracepoint)
			script_data(&script->names, out, fault, fields);
	}
	if (fields & COST_FIELDS)
		script_costs(out, event, detail);
	if (fields & SCRIPT_IP)
		write_code(script, event, fault);
	if (fields & MACHINE_FIELDS)
		script_machine_state(out, script->trace, fields, detail);
	buffer_char(out, '\n');
}

static void forget_texts(struct script *script)
{
	script->round = script->trace->forgetting.rounds;
	for (size_t i = 0; i < RECENT_THREADS; i++)
		script->recent[i].event = NULL;
	script_names_forget(&script->names);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct script *script = CONTAINER_OF(sink, struct script, sink);

	if (script->round != script->trace->forgetting.rounds)
		forget_texts(script);
	for (size_t i = 0; i < count; i++)
		write_fault(script, &faults[i]);
	return stream_drain(script->output);
}

static const struct record_detail *detail_of_mapping(struct script *script,
						     const struct notice *notice)
{
	const struct catalog *catalog = &script->trace->catalog;
	const struct mapping *mapping = catalog_mapping(catalog, notice->mapping);
	const struct task *task = catalog_task(catalog, notice->task);

	script->made_up = (struct record_detail){
		.record_type = PERF_RECORD_MMAP2,
		.misc = (uint16_t)(PERF_RECORD_MISC_USER |
				   (mapping->flags & MAPPING_EXEC ? 0
								  : PERF_RECORD_MISC_MMAP_DATA)),
		.pid = task->pid,
		.tid = task->tid,
		.sideband = { .pid = task->pid,
			      .tid = task->tid,
			      .map = { .start = mapping->start,
				       .end = mapping->end,
				       .file_offset = mapping->file_offset,
				       .path = script_mapping_path(script->trace, mapping),
				       .identity =
					       catalog_object(catalog, mapping->object)->identity,
				       .flags = mapping->flags } },
	};
	return &script->made_up;
}

static bool is_on_chosen_cpu(const struct script *script, const struct notice *notice)
{
	const id_list *cpus = script->style->cpus;

	return !cpus->count || notice->cpu == NO_CPU || id_list_has(cpus, notice->cpu);
}

/* Only a perf.data says which thread was running. perf calls an unknown one -1. */
static void write_loss(struct script *script, const struct notice *notice)
{
	struct catalog *catalog = &script->trace->catalog;
	struct buffer *out = &script->output->buffer;
	const struct script_event *event = script->events.items;
	task_id id =
		notice->task ?: catalog_add_task(catalog, &(struct task){ .pid = -1, .tid = -1 });
	const struct task *task = catalog_task(catalog, id);
	uint64_t lost = notice->loss.faults == UNMEASURED || !notice->loss.faults
				? notice->loss.records
				: notice->loss.faults;

	write_thread(out, script->trace, event, id, task->pid, task->tid);
	write_when(script, event->fields, notice->cpu, notice->time_ns,
		   &(struct record_detail){ .record_type = PERF_RECORD_LOST });
	if (lost == UNMEASURED)
		buffer_text(out, "PERF_RECORD_LOST lost ?\n");
	else
		buffer_format(out, "PERF_RECORD_LOST lost %" PRIu64 "\n", lost);
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct script *script = CONTAINER_OF(sink, struct script, sink);

	if (notice->type == NOTICE_LOSS && script->style->shows_losses &&
	    is_on_chosen_cpu(script, notice)) {
		write_loss(script, notice);
		return stream_drain(script->output);
	}
	if (notice->type != NOTICE_MAP)
		return NULL;

	const struct record_detail *detail = sample_log_get(&script->trace->samples, notice->detail)
						     ?: detail_of_mapping(script, notice);
	const struct script_event *event = &script->events.items[detail->event];
	const struct map_event *map = &detail->sideband.map;

	if ((detail->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	    *map->path == '/')
		VECTOR_PUSH(&script->names.modules,
			    (struct kernel_module){ map->start, map->end, map->path });
	if (!script->style->shows_mappings || !is_on_chosen_cpu(script, notice))
		return NULL;
	write_thread(&script->output->buffer, script->trace, event, notice->task, detail->pid,
		     detail->tid);
	write_when(script, event->fields, notice->cpu, notice->time_ns, detail);
	script_mapping(&script->output->buffer, detail);
	return stream_drain(script->output);
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	return stream_flush(CONTAINER_OF(sink, struct script, sink)->output);
}

static struct error *finish(struct sink *sink)
{
	struct script *script = CONTAINER_OF(sink, struct script, sink);
	struct trace *trace = script->trace;

	TRY(stream_flush(script->output));
	VECTOR_EACH(event, &trace->samples.events)
		if (!event->is_fault && event->samples && event->sample_type)
			remark(&trace->remarks, REMARK_NOTE,
			       "left out %s sample%s of %s, which is not a page fault",
			       show_count(event->samples).text, plural(event->samples),
			       trace_string(trace, event->name));
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct script *script = CONTAINER_OF(sink, struct script, sink);

	for (size_t i = 0; i < RECENT_THREADS; i++) {
		buffer_free(&script->recent[i].before);
		buffer_free(&script->recent[i].after);
	}
	buffer_free(&script->millisecond);
	script_names_free(&script->names);
	script_events_free(&script->events);
	free(script);
}

struct error *script_sink_create(struct trace *trace, struct stream *output,
				 const struct script_style *style, struct sink **sink)
{
	struct script *script = NEW(struct script);

	script->sink = (struct sink){ .faults = on_faults,
				      .notice = on_notice,
				      .tick = on_tick,
				      .finish = finish,
				      .destroy = destroy };
	script->trace = trace;
	script->output = output;
	script->style = style;
	script->names = (struct script_names){ .trace = trace, .style = style };

	struct error *error = script_events_settle(style, trace, &script->events);

	if (error)
		destroy(&script->sink);
	else
		*sink = &script->sink;
	return error;
}
