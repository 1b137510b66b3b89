/* Whether a comparison holds of the user's own frame, which a stack may fall short of or lack. */
#pragma once

#include "cmd/check/name_doubt.h"

/* Sets what `doubt` seeks, for a comparison of one of CALLER_FIELDS or ALLOCATION_FIELDS. */
void caller_doubt_prepare(struct name_doubt *doubt);
/* With `is_loading`, only the kernel and the runtime have run since the exec. */
enum answer caller_doubt_judge(struct name_doubt *doubt, struct filter_node *node,
			       const struct fault *fault, bool is_loading);
