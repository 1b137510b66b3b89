#include "render/cause_text.h"

#include "base/text.h"
#include "render/values.h"

const char *const cause_phrases[CAUSES] = {
	[CAUSE_UNKNOWN] = "with no evidence of why",
	[CAUSE_DISK] = "reading from disk",
	[CAUSE_SWAP] = "reading from swap",
	[CAUSE_WRITEBACK] = "waiting for the page to be written out",
	[CAUSE_DIRTY_THROTTLE] = "throttled for dirtying pages",
	[CAUSE_MMAP_LOCK] = "waiting for mmap_lock",
	[CAUSE_FS_LOCK] = "waiting for a file system's lock",
	[CAUSE_USERFAULT] = "waiting for a userfaultfd's handler",
	[CAUSE_CGROUP_RECLAIM] = "reclaiming at a cgroup's limit",
	[CAUSE_MEMORY_HIGH] = "throttled by memory.high",
	[CAUSE_RECLAIM] = "reclaiming the machine's memory",
	[CAUSE_COMPACTION] = "compacting memory",
	[CAUSE_HUGE_PAGE] = "filling a huge page",
	[CAUSE_PREEMPTED] = "waiting for a CPU",
};

void cause_add_holder(struct buffer *out, const char *lead, const struct trace *trace,
		      const struct fault *fault)
{
	if (!fault_holder(fault))
		return;
	buffer_text(out, lead);
	text_printable(out, trace_string(trace, fault->holder));
	if (!fault->holder_call)
		return;
	buffer_text(out, " in ");
	text_printable(out, trace_string(trace, fault->holder_call));
}

void cause_describe(struct buffer *out, const struct trace *trace, const struct fault *fault)
{
	buffer_text(out, cause_phrases[fault->concluded.cause] ?: "");
	cause_add_holder(out, ", held by ", trace, fault);
}

const char *cause_delay_hedge(const struct fault *fault, enum watched_flags delay)
{
	return fault->watched & delay ? "" : "at least ";
}

void cause_remark_if_unsought(struct trace *trace)
{
	if (!(trace->info.flags & TRACE_CAUSES))
		remark(&trace->remarks, REMARK_WARNING,
		       "--why has no causes to show\n"
		       "they come from pgflt's own tracing, without --light or --no-causes");
}

void cause_sums_json(struct buffer *out, struct trace *trace, const struct cause_sums *sums)
{
	const struct cause_sum *ranked[CAUSES];
	size_t count = cause_sums_rank(sums, ranked);

	if (!(trace->info.flags & TRACE_CAUSES)) {
		json_text(out, "slowest", NULL);
		return;
	}
	json_array(out, "slowest");
	for (size_t i = 0; i < count; i++) {
		json_row(out, !i);
		json_text(out, "cause", cause_names[ranked[i]->worst.concluded.cause]);
		json_number(out, "faults", ranked[i]->cost.faults);
		json_number(out, "stall_ns", ranked[i]->cost.stall_ns);
		json_number(out, "max_ns", fault_held_ns(&ranked[i]->worst));
		json_object(out, "worst");
		json_fault_members(out, trace, &ranked[i]->worst);
		json_end_object(out);
		json_end_object(out);
	}
	json_end_array(out);
}
