#include "format/ctf/json.h"

/* A record separator comes before each fragment. */
static bool is_separator(uint8_t byte)
{
	return byte <= ' ' || byte == ',' || byte == ':';
}

static void skip_rest_of_string(struct reader *text)
{
	for (uint8_t byte; text->left && (byte = reader_u8(text)) != '"';)
		if (byte == '\\')
			reader_u8(text);
}

bool ctf_json_next(struct reader *items, struct reader *value)
{
	size_t depth = 0;

	while (items->left && is_separator(*items->next))
		reader_skip(items, 1);
	*value = *items;
	while (items->left) {
		uint8_t byte = *items->next;
		bool closes = byte == '}' || byte == ']';

		if (!depth && (closes || is_separator(byte)))
			break;
		reader_skip(items, 1);
		if (byte == '"')
			skip_rest_of_string(items);
		depth += byte == '{' || byte == '[';
		depth -= closes;
	}
	value->left -= items->left;
	return value->left;
}

struct reader ctf_json_items(struct reader value)
{
	return reader_accept(&value, '{') || reader_accept(&value, '[') ? value
									: (struct reader){ 0 };
}

struct reader ctf_json_member(struct reader object, const char *key)
{
	struct reader items = ctf_json_items(object);
	struct reader name;
	struct reader value;

	while (ctf_json_next(&items, &name) && ctf_json_next(&items, &value))
		if (ctf_json_is(name, key))
			return value;
	return (struct reader){ 0 };
}

bool ctf_json_is(struct reader value, const char *text)
{
	return reader_accept(&value, '"') && reader_accept_text(&value, text) &&
	       reader_accept(&value, '"');
}

bool ctf_json_equal(struct reader a, struct reader b)
{
	return a.left == b.left && (!a.left || memcmp(a.next, b.next, a.left) == 0);
}

uint64_t ctf_json_number(struct reader value)
{
	uint64_t number = reader_digits(&value, 10);

	return value.failed || value.left ? 0 : number;
}
