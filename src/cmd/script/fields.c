#include "cmd/script/fields.h"

#include "base/suggestion.h"
#include "base/text.h"
#include "linux/perf_record.h"

enum {
	CODE_FIELDS = SCRIPT_IP | SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO,
	COMMON_FIELDS = SCRIPT_COMM | SCRIPT_TID | SCRIPT_CPU | SCRIPT_TIME | SCRIPT_EVENT,
};

static const struct known_field {
	const char *name;
	uint32_t field; /* 0 for those that print nothing beside a fault. */
	uint64_t sampled; /* The event must have one of these bits, */
	const char *record_flag; /* which this gives. */
} known_fields[] = {
	{ "comm", SCRIPT_COMM },
	{ "pid", SCRIPT_PID, PERF_SAMPLE_TID, "-s" },
	{ "tid", SCRIPT_TID, PERF_SAMPLE_TID, "-s" },
	{ "cpu", SCRIPT_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "misc", SCRIPT_MISC },
	{ "tod", SCRIPT_TOD, PERF_SAMPLE_TIME, "-T -k monotonic" },
	{ "time", SCRIPT_TIME, PERF_SAMPLE_TIME, "-T" },
	{ "period", SCRIPT_PERIOD },
	{ "event", SCRIPT_EVENT },
	{ "flags", SCRIPT_FLAGS },
	{ "trace", SCRIPT_TRACE },
	{ "addr", SCRIPT_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "data_src", SCRIPT_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d" },
	{ "weight", SCRIPT_WEIGHT, PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "ins_lat", SCRIPT_INS_LAT, SAMPLE_WEIGHT_STRUCT, "-W" },
	{ "ip", SCRIPT_IP, PERF_SAMPLE_IP, "-e faults" },
	{ "sym", SCRIPT_SYM },
	{ "symoff", SCRIPT_SYMOFF },
	{ "dso", SCRIPT_DSO },
	{ "srcline", SCRIPT_SRCLINE },
	{ "iregs", SCRIPT_IREGS, PERF_SAMPLE_REGS_INTR, "-I" },
	{ "uregs", SCRIPT_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs" },
	{ "phys_addr", SCRIPT_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data" },
	{ "data_page_size", SCRIPT_DATA_PAGE_SIZE, SAMPLE_DATA_PAGE_SIZE, "--data-page-size" },
	{ "code_page_size", SCRIPT_CODE_PAGE_SIZE, SAMPLE_CODE_PAGE_SIZE, "--code-page-size" },
	{ "bpf-output" },
	{ "callindent" },
	{ "ipc" },
	{ "metric" },
	{ "synth" },
};

static struct error *unknown_field(const char *name)
{
	struct suggestion suggestion = { .typed = name };
	AUTO_BUFFER all = { 0 };

	if (text_starts(name, "brstack") || text_starts(name, "insn") ||
	    text_equal(name, "srccode"))
		return error_remedy(
			error_new("pgflt has no field '%s': it shows no instructions, branches or "
				  "source text",
				  name),
			"use perf script for that");
	for (size_t i = 0; i < COUNT_OF(known_fields) && known_fields[i].field; i++) {
		suggestion_consider(&suggestion, known_fields[i].name);
		buffer_format(&all, "%s%s", i ? "," : "", known_fields[i].name);
	}

	struct error *error = error_new("there is no field '%s'", name);

	return suggestion.best ? error_remedy(error, "did you mean %s?", suggestion.best)
			       : error_remedy(error, "the fields are %s", buffer_string(&all));
}

static struct error *find_field(const char *name, uint32_t *field)
{
	for (size_t i = 0; i < COUNT_OF(known_fields); i++) {
		*field = known_fields[i].field;
		if (text_equal(known_fields[i].name, name))
			return NULL;
	}
	return unknown_field(name);
}

static struct error *choose_fields(struct field_choice *choice, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);
	bool adjusts = *list == '+' || *list == '-';

	if (!adjusts)
		*choice = (struct field_choice){ .replaces = true };
	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ",");
		uint32_t field;

		if (!*word)
			continue;
		if ((*word == '+' || *word == '-') != adjusts)
			return error_remedy(
				error_new("'%s' mixes a list with changes to one", list),
				"give every field a + or -, or none");
		TRY(find_field(word + adjusts, &field));
		choice->added = *word == '-' ? choice->added & ~field : choice->added | field;
		choice->removed = *word == '-' ? choice->removed | field : choice->removed & ~field;
	}
	return NULL;
}

