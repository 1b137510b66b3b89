#include "render/json.h"

#include "base/text.h"

void json_key(struct buffer *out, const char *name)
{
	int last = out->size ? out->bytes[out->size - 1] : '\n';

	if (last != '{' && last != '[' && last != '\n')
		buffer_char(out, ',');
	if (!name)
		return;
	buffer_char(out, '"');
	buffer_text(out, name);
	buffer_text(out, "\":");
}

void json_begin(struct buffer *out)
{
	buffer_char(out, '{');
}

void json_end(struct buffer *out)
{
	buffer_text(out, "}\n");
}

void json_object(struct buffer *out, const char *name)
{
	json_key(out, name);
	buffer_char(out, '{');
}

void json_end_object(struct buffer *out)
{
	buffer_char(out, '}');
}

void json_array(struct buffer *out, const char *name)
{
	json_key(out, name);
	buffer_char(out, '[');
}

void json_end_array(struct buffer *out)
{
	buffer_char(out, ']');
}

void json_row(struct buffer *out, bool is_first)
{
	buffer_text(out, is_first ? "\n{" : ",\n{");
}

void json_break_line(struct buffer *out)
{
	json_key(out, NULL);
	buffer_char(out, '\n');
}

void json_bool(struct buffer *out, const char *name, bool value)
{
	json_key(out, name);
	buffer_text(out, value ? "true" : "false");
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
