#include "cmd/diff/likeness.h"

#include "base/text.h"

static const char *side_with(bool is_new)
{
	return is_new ? "new" : "old";
}

static void compare_gaps(const struct trace *old, struct trace *new)
{
	for (const struct gap_id *id = gap_ids; id->name; id++) {
		bool in_new = trace_lacks(new, id->gaps);

		if (trace_lacks(old, id->gaps) == in_new)
			continue;
		if (id->gaps == GAP_USER_ONLY)
			remark(&new->remarks, REMARK_WARNING,
			       "only one of the two could see kernel-mode faults: the %s input has "
			       "the gap user-only\n"
			       "to compare like with like, add: --filter 'mode == user'",
			       side_with(in_new));
		else
			remark(&new->remarks, REMARK_WARNING,
			       "the inputs differ: only the %s one has the gap %s",
			       side_with(in_new), id->name);
	}
}

static void compare_options(const struct trace *old, struct trace *new)
{
	static const struct {
		enum trace_flags flag;
		const char *text;
	} options[] = {
		{ TRACE_DURATIONS, "has durations, which --light and most of perf's files lack" },
		{ TRACE_STACKS, "has call stacks, which add to its stall" },
		{ TRACE_COLD, "was made with --cold" },
		{ TRACE_EVERY_PAGE, "was made with --every-page" },
		{ TRACE_FROM_EXEC, "begins where its command does" },
	};

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if ((old->info.flags ^ new->info.flags) & options[i].flag)
			remark(&new->remarks, REMARK_WARNING,
			       "the inputs differ: only the %s one %s",
			       side_with(new->info.flags &options[i].flag), options[i].text);
}

static void compare_text(struct trace *new, const char *what, const char *before, const char *after)
{
	if (before && after && !text_equal(before, after))
		remark(&new->remarks, REMARK_WARNING, "the inputs differ in %s: %s, and then %s",
		       what, before, after);
}

static const char *engine_of(const struct trace *trace)
{
	return trace_string(trace, trace->info.engine) ?: "perf record";
}

static const char *choice_of(const struct trace *trace)
{
	return trace_lacks(trace, GAP_FILTERED)	     ? trace_string(trace, trace->gaps.filter)
	       : trace_lacks(trace, GAP_NO_MINOR)    ? "type == major"
	       : trace_lacks(trace, GAP_NO_MAJOR)    ? "type == minor"
	       : trace_lacks(trace, GAP_KERNEL_ONLY) ? "mode == kernel"
						     : NULL;
}

void likeness_remark(const struct trace *old, struct trace *new)
{
	compare_gaps(old, new);
	compare_options(old, new);
	compare_text(new, "their engine", engine_of(old), engine_of(new));
	compare_text(new, "the faults chosen", choice_of(old), choice_of(new));
	compare_text(new, "transparent huge pages", trace_string(old, old->info.huge_pages),
		     trace_string(new, new->info.huge_pages));
	if (old->info.period > 1 && new->info.period > 1)
		compare_text(new, "the period of sampling", show_count(old->info.period).text,
			     show_count(new->info.period).text);
	if (trace_page_size(old) != trace_page_size(new))
		remark(&new->remarks, REMARK_WARNING,
		       "the two machines' pages differ in size, and so would their counts of "
		       "faults");
}