struct error *script_style_add_fields(struct script_style *style, const char *list)
{
	const char *colon = strchr(list, ':');
	struct field_choice unused = { 0 };

	if (!colon) {
		if (!*list)
			return error_new("the list of fields is empty");
		TRY(choose_fields(&style->software, list));
		return choose_fields(&style->tracepoint, list);
	}
	if (text_starts(list, "sw:"))
		return choose_fields(&style->software, colon + 1);
	if (text_starts(list, "trace:"))
		return choose_fields(&style->tracepoint, colon + 1);
	if (text_starts(list, "hw:") || text_starts(list, "raw:") || text_starts(list, "break:") ||
	    text_starts(list, "synth:"))
		return choose_fields(&unused, colon + 1);
	return error_remedy(error_new("'%.*s' is no type of event", (int)(colon - list), list),
			    "faults are of the types sw and trace");
}

static struct error *missing_field(const struct trace *trace, const struct known_field *known)
{
	struct error *error =
		error_new("cannot show '%s': this input doesn't hold it", known->name);

	if (trace->samples.events.count && trace_needs(trace, NEED_SAMPLE_DETAILS) &&
	    !trace->samples.has_details && trace->samples.events.items[0].sample_type)
		return error_remedy(error,
				    "--filter joins each fault's samples, and drops what only "
				    "one of them holds");
	return error_remedy(error, "record it with: perf record %s", known->record_flag);
}

struct event_description {
	const char *name;
	int name_width;
	uint64_t sampled;
	bool is_fault;
	bool is_tracepoint;
	bool hides_cpu;
};

static struct error *add_event(const struct script_style *style, const struct trace *trace,
			       const struct event_description *described, script_events *events)
{
	const struct field_choice *choice =
		described->is_tracepoint ? &style->tracepoint : &style->software;
	bool has_stacks = described->sampled & PERF_SAMPLE_CALLCHAIN && !style->hides_stacks;
	uint32_t fields = !described->is_tracepoint
				  ? COMMON_FIELDS | SCRIPT_PERIOD | CODE_FIELDS
				  : COMMON_FIELDS | SCRIPT_TRACE | (has_stacks ? CODE_FIELDS : 0U);

	fields &= ~(described->hides_cpu ? SCRIPT_CPU : 0U);
	fields = choice->replaces ? choice->added : (fields | choice->added) & ~choice->removed;
	for (size_t i = 0; i < COUNT_OF(known_fields); i++) {
		const struct known_field *known = &known_fields[i];

		if (!known->sampled || known->sampled & described->sampled)
			continue;
		if (choice->added & known->field && described->is_fault)
			return missing_field(trace, known);
		fields &= ~known->field;
	}
	if (choice->added & SCRIPT_SYMOFF && !(fields & SCRIPT_SYM))
		return error_remedy(error_new("symoff is an offset from sym, which isn't shown"),
				    "add sym to the fields");
	/* pgflt's own captures learn it as they begin, which is later than this. */
	if (fields & SCRIPT_TOD && !trace->samples.epoch_offset_ns && !trace->info.wall_clock_ns &&
	    !trace_source_has(trace, SOURCE_KNOWS_MACHINE))
		return error_remedy(error_new("cannot show 'tod': this input has no time of day"),
				    "record it with: perf record -k monotonic");

	if (fields && has_stacks && described->sampled & PERF_SAMPLE_STACK_USER)
		fields |= SCRIPT_UNWOUND;

	struct buffer label = { 0 };
	AUTO_FREE char *padded = string_format("%*s: ", described->name_width, described->name);

	text_printable(&label, padded);
	VECTOR_PUSH(events,
		    (struct script_event){
			    .label = buffer_string(&label),
			    .fields = fields & ~(described->is_tracepoint ? 0U : SCRIPT_TRACE),
			    .shows_stack = has_stacks && fields & SCRIPT_IP,
			    .is_tracepoint = described->is_tracepoint,
			    .has_split_weight = described->sampled & SAMPLE_WEIGHT_STRUCT,
		    });
	return NULL;
}

