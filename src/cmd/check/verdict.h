/* What `check` found, and why: for people, or as JSON. */
#pragma once

#include "base/stream.h"
#include "cmd/check/budget.h"

struct check_report {
	struct trace *trace;
	const struct scope *scope;
	const struct budget *budget;
	struct usage *usage; /* Its offenders and suspects get sorted. */
	const char *baseline; /* A sentence on where limits came from, or NULL. */
	bool full_paths;
};

void verdict_text(struct stream *out, const struct check_report *report);
void verdict_json(struct stream *out, const struct check_report *report);
