#include "trace/trace.h"

#include "base/text.h"
#include "trace/process_counts.h"

struct trace *trace_create(const struct needs *needs)
{
	struct trace *trace = NEW(struct trace);

	catalog_init(&trace->catalog);
	table_init(&trace->releasers, sizeof(struct releaser), sizeof(struct releaser));
	trace->gaps.remarks = &trace->remarks;
	trace->needs = *needs;
	trace->info.period = 1;
	trace->totals.kernel_count = trace->totals.kernel_major = UNMEASURED;
	return trace;
}

void trace_destroy(struct trace *trace)
{
	if (!trace)
		return;
	VECTOR_FREE(&trace->gaps.warnings);
	VECTOR_FREE(&trace->gaps.processes_left_out);
	kernel_paths_free(&trace->paths);
	file_log_free(&trace->files);
	remarks_free(&trace->remarks);
	sample_log_free(&trace->samples);
	map_free(&trace->hidden.by_call);
	SIDE_FREE(&trace->site_roles);
	table_free(&trace->releasers);
	catalog_free(&trace->catalog);
	free(trace);
}

void trace_set_engine(struct trace *trace, enum engine engine)
{
	trace->engine = engine;
	trace->info.engine = catalog_add_string(&trace->catalog, engines[engine].name);
}

/* The length of the first word of a line for the shell. */
static size_t first_word_length(const char *line)
{
	const char *end = line;

	for (char quote = 0; *end && (quote || *end != ' '); end++) {
		if (*end == '\\' && quote != '\'' && end[1])
			end++;
		else if (*end == quote)
			quote = 0;
		else if (!quote && (*end == '\'' || *end == '"'))
			quote = *end;
	}
	return (size_t)(end - line);
}

char *trace_program(const struct trace *trace)
{
	static const char attached[] = "process [0-9]*,processes [0-9]*,thread [0-9]*,"
				       "threads [0-9]*,user *,cgroup *,every process*";
	const char *command = trace_string(trace, trace->info.command);

	if (!command)
		return NULL;
	if (!(trace->info.flags & TRACE_FROM_EXEC) && text_matches_any(attached, command))
		return string_copy(command);
	return string_format("%.*s", (int)first_word_length(command), command);
}

char *trace_own_options(const struct trace *trace)
{
	const char *line = trace_string(trace, trace->info.invocation) ?: "";
	const char *command = trace_string(trace, trace->info.command) ?: "";
	const char *end = line;

	while (*end && !text_starts(end, "-- ") && !text_equal(end, command)) {
		end += first_word_length(end);
		end += *end == ' ';
	}
	return string_format("%.*s", (int)(end - line), line);
}

char *trace_option(const struct trace *trace, const char *name, char letter)
{
	AUTO_FREE char *line = trace_own_options(trace);
	const char *value = NULL;
	bool comes_next = false;

	for (char *word = line, *next; *word; word = next) {
		char *end = word + first_word_length(word);

		next = end + (*end == ' ');
		*end = '\0';
		if (*word == '\'') {
			end[-1] = '\0';
			word += word[1] != '\0';
		}

		/* These letters take no value, in pgflt or perf, so they may lead a bundle. */
		const char *last =
			*word == '-' ? word + 1 + strspn(word + 1, "abBdgnNPqRsTvW") : "";
		const char *rest = text_starts(word, name) ? word + strlen(name) : "-";

		value = comes_next ? word : value;
		comes_next = false;
		if (!*rest || *rest == '=') {
			value = rest + (*rest == '=');
			comes_next = !*rest;
		} else if (letter && *last == letter) {
			value = last + 1;
			comes_next = !*value;
		}
	}
	return value ? string_copy(value) : NULL;
}

char *trace_invocation_with(const struct trace *trace, const char *option)
{
	const char *line = trace_string(trace, trace->info.invocation) ?: "pgflt COMMAND";
	size_t length = first_word_length(line);

	length += line[length] ? 1 + first_word_length(line + length + 1) : 0;
	return string_format("%.*s %s%s", (int)length, line, option, line + length);
}

