#include "cmd/report/listing.h"

#include "base/reader.h"
#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/frames.h"
#include "symbol/source_file.h"

#include <inttypes.h>

enum { LINES_AROUND = 2, TAB_WIDTH = 4, LONGEST_LINE = 240 };

/* The line of a row. */
struct origin {
	object_id object;
	string_id path;
};

struct listing {
	struct trace *trace;
	struct grouping *rows;
	const struct field *field;
	size_t column;
	VECTOR(struct origin) origins; /* By row. */
	struct map shown; /* The lines that were. */
};

size_t listing_field(const struct group_by *by)
{
	size_t i = 0;

	while (i < by->count && !(field_bit(by->fields[i]) & SOURCE_FIELDS))
		i++;
	return i;
}

struct listing *listing_create(struct grouping *rows)
{
	struct listing *listing = NEW(struct listing);
	const struct group_by *by = grouping_by(rows);
	size_t column = listing_field(by);

	*listing = (struct listing){ grouping_trace(rows), rows, by->fields[column], column };
	return listing;
}

void listing_destroy(struct listing *listing)
{
	if (!listing)
		return;
	VECTOR_FREE(&listing->origins);
	map_free(&listing->shown);
	free(listing);
}

static struct origin origin_of(const struct listing *listing, const struct fault *fault)
{
	struct trace *trace = listing->trace;
	struct caller line = { fault->site };

	if (listing->field == &fields[FIELD_CALLER_SOURCE])
		line = fault_caller(trace, fault);
	else if (listing->field == &fields[FIELD_ALLOCATED_SOURCE])
		line = stack_caller(trace, fault->allocation);
	else
		line.path = site_frames(trace, fault->site).lines->path;
	return (struct origin){ catalog_site(&trace->catalog, line.site)->object, line.path };
}

void listing_add(struct listing *listing, const struct fault *faults, size_t count)
{
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		uint32_t row = grouping_row_of(listing->rows, fault);
		struct origin *origin = VECTOR_AT(&listing->origins, row);

		if (!origin->path)
			*origin = origin_of(listing, fault);
	}
}

/* Tabs become spaces, and what isn't printable is escaped. */
static void add_code(struct buffer *out, struct reader line)
{
	AUTO_BUFFER plain = { 0 };

	while (line.left && plain.size < LONGEST_LINE) {
		uint8_t byte = reader_u8(&line);

		if (byte == '\t')
			buffer_repeat(&plain, ' ', TAB_WIDTH - plain.size % TAB_WIDTH);
		else if (!byte)
			buffer_text(&plain, "\\x00");
		else if (byte != '\r' || line.left)
			buffer_char(&plain, (char)byte);
	}
	buffer_text(&plain, line.left ? ".." : "");
	text_printable(out, buffer_string(&plain));
}

static void print_line(struct buffer *out, uint64_t number, bool is_named, struct reader code,
		       const struct text_style *style)
{
	AUTO_BUFFER whole = { 0 };
	AUTO_BUFFER fitted = { 0 };

	buffer_format(&whole, "  %c %5" PRIu64 "  ", is_named ? '>' : ' ', number);
	add_code(&whole, code);
	while (whole.bytes[whole.size - 1] == ' ')
		whole.size--;
	text_shortened(&fitted, buffer_string(&whole), style->width ?: SIZE_MAX);
	if (is_named)
		text_bold(out, buffer_string(&fitted), style);
	else
		buffer_text(out, buffer_string(&fitted));
	buffer_char(out, '\n');
}

static struct error *print_lines(const struct listing *listing, const struct origin *origin,
				 const char *place, struct buffer *out,
				 const struct text_style *style)
{
	const char *path = trace_string(listing->trace, origin->path);
	uint64_t named = strtoul((strrchr(place, ':') ?: ":") + 1, NULL, 10), number = 0;
	AUTO_BUFFER text = { 0 };
	AUTO_BUFFER lines = { 0 };

	if (!path)
		return error_new("this input doesn't have the file's path");
	TRY(source_file_read(listing->trace->names, origin->object, path, &text));
	for (struct reader rest = reader_over(text.bytes, text.size);
	     rest.left && number < named + LINES_AROUND;) {
		struct reader line = reader_until(&rest, '\n');

		if (++number + LINES_AROUND >= named)
			print_line(&lines, number, number == named, line, style);
	}
	if (!named || number < named)
		return error_new("%s has no such line", path);
	buffer_add(out, lines.bytes, lines.size);
	return NULL;
}

void listing_print(struct listing *listing, const struct group_row *row, struct buffer *out,
		   const struct text_style *style)
{
	string_id place = (string_id)row->values[listing->column];
	const struct origin *origin = VECTOR_AT(&listing->origins, row->id);

	if (!place || map_get(&listing->shown, place))
		return;
	map_set(&listing->shown, place, true);

	struct error *error =
		print_lines(listing, origin, trace_string(listing->trace, place), out, style);

	if (error) {
		AUTO_BUFFER reason = { 0 };

		/* A newline in a path must not start a line. */
		text_printable(&reason, error->message);
		text_wrapped(out, "    No text: ", buffer_string(&reason), style->width);
	}
	error_free(error);
	buffer_char(out, '\n');
}
