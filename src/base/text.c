#include "base/text.h"

#include <fnmatch.h>

size_t utf8_length(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;
	uint8_t lead = bytes[0];

	if (lead < 0x80)
		return 1;
	if (lead < 0xc2 || lead > 0xf4)
		return 0;

	size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	/* These bounds rule out overlong forms, surrogates and values past U+10FFFF. */
	uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	if (bytes[1] < lowest || bytes[1] > highest)
		return 0;
	for (size_t i = 2; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

/* C0, DEL, and the C1 range, which terminals also obey. */
static bool is_control(const char *character)
{
	const uint8_t *bytes = (const uint8_t *)character;

	return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static size_t plain_prefix(const char *text)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] < 0x7f && text[length] != '"' &&
	       text[length] != '\\')
		length++;
	return length;
}

static const char *copy_plain(struct buffer *out, const char *text)
{
	size_t length = plain_prefix(text);

	buffer_add(out, text, length);
	return text + length;
}

void text_printable(struct buffer *out, const char *text)
{
	while (*(text = copy_plain(out, text))) {
		size_t length = utf8_length(text);

		if (length && !is_control(text)) {
			buffer_add(out, text, length);
			text += length;
		} else {
			buffer_format(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void text_json(struct buffer *out, const char *text)
{
	if (!text) {
		buffer_text(out, "null");
		return;
	}
	buffer_char(out, '"');
	while (*(text = copy_plain(out, text))) {
		size_t length = utf8_length(text);

		if (!length)
			buffer_format(out, "\\\\x%02x", (uint8_t)*text);
		else if (is_control(text))
			buffer_format(out, "\\u%04x", (uint8_t)text[length - 1]);
		else if (length == 1)
			buffer_add(out, (char[]){ '\\', *text }, 2);
		else
			buffer_add(out, text, length);
		text += MAX(length, 1);
	}
	buffer_char(out, '"');
}

void text_csv(struct buffer *out, const char *text)
{
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@", first);

	if (!formula && !strpbrk(text, "\",;")) {
		text_printable(out, text);
		return;
	}

	AUTO_BUFFER printable = { 0 };

	text_printable(&printable, text);
	buffer_text(out, formula ? "\"'" : "\"");
	for (size_t i = 0; i < printable.size; i++)
		buffer_repeat(out, printable.bytes[i], printable.bytes[i] == '"' ? 2 : 1);
	buffer_char(out, '"');
}

void text_shell(struct buffer *out, const char *text)
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";

	if (*text && !text[strspn(text, safe)]) {
		buffer_text(out, text);
		return;
	}
	buffer_char(out, '\'');
	for (; *text; text++)
		buffer_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	buffer_char(out, '\'');
}

char *text_command_line(char *const *words)
{
	struct buffer line = { 0 };

	for (size_t i = 0; words[i]; i++) {
		buffer_repeat(&line, ' ', i > 0);
		text_shell(&line, words[i]);
	}
	return buffer_string(&line);
}

bool text_matches_any(const char *patterns, const char *text)
{
	char pattern[256];

	for (size_t length;; patterns += length + 1) {
		length = strcspn(patterns, ",");
		if (length < sizeof(pattern)) {
			*(char *)mempcpy(pattern, patterns, length) = '\0';
			if (fnmatch(pattern, text, 0) == 0)
				return true;
		}
		if (!patterns[length])
			return false;
	}
}
