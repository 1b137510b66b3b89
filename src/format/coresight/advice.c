#include "format/coresight/advice.h"

#include "base/kernel_release.h"
#include "base/text.h"
#include "linux/coresight_sinks.h"

void coresight_describe(struct trace *trace)
{
	trace_set_engine(trace, ENGINE_CORESIGHT);
	gaps_add(&trace->gaps, GAP_NO_TIMES);
	trace->paths.are_given = true;
}

/* The fix came in Linux 4.20, and was later carried back to some stable series. */
static bool may_lack_el2_fix(const struct trace *trace)
{
	return kernel_is_before(trace_string(trace, trace->info.kernel), 4, 20);
}

static bool asked_for_user_only(const struct trace *trace)
{
	AUTO_FREE char *line = trace_own_options(trace);
	const char *event = strstr(line, "cs_etm") ?: strstr(line, "cs-etm");
	AUTO_FREE char *word =
		string_format("%.*s", event ? (int)strcspn(event, " '") : 0, event ?: "");

	return text_ends(word, "/u") || text_ends(word, ":u") || strstr(line, " --all-user");
}

static const char *why_no_kernel(const struct trace *trace, const struct coresight_capture *capture)
{
	if (capture->excludes_kernel && asked_for_user_only(trace))
		return "it was recorded with exclude_kernel, which its command asked for with the "
		       "u modifier\n"
		       "perf also falls back to that unasked while perf_event_paranoid is above 1";
	if (capture->excludes_kernel)
		return "it was recorded with exclude_kernel, which perf falls back to while "
		       "perf_event_paranoid is above 1";
	if (!capture->by_perf)
		return "the trace unit was set to leave the kernel's exception level out\n"
		       "perf sets exclude_kernel while perf_event_paranoid is above 1, and an ETM "
		       "driver from before September 2018 misses a kernel that runs at EL2";
	if (may_lack_el2_fix(trace))
		return "the kernel wasn't excluded, so it most likely runs at EL2, which an ETM "
		       "driver from before September 2018 doesn't trace\n"
		       "boot Linux 4.20 or later, or a stable kernel with that fix";
	return "the kernel wasn't excluded, and is too new for the old ETM driver that missed EL2\n"
	       "an address filter or the firmware may have kept it out";
}

/* A core traces an abort only while it traces the code that takes it. */
static void warn_of_untraced_code(struct trace *trace, const char *path,
				  const struct flow_counts *counts, bool has_filter,
				  const char *command)
{
	AUTO_BUFFER handlers = { 0 };

	if (counts->handler_entries)
		buffer_format(&handlers,
			      "%s %s known only by the kernel's handler, with no ip or mode\n",
			      show_count(counts->handler_entries).text,
			      counts->handler_entries == 1 ? "fault is" : "faults are");
	else if (!counts->user_code)
		buffer_format(&handlers,
			      "calls of do_mem_abort or do_page_fault would show them%s\n",
			      counts->named_steps
				      ? ", but it has none"
				      : ", given the kernel's names (--kallsyms or --vmlinux)");
	trace->totals.lost = UNMEASURED;
	gaps_warn(
		&trace->gaps, GAP_UNOBSERVED,
		"%s %s, so it lacks the aborts that other code took, and how many is unknown\n"
		"%scapture with no address filter: %s",
		path,
		has_filter
			? "was captured with an address filter"
			: "has no trace of user space, as with an address filter or the k modifier",
		buffer_string(&handlers), command);
}

void coresight_diagnose(struct trace *trace, const char *path, const struct flow_counts *counts,
			const struct coresight_capture *capture)
{
	AUTO_FREE char *command = coresight_capture_command(capture->event);
	struct remarks *remarks = &trace->remarks;
	bool has_kernel = counts->kernel_code || counts->kernel_targets;

	if (trace->stop_requested)
		return;
	if (!has_kernel && (counts->user_steps || capture->excludes_kernel)) {
		gaps_warn(&trace->gaps, GAP_USER_ONLY,
			  "%s has no trace of the kernel: %s\ncapture with: %s", path,
			  why_no_kernel(trace, capture), command);
	} else if (!has_kernel) {
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "%s has no trace that could be decoded, of the kernel or of user space\n"
			  "capture with: %s",
			  path, command);
	} else if (!counts->kernel_code) {
		remark(remarks, REMARK_NOTE,
		       "%s traced the kernel, but there is no image of it, so paths are raw branch "
		       "targets and not calls\ngive --vmlinux, or capture with: %s",
		       path, command);
	}
	if (capture->has_filter || (has_kernel && !counts->user_code))
		warn_of_untraced_code(trace, path, counts, capture->has_filter, command);
	else if (has_kernel && !counts->aborts)
		remark(remarks, REMARK_NOTE, "the trace in %s holds no data or instruction aborts",
		       path);
	if (capture->overwrites) {
		trace->totals.lost = UNMEASURED;
		gaps_warn(&trace->gaps, GAP_LOST,
			  "%s was captured in snapshot mode, where new trace overwrites old\n"
			  "capture with: %s",
			  path, command);
	}
	if (counts->losses) {
		trace->totals.lost = UNMEASURED;
		gaps_warn(
			&trace->gaps, GAP_LOST,
			"the trace in %s has %s gap%s, where it overflowed or could not be decoded",
			path, show_count(counts->losses).text, plural(counts->losses));
	}
}
