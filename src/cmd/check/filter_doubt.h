/* Applies a filter with three answers: a fault may fail it only because too little is known. */
#pragma once

#include "cmd/check/answer.h"
#include "query/filter.h"

struct filter_outcome {
	enum answer answer;
	const struct field *unknown; /* If it is unsure, the field that made it so. */
};

struct filter_doubt;

/* Unless `sees_every_fault`, some of the input's faults are left out before they come here. */
struct filter_doubt *filter_doubt_create(struct filter *filter, struct trace *trace,
					 bool sees_every_fault);
void filter_doubt_destroy(struct filter_doubt *doubt);

/* Give these two every notice and every fault, in order. */
void filter_doubt_notice(struct filter_doubt *doubt, const struct notice *notice);
struct filter_outcome filter_doubt_fault(struct filter_doubt *doubt, const struct fault *fault);

/* The faults that the filter asks for, in words, if the input can hold none of them; or NULL. */
const char *filter_blind_spot(struct filter_doubt *doubt);
/* Whether a fault of which only this is known might pass. */
bool filter_might_pass(struct filter_doubt *doubt, enum fault_type type, enum fault_mode mode);
/* The same inside a system call. A filter that passes all, as 'weight > 0' does, chooses none. */
bool filter_might_choose_in_kernel(struct filter_doubt *doubt, enum fault_type type);
/* Whether a fault of a process that wasn't traced might. */
bool filter_might_pass_elsewhere(const struct filter_doubt *doubt);
/* Whether a fault passed comparison `index`. */
bool filter_doubt_has_matched(const struct filter_doubt *doubt, size_t index);
