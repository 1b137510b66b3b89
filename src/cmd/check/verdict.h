/* What `check` found, and why: for people, or as JSON. */
#pragma once

#include "base/stream.h"
#include "cmd/check/budget.h"

struct ruling {
	struct trace *trace;
	const struct scope *scope;
	const struct budget *budget;
	struct spending *spending; /* Its offenders and suspects get sorted. */
	const char *baseline; /* A sentence on where limits came from, or NULL. */
	bool full_paths;
};

void verdict_text(struct stream *out, const struct ruling *ruling);
void verdict_json(struct stream *out, const struct ruling *ruling);
