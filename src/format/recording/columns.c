#include "format/recording/columns.h"

/* The format's own split of an address, whatever the machine's page size. */
enum { OFFSET_BITS = 12, OFFSET_MASK = (1 << OFFSET_BITS) - 1 };

enum { DELAY_WORDS = sizeof(struct delays) / sizeof(uint64_t) };

struct shape {
	uint64_t ip; /* These three are the key. */
	struct fault_shape observed; /* With no conclusions. */
	uint32_t round;
	uint64_t address; /* Of the latest fault of this shape. */
};

#define SHAPE_KEY_SIZE (offsetof(struct shape, round) + sizeof(uint32_t))

static void advance(struct fault_cursor *cursor, const struct fault *fault)
{
	cursor->end_ns =
		fault->time_ns + (fault->duration_ns == UNMEASURED ? 0 : fault->duration_ns);
	cursor->address = fault->address;
}

void column_writer_init(struct column_writer *writer)
{
	*writer = (struct column_writer){ 0 };
	table_init(&writer->shapes, sizeof(struct shape), SHAPE_KEY_SIZE);
}

void column_writer_free(struct column_writer *writer)
{
	for (size_t i = 0; i < COLUMNS; i++)
		buffer_free(&writer->columns[i]);
	table_free(&writer->shapes);
}

static struct shape *find_shape(struct column_writer *writer, const struct fault *fault)
{
	struct shape key = { fault->ip, fault->shape, writer->round };
	const struct shape *last = table_at(&writer->shapes, writer->last_shape);

	key.observed.concluded = (struct conclusions){ 0 };
	if (!writer->last_shape || last->ip != key.ip || last->round != key.round ||
	    !fault_shapes_equal(&last->observed, &key.observed))
		writer->last_shape = table_intern(&writer->shapes, &key);
	return table_at(&writer->shapes, writer->last_shape);
}

static void add_delays(struct column_writer *writer, const struct delays *delays)
{
	struct buffer *column = &writer->columns[COLUMN_DELAYS];
	uint64_t words[DELAY_WORDS], any = 0;

	memcpy(words, delays, sizeof(words));
	for (size_t i = 0; i < DELAY_WORDS; i++)
		any |= words[i];
	if (!any) {
		writer->undelayed++;
		return;
	}
	buffer_varint(column, writer->undelayed);
	buffer_varint(column, DELAY_WORDS);
	for (size_t i = 0; i < DELAY_WORDS; i++)
		buffer_varint(column, words[i]);
	writer->undelayed = 0;
}

bool columns_add(struct column_writer *writer, const struct fault *fault)
{
	struct buffer *columns = writer->columns;
	uint32_t next_shape = writer->shapes.count;
	struct shape *shape = find_shape(writer, fault);
	bool is_new = writer->last_shape == next_shape;
	uint64_t base = is_new ? writer->cursor.address : shape->address;

	buffer_varint(&columns[COLUMN_SHAPE], next_shape - writer->last_shape);
	buffer_varint(&columns[COLUMN_PAGE],
		      zigzag((fault->address >> OFFSET_BITS) - (base >> OFFSET_BITS)));
	buffer_varint(&columns[COLUMN_OFFSET], fault->address & OFFSET_MASK);
	/* Plus one, so that UNMEASURED is 0. */
	buffer_varint(&columns[COLUMN_BLOCKED], fault->blocked_ns + 1);
	buffer_varint(&columns[COLUMN_DURATION], fault->duration_ns + 1);
	add_delays(writer, &fault->delays);
	buffer_varint(&columns[COLUMN_TIME], zigzag(fault->time_ns - writer->cursor.end_ns));
	shape->address = fault->address;
	advance(&writer->cursor, fault);
	writer->faults++;
	return is_new;
}

void columns_take(struct column_writer *writer, struct buffer *content)
{
	for (size_t i = 0; i < COLUMNS; i++) {
		struct buffer *column = &writer->columns[i];

		buffer_varint(content, column->size);
		buffer_add(content, column->bytes, column->size);
		column->size = 0;
	}
	table_free(&writer->shapes);
	table_init(&writer->shapes, sizeof(struct shape), SHAPE_KEY_SIZE);
	writer->last_shape = writer->faults = writer->undelayed = 0;
	writer->cursor = (struct fault_cursor){ 0 };
}

static uint64_t count_undelayed(struct reader *column)
{
	return column->left ? reader_varint(column) : UINT64_MAX;
}

static void read_delays(struct column_reader *reader, struct delays *delays)
{
	struct reader *column = &reader->columns[COLUMN_DELAYS];
	uint64_t words[DELAY_WORDS] = { 0 };

	for (uint64_t i = 0, count = reader_varint(column); i < count && !column->failed; i++) {
		uint64_t word = reader_varint(column);

		if (i < DELAY_WORDS)
			words[i] = word;
	}
	memcpy(delays, words, sizeof(words));
	reader->undelayed = count_undelayed(column);
}

bool columns_open(struct column_reader *reader, struct reader content)
{
	/* An earlier release's chunk ends before the columns that were added since. */
	for (size_t i = 0; i < COLUMNS; i++)
		reader->columns[i] = reader_slice(&content, content.left || i < REQUIRED_COLUMNS
								    ? reader_varint(&content)
								    : 0);
	reader->undelayed = count_undelayed(&reader->columns[COLUMN_DELAYS]);
	reader->shapes.count = reader->shapes_seen = 0;
	reader->cursor = (struct fault_cursor){ 0 };
	return !content.failed;
}

static __attribute__((noinline)) uint64_t long_number(struct reader *column)
{
	return reader_varint(column);
}

/* Nearly every number takes one byte or two, and which of those is hard to predict. */
static inline uint64_t next_number(struct reader *column)
{
	if (column->left < 2 || column->next[0] & column->next[1] & 0x80)
		return long_number(column);

	unsigned low = column->next[0];
	unsigned continues = low >> 7;
	unsigned high = column->next[1] & (0 - continues);

	column->next += 1 + continues;
	column->left -= 1 + continues;
	return (low & 0x7f) | high << 7;
}

bool columns_read(struct column_reader *reader, struct fault *faults, size_t count)
{
	struct reader *columns = reader->columns;
	struct fault_cursor cursor = reader->cursor;

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		uint64_t age = next_number(&columns[COLUMN_SHAPE]);
		uint64_t index = reader->shapes_seen - age;

		if (age > reader->shapes_seen || index >= reader->shapes.count)
			return false;

		struct fault *shape = &reader->shapes.items[index];
		uint64_t page = ((age ? shape->address : cursor.address) >> OFFSET_BITS) +
				unzigzag(next_number(&columns[COLUMN_PAGE]));

		reader->shapes_seen += !age;
		*fault = *shape;
		fault->address =
			page << OFFSET_BITS | (next_number(&columns[COLUMN_OFFSET]) & OFFSET_MASK);
		fault->blocked_ns = next_number(&columns[COLUMN_BLOCKED]) - 1;
		fault->duration_ns = next_number(&columns[COLUMN_DURATION]) - 1;
		if (reader->undelayed)
			reader->undelayed--;
		else
			read_delays(reader, &fault->delays);
		fault->time_ns = cursor.end_ns + unzigzag(next_number(&columns[COLUMN_TIME]));
		shape->address = fault->address;
		advance(&cursor, fault);
	}
	reader->cursor = cursor;
	for (size_t i = COLUMN_SHAPE; i < COLUMNS; i++)
		if (columns[i].failed)
			return false;
	return true;
}
