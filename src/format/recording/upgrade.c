#include "format/recording/upgrade.h"

#include "trace/architecture.h"

static void find_thinning(struct trace *trace, const struct fault *faults, size_t count)
{
	/* Any stack that was taken in user mode holds at least the code that faulted. */
	for (const struct fault *fault = faults; fault < faults + count; fault++)
		if (!fault->stack && fault->mode == MODE_USER && fault->type == FAULT_MINOR)
			gaps_add(&trace->gaps, GAP_THINNED_STACKS);
}

static void upgrade_arm(struct trace *trace, struct fault *faults, size_t count)
{
	bool entries_were_late = trace_doubt_durations(trace);

	for (struct fault *fault = faults; fault < faults + count; fault++) {
		/* Nothing on ARM observes a write, and this may have been an access-flag fault. */
		if (fault->observed_access == ACCESS_WRITE &&
		    (fault->evidence & (EVIDENCE_PRESENT | EVIDENCE_FRAME_CHANGED)) ==
			    EVIDENCE_PRESENT)
			fault->observed_access = ACCESS_UNKNOWN;
		if (!entries_were_late)
			continue;
		fault->duration_ns = fault->blocked_ns = UNMEASURED;
		if (fault->type == FAULT_UNFINISHED)
			fault->type = FAULT_UNKNOWN;
	}
}

void faults_upgrade(struct trace *trace, struct fault *faults, size_t count)
{
	enum architecture architecture = trace_architecture(trace);

	if (trace->engine != ENGINE_PERF && trace->engine != ENGINE_BPF &&
	    trace->engine != ENGINE_NONE)
		return;
	if (trace->engine == ENGINE_PERF && trace->info.flags & TRACE_STACKS &&
	    !trace_lacks(trace, GAP_THINNED_STACKS))
		find_thinning(trace, faults, count);
	if (architecture == ARCHITECTURE_ARM || architecture == ARCHITECTURE_ARM64)
		upgrade_arm(trace, faults, count);
}
