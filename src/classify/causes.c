#include "classify/causes.h"

static const enum cause work_causes[WORKS] = {
	[WORK_NONE] = CAUSE_UNKNOWN,	      [WORK_CGROUP_RECLAIM] = CAUSE_CGROUP_RECLAIM,
	[WORK_RECLAIM] = CAUSE_RECLAIM,	      [WORK_COMPACTION] = CAUSE_COMPACTION,
	[WORK_OVER_HIGH] = CAUSE_MEMORY_HIGH,
};

/* With no name for the place, the kind may still prove what it slept for. */
static enum cause cause_of_wait(struct trace *trace, kernel_waits *known, const struct fault *fault)
{
	/* Otherwise the sleep may be over at once, and the rest be a wait for a CPU. */
	bool was_asleep = fault->watched & (WATCHED_RUNQUEUE | WATCHED_FREE_CPU);

	if (fault->waited_in)
		return kernel_wait_at(trace, known, fault->waited_in).cause;
	switch (was_asleep ? fault->concluded.kind : KIND_UNKNOWN) {
	case KIND_FILE_IO:
		return CAUSE_DISK;
	case KIND_SWAP:
		return CAUSE_SWAP;
	case KIND_USERFAULT:
		return CAUSE_USERFAULT;
	default:
		return CAUSE_UNKNOWN;
	}
}

/* A file's huge page, the zero page and one that was there already are only mapped. */
static bool fills_huge_page(const struct trace *trace, const struct fault *fault)
{
	enum region_type region = catalog_mapping(&trace->catalog, fault->mapping)->type;
	enum fault_kind kind = fault->concluded.kind;

	return fault->page_shift >= SMALLEST_HUGE_SHIFT && region != REGION_FILE &&
	       region != REGION_SPECIAL && kind != KIND_NUMA && kind != KIND_USERFAULT &&
	       !(fault->evidence & (EVIDENCE_NO_FRAME | EVIDENCE_FRAME_KEPT));
}

/* The time on a CPU that no tracepoint enclosed. A virtual machine's host may have taken it. */
static enum cause cause_of_rest(const struct trace *trace, const struct fault *fault)
{
	enum region_type region = catalog_mapping(&trace->catalog, fault->mapping)->type;

	if (fault->watched & WATCHED_WORK && fault->watched & WATCHED_READING)
		return region == REGION_FILE		    ? CAUSE_DISK
		       : fault->concluded.kind == KIND_SWAP ? CAUSE_SWAP
							    : CAUSE_UNKNOWN;
	if (fault->watched & (WATCHED_WORK | WATCHED_NO_COMPACTION) &&
	    fills_huge_page(trace, fault))
		return CAUSE_HUGE_PAGE;
	return CAUSE_UNKNOWN;
}

enum cause cause_of_slow(struct trace *trace, kernel_waits *known, const struct fault *fault)
{
	const struct delays *delays = &fault->delays;
	uint64_t seen_ns =
		delays->runqueue_ns + delays->wait_ns + delays->work_ns + delays->lesser_ns;
	uint64_t shares[CAUSES] = { [CAUSE_UNKNOWN] = delays->lesser_ns,
				    [CAUSE_MEMORY_HIGH] = delays->throttled_ns,
				    [CAUSE_PREEMPTED] = delays->runqueue_ns };
	enum cause largest = CAUSE_UNKNOWN;

	shares[cause_of_wait(trace, known, fault)] += delays->wait_ns;
	shares[work_causes[fault->work < WORKS ? fault->work : WORK_NONE]] += delays->work_ns;
	shares[cause_of_rest(trace, fault)] +=
		fault->duration_ns - MIN(seen_ns, fault->duration_ns);
	for (enum cause cause = CAUSE_UNKNOWN; cause < CAUSES; cause++)
		if (shares[cause] > shares[largest])
			largest = cause;
	return largest;
}
