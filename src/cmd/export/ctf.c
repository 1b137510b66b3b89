#include "format/ctf/ctf.h"
#include "cmd/export/formats.h"

static struct error *create(const struct export_request *request, struct sink **sink)
{
	return ctf_sink_create(request->trace, request->path, request->input, request->owner,
			       request->lttng_names, sink);
}

const struct export_format ctf_export = {
	.name = "ctf",
	.extensions = ".ctf",
	.makes_folder = true,
	.fields = { FIELD_BIT(KIND) | FIELD_BIT(CGROUP) | FIELD_BIT(CAUSE) | CALLER_FIELDS,
		    FIELD_BIT(ACCESS) },
	.create = create,
};
