#include "cli/count_options.h"

#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (86400 * NS_PER_S)

struct error *tally_input_settle(struct options *options, struct tally_sink *tallies)
{
	if (!options->operands[0] && !options->input && options->target.kind == TARGET_COMMAND)
		options->target.kind = TARGET_MACHINE;
	TRY(options_settle_input(options, NULL));
	if (options->is_live && !options->selection.filter && !options->selection.max_events) {
		options->capture.tallies = tallies;
		options->needs.stacks = STACKS_NONE;
	}
	return NULL;
}

struct error *tally_input_interval(const char *text, uint64_t *interval_ns)
{
	TRY(parse_time(text, NS_PER_S, interval_ns));
	if (*interval_ns < SHORTEST_INTERVAL_NS || *interval_ns > LONGEST_INTERVAL_NS)
		return error_new("the interval must be between 50ms and a day");
	return NULL;
}
