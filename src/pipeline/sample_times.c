/* Finds when an input's samples begin and end, by reading it once before the real run. */
#include "pipeline/pipeline.h"

struct time_finder {
	struct sink sink;
	struct time_range times;
};

static struct error *take_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct time_range *times = &CONTAINER_OF(sink, struct time_finder, sink)->times;

	for (size_t i = 0; i < count; i++) {
		times->first_ns = MIN(times->first_ns, faults[i].time_ns);
		times->last_ns = MAX(times->last_ns, faults[i].time_ns);
	}
	return NULL;
}

bool pipeline_can_find_sample_times(const struct pipeline *pipeline)
{
	const struct input *input = pipeline->input;

	return input &&
	       (input->is_seekable || input->is_folder || pipeline->sample_times.last_ns) &&
	       !trace_lacks(pipeline->trace, GAP_NO_TIMES);
}

struct error *pipeline_find_sample_times(struct pipeline *pipeline)
{
	struct options options = { .input = pipeline->options->input,
				   .inputs = pipeline->options->inputs,
				   .needs = { .wanted = NEED_RAW_SAMPLES, .max_stack = 1 } };
	struct time_finder finder = { { .faults = take_faults }, { UINT64_MAX, 0 } };
	AUTO_PIPELINE first = { 0 };

	if (pipeline->sample_times.last_ns)
		return NULL;
	pipeline_init(&first, &options);
	TRY(pipeline_open_input(&first));
	TRY(pipeline_read_input(&first));
	TRY(first.reader->run(first.reader, &finder.sink));
	/* Some inputs tell this only as they are read. */
	pipeline->trace->info.wall_clock_ns = first.trace->info.wall_clock_ns;
	if (finder.times.last_ns)
		pipeline->sample_times = finder.times;
	return NULL;
}
