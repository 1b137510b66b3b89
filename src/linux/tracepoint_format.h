/* Reads the `format` file that tracefs has for each event, and the records that it describes. */
#pragma once

#include "base/reader.h"

struct traced_member {
	uint16_t offset;
	uint16_t size; /* 0 where the event has no such member. */
};

/* Takes the next member, giving its declaration: "unsigned long args[6]". False at the end. */
bool tracepoint_format_next(struct reader *format, struct reader *declaration,
			    struct traced_member *member);
/* What a declaration declares, without any brackets. */
struct reader tracepoint_format_name(struct reader declaration);
struct traced_member tracepoint_format_find(struct reader format, const char *name);
/* 0 if it has none. */
uint64_t tracepoint_format_id(struct reader format);

/* An unsigned member of 1, 2, 4 or 8 bytes. `record` fails if it isn't there. */
static inline uint64_t traced_value(struct reader *record, struct traced_member member)
{
	struct reader bytes = *record;

	reader_skip(&bytes, member.size ? member.offset : UINT64_MAX);

	uint64_t value = member.size == sizeof(uint64_t)   ? reader_u64(&bytes)
			 : member.size == sizeof(uint32_t) ? reader_u32(&bytes)
			 : member.size == sizeof(uint16_t) ? reader_u16(&bytes)
							   : reader_u8(&bytes);

	record->failed |= bytes.failed;
	return value;
}
