/* Whether a fault that fails a filter might have passed it, had more been known. For gates. */
#pragma once

#include "query/filter.h"

/* The field for want of which the filter can't decide this fault, or NULL if it can. */
const struct field *filter_doubt(struct filter *filter, struct trace *trace,
				 const struct fault *fault);
/* The faults that the filter asks for, in words, if the input can hold none of them; or NULL. */
const char *filter_blind_spot(struct filter *filter, struct trace *trace);
