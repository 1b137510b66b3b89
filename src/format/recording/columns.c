#include "format/recording/columns.h"

/* The format's own split of an address, whatever the machine's page size. */
enum { OFFSET_BITS = 12, OFFSET_MASK = (1 << OFFSET_BITS) - 1 };

/* The column of each time that a fault may have. It is stored plus one, so UNMEASURED is 0. */
static const struct {
	enum column column;
	size_t offset;
} measures[] = {
	{ COLUMN_BLOCKED, offsetof(struct fault, blocked_ns) },
	{ COLUMN_DURATION, offsetof(struct fault, duration_ns) },
};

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
	for (size_t i = 0; i < COUNT_OF(measures); i++)
		buffer_varint(&columns[measures[i].column],
			      *(const uint64_t *)((const char *)fault + measures[i].offset) + 1);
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
	writer->last_shape = writer->faults = 0;
	writer->cursor = (struct fault_cursor){ 0 };
}

bool columns_open(struct column_reader *reader, struct reader content)
{
	/* An earlier release's chunk ends before the columns that were added since. */
	for (reader->present = 0;
	     reader->present < COLUMNS && (content.left || reader->present < REQUIRED_COLUMNS);
	     reader->present++)
		reader->columns[reader->present] = reader_slice(&content, reader_varint(&content));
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
#pragma GCC unroll 8
		for (size_t i = 0; i < COUNT_OF(measures); i++) {
			enum column column = measures[i].column;

			*(uint64_t *)((char *)fault + measures[i].offset) =
				column < REQUIRED_COLUMNS || column < reader->present
					? next_number(&columns[column]) - 1
					: UNMEASURED;
		}
		fault->time_ns = cursor.end_ns + unzigzag(next_number(&columns[COLUMN_TIME]));
		shape->address = fault->address;
		advance(&cursor, fault);
	}
	reader->cursor = cursor;
	for (size_t i = COLUMN_SHAPE; i < reader->present; i++)
		if (columns[i].failed)
			return false;
	return true;
}
