#include "render/rows.h"
#include "cmd/export/formats.h"

static struct error *create_jsonl(const struct export_request *request, struct sink **sink)
{
	*sink = row_sink_create(request->trace, request->stream, ROWS_FAULTS | ROWS_ORIGIN);
	return NULL;
}

static struct error *create_csv(const struct export_request *request, struct sink **sink)
{
	*sink = row_sink_create(request->trace, request->stream,
				ROWS_CSV | ROWS_FAULTS | ROWS_ORIGIN);
	return NULL;
}

const struct export_format jsonl_export = {
	.name = "jsonl",
	.extensions = ".jsonl .ndjson",
	.fields.shown = ALL_FIELDS,
	.create = create_jsonl,
};

const struct export_format csv_export = {
	.name = "csv",
	.extensions = ".csv",
	.fields.shown = ALL_FIELDS,
	.create = create_csv,
};
