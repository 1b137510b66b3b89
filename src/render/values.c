#include "render/values.h"

#include "base/text.h"
#include "render/labels.h"

void json_key(struct buffer *out, const char *name)
{
	if (out->size && out->bytes[out->size - 1] != '{')
		buffer_char(out, ',');
	buffer_char(out, '"');
	buffer_text(out, name);
	buffer_text(out, "\":");
}

void json_number(struct buffer *out, const char *name, uint64_t value)
{
	json_key(out, name);
	if (value == UNMEASURED)
		buffer_text(out, "null");
	else
		buffer_decimal(out, value);
}

void json_text(struct buffer *out, const char *name, const char *text)
{
	json_key(out, name);
	text_json(out, text);
}

static void json_fields(struct buffer *out, struct trace *trace, const struct fault *fault,
			enum field_id first, enum field_id last)
{
	for (const struct field *field = &fields[first]; field <= &fields[last]; field++) {
		uint64_t value = 0;
		bool known = field->get(trace, fault, &value);

		json_key(out, field->name);
		json_value(out, trace, field, known, value);
	}
}

static void json_inlined_frames(struct buffer *out, struct trace *trace, const struct fault *code,
				struct source_lines source)
{
	for (size_t i = 0; i < source.count; i++) {
		bool inlined = i + 1 < source.count;

		buffer_text(out, i ? ",{" : "{");
		json_fields(out, trace, code, FIELD_IP,
			    inlined ? FIELD_OBJECT : FIELD_FUNCTION_OFFSET);
		if (inlined) {
			json_text(out, "function", trace_string(trace, source.lines[i].function));
			json_number(out, "function_offset", UNMEASURED);
		}
		json_text(out, "source", trace_string(trace, source.lines[i].place));
		buffer_text(out, inlined ? ",\"inlined\":true}" : "}");
	}
}

static void json_stack(struct buffer *out, struct trace *trace, stack_id stack)
{
	buffer_char(out, '[');
	while (stack) {
		const struct frame *frame = catalog_frame(&trace->catalog, stack);
		const struct fault code = { .ip = frame->ip, .site = frame->site };
		struct source_lines source = trace->needs.source_lines
						     ? names_source(trace->names, frame->site)
						     : (struct source_lines){ 0 };

		if (source.count) {
			json_inlined_frames(out, trace, &code, source);
		} else {
			buffer_char(out, '{');
			json_fields(out, trace, &code, FIELD_IP, FIELD_SOURCE);
			buffer_char(out, '}');
		}
		stack = frame->caller;
		buffer_text(out, stack ? "," : "");
	}
	buffer_char(out, ']');
}

void json_value(struct buffer *out, struct trace *trace, const struct field *field, bool known,
		uint64_t value)
{
	if (!known) {
		buffer_text(out, "null");
	} else if (field->type == VALUE_TEXT || field->type == VALUE_WORD) {
		text_json(out, field_text(trace, field, value));
	} else if (field->type == VALUE_STACK) {
		json_stack(out, trace, (stack_id)value);
	} else {
		buffer_repeat(out, '"', field->type == VALUE_ADDRESS);
		csv_value(out, trace, field, true, value);
		buffer_repeat(out, '"', field->type == VALUE_ADDRESS);
	}
}

/* Innermost first, joined by semicolons. */
static void csv_stack(struct buffer *out, struct trace *trace, stack_id stack)
{
	AUTO_BUFFER frames = { 0 };

	while (stack) {
		const struct frame *frame = catalog_frame(&trace->catalog, stack);

		label_code(&frames, trace, frame->site, frame->ip, false);
		stack = frame->caller;
		buffer_text(&frames, stack ? ";" : "");
	}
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

void json_totals_members(struct buffer *out, const struct totals *totals)
{
	json_number(out, "faults", totals_faults(totals));
	json_number(out, "minor", totals->by_type[FAULT_MINOR]);
	json_number(out, "major", totals->by_type[FAULT_MAJOR]);
	json_number(out, "unfinished", totals->by_type[FAULT_UNFINISHED]);
	json_number(out, "unknown", totals->by_type[FAULT_UNKNOWN]);
	json_number(out, "matched", totals->matched);
	json_number(out, "stall_ns", totals_stall_ns(totals));
	json_number(out, "lost", totals->lost);
	json_number(out, "untraced", totals_untraced(totals));
	json_number(out, "kernel_count", totals->kernel_count);
}

void csv_fault_header(struct buffer *out)
{
	for (size_t i = 0; i < FIELDS; i++) {
		buffer_text(out, i ? "," : "");
		buffer_text(out, fields[i].name);
	}
}

void csv_fault_cells(struct buffer *out, struct trace *trace, const struct fault *fault)
{
	for (size_t i = 0; i < FIELDS; i++) {
		uint64_t value = 0;
		bool known = fields[i].get(trace, fault, &value);

		buffer_text(out, i ? "," : "");
		csv_value(out, trace, &fields[i], known, value);
	}
}
