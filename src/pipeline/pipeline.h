/* Opens the input that the options name, and builds the chain from its source to a sink. */
#pragma once

#include "base/memory_cap.h"
#include "base/stream.h"
#include "format/input.h"
#include "live/live.h"
#include "pipeline/options.h"

struct pipeline {
	const struct options *options;
	struct trace *trace;
	struct live live; /* Open for a live target. */
	struct input *input; /* These three are for a saved one. */
	struct source *reader;
	struct memory_cap cap;
	struct time_range sample_times; /* The first and last, once they were found; else zeros. */
	time_ranges times; /* What --time chose. */
	struct sink *chain;
	struct stream *output;
	int exit_status; /* A launched command's, unless pgflt's command sets another. */
	bool quiet;
	bool sink_cannot_wait; /* It acts on faults as they come, so none waits for a name. */
	bool sink_explains_totals; /* Its output covers losses, so no closing remark has to. */
};

#define AUTO_PIPELINE CLEANUP(pipeline_close) struct pipeline

/* A command is forked, but runs only in pipeline_run. Close the pipeline whatever this returns. */
MUST_CHECK struct error *pipeline_open(struct pipeline *pipeline, const struct options *options);
/* The same in steps, for a command that looks at `input` before it is read. */
void pipeline_init(struct pipeline *pipeline, const struct options *options);
MUST_CHECK struct error *pipeline_open_input(struct pipeline *pipeline);
MUST_CHECK struct error *pipeline_read_input(struct pipeline *pipeline);
/* Refuses options that no fault of this capture could pass. pipeline_open asks it. */
MUST_CHECK struct error *selection_check_possible(const struct options *options,
						  const struct trace *trace);
/* Whether any fault of this capture could pass a filter. */
bool selection_can_pass(const struct filter *filter, const struct trace *trace);
/* After a run, warns if flags such as --comms or --time selected nothing. */
void selection_remark_if_empty(const struct pipeline *pipeline);
/* Sets `sample_times`, by reading the input an extra time, which a pipe doesn't allow. */
bool pipeline_can_find_sample_times(const struct pipeline *pipeline);
MUST_CHECK struct error *pipeline_find_sample_times(struct pipeline *pipeline);
/* Every output file is opened here. Of `rules`, the owner comes from the options. */
MUST_CHECK struct error *pipeline_create_output(const struct options *options, const char *path,
						struct output_rules rules, struct stream **stream);
/* Opens -o; else standard output, or standard error when a launched command owns the former. */
MUST_CHECK struct error *pipeline_open_output(struct pipeline *pipeline, bool for_programs);
/* Whether that will be a standard stream on a terminal, for choices that come before it is open. */
bool pipeline_output_is_terminal(const struct options *options);
/* Says when the output takes its name. pipeline_run does it, for an output that it will close. */
void pipeline_ready_output(struct pipeline *pipeline);
/* Gives `error`, or else that of closing. After an error, the file that was there may stay. */
MUST_CHECK struct error *pipeline_close_output(struct pipeline *pipeline, struct error *error);
/* Runs the input through `sink` and destroys it. Then closes the output, and remarks on gaps. */
MUST_CHECK struct error *pipeline_run(struct pipeline *pipeline, struct sink *sink);
/* Instead of that, follows a running target's faults from another pipeline's ticks. */
MUST_CHECK struct error *pipeline_start(struct pipeline *pipeline, struct sink *sink);
MUST_CHECK struct error *pipeline_step(struct pipeline *pipeline);
void pipeline_close(struct pipeline *pipeline);
