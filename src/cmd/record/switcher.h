/* Saves a recording in pieces, and decides when one ends. */
#pragma once

#include "base/output_series.h"
#include "format/recording/recording.h"

/* A piece ends after `period_ns` if that isn't 0, at the options' `piece_bytes`, or on SIGUSR2. */
MUST_CHECK struct error *switcher_create(struct trace *trace, struct output_series *series,
					 uint64_t period_ns,
					 const struct recording_options *options,
					 struct recording_progress *progress, struct sink **sink);
