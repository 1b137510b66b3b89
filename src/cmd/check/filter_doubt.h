/* Whether a fault that fails a filter might have passed it, had more been known. */
#pragma once

#include "query/filter.h"

/* The unknown field that leaves the filter undecided on this fault, or NULL. */
const struct field *filter_doubt(struct filter *filter, struct trace *trace,
				 const struct fault *fault);
/* The faults that the filter asks for, in words, if the input can hold none of them; or NULL. */
const char *filter_blind_spot(struct filter *filter, struct trace *trace);

/* Whether a fault of which only this is known might pass. */
bool filter_might_pass(struct filter *filter, struct trace *trace, enum fault_type type,
		       enum fault_mode mode);
/* Whether a fault of a process that wasn't traced might. */
bool filter_might_pass_elsewhere(const struct filter *filter, const struct trace *trace);
