/* Things that a person should know but that stop nothing. Each distinct text is said once. */
#pragma once

#include "base/string_pool.h"

#include <stdbool.h>

enum remark_level {
	REMARK_NOTE, /* Silenced by -q. */
	REMARK_WARNING, /* Always shown. One about the input goes through gaps_warn. */
	REMARK_PROGRESS, /* A note that is true only at the moment, so a recording leaves it out. */
	REMARK_ALERT, /* The same for a warning. */
};

static inline bool remark_is_warning(enum remark_level level)
{
	return level == REMARK_WARNING || level == REMARK_ALERT;
}

/* All zeros keeps the remarks without saying them. */
struct remarks {
	struct strings said;
	VECTOR(enum remark_level) levels; /* Of each in `said`, from id 1. */
	void (*say)(void *context, enum remark_level level, const char *text);
	void *context;
};

/* Lines after the first are the remedy. False if it was said before. */
PRINTF_LIKE(3, 4)
bool remark(struct remarks *remarks, enum remark_level level, const char *format, ...);
/* Says it and keeps nothing, for news that an endless run has without end. */
PRINTF_LIKE(3, 4)
void remark_in_passing(const struct remarks *remarks, enum remark_level level, const char *format,
		       ...);
void remarks_free(struct remarks *remarks);