void trace_hide_arguments(struct trace *trace)
{
	AUTO_FREE char *program = trace_program(trace);

	trace->info.command = program ? catalog_add_string(&trace->catalog, program) : 0;
	trace->info.invocation = 0;
	trace->hides_arguments = true;
}

void trace_note_left_out(struct trace *trace)
{
	if (!trace_lacks(trace, GAP_FILTERED))
		gaps_add_filter(&trace->gaps, catalog_add_string(&trace->catalog,
								 "a filter that it doesn't name"));
}

void trace_stop(struct trace *trace)
{
	trace->stop_requested = true;
	gaps_add(&trace->gaps, GAP_STOPPED);
}

void totals_add_counts(struct totals *totals, const struct fault_counts *counts)
{
	for (size_t type = 0; type < FAULT_TYPES; type++)
		totals->by_type[type] += counts->by_type[type];
	totals->stall_ns += counts->stall_ns;
	totals->timed += fault_counts_timed(counts);
}

uint64_t totals_faults(const struct totals *totals)
{
	uint64_t faults = 0;

	for (size_t type = 0; type < FAULT_TYPES; type++)
		faults += totals->by_type[type];
	return faults;
}

struct totals totals_exact(const struct totals *totals)
{
	struct totals exact = *totals;

	if (!totals_are_counted(totals))
		return exact;
	exact.by_type[FAULT_MINOR] = totals->counted_minor;
	exact.by_type[FAULT_MAJOR] = totals->counted_major;
	if (totals->counted_unfinished && totals->kernel_count != UNMEASURED) {
		exact.by_type[FAULT_UNFINISHED] = totals->counted_unfinished - 1;
		exact.by_type[FAULT_UNKNOWN] = 0;
	}
	exact.matched = MIN(exact.matched, totals_faults(&exact));
	return exact;
}

uint64_t totals_exact_faults(const struct totals *totals)
{
	const struct totals exact = totals_exact(totals);

	return totals_faults(&exact);
}

uint64_t totals_untraced(const struct totals *totals)
{
	const struct totals exact = totals_exact(totals);
	uint64_t known = exact.by_type[FAULT_MINOR] + exact.by_type[FAULT_MAJOR] + totals->lost;

	if (totals->kernel_count == UNMEASURED || totals->lost == UNMEASURED ||
	    known > totals->kernel_count)
		return UNMEASURED;
	return totals->kernel_count - known;
}

bool trace_hidden_is_partial(const struct trace *trace)
{
	const uint64_t untraced = totals_untraced(&trace->totals);
	/* In any other trace, ordinary faults are untraced too, such as those at its ends. */
	const bool is_whole =
		trace->info.flags & TRACE_FROM_EXEC &&
		!trace_lacks(trace, GAPS_BETWEEN_FAULTS | GAP_STOPPED | GAP_WINDOW | GAP_CHILDREN |
					    GAP_SOME_THREADS | GAP_PRIVILEGED_EXEC);

	return trace->hidden.has_losses || trace->info.misses_hidden ||
	       (is_whole && untraced != UNMEASURED &&
		untraced > trace->hidden.minor + trace->hidden.major);
}

uint64_t totals_stall_ns(const struct totals *totals)
{
	return totals->timed || (!totals_faults(totals) && !totals_are_counted(totals))
		       ? totals->stall_ns
		       : UNMEASURED;
}

void totals_add(struct totals *sum, const struct totals *part, int sign)
{
	for (size_t type = 0; type < FAULT_TYPES; type++)
		sum->by_type[type] += (uint64_t)sign * part->by_type[type];
	sum->stall_ns += (uint64_t)sign * part->stall_ns;
	sum->timed += (uint64_t)sign * part->timed;
	sum->counted_minor += (uint64_t)sign * part->counted_minor;
	sum->counted_major += (uint64_t)sign * part->counted_major;
	sum->counted_unfinished += (uint64_t)sign * part->counted_unfinished;
}
