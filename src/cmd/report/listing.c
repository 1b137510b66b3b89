#include "cmd/report/listing.h"

#include "base/reader.h"
#include "base/text.h"
#include "symbol/callers.h"
#include "symbol/source_file.h"

#include <inttypes.h>

enum { LINES_AROUND = 2, TAB_WIDTH = 4, LONGEST_LINE = 240 };

/* Where a "file.c:12" was seen. */
struct origin {
	object_id object;
	string_id path;
	bool is_ambiguous; /* Another program has a different file of that name. */
	bool was_shown;
};

struct listing {
	struct trace *trace;
	const struct field *field;
	size_t column;
	struct map origins; /* By place. */
};

size_t listing_field(const struct group_by *by)
{
	const field_set places =
		FIELD_BIT(SOURCE) | FIELD_BIT(CALLER_SOURCE) | FIELD_BIT(ALLOCATED_SOURCE);
	size_t i = 0;

	while (i < by->count && !(field_bit(by->fields[i]) & places))
		i++;
	return i;
}

struct listing *listing_create(struct trace *trace, const struct group_by *by)
{
	struct listing *listing = NEW(struct listing);
	size_t column = listing_field(by);

	*listing = (struct listing){ trace, by->fields[column], column };
	return listing;
}

void listing_destroy(struct listing *listing)
{
	if (listing)
		map_free_pointers(&listing->origins, free);
	free(listing);
}

static site_id site_of(const struct listing *listing, const struct fault *fault)
{
	if (listing->field == &fields[FIELD_SOURCE])
		return fault->site;
	return listing->field == &fields[FIELD_CALLER_SOURCE]
		       ? fault_caller(listing->trace, fault).site
		       : stack_caller(listing->trace, fault->allocation).site;
}

static void add_fault(struct listing *listing, const struct fault *fault)
{
	struct trace *trace = listing->trace;
	uint64_t place;

	if (!listing->field->get(trace, fault, &place))
		return;

	site_id site = site_of(listing, fault);
	object_id object = catalog_site(&trace->catalog, site)->object;
	struct source_lines source = names_source(trace->names, site);
	struct origin *origin = map_get_or_new(&listing->origins, place, sizeof(*origin));

	for (const struct source_line *line = source.lines; line < source.lines + source.count;
	     line++) {
		if (line->place != place || !line->path)
			continue;
		if (!origin->path)
			*origin = (struct origin){ object, line->path };
		origin->is_ambiguous |= origin->object != object && origin->path != line->path;
		break;
	}
}

void listing_add(struct listing *listing, const struct fault *faults, size_t count)
{
	for (size_t i = 0; i < count; i += fault_run_length(faults + i, count - i))
		add_fault(listing, &faults[i]);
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
	if (origin->is_ambiguous)
		return error_new("this row has faults from several files of that name");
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
	struct origin *origin = map_get_pointer(&listing->origins, place);

	if (!origin || origin->was_shown)
		return;
	origin->was_shown = true;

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
