/* The collectors of faults, and the choice between them. */
#pragma once

#include "live/session/session.h"
#include "trace/process_counts.h"

/* Adds the collector that delivers each fault. The rings must be open. */
MUST_CHECK struct error *engine_add_for_faults(struct session *session,
					       const struct capture_options *options);
/*
 * Adds the collector that feeds `options->tallies`, before the rings are opened. `chosen` is
 * ENGINE_DEFAULT if it added none, because the options ask for whole faults instead.
 */
MUST_CHECK struct error *engine_add_for_tallies(struct session *session,
						const struct capture_options *options,
						enum engine *chosen);

/* What those choose from. A failure adds nothing. */
MUST_CHECK struct error *bpf_faults_add(struct session *session,
					const struct capture_options *options);
MUST_CHECK struct error *bpf_counts_add(struct session *session,
					const struct capture_options *options);
void perf_counts_add(struct session *session, const struct capture_options *options);
