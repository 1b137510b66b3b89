/* A fault as named values. Every value is one integer, and fields.def has the table. */
#pragma once

#include "trace/trace.h"

/* What the integer means. */
enum field_type {
	VALUE_NUMBER,
	VALUE_TIME,
	VALUE_SIZE,
	VALUE_ADDRESS,
	VALUE_BOOL,
	VALUE_TEXT, /* A string in the catalog. */
	VALUE_WORD, /* An index into `words`. */
	VALUE_STACK,
};

enum field_id {
#define FIELD(id, ...) FIELD_##id,
#include "query/fields.def"
#undef FIELD
	FIELDS,
};

typedef uint64_t field_set;
#define FIELD_BIT(id) ((field_set)1 << FIELD_##id)
#define ALL_FIELDS (((field_set)1 << FIELDS) - 1)
/* Those that are null where causes weren't sought. */
#define CAUSE_FIELDS                                                                         \
	(FIELD_BIT(CAUSE) | FIELD_BIT(RUNQUEUE) | FIELD_BIT(THROTTLED) | FIELD_BIT(HOLDER) | \
	 FIELD_BIT(HOLDER_CALL))
#define SOURCE_FIELDS (FIELD_BIT(SOURCE) | FIELD_BIT(CALLER_SOURCE) | FIELD_BIT(ALLOCATED_SOURCE))
#define CALLER_FIELDS (FIELD_BIT(CALLER) | FIELD_BIT(CALLER_SOURCE))
/* Those that are null without --allocations. */
#define ALLOCATION_FIELDS \
	(FIELD_BIT(ALLOCATED_IN) | FIELD_BIT(ALLOCATED_SOURCE) | FIELD_BIT(ALLOCATION_SIZE))

/* The fields that a sink uses. */
struct field_request {
	field_set shown; /* Filled as far as is cheap. */
	field_set named; /* Asked for by name, and so worth what they cost. */
};

struct field {
	const char *name;
	/* False where the value is unknown. */
	bool (*get)(struct trace *trace, const struct fault *fault, uint64_t *value);
	const char *const *words;
	size_t word_count;
	enum field_type type;
	bool by_shape; /* It depends on the fault's shape alone. */
	uint32_t needs; /* What must be gathered if it is shown or named, */
	uint32_t costly_needs; /* and what more if it is named. */
};

extern const struct field fields[FIELDS];

/* A time's "_ns" may be left off. The error suggests a near miss. */
MUST_CHECK struct error *field_find(const char *name, const struct field **field);
/* The bits of enum need that follow from a request. */
uint32_t fields_needs(struct field_request request);
/* The text of a VALUE_TEXT or a VALUE_WORD. */
const char *field_text(const struct trace *trace, const struct field *field, uint64_t value);

static inline field_set field_bit(const struct field *field)
{
	return (field_set)1 << (field - fields);
}