static struct error *settle_recorded(const struct script_style *style, const struct trace *trace,
				     script_events *events)
{
	size_t width = 0;

	VECTOR_EACH(event, &trace->samples.events)
		width = MAX(width, strlen(trace_string(trace, event->name)));
	VECTOR_EACH(event, &trace->samples.events) {
		struct event_description described = {
			.name = trace_string(trace, event->name),
			.name_width = (int)MIN(width, UINT16_MAX),
			/* A fault's tracepoint has its address among its own data. */
			.sampled =
				event->sample_type | (event->is_tracepoint ? PERF_SAMPLE_ADDR : 0U),
			.is_fault = event->is_fault,
			.is_tracepoint = event->is_tracepoint,
		};

		TRY(add_event(style, trace, &described, events));
	}
	return NULL;
}

/* What perf would have shown, had it been given the tracer's command line. */
struct as_perf {
	const char *event; /* NULL where minor and major faults were asked for by name. */
	bool shows_cpu;
	bool unwinds;
};

static struct as_perf read_invocation(const struct trace *trace)
{
	AUTO_FREE char *line = trace_own_options(trace);
	struct as_perf as_perf = { "faults", !*line };
	bool by_type = false;
	bool all = false;

	for (char *rest = line, *word; (word = strsep(&rest, " ,=':"));) {
		as_perf.shows_cpu |= text_starts(word, "-a") || text_starts(word, "-C") ||
				     text_starts(word, "-G") || text_equal(word, "--all-cpus") ||
				     text_equal(word, "--cpu") || text_equal(word, "--cgroup") ||
				     text_equal(word, "--sample-cpu");
		as_perf.unwinds |= text_equal(word, "dwarf");
		word += text_starts(word, "-e") ? 2 : 0;
		by_type |= text_equal(word, "minor-faults") || text_equal(word, "major-faults");
		all |= text_equal(word, "faults") || text_equal(word, "page-faults");
		if (text_equal(word, "page-faults"))
			as_perf.event = "page-faults";
	}
	as_perf.event = by_type && !all ? NULL : as_perf.event;
	return as_perf;
}

static uint64_t sampled_by_faults(const struct trace *trace)
{
	uint64_t sampled = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
			   SAMPLE_DATA_PAGE_SIZE;

	VECTOR_EACH(event, &trace->samples.events)
		if (event->is_fault && event->sample_type && !event->is_tracepoint)
			sampled &= event->sample_type;
	return sampled | (trace_lacks(trace, GAP_NO_TIMES) ? 0U : PERF_SAMPLE_TIME) |
	       (trace->info.flags & TRACE_STACKS ? PERF_SAMPLE_CALLCHAIN : 0U);
}

struct error *script_events_settle(const struct script_style *style, const struct trace *trace,
				   script_events *events)
{
	if (trace->samples.has_details)
		return settle_recorded(style, trace, events);

	struct as_perf as_perf = read_invocation(trace);

	for (size_t type = 0; type < FAULT_TYPES; type++) {
		const char *by_type = type == FAULT_MAJOR   ? "major-faults"
				      : type == FAULT_MINOR ? "minor-faults"
							    : "faults";
		AUTO_FREE char *name = string_format("%s%s", as_perf.event ?: by_type,
						     trace_lacks(trace, GAP_USER_ONLY) ? ":u" : "");
		struct event_description described = {
			.name = name,
			.sampled = sampled_by_faults(trace) |
				   (as_perf.unwinds ? PERF_SAMPLE_STACK_USER : 0U),
			.is_fault = true,
			.hides_cpu = !as_perf.shows_cpu
		};

		TRY(add_event(style, trace, &described, events));
	}
	return NULL;
}

void script_events_free(script_events *events)
{
	VECTOR_EACH(event, events)
		free(event->label);
	VECTOR_FREE(events);
}
