/* The judged system calls that faulted pages in with no event, and what they spent. */
#pragma once

#include "cmd/check/budget.h"

/* `ids` starts as zeros, and says which row of `usage->calls` each call goes in. */
void found_calls_charge(struct usage *usage, struct map *ids, const struct notice *notice,
			bool is_certain);
void found_calls_text(struct buffer *out, struct trace *trace, struct usage *usage,
		      bool full_paths);
/* The member "hidden", which is null where calls were not judged. */
void found_calls_json(struct buffer *out, struct trace *trace, struct usage *usage);
/* "fill at app.c:12". `place` may be 0. */
void found_caller_text(struct buffer *out, const struct trace *trace, string_id function,
		       string_id place);
