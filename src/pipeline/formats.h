/* Tells the kinds of saved input apart by their content. */
#pragma once

#include "format/input.h"

bool formats_recognise(const struct input *input);
MUST_CHECK struct error *formats_open(struct input *input, struct trace *trace,
				      struct source **source);
