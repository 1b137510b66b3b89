#if HAVE_CTF

#include "format/ctf/exported.h"

#include "assemble/pairer.h"
#include "base/text.h"
#include "format/ctf/catalog.h"
#include "format/ctf/faults.h"
#include "format/recording/upgrade.h"

enum { BATCH_FAULTS = 256, MAX_NOTICES = 4 << 20, MAX_PARTS = 1 << 17 };

static void join_parts(const struct ctf_description *description, struct buffer *text)
{
	VECTOR(const char *) parts = { 0 };

	VECTOR_EACH(setting, &description->environment) {
		if (!setting->text || !text_starts(setting->name, CTF_CATALOG_KEY))
			continue;

		unsigned long number = strtoul(setting->name + strlen(CTF_CATALOG_KEY), NULL, 10);

		if (number < MAX_PARTS)
			*VECTOR_AT(&parts, number) = setting->text;
	}
	VECTOR_EACH(part, &parts)
		buffer_text(text, *part ?: "");
	VECTOR_FREE(&parts);
}

static struct error *check_room(const struct ctf_own *own, size_t stored_bytes)
{
	if (own->notices.count == MAX_NOTICES)
		return error_new("this export has more notices than the limit of %s",
				 show_count(MAX_NOTICES).text);
	return dictionary_reader_check_room(&own->dictionary, "this export", stored_bytes);
}

bool ctf_own_open(struct ctf_own *own, const struct ctf_description *description)
{
	struct trace *trace = own->dictionary.trace;
	AUTO_FREE struct record_history *history = NEW(struct record_history);
	AUTO_BUFFER text = { 0 };
	AUTO_BUFFER records = { 0 };
	struct record record;

	join_parts(description, &text);
	if (!ctf_catalog_unpack(&text, &records)) {
		if (ctf_setting(description, "exporter"))
			gaps_warn(&trace->gaps, GAP_DAMAGED,
				  "this export was never finished, or its metadata is damaged, so "
				  "faults may be missing, and the rest have no names");
		return false;
	}
	for (struct reader in = reader_over(records.bytes, records.size);
	     record_decode(history, &in, &record);) {
		struct error *error = check_room(own, text.size);

		if (error) {
			gaps_warn(&trace->gaps, GAP_DAMAGED, "%s, and the rest are left out",
				  error->message);
			error_free(error);
			break;
		}
		if (record.tag == RECORD_TOTALS) {
			own->running = record.running;
		} else if (record.tag < RECORD_NOTICE) {
			dictionary_read(&own->dictionary, &record);
		} else {
			dictionary_resolve_ids(&own->dictionary, &record);
			if (record.notice.type != NOTICE_MAP || trace_needs(trace, NEED_MAPPINGS))
				VECTOR_PUSH(&own->notices, record.notice);
		}
	}
	return true;
}

static void restore_delays(const struct ctf_event *read, struct fault *fault)
{
	uint64_t holder_and_call = ctf_number(read, CTF_HOLDER_AND_CALL, 0);

	fault->watched = (uint8_t)ctf_number(read, CTF_WATCHED, 0);
	fault->work = (uint8_t)ctf_number(read, CTF_WORK, 0);
	fault->waited_in = (string_id)ctf_number(read, CTF_WAITED_IN, 0);
	fault->holder = (string_id)(holder_and_call >> 32);
	fault->holder_call = (string_id)holder_and_call;
	fault->delays =
		(struct delays){ ctf_number(read, CTF_RUNQUEUE, 0),
				 ctf_number(read, CTF_THROTTLED, 0), ctf_number(read, CTF_WAIT, 0),
				 ctf_number(read, CTF_WORK_TIME, 0),
				 ctf_number(read, CTF_LESSER, 0) };
}

static void restore_owners(const struct ctf_event *read, struct fault *fault)
{
	uint64_t stacks = ctf_number(read, CTF_FRAMES_AND_ALLOCATION, 0);
	uint64_t size = ctf_number(read, CTF_ALLOCATION_SIZE, UNMEASURED);

	fault->short_stack = (stack_id)(stacks >> 32);
	fault->allocation = (stack_id)stacks;
	fault->allocation_size = size == UNMEASURED ? 0 : size;
}

