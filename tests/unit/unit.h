/* cmocka with the headers that it needs first, and seeded random numbers. */
#pragma once

#include "base/error.h"
#include "base/hash.h"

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
