/* The collectors that pair faults in the kernel. A failure adds nothing to the session. */
#pragma once

#include "live/session/session.h"

struct bpf_faults;

/* Uses no perf event. Whatever this returns, unload `faults` unless a session has taken it. */
MUST_CHECK struct error *bpf_faults_load(struct session *session,
					 const struct capture_options *options,
					 struct bpf_faults **faults);
void bpf_faults_unload(struct bpf_faults *faults);
/*
 * Gives them to their session, whose rings must be open, to deliver each fault. Unless the options
 * insist on this engine, it fails where it would tell less than perf's.
 */
MUST_CHECK struct error *bpf_faults_add(struct bpf_faults *faults,
					const struct capture_options *options);
/* Adds faults up into the options' counts_sink. Call it before the rings are opened. */
MUST_CHECK struct error *bpf_counts_add(struct session *session,
					const struct capture_options *options);
