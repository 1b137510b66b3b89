/* The one table of fields behind --filter, --by, JSON and CSV. Every value is one integer. */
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
	FIELD_TIME,
	FIELD_DURATION,
	FIELD_BLOCKED,
	FIELD_PID,
	FIELD_TID,
	FIELD_COMM,
	FIELD_CPU,
	FIELD_CGROUP,
	FIELD_TYPE,
	FIELD_KIND,
	FIELD_MODE,
	FIELD_ACCESS,
	FIELD_IP,
	FIELD_OBJECT,
	FIELD_FUNCTION,
	FIELD_FUNCTION_OFFSET,
	FIELD_SOURCE,
	FIELD_STACK,
	FIELD_ADDRESS,
	FIELD_REGION,
	FIELD_FILE,
	FIELD_FILE_OFFSET,
	FIELD_SECTION,
	FIELD_VARIABLE,
	FIELD_VARIABLE_OFFSET,
	FIELD_PAGE_SIZE,
	FIELD_REFAULT,
	FIELD_RELEASED_BY,
	FIELD_RELEASED_IN,
	FIELD_WEIGHT,
	FIELDS,
};

struct field {
	const char *name;
	enum field_type type;
	/* False where the value is unknown. */
	bool (*get)(struct trace *trace, const struct fault *fault, uint64_t *value);
	const char *const *words;
	size_t word_count;
};

extern const struct field fields[FIELDS];

/* A time's "_ns" may be left off. The error suggests a near miss. */
MUST_CHECK struct error *field_find(const char *name, const struct field **field);
/* Asks for whatever this field can't be filled without. */
void field_add_needs(const struct field *field, struct needs *needs);
/* Whether it depends on a fault's times or addresses, and not just on its ids and small members. */
bool field_is_per_fault(const struct field *field);
/* The text of a VALUE_TEXT or a VALUE_WORD. */
const char *field_text(const struct trace *trace, const struct field *field, uint64_t value);
