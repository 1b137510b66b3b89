#include "cmd/path/sink.h"

#include "cmd/path/views.h"
#include "render/values.h"

struct path_sink {
	struct sink sink;
	struct trace *trace;
	struct stream *stream;
	struct path_style style;
	struct path_tree tree;
	bool has_begun;
	uint64_t shown;
	uint64_t pathless; /* Left out of the merged tree. */
	uint64_t incomplete; /* Faults that ended, and of whose calls some or all are missing. */
};

static struct path_sink *paths_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct path_sink, sink);
}

/* NULL for an input that has no paths. The caller frees it. */
static char *describe_method(const struct trace *trace)
{
	if (!trace->paths.are_given)
		return NULL;
	if (trace->engine == ENGINE_FUNCTION_GRAPH)
		return string_copy("function_graph, which sees every call that wasn't inlined.\n"
				   "Times include its cost, which grows with the number of calls.");
	if (trace_source_has(trace, SOURCE_PATHS_ARE_BRANCHES))
		return string_copy("coresight, the processor's own trace of its branches.");
	if (!trace_source_has(trace, SOURCE_PATHS_ARE_PARTIAL))
		return NULL;
	return string_format(
		"tracepoints, whose call chains show only part of the path.\n"
		"A function took at least the time shown, which includes the cost of tracing: "
		"about %s\nfor each tracepoint below it.",
		show_time(trace->paths.tracepoint_cost_ns).text);
}

static struct error *begin(struct path_sink *paths)
{
	struct trace *trace = paths->trace;
	struct buffer *out = &paths->stream->buffer;

	if (paths->has_begun)
		return NULL;
	paths->has_begun = true;

	AUTO_FREE char *method = describe_method(trace);

	if (!method)
		return error_remedy(error_new("this input doesn't say what the kernel did"),
				    "trace live, as in: sudo pgflt path -t TID\n"
				    "or give a CoreSight capture");
	if (paths->style.format == PATH_TEXT) {
		buffer_format(out, "Method: %s\n", method);
	} else if (paths->style.format == PATH_FOLDED) {
		remark(&trace->remarks, REMARK_NOTE, "method: %s", method);
	} else {
		json_begin(out);
		json_number(out, "schema", 1);
		json_text(out, "engine", trace_string(trace, trace->info.engine));
		json_bool(out, "partial", trace_source_has(trace, SOURCE_PATHS_ARE_PARTIAL));
		json_number(out, "tracepoint_cost_ns",
			    trace->paths.tracepoint_cost_ns ?: UNMEASURED);
		json_array(out, "faults");
	}
	return NULL;
}

static bool merges(const struct path_sink *paths)
{
	return paths->style.summary || paths->style.format == PATH_FOLDED;
}

static void show(struct path_sink *paths, const struct fault *fault, const struct kernel_path *path)
{
	struct buffer *out = &paths->stream->buffer;

	if (paths->style.format == PATH_TEXT) {
		buffer_char(out, '\n');
		line_of_fault(out, paths->trace, fault, &paths->style.line);
		path_text(out, paths->trace, path, paths->style.depth);
		return;
	}
	json_row(out, !paths->shown++);
	json_fault_members(out, paths->trace, fault);
	path_json(out, paths->trace, path, paths->style.depth);
	json_end_object(out);
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t count)
{
	struct path_sink *paths = paths_of(sink);

	TRY(begin(paths));
	for (const struct fault *fault = faults; fault < faults + count; fault++) {
		const struct kernel_path *path =
			kernel_paths_find(&paths->trace->paths, fault->path);
		bool completed = fault->type == FAULT_MINOR || fault->type == FAULT_MAJOR;
		/* A fault may hit no tracepoint. With function_graph, an empty path is a loss. */
		bool is_whole = path && !path->is_cut &&
				(path->calls.count ||
				 trace_source_has(paths->trace, SOURCE_PATHS_ARE_PARTIAL));

		paths->incomplete += completed && !is_whole;
		if (!merges(paths))
			show(paths, fault, path);
		else if (path && path->calls.count)
			path_tree_add(&paths->tree, fault->concluded.kind, path,
				      paths->style.depth);
		else
			paths->pathless++;
		TRY(stream_drain(paths->stream));
	}
	return NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	TRY(begin(paths_of(sink)));
	return stream_flush(paths_of(sink)->stream);
}

static void remark_on_gaps(const struct path_sink *paths)
{
	struct remarks *remarks = &paths->trace->remarks;

	if (paths->incomplete)
		remark(remarks, REMARK_WARNING,
		       "calls are missing from the paths of %s fault%s\n"
		       "if that is many, trace one thread with -t, or write to a faster output",
		       show_count(paths->incomplete).text, plural(paths->incomplete));
	if (paths->tree.is_full)
		remark(remarks, REMARK_WARNING,
		       "the merged tree grew too large, so some branches are left out\nuse "
		       "--depth");
}

static struct error *finish(struct sink *sink)
{
	struct path_sink *paths = paths_of(sink);
	struct buffer *out = &paths->stream->buffer;

	TRY(begin(paths));
	path_tree_build(&paths->tree);
	if (paths->style.format == PATH_FOLDED) {
		path_tree_folded(out, paths->trace, &paths->tree);
	} else if (paths->style.format == PATH_TEXT) {
		path_tree_text(out, paths->trace, &paths->tree);
		if (paths->pathless)
			buffer_format(out, "\nNo calls were seen in %s more fault%s.\n",
				      show_count(paths->pathless).text, plural(paths->pathless));
	} else {
		json_end_array(out);
		if (paths->style.summary) {
			path_tree_json(out, paths->trace, &paths->tree);
			json_number(out, "faults_without_calls", paths->pathless);
		}
		json_totals(out, "totals", paths->trace);
		json_end(out);
	}
	TRY(stream_flush(paths->stream));
	remark_on_gaps(paths);
	return NULL;
}

static void destroy(struct sink *sink)
{
	call_tree_free(&paths_of(sink)->tree.calls);
	free(paths_of(sink));
}

struct sink *path_sink_create(struct trace *trace, struct stream *stream,
			      const struct path_style *style)
{
	struct path_sink *paths = NEW(struct path_sink);

	*paths = (struct path_sink){
		{ .faults = on_faults, .tick = on_tick, .finish = finish, .destroy = destroy },
		trace,
		stream,
		*style
	};
	call_tree_init(&paths->tree.calls);
	return &paths->sink;
}
