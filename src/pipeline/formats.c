#include "pipeline/formats.h"

/* The first that recognises an input reads it. */
static const struct input_format *const formats[] = {
	&recording_format, &perf_data_format, &ctf_format, &coresight_snapshot_format, NULL,
};

bool formats_recognise(const struct input *input)
{
	for (const struct input_format *const *format = formats; *format; format++)
		if ((*format)->recognises(input))
			return true;
	return false;
}

struct error *formats_open(struct input *input, struct trace *trace, struct source **source)
{
	for (const struct input_format *const *format = formats; *format; format++)
		if ((*format)->recognises(input))
			return (*format)->open(input, trace, source);
	if (!input->is_folder && !input->head_size)
		return error_remedy(error_new("%s is empty", input->path),
				    "make a recording with: pgflt record -- COMMAND");
	return error_remedy(
		error_new("%s is in no format that pgflt knows", input->path),
		"it reads its own recordings, perf.data files, CTF traces and CoreSight snapshots");
}
