/* The collector that puts faults with no event down to the system calls that made them. */
#pragma once

#include "live/session/session.h"

struct bpf_hidden;

/* Uses no perf event. NULL where the options don't want it, or BPF doesn't load. With perf's engine
 * it delivers wakes too. */
struct bpf_hidden *bpf_hidden_load(struct session *session, const struct capture_options *options,
				   bool is_on_perf);
void bpf_hidden_unload(struct bpf_hidden *hidden);
/* Gives it to its session, whose rings must be open. It does nothing with NULL. */
void bpf_hidden_add(struct bpf_hidden *hidden);
