/* Why generated code has no name, and what would give it one in each runtime. */
#pragma once

#include "base/remarks.h"

/* Recordings hold these values. */
enum jit_lack {
	LACK_UNKNOWN,
	LACK_NO_LIST,
	LACK_UNLISTED,
	LACK_EXPLAINED, /* A remark has said why. */
	LACK_FORBIDDEN,
	LACK_UNSEEN,
	LACK_UNWRITTEN,
	LACK_LATE,
	LACK_NO_TIMES,
	LACK_OTHER_CLOCK,
	LACK_CHANGED,
	LACK_NO_DUMP,
	LACK_NO_SAVED_MAP,
	LACK_REPLACED_MEANWHILE,
	LACK_KILLED,
	LACKS,
};

/* These too: each is a row of the table in advice.c. */
enum { UNKNOWN_RUNTIME, JVM_RUNTIME, JIT_RUNTIMES = 12 };

struct jit_reason {
	uint8_t lack;
	uint8_t runtime;
};

struct jit_shortfalls {
	uint64_t faults[LACKS][JIT_RUNTIMES];
	uint64_t called[LACKS][JIT_RUNTIMES]; /* Those in what such code called. */
};

/* The runtime that a program or a library of this name is, if any. */
uint8_t jit_runtime_of(const char *file_name);
void jit_advise(struct remarks *remarks, const struct jit_shortfalls *shortfalls,
		uint64_t fewest_faults);
