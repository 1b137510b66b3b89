/* What a command asks of its pipeline. The options that all commands share set most of it. */
#pragma once

#include "live/session/target.h"
#include "pipeline/stages.h"
#include "symbol/names.h"

struct options {
	const char *invocation; /* The whole command line, ready to paste. */
	char **operands;
	struct target target;
	bool is_live;
	const char *input;
	VECTOR(const char *) inputs; /* Every -i, of which `input` is the first. */
	const char *other_input; /* A baseline, or the other side of a comparison. */
	const char *output;
	const char *format; /* As typed, or NULL. */
	struct capture_options capture;
	struct field_request fields;
	struct needs needs; /* The pipeline adds what the fields imply. */
	struct counts_sink *counts; /* If set, it gets the faults added up by process. */
	struct selection selection;
	char *filter_text; /* Every condition of the filter, joined. */
	struct time_choice time;
	struct chosen_ids ids; /* The target, or for a saved input part of the filter. */
	struct names_options names;
	bool full_paths;
	bool quiet;
	bool help;
	void (*say)(const char *prefix, const char *text); /* Shows a remark. May be NULL. */
};

/* Whom output files are given to, or NULL. */
static inline const struct owner *options_owner(const struct options *options)
{
	return options->target.run_as.name ? &options->target.run_as.ids : NULL;
}

/* Whether several -i make the input. A copy of the options may have been given another. */
static inline bool options_name_pieces(const struct options *options)
{
	return options->inputs.count > 1 && options->input == options->inputs.items[0];
}

/* The one path that would give this input again, or NULL. */
static inline const char *options_sole_input(const struct options *options)
{
	return options_name_pieces(options) ? NULL : options->input;
}
