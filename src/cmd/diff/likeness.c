#include "cmd/diff/likeness.h"

#include "base/text.h"

static const char *side_with(bool is_new)
{
	return is_new ? "new" : "old";
}

static void compare_gaps(const struct trace *old, struct trace *new)
{
	static const struct gap_id without_ids[] = {
		{ "has no times", GAP_NO_TIMES },
		{ "is of chosen threads alone", GAP_SOME_THREADS },
		{ "has names that are missing or in doubt", GAP_NAMES },
		{ "has a warning of something else that it may lack", GAP_OTHER },
	};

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
	for (size_t i = 0; i < COUNT_OF(without_ids); i++)
		if ((old->gaps.found ^ new->gaps.found) & without_ids[i].gaps)
			remark(&new->remarks, REMARK_WARNING,
			       "the inputs differ: only the %s one %s",
			       side_with(trace_lacks(new, without_ids[i].gaps)),
			       without_ids[i].name);
}

static void compare_flags(const struct trace *old, struct trace *new)
{
	static const struct {
		enum trace_flags flag;
		const char *text;
	} options[] = {
		{ TRACE_DURATIONS, "has durations, which --light and most of perf's files lack" },
		{ TRACE_STACKS, "has call stacks, which add to its stall" },
		{ TRACE_COLD, "was made with --cold" },
		{ TRACE_EVERY_PAGE, "was made with --every-page" },
		{ TRACE_ALLOCATIONS, "was made with --allocations, which adds a few faults" },
		{ TRACE_FROM_EXEC, "begins where its command does" },
	};

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if ((old->info.flags ^ new->info.flags) & options[i].flag)
			remark(&new->remarks, REMARK_WARNING,
			       "the inputs differ: only the %s one %s",
			       side_with(new->info.flags &options[i].flag), options[i].text);
	if (old->info.flags & new->info.flags & TRACE_DURATIONS &&
	    (old->info.flags ^ new->info.flags) & TRACE_CAUSES)
		remark(&new->remarks, REMARK_WARNING, "the inputs differ: only the %s one %s",
		       side_with(new->info.flags &TRACE_CAUSES),
		       "has causes, so only its stall can include throttling");
}

static void compare_text(struct trace *new, const char *what, const char *before, const char *after)
{
	if (before && after && !text_equal(before, after))
		remark(&new->remarks, REMARK_WARNING, "the inputs differ in %s: %s, and then %s",
		       what, before, after);
}

/* Those that only the recorder's command line tells of. */
static const struct capture_option {
	const char *name;
	const char *unset;
	uint32_t bare_unit_ns; /* For a time. */
	char letter;
	bool is_plain; /* It takes no value. */
} capture_options[] = {
	{ "--for", "none", NS_PER_S }, { "--delay", "none", NS_PER_MS, 'D' },
	{ "--call-graph", "fp" },      { "--max-stack", "the default" },
	{ "--run-as", "none" },	       { "--access", "not given", .is_plain = true },
};

/* NULL where the input doesn't say. The caller frees it. */
static char *setting_of(const struct trace *trace, const struct capture_option *option)
{
	AUTO_FREE char *value = trace_option(trace, option->name, option->letter);
	uint64_t ns = 0;

	if (!strchr(trace_string(trace, trace->info.invocation) ?: "", ' '))
		return NULL;
	if (!value || option->is_plain)
		return string_copy(value ? "given" : option->unset);
	if (!option->bare_unit_ns)
		return string_copy(value);

	struct error *error = parse_time(value, option->bare_unit_ns, &ns);
	char *setting = string_copy(error ? value : ns ? show_time(ns).text : option->unset);

	error_free(error);
	return setting;
}

static void compare_options(const struct trace *old, struct trace *new)
{
	for (size_t i = 0; i < COUNT_OF(capture_options); i++) {
		const struct capture_option *option = &capture_options[i];
		AUTO_FREE char *before = setting_of(old, option);
		AUTO_FREE char *after = setting_of(new, option);

		compare_text(new, option->name, before, after);
	}
}

static void note_failure(const struct trace *trace, struct trace *new)
{
	if (trace->info.command_status)
		remark(&new->remarks, REMARK_WARNING,
		       "the %s input's command failed, with status %u", side_with(trace == new),
		       trace->info.command_status);
}

static struct shown period_of(const struct trace *trace)
{
	return trace->info.period ? show_count(trace->info.period) : (struct shown){ "varying" };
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
	compare_flags(old, new);
	compare_options(old, new);
	note_failure(old, new);
	note_failure(new, new);
	compare_text(new, "their engine", engine_of(old), engine_of(new));
	compare_text(new, "the faults chosen", choice_of(old), choice_of(new));
	compare_text(new, "transparent huge pages", trace_string(old, old->info.huge_pages),
		     trace_string(new, new->info.huge_pages));
	if (old->info.period != 1 && new->info.period != 1)
		compare_text(new, "the period of sampling", period_of(old).text,
			     period_of(new).text);
	if (trace_page_size(old) != trace_page_size(new))
		remark(&new->remarks, REMARK_WARNING,
		       "the two machines' pages differ in size, and so would their counts of "
		       "faults");
}
