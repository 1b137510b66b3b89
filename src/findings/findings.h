/* What in a trace is worth acting on, with the evidence and a fix. */
#pragma once

#include "findings/runtimes.h"
#include "query/fields.h"
#include "trace/trace.h"

enum { MAX_FINDING_VARIABLES = MAX_ALLOCATOR_SETTINGS };

struct finding_variable {
	const char *name; /* NULL past the last. */
	char *value;
};

/* Its texts hold names from the trace, so they may hold any bytes. */
struct finding {
	const char *id; /* "allocator-churn" */
	uint64_t faults; /* Those at stake, */
	uint64_t stall_ns; /* and their time, or UNMEASURED. */
	char *title; /* What is wrong, in a few words. */
	char *evidence; /* Sentences, with numbers and names. */
	char *advice; /* What to change, and what that costs. */
	char *fix; /* To paste: shell commands, one to a line, or code. Printable, or NULL. */
	bool fix_is_command;
	/* Where setting these is the fix. All such findings have one `fix`, which sets them all. */
	struct finding_variable env[MAX_FINDING_VARIABLES];
};

struct finding_list {
	const struct finding *items; /* The most stall time first. */
	size_t count;
	/* Sentences on what may have been missed for lack of evidence; or NULL if nothing was. */
	const char *unchecked;
};

struct findings;

/* What a command that has findings must ask for. */
#define FINDINGS_SHOWN ALL_FIELDS
#define FINDINGS_NAMED FIELD_BIT(RELEASED_IN)
#define FINDINGS_NEEDS NEED_MAPPINGS
/* `input` is the path of a saved trace, for fixes that read it again; NULL for a live one. */
struct findings *findings_create(struct trace *trace, const char *input);
void findings_destroy(struct findings *findings);
/* Feeds them. Destroying the sink does nothing. */
struct sink *findings_sink(struct findings *findings);
/* Once, after the last fault. The list lasts as long as `findings`. */
struct finding_list findings_conclude(struct findings *findings);
