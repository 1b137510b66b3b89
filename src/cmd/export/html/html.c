/* One web page that needs nothing else. Its sources are in page/. */
#include "base/reader.h"
#include "base/text.h"
#include "cmd/export/formats.h"
#include "cmd/export/html/model.h"
#include "findings/findings.h"
#include "render/cause_text.h"
#include "render/caveats.h"
#include "render/finding_text.h"
#include "render/values.h"
#include "symbol/names.h"

/* The build embeds these: see tools/embed-page. */
extern const char page_markup[], page_style[], page_script[];

enum { MAX_REMARKS = 20 };

struct page {
	struct sink sink;
	struct export_request request;
	struct trace *trace;
	struct page_model *model;
	struct findings *findings;
};

static void add_info(struct buffer *out, const struct page *page)
{
	const struct trace *trace = page->trace;
	const struct trace_info *info = &trace->info;

	json_text(out, "command", trace_string(trace, info->command));
	json_text(out, "host", trace_string(trace, info->host));
	json_text(out, "kernel", trace_string(trace, info->kernel));
	json_text(out, "arch", trace_string(trace, info->arch));
	json_text(out, "version", PGFLT_VERSION);
	json_number(out, "began_ms",
		    info->wall_clock_ns ? info->wall_clock_ns / NS_PER_MS : UNMEASURED);
	json_number(out, "span_ns",
		    trace_lacks(trace, GAP_NO_TIMES) ? UNMEASURED
						     : MAX(trace_elapsed_ns(trace, info->end_ns),
							   page->model->threads.last_ns));
	json_number(out, "minor", caveats_type_count(trace, FAULT_MINOR));
	json_number(out, "major", caveats_type_count(trace, FAULT_MAJOR));
	json_number(out, "page_size", trace_page_size(trace));
	json_number(out, "without_stack", page->model->stack_totals.without_stack);
}

/* Cuts `text` before the line that quotes a command, unless that is still `shown` whole. */
static void cut_quotation(char *text, const struct trace *trace, string_id command, string_id shown)
{
	char *found =
		command && command != shown ? strstr(text, trace_string(trace, command)) : NULL;

	while (found && found > text && *found != '\n')
		found--;
	if (found)
		*found = '\0';
}

/* They were made before any arguments were hidden, and a remedy may give a command to run again. */
static void add_remarks(struct buffer *out, const struct trace *trace,
			const struct trace_info *with_arguments)
{
	const struct strings *remarks = &trace->remarks.said;

	json_array(out, "remarks");
	for (string_id id = 1; id < MIN(remarks->texts.count, MAX_REMARKS); id++) {
		AUTO_FREE char *text = string_copy(strings_get(remarks, id));

		cut_quotation(text, trace, with_arguments->invocation, trace->info.invocation);
		cut_quotation(text, trace, with_arguments->command, trace->info.command);
		json_text(out, NULL, text);
	}
	json_end_array(out);
}

/* Each cause's name and meaning, by its number; or null where causes weren't sought. */
static void add_causes(struct buffer *out, const struct trace *trace)
{
	if (!(trace->info.flags & TRACE_CAUSES)) {
		json_text(out, "causes", NULL);
		return;
	}
	json_array(out, "causes");
	for (size_t cause = 0; cause < CAUSES; cause++) {
		json_object(out, NULL);
		json_text(out, "name", cause_names[cause]);
		json_text(out, "meaning", cause_phrases[cause]);
		json_end_object(out);
	}
	json_end_array(out);
}

static void add_data(struct buffer *out, const struct page *page)
{
	const struct trace_info with_arguments = page->trace->info;

	export_settle_arguments(&page->request);

	struct finding_list findings = findings_conclude(page->findings);
	AUTO_BUFFER coverage = { 0 };

	caveats_add(&coverage, page->trace);
	json_begin(out);
	add_info(out, page);
	json_totals(out, "totals", page->trace);
	json_text(out, "coverage", buffer_string(&coverage));
	json_text(out, "unchecked", findings.unchecked);
	findings_json(out, &findings);
	json_array(out, "kinds");
	for (size_t kind = 0; kind < KINDS; kind++)
		json_text(out, NULL, fault_kind_names[kind]);
	json_end_array(out);
	add_causes(out, page->trace);
	page_data_members(out, page->model);
	names_finish(page->trace->names);
	add_remarks(out, page->trace, &with_arguments);
	json_end_object(out);
}

static struct error *finish(struct sink *sink)
{
	struct page *page = CONTAINER_OF(sink, struct page, sink);
	struct buffer *out = &page->request.stream->buffer;
	AUTO_BUFFER data = { 0 };

	add_data(&data, page);
	buffer_text(out, page_markup);
	buffer_format(out, "<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">",
		      page_style);
	/* With no '<' in it, no name can end the script or open a comment. */
	for (struct reader rest = reader_over(data.bytes, data.size); rest.left;) {
		size_t before = rest.left;
		struct reader plain = reader_until(&rest, '<');

		buffer_add(out, plain.next, plain.left);
		buffer_text(out, before > plain.left ? "\\u003c" : "");
	}
	buffer_format(out, "</script>\n<script type=\"module\">\n%s</script>\n", page_script);
	return NULL;
}

static void destroy(struct sink *sink)
{
	struct page *page = CONTAINER_OF(sink, struct page, sink);

	page_model_destroy(page->model);
	findings_destroy(page->findings);
	free(page);
}

static struct error *create(const struct export_request *request, struct sink **sink)
{
	struct page *page = NEW(struct page);

	*page = (struct page){ { .finish = finish, .destroy = destroy },
			       *request,
			       request->trace,
			       page_model_create(request->trace),
			       findings_create(request->trace, request->input) };
	*sink = sink_both(sink_both(&page->model->sink, findings_sink(page->findings)),
			  &page->sink);
	return NULL;
}

const struct export_format html_export = {
	.name = "html",
	.extensions = ".html .htm",
	.fields = { FINDINGS_SHOWN | FIELD_BIT(CAUSE), FINDINGS_NAMED | FIELD_BIT(STACK) },
	.needs = FINDINGS_NEEDS,
	.create = create,
};
