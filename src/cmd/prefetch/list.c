#include "cmd/prefetch/list.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

#define MAX_LIST_BYTES (64 * MIB)
#define MAX_OFFSET (UINT64_C(1) << 60)
#define BLANKS " \t\v\f"

enum { READ_SIZE = 65536, MAX_QUOTED = 40 };

static int compare_ranges(const void *left, const void *right)
{
	return COMPARE(((const struct byte_range *)left)->start,
		       ((const struct byte_range *)right)->start);
}

void ranges_merge(range_list *ranges, uint64_t size, uint64_t gap)
{
	size_t kept = 0;

	VECTOR_SORT(ranges, compare_ranges);
	VECTOR_EACH(range, ranges) {
		struct byte_range *last = kept ? &ranges->items[kept - 1] : NULL;

		range->end = MIN(range->end, MIN(size, MAX_OFFSET));
		if (range->start >= range->end)
			continue;
		if (last && range->start <= last->end + gap)
			last->end = MAX(last->end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

void ranges_add(range_list *ranges, struct byte_range range)
{
	if (ranges->count == ranges->capacity) {
		ranges_merge(ranges, UNMEASURED, 0);
		/* Leaves room for half as many again, so that merges stay rare. */
		VECTOR_RESERVE(ranges, ranges->count + ranges->count / 2);
	}
	VECTOR_PUSH(ranges, range);
}

uint64_t ranges_bytes(const range_list *ranges)
{
	uint64_t bytes = 0;

	VECTOR_EACH(range, ranges)
		bytes += range->end - range->start;
	return bytes;
}

void prefetch_file_free(struct prefetch_file *file)
{
	free(file->path);
	VECTOR_FREE(&file->ranges);
}

static void print_path(struct buffer *out, const char *path)
{
	while (*path) {
		size_t length = printable_length(path);
		unsigned char byte = (unsigned char)*path;

		if (!length || strchr("\\#", byte) || (byte == ' ' && !path[1]))
			buffer_format(out, "\\x%02x", byte);
		else
			buffer_add(out, path, length);
		path += length ?: 1;
	}
}

void prefetch_list_print_heading(const char *program, struct buffer *out)
{
	buffer_text(out, "# The parts of files that a start needs. Read them ahead with:\n"
			 "#   pgflt prefetch -i THIS_FILE -- ");
	text_printable(out, program ?: "COMMAND");
	buffer_text(out,
		    " [ARGUMENTS]\n"
		    "# A range is an offset and a length. A file is skipped unless its size, and "
		    "its build id\n# or modification time, are as given.\n");
}

void prefetch_file_print(const struct prefetch_file *file, struct buffer *out)
{
	buffer_text(out, "\nfile ");
	print_path(out, file->path);
	buffer_char(out, '\n');
	if (file->size != UNMEASURED)
		buffer_format(out, "size %" PRIu64 "\n", file->size);
	if (file->build_id.size)
		buffer_format(out, "build-id %s\n", build_id_text(&file->build_id).text);
	else if (file->modified_ns)
		buffer_format(out, "modified %" PRIu64 ".%09" PRIu64 "\n",
			      file->modified_ns / NS_PER_S, file->modified_ns % NS_PER_S);
	VECTOR_EACH(range, &file->ranges)
		buffer_format(out, "range %" PRIu64 " %" PRIu64 "\n", range->start,
			      range->end - range->start);
}

struct parser {
	const char *name; /* For messages. */
	const char *folder;
	struct prefetch_sink sink;
	struct prefetch_file file; /* The entry so far, once it has a path. */
	struct buffer line;
	size_t number;
	bool follows_return; /* A line feed next would end no other line. */
};

static void parser_free(struct parser *parser)
{
	prefetch_file_free(&parser->file);
	buffer_free(&parser->line);
}

static struct error *end_entry(struct parser *parser)
{
	CLEANUP(prefetch_file_free) struct prefetch_file file = parser->file;

	parser->file = (struct prefetch_file){ .size = UNMEASURED };
	ranges_merge(&file.ranges, UNMEASURED, 0);
	if (!file.ranges.count)
		return NULL;
	ranges_merge(&file.ranges, file.size, 0);
	return parser->sink.take(parser->sink.context, &file);
}

static bool read_hex_byte(struct reader *text, uint8_t *byte)
{
	struct reader pair = reader_slice(text, 2);

	*byte = (uint8_t)reader_digits(&pair, 16);
	return !pair.failed && !pair.left;
}

static struct error *parse_file(const char *value, struct parser *parser)
{
	struct reader text = reader_over(value, strlen(value));
	AUTO_BUFFER path = { 0 };

	if (*value == '"')
		return error_new("a path takes no quotes, even if it has spaces");
	if (*value != '/')
		buffer_text(&path, parser->folder);
	if (*value != '/' && !text_ends(parser->folder, "/"))
		buffer_char(&path, '/');
	while (text.left) {
		uint8_t byte = reader_u8(&text);

		if (byte == '\\' &&
		    !(reader_accept(&text, 'x') && read_hex_byte(&text, &byte) && byte))
			return error_new("a backslash in a path must begin \\xNN; itself is \\x5c");
		buffer_char(&path, (char)byte);
		if (path.size >= PATH_MAX)
			return error_new("a path is at most %d bytes", PATH_MAX - 1);
	}
	TRY(end_entry(parser));
	parser->file.path = string_copy(buffer_string(&path));
	return NULL;
}

static struct error *parse_build_id(const char *value, struct build_id *id)
{
	struct reader text = reader_over(value, strlen(value));

	for (*id = (struct build_id){ 0 }; text.left; id->size++)
		if (id->size == MAX_BUILD_ID || !read_hex_byte(&text, &id->bytes[id->size]))
			return error_new("a build id is up to %d pairs of hexadecimal digits",
					 MAX_BUILD_ID);
	return NULL;
}

static struct error *parse_modified(const char *value, uint64_t *ns)
{
	struct reader text = reader_over(value, strlen(value));
	uint64_t seconds = reader_digits(&text, 10);
	uint64_t unit = reader_accept(&text, '.') ? NS_PER_S / 10 : 0;

	for (*ns = seconds * NS_PER_S; text.left && unit; unit /= 10) {
		struct reader digit = reader_slice(&text, 1);

		*ns += reader_digits(&digit, 10) * unit;
		text.failed |= digit.failed;
	}
	return text.failed || text.left || seconds >= UINT64_MAX / NS_PER_S
		       ? error_new("a time is in seconds since 1970, such as 1700000000.25")
		       : NULL;
}

/* Takes a word, and the next too if that is its unit. The caller frees it. */
static char *take_size(const char **text)
{
	struct buffer size = { 0 };

	while (**text) {
		size_t length = strcspn(*text, BLANKS);
		AUTO_FREE char *word = string_format("%.*s", (int)length, *text);

		if (size.size && !is_unit(word))
			break;
		buffer_format(&size, "%s%s", size.size ? " " : "", word);
		*text += length + strspn(*text + length, BLANKS);
	}
	return buffer_string(&size);
}

static struct error *parse_range(const char *value, struct prefetch_file *file)
{
	AUTO_FREE char *first = take_size(&value);
	AUTO_FREE char *second = take_size(&value);
	uint64_t start, length;

	if (!*second || *value)
		return error_new("a range is an offset and a length, such as: range 4096 64K");
	TRY(parse_size(first, &start));
	TRY(parse_size(second, &length));
	if (start > MAX_OFFSET || length > MAX_OFFSET)
		return error_new("this range is beyond the end of any file");
	ranges_add(&file->ranges, (struct byte_range){ start, start + length });
	return NULL;
}

/* Without its comment, and the blanks around it. */
static char *trimmed(char *line)
{
	char *end;

	/* Editors and web pages leave byte-order marks and no-break spaces behind. */
	while (strspn(line, BLANKS) || text_starts(line, "\xef\xbb\xbf") ||
	       text_starts(line, "\xc2\xa0"))
		line += utf8_length(line) ?: 1;
	for (end = line; *end && !(*end == '#' && (end == line || strchr(BLANKS, end[-1])));)
		end++;
	while (end > line && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	return line;
}

static struct error *parse_line(char *line, struct parser *parser)
{
	struct prefetch_file *file = &parser->file;
	char *value = line + strcspn(line, BLANKS);

	if (*value)
		*value++ = '\0';
	value += strspn(value, BLANKS);

	bool is_file = strcasecmp(line, "file") == 0, is_range = strcasecmp(line, "range") == 0;
	bool is_size = strcasecmp(line, "size") == 0, is_id = strcasecmp(line, "build-id") == 0;

	if (!is_file && !is_range && !is_size && !is_id && strcasecmp(line, "modified") != 0)
		return error_new("'%.*s' is none of file, size, build-id, modified and range",
				 MAX_QUOTED, line);
	if (!*value)
		return error_new("'%s' needs a value after it", line);
	if (is_file)
		return parse_file(value, parser);
	if (!file->path)
		return error_new("'%s' must come after a line that names a file", line);
	return is_range	 ? parse_range(value, file)
	       : is_size ? parse_size(value, &file->size)
	       : is_id	 ? parse_build_id(value, &file->build_id)
			 : parse_modified(value, &file->modified_ns);
}

static struct error *end_line(struct parser *parser)
{
	char *line = buffer_string(&parser->line);

	parser->number++;
	if (strlen(line) != parser->line.size)
		return error_remedy(error_new("%s, line %zu: this is not text, nor a recording",
					      parser->name, parser->number),
				    "a prefetch list must be saved as UTF-8");
	parser->line.size = 0;
	line = trimmed(line);
	return error_context(*line ? parse_line(line, parser) : NULL, "%s, line %zu", parser->name,
			     parser->number);
}

static struct error *take_text(struct parser *parser, const char *text, size_t size)
{
	for (const char *next = text; next < text + size; next++) {
		if (*next != '\r' && *next != '\n')
			buffer_char(&parser->line, *next);
		else if (*next == '\r' || !parser->follows_return)
			TRY(end_line(parser));
		parser->follows_return = *next == '\r';
	}
	return NULL;
}

struct error *prefetch_list_read(struct input *input, const char *folder, struct prefetch_sink sink)
{
	CLEANUP(parser_free) struct parser parser = { input->path, folder, sink };
	AUTO_FREE char *text = memory_resize(NULL, READ_SIZE, 1);

	for (size_t got = READ_SIZE; got == READ_SIZE;) {
		TRY(input_read(input, text, READ_SIZE, &got));
		if (MAX(input->position, input->size) > MAX_LIST_BYTES)
			return error_new("%s is no recording, and a prefetch list is at most %s",
					 input->path, show_size(MAX_LIST_BYTES).text);
		TRY(take_text(&parser, text, got));
	}
	TRY(end_line(&parser));
	return end_entry(&parser);
}
