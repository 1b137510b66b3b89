#include "cmd/export/formats.h"
#include "render/coverage.h"
#include "render/flame/flame_graph.h"

struct flame_sink {
	struct stack_totals totals;
	struct export_request request;
	flame_writer *write;
};

static struct flame_sink *flame_sink_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct flame_sink, totals.sink);
}

static char *describe_gaps(const struct stack_totals *totals)
{
	if (!totals->faults)
		return string_copy("There are no faults to draw.");
	if (!stack_totals_has_stacks(totals))
		return string_copy(
			"This input has no call stacks, so only the functions that faulted "
			"are shown: record with -g.");
	if (totals->without_stack)
		return string_format(
			"%s of %s faults have no stack, and are under " NO_STACK_FRAME ".",
			show_count(totals->without_stack).text, show_count(totals->faults).text);
	return NULL;
}

static struct error *add_side(struct flames *flames, const struct stack_totals *totals,
			      enum side side, const char *name, bool by_stall)
{
	if (by_stall && totals->faults && !totals->trace->totals.timed)
		return error_remedy(
			error_new("%s has no durations, so it has no stall time to draw", name),
			"draw it by faults, as is the default");
	if (totals->faults && !stack_totals_has_stacks(totals))
		remark(&totals->trace->remarks, REMARK_NOTE,
		       "%s has no call stacks\nrecord it again with -g or --call-graph dwarf",
		       name);
	flames_add(flames, totals, side, NULL);
	return NULL;
}

struct error *flames_write_difference(struct stream *stream, flame_writer *write,
				      const struct stack_totals *const totals[SIDES],
				      const char *const paths[SIDES], bool by_stall)
{
	AUTO_FREE char *title =
		string_format("Page faults by %s: from %s to %s", by_stall ? "stall time" : "count",
			      paths[SIDE_OLD], paths[SIDE_NEW]);
	struct flame_style style = {
		title,
		"Orange grew and blue shrank; the darker, the more. Both graphs have one scale.",
		by_stall, true
	};
	AUTO_FLAMES flames;

	flames_init(&flames);
	for (enum side side = 0; side < SIDES; side++)
		TRY(add_side(&flames, totals[side], side, paths[side], by_stall));
	flames_finish(&flames);
	return write(stream, &flames, &style);
}

static struct error *finish(struct sink *sink)
{
	struct flame_sink *self = flame_sink_of(sink);
	struct trace *trace = self->request.trace;
	bool by_stall = self->request.by_stall;
	AUTO_FREE char *gaps = describe_gaps(&self->totals);
	AUTO_FREE char *sampling = coverage_of_sampling(trace);
	AUTO_FREE char *note = string_format("%s%s%s", gaps ?: "",
					     gaps && sampling ? " Also, " : "", sampling ?: "");
	AUTO_FREE char *title = string_format(
		"Page faults by %s%s%s", by_stall ? "stall time" : "count",
		trace->info.command ? ": " : "", trace_string(trace, trace->info.command) ?: "");
	AUTO_FLAMES flames;

	flames_init(&flames);
	TRY(add_side(&flames, &self->totals, SIDE_NEW, "this input", by_stall));
	flames_finish(&flames);
	return self->write(self->request.stream, &flames,
			   &(struct flame_style){ title, note, by_stall });
}

static void destroy(struct sink *sink)
{
	stack_totals_free(&flame_sink_of(sink)->totals);
	free(flame_sink_of(sink));
}

static struct error *create_folded(const struct export_request *request, struct sink **sink)
{
	struct flame_sink *self = NEW(struct flame_sink);

	stack_totals_init(&self->totals, request->trace, false);
	self->request = *request;
	self->write = flames_write_folded;
	*sink = &self->totals.sink;
	(*sink)->finish = finish;
	(*sink)->destroy = destroy;
	return NULL;
}

static struct error *create_svg(const struct export_request *request, struct sink **sink)
{
	TRY(create_folded(request, sink));
	flame_sink_of(*sink)->write = flames_write_svg;
	return NULL;
}

const struct export_format folded_export = {
	.name = "folded",
	.extensions = ".folded .collapsed",
	.has_weights = true,
	.fields.named = FIELD_BIT(STACK),
	.create = create_folded,
};

const struct export_format svg_export = {
	.name = "svg",
	.extensions = ".svg",
	.has_weights = true,
	.fields.named = FIELD_BIT(STACK),
	.create = create_svg,
};
