/*
 * A recording's records: everything but what differs from one fault to the next. One schema for
 * each tag drives both writing and reading. Tags and members are only ever added, at the end.
 */
#pragma once

#include "base/reader.h"
#include "symbol/jit/advice.h"
#include "symbol/names.h"
#include "trace/trace.h"

enum record_tag {
	/* These six define the id that is their subject. */
	RECORD_STRING = 1,
	RECORD_TASK,
	RECORD_OBJECT,
	RECORD_MAPPING,
	RECORD_SITE,
	RECORD_FRAME,
	RECORD_CODE_NAME, /* Of a site. */
	RECORD_SOURCE_LINE, /* Part of the next RECORD_SOURCE. */
	RECORD_SOURCE, /* Of a site. */
	RECORD_SEGMENT, /* These two are part of the next RECORD_LAYOUT. */
	RECORD_SECTION,
	RECORD_LAYOUT, /* Of an object. */
	RECORD_VARIABLE, /* Of an object. */
	RECORD_INFO,
	RECORD_REMARK, /* Its subject is 0 for a note, and for a warning its gap or 1. */
	RECORD_TOTALS,
	RECORD_SHAPE, /* What many faults have in common. */
	RECORD_FILE_STATE,
	RECORD_DISK_READ,
	RECORD_FORGET, /* Its subject is one of the first six tags, and its bytes list such ids. */
	RECORD_LATE_NAME, /* Of a site. Its bytes are a function, a place and a path. */
	RECORD_JIT_REASON, /* Why a site has no name. */
	RECORD_NOTICE =
		64, /* Plus its type. Its subject is how many of the chunk's faults precede. */
	RECORD_TAGS = RECORD_NOTICE + NOTICE_TYPES,
};

enum member_kind {
	/* Those from RECORD_STRING to RECORD_FRAME hold an id that such a record defined. */
	MEMBER_NUMBER = RECORD_FRAME + 1,
	MEMBER_OPTIONAL, /* Stored plus one, so that UNMEASURED, NO_PID and NO_CPU are 0. */
	MEMBER_IMAGE,
};

enum { MAX_MEMBERS = 40, MAX_STRING_BYTES = 4 << 20 };

struct member {
	uint16_t offset; /* In struct record. */
	uint8_t size;
	uint8_t kind; /* enum member_kind, or a defining tag. */
	uint32_t limit; /* Stored values are below this, unless it is 0. */
};

struct schema {
	const struct member *members;
	size_t count;
};

struct running_totals {
	/* The source's own totals, and the sums of the faults that were left out. */
	struct totals totals;
	uint64_t end_ns;
};

struct record {
	uint32_t tag;
	uint32_t subject;
	struct reader bytes; /* A string's or a remark's text, or a build id. */
	union {
		struct task task;
		struct object object;
		struct mapping mapping;
		struct site site;
		struct frame frame;
		struct code_name code_name;
		struct source_line source_line;
		struct segment segment;
		struct section section;
		struct symbol variable;
		struct {
			struct trace_info info;
			uint32_t flags_and_gaps;
			string_id format;
			string_id filter;
		};
		struct running_totals running;
		struct fault shape;
		struct notice notice;
		struct file_state file_state;
		struct disk_read disk_read;
		struct jit_reason jit_reason;
	};
};

/* Each number is stored as its difference from the last of its tag. All zeros begins a list. */
struct record_history {
	uint64_t numbers[RECORD_TAGS][1 + MAX_MEMBERS];
};

/* Which of the trace's ids a defining tag stands for. */
static inline enum id_kind record_id_kind(uint32_t tag)
{
	return (enum id_kind)(tag - RECORD_STRING);
}

_Static_assert(RECORD_FRAME - RECORD_STRING == ID_FRAME, "the two lists must agree");

struct schema record_schema(uint32_t tag);
uint64_t record_get(const struct record *record, const struct member *member);
void record_set(struct record *record, const struct member *member, uint64_t value);

void record_encode(struct record_history *history, const struct record *record, struct buffer *out);
/*
 * Ids are still the file's. The tag is 0 for a record to skip, whose tag or a value is unknown.
 * False at the end, where `in` has failed if that was inside a record.
 */
bool record_decode(struct record_history *history, struct reader *in, struct record *record);

/* Release 0.1.0 saved three conclusions as evidence. This gives the observations behind them. */
uint16_t evidence_upgrade(uint16_t saved);

static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t unzigzag(uint64_t stored)
{
	return stored >> 1 ^ (0 - (stored & 1));
}
