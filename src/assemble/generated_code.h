/* Follows what befalls the code that processes generate, so that its names stay true. */
#pragma once

#include "assemble/resolver.h"

/* Whether the mapping's code is generated, and not a file's. */
bool generated_code_is_in(struct resolver *resolver, const struct mapping *mapping);
/* `site` has only its address. */
site_id generated_code_site(struct resolver *resolver, struct process *process, struct site site);

/* `fresh` is the part that the process didn't have before. A time of 0 is before the trace. */
void generated_code_mapped(struct resolver *resolver, struct process *process,
			   const struct mapping *mapping, struct range fresh, uint64_t time_ns);
/* After a fork, the first write to each page faults. */
void generated_code_faulted(struct resolver *resolver, struct process *process,
			    const struct fault *fault);
void generated_code_forked(struct resolver *resolver, struct process *child,
			   const struct process *parent, uint64_t time_ns);
