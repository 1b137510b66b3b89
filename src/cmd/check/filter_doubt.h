/* Whether a fault that fails a filter might have passed it, had more been known. */
#pragma once

#include "query/filter.h"

/* The unknown field that leaves the filter undecided on this fault, or NULL. */
const struct field *filter_doubt(struct filter *filter, struct trace *trace,
				 const struct fault *fault);
/* The faults that the filter asks for, in words, if the input can hold none of them; or NULL. */
const char *filter_blind_spot(struct filter *filter, struct trace *trace);
