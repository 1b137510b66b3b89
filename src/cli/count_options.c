#include "cli/count_options.h"

#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (86400 * NS_PER_S)

struct error *count_options_settle(struct options *options, struct counts_sink *counts_sink)
{
	if (!options->operands[0] && !options->input && options->target.kind == TARGET_COMMAND)
		options->target.kind = TARGET_MACHINE;
	TRY(options_settle_input(options, NULL));
	options->counts = counts_sink;
	options->fields.shown = FIELD_BIT(CGROUP);
	if (options->is_live && !options->selection.filter && !options->selection.max_events) {
		options->capture.counts_sink = counts_sink;
		options->fields.named &= ~FIELD_BIT(STACK);
	}
	return NULL;
}

struct error *count_options_interval(const char *text, uint64_t *interval_ns)
{
	TRY(parse_time(text, NS_PER_S, interval_ns));
	if (*interval_ns < SHORTEST_INTERVAL_NS || *interval_ns > LONGEST_INTERVAL_NS)
		return error_new("the interval must be between 50ms and a day");
	return NULL;
}
