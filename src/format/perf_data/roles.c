#include "format/perf_data/roles.h"

const char perf_data_record_advice[] = "record them with: pgflt record -- COMMAND\n"
				       "or with:          perf record -e faults -c 1 -d -- COMMAND";

enum witness { WITNESS_ENTRY, WITNESS_MINOR, WITNESS_MAJOR, WITNESS_TRACEPOINT, WITNESSES };

/* WITNESSES for an event that doesn't sample faults. */
static enum witness witness_of(const struct perf_data_event *event)
{
	if (event->tracepoint.mode && event->layout.sample_type & PERF_SAMPLE_RAW)
		return WITNESS_TRACEPOINT;
	/* With no period, it only counts while its group's leader samples. */
	if (event->type != PERF_TYPE_SOFTWARE || !event->period)
		return WITNESSES;
	return event->config == PERF_COUNT_SW_PAGE_FAULTS	? WITNESS_ENTRY
	       : event->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? WITNESS_MINOR
	       : event->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? WITNESS_MAJOR
								: WITNESSES;
}

static bool sees_mode(const struct perf_data_event *event, enum fault_mode mode)
{
	if (event->tracepoint.mode)
		return event->tracepoint.mode == mode;
	return mode == MODE_KERNEL ? !event->excludes_kernel : !event->excludes_user;
}

/* Asking for the period of such an event makes the kernel ignore a fixed one. */
static bool sees_all(const struct perf_data_event *event)
{
	return event && !event->by_frequency &&
	       (event->period == 1 || event->layout.sample_type & PERF_SAMPLE_PERIOD);
}

static void choose_for_mode(const struct perf_data_header *header, struct perf_data_roles *roles,
			    enum fault_mode mode)
{
	const struct perf_data_event *best[WITNESSES + 1] = { 0 };
	enum event_type becomes[WITNESSES] = { EVENT_NONE };

	VECTOR_EACH(event, &header->events) {
		const struct perf_data_event **rival = &best[witness_of(event)];

		if (sees_mode(event, mode) && (!*rival || (sees_all(event) && !sees_all(*rival))))
			*rival = event;
	}

	bool all_traced = sees_all(best[WITNESS_TRACEPOINT]);
	enum witness start = sees_all(best[WITNESS_ENTRY]) || (best[WITNESS_ENTRY] && !all_traced)
				     ? WITNESS_ENTRY
				     : WITNESS_TRACEPOINT;
	bool all_minor = sees_all(best[WITNESS_MINOR]);
	bool all_major = sees_all(best[WITNESS_MAJOR]);

	if (sees_all(best[start]) && (all_minor || all_major)) {
		becomes[start] = EVENT_FAULT_ENTRY;
		becomes[WITNESS_MINOR] = all_minor ? EVENT_FAULT_DONE : EVENT_NONE;
		becomes[WITNESS_MAJOR] = all_major ? EVENT_FAULT_DONE : EVENT_NONE;
		roles->pairs = true;
		roles->misses_completions |= !all_minor || !all_major;
	} else if (sees_all(best[start]) ||
		   (best[start] && !(best[WITNESS_MINOR] && best[WITNESS_MAJOR]))) {
		becomes[start] = EVENT_FAULT;
	} else {
		becomes[WITNESS_MINOR] = becomes[WITNESS_MAJOR] = EVENT_FAULT;
	}
	if (start == WITNESS_ENTRY && all_traced)
		becomes[WITNESS_TRACEPOINT] = EVENT_FAULT_CAUSE;
	for (size_t witness = 0; witness < WITNESSES; witness++)
		if (best[witness])
			roles->of_event.items[best[witness] - header->events.items].in_mode[mode] =
				becomes[witness];
}

static bool places_faults(const struct perf_data_role *role, enum fault_mode mode)
{
	return role->in_mode[mode] == EVENT_FAULT || role->in_mode[mode] == EVENT_FAULT_ENTRY;
}

/* What the events that faults are made from have between them. */
struct coverage {
	bool types[FAULT_TYPES];
	bool types_by_mode[MODES][FAULT_TYPES];
	bool modes[MODES];
	bool lacks_addresses;
	bool sees_data_mappings;
};

