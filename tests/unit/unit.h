/* cmocka with the headers that it needs first, and what most unit tests start from. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "symbol/names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return hash_word(++*seed) % limit;
}

static inline void assert_succeeds(struct error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static inline void assert_fails(struct error *error)
{
	assert_non_null(error);
	error_free(error);
}

/* For a row of a table, so that a failure says which. */
#define assert_row(name, got, expected)                                                            \
	do {                                                                                       \
		uint64_t got_ = (uint64_t)(got), expected_ = (uint64_t)(expected);                 \
		if (got_ != expected_)                                                             \
			fail_msg("%s: %s is %llu, not %llu", name, #got, (unsigned long long)got_, \
				 (unsigned long long)expected_);                                   \
	} while (0)

#define ROWS_EACH(row, rows) \
	for (__typeof__(*(rows)) *(row) = (rows); (row) < (rows) + COUNT_OF(rows); (row)++)

static inline struct trace *named_trace(const struct needs *needs)
{
	struct trace *trace = trace_create(needs);

	trace->format = TRACE_RECORDING;
	trace->names = names_create(trace, &(struct names_options){ 0 });
	return trace;
}

static inline void named_trace_destroy(struct trace *trace)
{
	names_destroy(trace->names);
	trace_destroy(trace);
}
