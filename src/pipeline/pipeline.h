/* Joins the source that the options name to a command's sink. */
#pragma once

#include "base/stream.h"
#include "cli/options.h"
#include "format/input.h"
#include "live/session/session.h"

struct pipeline {
	const struct options *options;
	struct trace *trace;
	struct source *source;
	struct session *live; /* One of these two is set. */
	struct input *input;
	struct stream *output;
	bool quiet;
	bool sink_explains_totals; /* Its output covers losses, so no closing remark need. */
};

#define AUTO_PIPELINE CLEANUP(pipeline_close) struct pipeline

/* A command is forked but doesn't run until pipeline_run. Close the pipeline whatever this returns.
 */
MUST_CHECK struct error *pipeline_open(struct pipeline *pipeline, const struct options *options);
/* Its first and last steps, for a command that sets a source of its own between them. */
void pipeline_init(struct pipeline *pipeline, const struct options *options);
/* Only once a command has been forked, so that it doesn't inherit the ignored signals. */
void pipeline_survive_failed_writes(void);
/* Makes the source for an `input` that the caller has opened, after pipeline_init. */
MUST_CHECK struct error *pipeline_read_input(struct pipeline *pipeline);
/* Opens -o; else standard output, or standard error when a launched command owns the former. */
MUST_CHECK struct error *pipeline_open_output(struct pipeline *pipeline, bool for_programs);
/* Runs the input through `sink`, finishes and destroys it, closes the output, and makes the closing
 * remarks. */
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline, struct sink *sink);
void pipeline_close(struct pipeline *pipeline);
