/* Concludes from a fault's evidence. Where that falls short the answer is vaguer, never a guess. */
#pragma once

#include "model/trace.h"

/* Sets `kind`, and `access` where the evidence settles it. */
void kinds_classify(const struct trace *trace, struct fault *fault);
