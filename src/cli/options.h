/* The options that mean the same in every command. */
#pragma once

#include "cli/flags.h"
#include "pipeline/options.h"

enum option_group {
	OPTIONS_TARGET = 1 << 0,
	OPTIONS_INPUT = 1 << 1,
	OPTIONS_SELECTION = 1 << 2,
	OPTIONS_CAPTURE = 1 << 3,
	OPTIONS_OUTPUT = 1 << 4,
	OPTIONS_ALL = (1 << 5) - 1,
};

enum { MAX_OPTION_GROUPS = 6 };

void options_init(struct options *options);
void options_free(struct options *options);
/* Writes all the groups but those in `without`. Gives how many. */
size_t options_groups(struct options *options, unsigned without, struct flag_group *groups);
/* Adds a condition that faults must also meet. */
MUST_CHECK struct error *options_add_filter(struct options *options, const char *text);
/* The same for one that is made already, which it takes. `text` describes it. */
void options_add_condition(struct options *options, struct filter *filter, const char *text);
/* Applies a common option, for a command whose own flag hides it. */
MUST_CHECK struct error *options_apply(struct options *options, const char *name,
				       const char *value);
/* Refuses a saved trace in the place of a command. */
MUST_CHECK struct error *options_check_command(const struct options *options);
/*
 * Takes the operands as a command to launch, and checks that there is exactly one input. With -i,
 * the flags that would attach by pid, tid or CPU choose among its faults.
 */
MUST_CHECK struct error *options_settle_input(struct options *options, const char *default_input);
/* The index of --format among `choices`, joined by '|', of which the first is the default. */
MUST_CHECK struct error *options_format(const struct options *options, const char *choices,
					int *index);

/* For top and metrics, which watch the whole machine by default, and run on counts. */
MUST_CHECK struct error *options_settle_counts(struct options *options,
					       struct counts_sink *counts_sink);
/* The time between two of their outputs. A bare number is in seconds. */
MUST_CHECK struct error *options_parse_interval(const char *text, uint64_t *interval_ns);