static void describe_event(struct trace *trace, const struct perf_data_event *event,
			   const struct perf_data_role *role, struct coverage *coverage)
{
	uint64_t sampled = event->layout.sample_type;
	uint64_t period = sees_all(event) ? 1 : event->by_frequency ? 0 : event->period;
	bool is_first = !coverage->modes[MODE_USER] && !coverage->modes[MODE_KERNEL];

	trace->info.period = period <= UINT32_MAX && (is_first || period == trace->info.period)
				     ? (uint32_t)period
				     : 0;
	trace->info.flags |= (sampled & PERF_SAMPLE_CALLCHAIN ? TRACE_STACKS : 0U) |
			     (event->starts_at_exec ? TRACE_FROM_EXEC : 0U);
	gaps_add(&trace->gaps, (period != 1 ? GAP_SAMPLED : 0U) |
				       (sampled & PERF_SAMPLE_TIME ? 0U : GAP_NO_TIMES));
	coverage->types[role->type] = true;
	for (enum fault_mode mode = MODE_USER; mode < MODES; mode++)
		coverage->types_by_mode[mode][role->type] |= places_faults(role, mode);
	coverage->modes[MODE_USER] |= places_faults(role, MODE_USER);
	coverage->modes[MODE_KERNEL] |= places_faults(role, MODE_KERNEL);
	coverage->lacks_addresses |= !(sampled & PERF_SAMPLE_ADDR) && !event->tracepoint.mode;
}

/* How perf was told to choose among the faults, beyond which events it recorded. */
static void note_choices(const struct perf_data_header *header, const struct perf_data_event *event)
{
	struct trace *trace = header->trace;
	bool is_filtered = header->event_filter && event->tracepoint.mode;

	if (!event->inherits && !header->is_system_wide)
		gaps_add(&trace->gaps, GAP_CHILDREN);
	if (event->overwrites)
		gaps_warn(&trace->gaps, GAP_UNOBSERVED,
			  "%s was recorded with --overwrite, so it may hold only the last faults",
			  header->path);
	if (header->is_one_of_many)
		gaps_add_filter(&trace->gaps,
				catalog_add_string(&trace->catalog, "perf's --switch-output"));
	if (event->tracepoint.mode && !header->has_arguments)
		gaps_warn(&trace->gaps, GAP_OTHER,
			  "%s doesn't hold perf's command line, so a --filter may have left faults "
			  "out\n"
			  "to rule that out, record -e faults -c 1 -d beside the tracepoints",
			  header->path);
	if (event->cpu_count && event->cpu_count < header->online_cpus)
		gaps_add_filter(&trace->gaps,
				catalog_add_string(&trace->catalog, "perf's choice of CPUs"));
	if (is_filtered || header->chosen_cpus) {
		AUTO_FREE char *text =
			string_format("%s %s", is_filtered ? "perf's filter" : "cpu in",
				      trace_string(trace, is_filtered ? header->event_filter
								      : header->chosen_cpus));

		gaps_add_filter(&trace->gaps, catalog_add_string(&trace->catalog, text));
	}
}

static uint32_t gaps_of_events(const struct coverage *coverage)
{
	uint32_t gaps = (coverage->modes[MODE_KERNEL] ? 0U : GAP_USER_ONLY) |
			(coverage->modes[MODE_USER] ? 0U : GAP_KERNEL_ONLY);

	for (enum fault_mode mode = MODE_USER; mode < MODES; mode++) {
		const bool *types = coverage->types_by_mode[mode];

		if (coverage->modes[mode] && !types[FAULT_UNKNOWN])
			gaps |= (types[FAULT_MINOR] ? 0U : GAP_NO_MINOR) |
				(types[FAULT_MAJOR] ? 0U : GAP_NO_MAJOR);
	}
	return gaps;
}

