/* Things that a person should know but that stop nothing. Each distinct text is said once. */
#pragma once

#include "base/string_pool.h"

enum remark_level {
	REMARK_NOTE, /* Silenced by -q. */
	REMARK_WARNING, /* Part of the input is missing from the results. */
};

/* All zeros keeps the remarks without saying them. */
struct remarks {
	struct strings said;
	void (*say)(void *context, enum remark_level level, const char *text);
	void *context;
};

/* Lines after the first are the remedy. */
PRINTF_LIKE(3, 4)
void remark(struct remarks *remarks, enum remark_level level, const char *format, ...);
void remarks_free(struct remarks *remarks);
