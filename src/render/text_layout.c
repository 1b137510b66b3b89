#include "base/stream.h"
#include "base/text.h"
#include "render/text_table.h"

#include <locale.h>
#include <wchar.h>

struct text_style text_style_of(const struct stream *stream)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	const char *locale = "";

	for (size_t i = 0; i < COUNT_OF(variables) && !*locale; i++)
		locale = getenv(variables[i]) ?: "";
	return (struct text_style){ .width = stream_columns(stream),
				    .colour = stream->colour,
				    .unicode = strcasestr(locale, "utf-8") ||
					       strcasestr(locale, "utf8") };
}

static size_t character_length(const char *text)
{
	return utf8_length(text) ?: 1;
}

static size_t character_width(const char *text)
{
	static locale_t utf8;
	size_t length = character_length(text);

	if (length == 1)
		return 1;
	utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!utf8)
		return 1;

	locale_t before = uselocale(utf8);
	int width = wcwidth((wchar_t)utf8_code(text, length));

	uselocale(before);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text += character_length(text))
		width += character_width(text);
	return width;
}

/* Appends as much of the start as fits, and takes that from `text`. Gives its width. */
static size_t take_start(struct buffer *out, const char **text, size_t width)
{
	size_t used = 0;

	for (; **text && used + character_width(*text) <= width; *text += character_length(*text)) {
		used += character_width(*text);
		buffer_add(out, *text, character_length(*text));
	}
	return used;
}

size_t text_shortened(struct buffer *out, const char *text, size_t width)
{
	size_t left = text_width(text);

	if (left <= width || width < 4)
		return take_start(out, &text, width);

	size_t used = take_start(out, &text, (width - 2) / 2);

	for (left -= used; used + 2 + left > width; text += character_length(text))
		left -= character_width(text);
	buffer_text(out, "..");
	buffer_text(out, text);
	return used + 2 + left;
}

static void wrap_line(struct buffer *out, char *line, size_t indent, size_t room)
{
	for (size_t used = 0; line;) {
		AUTO_BUFFER printable = { 0 };

		text_printable(&printable, strsep(&line, " "));

		const char *word = buffer_string(&printable);
		bool breaks = used && used + 1 + text_width(word) > room;

		if (used && !breaks) {
			buffer_char(out, ' ');
			used++;
		}
		for (; *word; breaks = true) {
			if (breaks) {
				buffer_char(out, '\n');
				buffer_repeat(out, ' ', indent);
				used = 0;
			}
			used += take_start(out, &word, room - used);
		}
	}
	buffer_char(out, '\n');
}

void text_wrapped(struct buffer *out, const char *lead, const char *text, unsigned width)
{
	enum { LEAST_ROOM = 8 };
	AUTO_FREE char *copy = string_copy(text);
	size_t indent = text_width(lead);
	size_t room = width ? MAX(width, indent + LEAST_ROOM) - indent : SIZE_MAX / 2;

	buffer_text(out, lead);
	for (char *rest = copy; rest;) {
		wrap_line(out, strsep(&rest, "\n"), indent, room);
		buffer_repeat(out, ' ', rest ? indent : 0);
	}
}

void text_bold(struct buffer *out, const char *text, const struct text_style *style)
{
	buffer_format(out, style->colour ? "\033[1m%s\033[0m" : "%s", text);
}

void text_bar(struct buffer *out, uint64_t part, uint64_t whole, size_t width,
	      const struct text_style *style)
{
	static const char *const partial[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };

	if (!part || !whole)
		return;

	size_t eighths = (size_t)((double)MIN(part, whole) / (double)whole * (double)width * 8);

	for (size_t i = 0; i < eighths / 8; i++)
		buffer_text(out, style->unicode ? "█" : "#");
	if (style->unicode)
		buffer_text(out, partial[MAX(eighths, 1) % 8]);
	else if (eighths < 8)
		buffer_char(out, '.');
}
