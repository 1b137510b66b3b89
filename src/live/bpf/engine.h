/* The collectors that pair faults in the kernel. A failure adds nothing to the session. */
#pragma once

#include "live/session/session.h"

/*
 * Delivers each fault. The rings must be open. Unless the options insist on this engine, it fails
 * where it would tell less than perf's.
 */
MUST_CHECK struct error *bpf_faults_add(struct session *session,
					const struct capture_options *options);
/* Adds faults up into the options' counts_sink. Call it before the rings are opened. */
MUST_CHECK struct error *bpf_counts_add(struct session *session,
					const struct capture_options *options);
