/* How much private memory a fault brought in: a new anonymous page, or a copy. */
#pragma once

#include "trace/trace.h"

struct private_bytes {
	uint64_t certain;
	uint64_t doubtful; /* It brought in this much more, or nothing more. */
	bool may_be_larger; /* The page's size isn't known, and these take it for a small one. */
};

/* For all the faults that it stands for. It needs the fields `kind` and `refault`. */
struct private_bytes fault_private_bytes(const struct trace *trace, const struct fault *fault);

static inline void private_bytes_add(struct private_bytes *sum, struct private_bytes more,
				     uint64_t times)
{
	sum->certain += more.certain * times;
	sum->doubtful += more.doubtful * times;
	sum->may_be_larger |= more.may_be_larger;
}

/* The figure `bytes`: what is certain, or UNMEASURED if over a tenth as much is in doubt. */
static inline uint64_t private_bytes_known(struct private_bytes sum)
{
	return sum.may_be_larger || sum.doubtful > sum.certain / 10 ? UNMEASURED : sum.certain;
}

static inline uint64_t private_bytes_at_most(struct private_bytes sum)
{
	return sum.may_be_larger ? UNMEASURED : sum.certain + sum.doubtful;
}