static void remark_on_gaps(const struct perf_data_header *header, const struct coverage *coverage)
{
	struct remarks *remarks = &header->trace->remarks;

	if (coverage->lacks_addresses)
		remark(remarks, REMARK_NOTE,
		       "%s holds the code that faulted but no addresses, so the memory is unknown\n"
		       "for addresses, add -d: perf record -e faults -c 1 -d -- COMMAND",
		       header->path);
	else if (!coverage->sees_data_mappings)
		remark(remarks, REMARK_NOTE,
		       "%s holds addresses but only the mappings of code, so most memory has no "
		       "name\n"
		       "for the other mappings, add -d to perf record",
		       header->path);
	if (!coverage->types[FAULT_UNKNOWN] &&
	    coverage->types[FAULT_MINOR] != coverage->types[FAULT_MAJOR])
		remark(remarks, REMARK_NOTE,
		       "%s holds %s faults alone, so the others weren't counted\n"
		       "for both: perf record -e minor-faults,major-faults -c 1 -d -- COMMAND",
		       header->path, coverage->types[FAULT_MAJOR] ? "major" : "minor");
}

static void describe(const struct perf_data_header *header, const struct perf_data_roles *roles)
{
	struct trace *trace = header->trace;
	struct coverage coverage = { 0 };

	for (size_t i = 0; i < header->events.count; i++) {
		const struct perf_data_event *event = &header->events.items[i];
		const struct perf_data_role *role = &roles->of_event.items[i];

		coverage.sees_data_mappings |= event->sees_data_mappings;
		if (places_faults(role, MODE_USER) || places_faults(role, MODE_KERNEL)) {
			describe_event(trace, event, role, &coverage);
			note_choices(header, event);
		} else if (role->is_fault && !role->in_mode[MODE_USER] &&
			   !role->in_mode[MODE_KERNEL]) {
			remark(&trace->remarks, REMARK_NOTE,
			       "%s is left out, because another event tells of the same faults\n"
			       "for durations: perf record -e faults,minor-faults,major-faults -c "
			       "1 -d",
			       trace_string(trace, event->name));
		}
	}
	trace->info.flags |= roles->pairs ? TRACE_DURATIONS : 0U;
	gaps_add(&trace->gaps, gaps_of_events(&coverage));
	if (!trace_needs(trace, NEED_RAW_SAMPLES))
		remark_on_gaps(header, &coverage);
}

void perf_data_choose_roles(const struct perf_data_header *header, struct perf_data_roles *roles)
{
	bool verbatim = trace_needs(header->trace, NEED_RAW_SAMPLES);

	VECTOR_EACH(event, &header->events) {
		enum witness witness = witness_of(event);
		struct perf_data_role role = { .is_fault = witness != WITNESSES,
					       .type = witness == WITNESS_MINOR	  ? FAULT_MINOR
						       : witness == WITNESS_MAJOR ? FAULT_MAJOR
										  : FAULT_UNKNOWN };

		if (verbatim && role.is_fault)
			role.in_mode[MODE_USER] = role.in_mode[MODE_KERNEL] = EVENT_FAULT;
		roles->has_faults |= role.is_fault;
		VECTOR_PUSH(&roles->of_event, role);
	}
	if (!roles->has_faults)
		return;
	if (!verbatim) {
		choose_for_mode(header, roles, MODE_USER);
		choose_for_mode(header, roles, MODE_KERNEL);
	}
	VECTOR_EACH(role, &roles->of_event)
		role->in_mode[MODE_UNKNOWN] = role->in_mode[MODE_USER];
	describe(header, roles);
}

char *perf_data_explain_no_faults(const struct perf_data_header *header)
{
	enum { MAX_LISTED = 8 };
	struct buffer text = { 0 };

	buffer_format(&text, "%s holds no page faults%s", header->path,
		      header->events.count ? ", only " : ", nor any other event");
	for (size_t i = 0; i < MIN(header->events.count, MAX_LISTED); i++) {
		const struct perf_data_event *event = &header->events.items[i];

		buffer_format(&text, "%s%s%s", i ? ", " : "",
			      trace_string(header->trace, event->name),
			      event->period ? "" : " (counted, not sampled)");
	}
	if (header->events.count > MAX_LISTED)
		buffer_format(&text, " and %zu more", header->events.count - MAX_LISTED);
	return buffer_string(&text);
}
