/* Two traces side by side, as text, JSON or CSV. */
#pragma once

#include "base/stream.h"
#include "cmd/diff/difference.h"

/* `names` are the inputs', as the user gave them. */
MUST_CHECK struct error *difference_text(struct stream *out, const struct difference *difference,
					 const char *const names[SIDES]);
MUST_CHECK struct error *difference_json(struct stream *out, const struct difference *difference);
MUST_CHECK struct error *difference_csv(struct stream *out, const struct difference *difference);
