#include "classify/causes.h"

static const enum cause work_causes[WORKS] = {
	[WORK_NONE] = CAUSE_UNKNOWN,	      [WORK_CGROUP_RECLAIM] = CAUSE_CGROUP_RECLAIM,
	[WORK_RECLAIM] = CAUSE_RECLAIM,	      [WORK_COMPACTION] = CAUSE_COMPACTION,
	[WORK_OVER_HIGH] = CAUSE_MEMORY_HIGH,
};

/* With no name for the place, the kind may still prove what it slept for. */
static enum cause cause_of_wait(struct trace *trace, wait_causes *known, const struct fault *fault)
{
	/* The sleep may have been over at once, and the rest have been a wait for a CPU. */
	if (!(fault->watched & (WATCHED_RUNQUEUE | WATCHED_FREE_CPU)))
		return CAUSE_UNKNOWN;
	if (fault->waited_in)
		return kernel_wait_cause(trace, known, fault->waited_in);
	switch (fault->concluded.kind) {
	case KIND_FILE_IO:
		/* A minor fault sleeps for read-ahead, but for mmap_lock too. */
		return fault->watched & WATCHED_READING || (fault->type == FAULT_MAJOR &&
							    fault->watched & WATCHED_USED_DISK)
			       ? CAUSE_DISK
			       : CAUSE_UNKNOWN;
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
static enum cause cause_of_rest(const struct trace *trace, const struct fault *fault,
				enum cause of_wait)
{
	enum region_type region = catalog_mapping(&trace->catalog, fault->mapping)->type;
	bool has_file =
		region == REGION_FILE || (region == REGION_UNKNOWN && of_wait != CAUSE_SWAP);

	/* Read-ahead finds pages for all that it asks for, which often takes longer than the wait.
	 */
	if (fault->watched & WATCHED_WORK && fault->watched & WATCHED_READING)
		return has_file && fault->concluded.kind != KIND_SWAP ? CAUSE_DISK : CAUSE_SWAP;
	if (fault->watched & (WATCHED_WORK | WATCHED_NO_COMPACTION) &&
	    fills_huge_page(trace, fault))
		return CAUSE_HUGE_PAGE;
	return CAUSE_UNKNOWN;
}

bool slept_for_other_than_page(struct trace *trace, wait_causes *known, const struct fault *fault)
{
	if (fault->type != FAULT_MINOR || fault->delays.lesser_ns ||
	    fault->watched & WATCHED_READING)
		return false;
	if (!fault->waited_in)
		return fault->delays.work_ns && !fault->delays.wait_ns;

	enum cause cause = kernel_wait_cause(trace, known, fault->waited_in);

	return cause_is_lock(cause) || cause == CAUSE_RECLAIM || cause == CAUSE_MEMORY_HIGH;
}

enum cause cause_of_slow(struct trace *trace, wait_causes *known, const struct fault *fault)
{
	const struct delays *delays = &fault->delays;
	uint64_t seen_ns =
		delays->runqueue_ns + delays->wait_ns + delays->work_ns + delays->lesser_ns;
	uint64_t shares[CAUSES] = { [CAUSE_UNKNOWN] = delays->lesser_ns,
				    [CAUSE_MEMORY_HIGH] = delays->throttled_ns,
				    [CAUSE_PREEMPTED] = delays->runqueue_ns };
	enum cause largest = CAUSE_UNKNOWN, of_wait = cause_of_wait(trace, known, fault);

	shares[of_wait] += delays->wait_ns;
	shares[work_causes[fault->work < WORKS ? fault->work : WORK_NONE]] += delays->work_ns;
	shares[cause_of_rest(trace, fault, of_wait)] +=
		fault->duration_ns - MIN(seen_ns, fault->duration_ns);
	for (enum cause cause = CAUSE_UNKNOWN; cause < CAUSES; cause++)
		if (shares[cause] > shares[largest])
			largest = cause;
	return largest;
}
