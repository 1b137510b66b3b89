/* The content of a chunk of events: faults in columns, beside two lists of records. */
#pragma once

#include "format/recording/records.h"

enum column {
	COLUMN_RECORDS, /* Notices and totals. */
	COLUMN_SHAPES,
	/* The next six hold one number for each fault. */
	COLUMN_SHAPE,
	COLUMN_PAGE,
	COLUMN_OFFSET,
	COLUMN_BLOCKED,
	COLUMN_DURATION,
	COLUMN_TIME,
	COLUMN_DELAYS, /* Only for the faults that have any. */
	COLUMNS,
};

#define REQUIRED_COLUMNS (COLUMN_TIME + 1)

/* What the next fault is stored relative to. */
struct fault_cursor {
	uint64_t end_ns;
	uint64_t address;
};

struct column_writer {
	struct buffer columns[COLUMNS];
	struct table shapes;
	uint32_t round; /* Set it to the trace's round of forgetting, as ids are reused. */
	uint32_t last_shape;
	struct fault_cursor cursor;
	uint32_t faults;
	uint32_t undelayed; /* Faults since the last that had delays. */
};

void column_writer_init(struct column_writer *writer);
void column_writer_free(struct column_writer *writer);
/* Whether the fault's shape is new. The caller then adds it to COLUMN_SHAPES. */
bool columns_add(struct column_writer *writer, const struct fault *fault);
/* Appends the chunk's content, and starts afresh. */
void columns_take(struct column_writer *writer, struct buffer *content);

struct column_reader {
	struct reader columns[COLUMNS];
	VECTOR(struct fault) shapes; /* The caller fills these in from COLUMN_SHAPES. */
	size_t shapes_seen;
	uint64_t undelayed; /* Faults until the next that has delays. */
	struct fault_cursor cursor;
};

bool columns_open(struct column_reader *reader, struct reader content);
/* False, with nothing usable, if the columns don't hold `count` more faults. */
bool columns_read(struct column_reader *reader, struct fault *faults, size_t count);
