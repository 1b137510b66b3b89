/* Tells a person who asked for callers why many weren't reached, and what would reach them. */
#include "base/text.h"
#include "pipeline/stages.h"
#include "symbol/callers.h"
#include "symbol/code_roles.h"
#include "trace/stage.h"

/* A reason matters from this many faults, if they are one in so many of all. */
enum { FEWEST_FAULTS = 100, SMALLEST_SHARE = 10 };

enum reason { NO_REASON, NO_STACK, SHORT_STACK, INTERPRETER, REASONS };

struct missing_callers {
	struct stage stage;
	struct trace *trace;
	uint64_t all_faults;
	bool has_generated_callers; /* So a runtime lists its code already. */
	struct {
		uint64_t faults;
		uint64_t lead; /* Of `object` over all others, as in a majority vote. */
		char *object;
	} reasons[REASONS];
};

static struct missing_callers *missing_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct missing_callers, stage.sink);
}

static object_id object_of(const struct trace *trace, site_id site)
{
	return catalog_site(&trace->catalog, site)->object;
}

static bool begins_thread(struct trace *trace, site_id site)
{
	return text_matches_any(
		"_start,*clone,*clone3,*thread_start,runtime.goexit*,runtime.mstart*,"
		"runtime.systemstack*,runtime.morestack*",
		trace_string(trace, names_code(trace->names, site).function) ?: "");
}

static enum reason why_unreached(struct trace *trace, const struct fault *fault, object_id *object)
{
	site_id last = 0;

	*object = object_of(trace, fault->site);
	if (fault_caller(trace, fault).site)
		return NO_REASON;
	if (!fault_caller_stack(fault))
		return fault->mode == MODE_USER && !object_is_loader(trace, *object) ? NO_STACK
										     : NO_REASON;
	STACK_EACH(frame, &trace->catalog, fault_caller_stack(fault)) {
		last = frame->site;
		*object = object_of(trace, last);
		/* Most of the loader's work comes before any of the program's. */
		if (object_is_loader(trace, *object))
			return NO_REASON;
		if (object_is_interpreter(trace, *object))
			return INTERPRETER;
	}
	return begins_thread(trace, last) ? NO_REASON : SHORT_STACK;
}

static void count(struct missing_callers *missing, const struct fault *fault, uint64_t faults)
{
	const struct trace *trace = missing->trace;
	object_id object = 0;
	__auto_type sum = &missing->reasons[why_unreached(missing->trace, fault, &object)];
	const char *name =
		trace_string(trace, catalog_object(&trace->catalog, object)->name) ?: "?";

	site_id caller = fault_caller(missing->trace, fault).site;

	missing->has_generated_callers |=
		catalog_object(&trace->catalog, object_of(trace, caller))->type == OBJECT_JIT &&
		names_code(trace->names, caller).function;
	missing->all_faults += faults;
	sum->faults += faults;
	if (sum->object && text_equal(sum->object, name)) {
		sum->lead += faults;
	} else if (sum->lead >= faults) {
		sum->lead -= faults;
	} else {
		free(sum->object);
		sum->object = string_copy(name);
		sum->lead = faults - sum->lead;
	}
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t total)
{
	for (size_t i = 0, length; i < total; i += length) {
		length = fault_run_length(faults + i, total - i);
		count(missing_of(sink), &faults[i], (uint64_t)faults[i].weight * length);
	}
	return sink_faults(missing_of(sink)->stage.next, faults, total);
}

static void explain(const struct missing_callers *missing, enum reason reason)
{
	struct trace *trace = missing->trace;
	AUTO_BUFFER text = { 0 };
	AUTO_BUFFER printable = { 0 };
	bool was_dropped = reason == NO_STACK && trace_lacks(trace, GAP_THINNED_STACKS);

	/* The engine has told of it. */
	if (was_dropped && trace_source_has(trace, SOURCE_IS_LIVE))
		return;
	text_printable(&printable, missing->reasons[reason].object);

	const char *object = buffer_string(&printable);

	if (reason == INTERPRETER && missing->has_generated_callers)
		buffer_format(&text,
			      "their stacks show only a runtime, such as %s, and its own library%s",
			      object,
			      trace->needs.stacks == STACKS_DWARF
				      ? ""
				      : "\n--call-graph dwarf looks further out");
	else if (reason == INTERPRETER)
		buffer_format(&text, "their stacks show only a runtime, such as %s\n%s", object,
			      strstr(object, "python")
				      ? "run Python 3.12 or later with -X perf"
				      : "have it write a perf map, and use --call-graph dwarf");
	else if (was_dropped)
		buffer_text(&text,
			    "not every stack was kept, as when faults come too fast\n"
			    "use larger rings (-m PAGES), as root or with a higher ulimit -l");
	else if (reason == NO_STACK && !trace_source_has(trace, SOURCE_IS_LIVE))
		buffer_text(&text, "the input has no stack for them\n"
				   "use pgflt record, or perf record --call-graph dwarf");
	else
		buffer_format(&text, "their stacks end too soon, as in %s%s", object,
			      trace->needs.stacks == STACKS_DWARF
				      ? ""
				      : "\ncapture with --call-graph dwarf");
	remark(&trace->remarks, REMARK_NOTE, "%s faults have no caller: %s",
	       show_count(missing->reasons[reason].faults).text, buffer_string(&text));
}

static struct error *on_finish(struct sink *sink)
{
	const struct missing_callers *missing = missing_of(sink);
	uint64_t fewest = MAX(FEWEST_FAULTS, missing->all_faults / SMALLEST_SHARE);

	TRY(sink_finish(missing->stage.next));
	for (enum reason reason = NO_STACK; reason < REASONS; reason++)
		if (missing->reasons[reason].faults >= fewest)
			explain(missing, reason);
	return NULL;
}

static void destroy(struct sink *sink)
{
	for (enum reason reason = 0; reason < REASONS; reason++)
		free(missing_of(sink)->reasons[reason].object);
	stage_destroy(sink);
}

struct sink *missing_callers_create(struct trace *trace, struct sink *next)
{
	struct missing_callers *missing = stage_create(
		sizeof(*missing),
		(struct sink){ .faults = on_faults, .finish = on_finish, .destroy = destroy },
		next);

	missing->trace = trace;
	return &missing->stage.sink;
}
