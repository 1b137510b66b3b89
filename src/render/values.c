#include "render/values.h"

#include "base/text.h"
#include "render/labels.h"
#include "symbol/frames.h"

static void json_fields(struct buffer *out, struct trace *trace, const struct fault *fault,
			enum field_id first, enum field_id last)
{
	for (const struct field *field = &fields[first]; field <= &fields[last]; field++) {
		uint64_t value = 0;
		bool known = field->get(trace, fault, &value);

		json_field(out, trace, field, known, value);
	}
}

static void json_frame(struct buffer *out, struct trace *trace, const struct frame *frame)
{
	const struct fault code = { .ip = frame->ip, .site = frame->site };
	struct source_lines calls = site_frames(trace, frame->site);

	for (size_t i = 0; i < calls.count; i++) {
		bool inlined = i + 1 < calls.count;

		json_object(out, NULL);
		json_fields(out, trace, &code, FIELD_IP,
			    inlined ? FIELD_OBJECT : FIELD_FUNCTION_OFFSET);
		if (inlined) {
			json_text(out, "function", trace_string(trace, calls.lines[i].function));
			json_number(out, "function_offset", UNMEASURED);
		}
		json_text(out, "source", trace_string(trace, calls.lines[i].place));
		if (inlined)
			json_bool(out, "inlined", true);
		json_end_object(out);
	}
}

void json_field(struct buffer *out, struct trace *trace, const struct field *field, bool known,
		uint64_t value)
{
	if (!known) {
		json_text(out, field->name, NULL);
	} else if (field->type == VALUE_TEXT || field->type == VALUE_WORD) {
		json_text(out, field->name, field_text(trace, field, value));
	} else if (field->type == VALUE_STACK) {
		json_array(out, field->name);
		STACK_EACH(frame, &trace->catalog, (stack_id)value)
			json_frame(out, trace, frame);
		json_end_array(out);
	} else {
		json_key(out, field->name);
		buffer_repeat(out, '"', field->type == VALUE_ADDRESS);
		csv_value(out, trace, field, true, value);
		buffer_repeat(out, '"', field->type == VALUE_ADDRESS);
	}
}

/* Innermost first, joined by semicolons. */
static void csv_stack(struct buffer *out, struct trace *trace, stack_id stack)
{
	AUTO_BUFFER frames = { 0 };

	label_stack(&frames, trace, stack, ";");
	text_csv(out, buffer_string(&frames));
}

void csv_value(struct buffer *out, struct trace *trace, const struct field *field, bool known,
	       uint64_t value)
{
	if (!known)
		return;
	switch (field->type) {
	case VALUE_TEXT:
	case VALUE_WORD:
		text_csv(out, field_text(trace, field, value));
		break;
	case VALUE_STACK:
		csv_stack(out, trace, (stack_id)value);
		break;
	case VALUE_ADDRESS:
		buffer_hex(out, value);
		break;
	case VALUE_BOOL:
		buffer_text(out, value ? "true" : "false");
		break;
	default:
		buffer_decimal(out, value);
	}
}

void csv_number(struct buffer *out, uint64_t value)
{
	if (value != UNMEASURED)
		buffer_decimal(out, value);
}

void json_fault_members(struct buffer *out, struct trace *trace, const struct fault *fault)
{
	json_fields(out, trace, fault, 0, FIELDS - 1);
}

void json_gaps(struct buffer *out, uint32_t gaps)
{
	json_array(out, "gaps");
	for (const struct gap_id *id = gap_ids; id->name; id++)
		if (gaps & id->gaps)
			json_text(out, NULL, id->name);
	json_end_array(out);
}

void json_totals_members(struct buffer *out, const struct trace *trace)
{
	const struct totals exact = totals_exact(&trace->totals), *totals = &exact;

	json_number(out, "faults", totals_faults(totals));
	json_number(out, "minor", totals->by_type[FAULT_MINOR]);
	json_number(out, "major", totals->by_type[FAULT_MAJOR]);
	json_number(out, "unfinished", totals->by_type[FAULT_UNFINISHED]);
	json_number(out, "unknown", totals->by_type[FAULT_UNKNOWN]);
	json_number(out, "matched",
		    totals_are_counted(totals) &&
				    !(gaps_of_output(&trace->gaps) & GAPS_OF_CHOICE) &&
				    trace->totals.matched == totals_faults(&trace->totals)
			    ? totals_faults(totals)
			    : totals->matched);
	json_number(out, "stall_ns", totals_stall_ns(totals));
	/* The part that is missing may have told of losses. */
	json_number(out, "lost",
		    totals->lost || !trace_lacks(trace, GAP_DAMAGED) ? totals->lost : UNMEASURED);
	json_number(out, "untraced", totals_untraced(totals));
	json_number(out, "kernel_count", totals->kernel_count);
	json_gaps(out, gaps_of_totals(&trace->gaps));
}

void json_totals(struct buffer *out, const char *name, const struct trace *trace)
{
	json_object(out, name);
	json_totals_members(out, trace);
	json_end_object(out);
}