static void restore(struct ctf_own *own, const struct ctf_event *read, const struct event *event,
		    struct fault *fault)
{
	uint64_t who_and_where = ctf_number(read, CTF_WHO_AND_WHERE, 0);
	uint64_t code_and_stack = ctf_number(read, CTF_CODE_AND_STACK, 0);
	uint64_t page_size = ctf_number(read, CTF_PAGE_SIZE, UNMEASURED);
	struct record record;

	record.tag = RECORD_SHAPE;
	fault_from_event(event, &record.shape);
	record.shape.page_shift = page_size ? (uint8_t)__builtin_ctzll(page_size) : 0;
	record.shape.task = (task_id)(who_and_where >> 32);
	record.shape.mapping = (mapping_id)who_and_where;
	record.shape.site = (site_id)(code_and_stack >> 32);
	record.shape.stack = (stack_id)code_and_stack;
	restore_delays(read, &record.shape);
	restore_owners(read, &record.shape);
	dictionary_resolve_ids(&own->dictionary, &record);
	*fault = record.shape;
}

static void settle_totals(struct ctf_own *own, const struct ctf_description *description,
			  uint64_t delivered)
{
	struct trace *trace = own->dictionary.trace;
	struct totals *totals = &trace->totals;
	const struct totals *left_out = &own->running.totals;
	const struct ctf_setting *written = ctf_setting(description, CTF_FAULTS_KEY);

	trace->info.end_ns = own->running.end_ns;
	totals_add(totals, left_out, 1);
	totals->lost = left_out->lost;
	if (totals_faults(left_out))
		remark(&trace->remarks, REMARK_NOTE,
		       "a filter left %s faults out of this trace, and its totals count them",
		       show_count(totals_faults(left_out)).text);
	if (trace->stop_requested || !written)
		return;
	if ((uint64_t)written->number == delivered && !own->dictionary.undefined) {
		totals->kernel_count = left_out->kernel_count;
		return;
	}
	gaps_warn(&trace->gaps, GAP_DAMAGED,
		  "this trace was trimmed or damaged: it holds %s of the %s faults exported",
		  show_count(delivered).text, show_count((uint64_t)written->number).text);
}

struct error *ctf_own_run(struct ctf_own *own, struct ctf_reader *reader, struct sink *sink)
{
	struct trace *trace = own->dictionary.trace;
	const struct notice *notices = own->notices.items;
	struct fault batch[BATCH_FAULTS];
	size_t batched = 0;
	size_t noticed = 0;
	uint64_t delivered = 0;
	struct event event = { 0 };

	for (const struct ctf_event *read;
	     !trace->stop_requested && (read = ctf_reader_next(reader));) {
		if (!read->class || !ctf_fault_of(read, ARCHITECTURE_UNKNOWN, &event))
			continue;
		if (batched == BATCH_FAULTS ||
		    (noticed < own->notices.count && notices[noticed].time_ns < read->time_ns)) {
			faults_upgrade(trace, batch, batched);
			TRY(sink_faults(sink, batch, batched));
			batched = 0;
		}
		while (noticed < own->notices.count && notices[noticed].time_ns < read->time_ns)
			TRY(sink_notice(sink, &notices[noticed++]));
		restore(own, read, &event, &batch[batched++]);
		delivered++;
	}
	faults_upgrade(trace, batch, batched);
	TRY(sink_faults(sink, batch, batched));
	while (noticed < own->notices.count && !trace->stop_requested)
		TRY(sink_notice(sink, &notices[noticed++]));
	settle_totals(own, ctf_reader_description(reader), delivered);
	return NULL;
}

void ctf_own_free(struct ctf_own *own)
{
	dictionary_reader_free(&own->dictionary);
	VECTOR_FREE(&own->notices);
}

#endif
