#include "linux/tracepoint_format.h"

static bool skip_past(struct reader *text, const char *marker)
{
	const uint8_t *found =
		text->left ? memmem(text->next, text->left, marker, strlen(marker)) : NULL;

	reader_skip(text, found ? (size_t)(found - text->next) + strlen(marker) : UINT64_MAX);
	return found;
}

static uint64_t number_after(struct reader *text, const char *marker)
{
	return skip_past(text, marker) ? reader_digits(text, 10) : 0;
}

bool tracepoint_format_next(struct reader *format, struct reader *declaration,
			    struct traced_member *member)
{
	if (!skip_past(format, "\tfield:"))
		return false;
	*declaration = reader_until(format, ';');
	member->offset = (uint16_t)number_after(format, "offset:");
	member->size = (uint16_t)number_after(format, "size:");
	return !format->failed;
}

struct reader tracepoint_format_name(struct reader declaration)
{
	struct reader word = declaration;

	while (declaration.left)
		word = reader_until(&declaration, ' ');
	return reader_until(&word, '[');
}

struct traced_member tracepoint_format_find(struct reader format, const char *name)
{
	struct traced_member member;

	for (struct reader declaration; tracepoint_format_next(&format, &declaration, &member);) {
		struct reader declared = tracepoint_format_name(declaration);

		if (declared.left == strlen(name) &&
		    memcmp(declared.next, name, declared.left) == 0)
			return member;
	}
	return (struct traced_member){ 0 };
}

uint64_t tracepoint_format_id(struct reader format)
{
	return number_after(&format, "\nID: ");
}
