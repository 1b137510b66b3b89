#include "format/ctf/ctf.h"

#include "base/text.h"
#include "format/ctf/advice.h"
#include "format/ctf/exported.h"
#include "format/ctf/lttng.h"

static bool recognises(const struct input *input)
{
	path_list folders = { 0 };

	ctf_find_traces(input, NULL, &folders);

	bool found = folders.count;

	path_list_free(&folders);
	return found;
}

#if HAVE_CTF

struct ctf_source {
	struct source source;
	struct trace *trace;
	struct ctf_reader *reader;
	struct ctf_own own;
	bool is_own;
};

/* LTTng doesn't record the architecture, but its events and the kernel's release often show it. */
static const char *architecture_of(const struct ctf_description *description)
{
	static const struct {
		const char *clue;
		const char *architecture;
	} releases[] = {
		{ "arm64", "aarch64" }, { "aarch64", "aarch64" },  { "rpi-v8", "aarch64" },
		{ "-v8+", "aarch64" },	{ "rpi-2712", "aarch64" }, { "armmp", "arm" },
		{ "armv", "arm" },	{ "-v7", "arm" },	   { "amd64", "x86_64" },
		{ "x86_64", "x86_64" }, { "riscv", "riscv64" },
	};
	const char *release = ctf_setting_text(description, "kernel_release") ?: "";

	/* perf data convert writes this. */
	if (ctf_setting_text(description, "machine"))
		return ctf_setting_text(description, "machine");
	for (size_t i = 0; i < COUNT_OF(releases); i++)
		if (strstr(release, releases[i].clue))
			return releases[i].architecture;
	if (ctf_declares(description, "\"compat_syscall_entry_arm_"))
		return "aarch64";
	return ctf_declares(description, "\"syscall_entry_arm_") ? "arm" : NULL;
}

static struct error *describe(struct ctf_source *ctf, const char *path)
{
	const struct ctf_description *description = ctf_reader_description(ctf->reader);
	struct trace *trace = ctf->trace;
	struct trace_info *info = &trace->info;
	struct catalog *catalog = &trace->catalog;

	ctf->is_own = ctf_own_open(&ctf->own, description);
	trace->format = TRACE_CTF;
	if (ctf->is_own)
		return NULL;
	info->host = catalog_add_string(catalog, ctf_setting_text(description, "hostname"));
	info->kernel = catalog_add_string(catalog, ctf_setting_text(description, "kernel_release"));
	info->arch = catalog_add_string(catalog, architecture_of(description));
	trace_set_engine(trace, ENGINE_LTTNG);
	info->period = 1;
	ctf_lttng_describe(trace, description);
	if (ctf_declares_faults(description->metadata))
		return NULL;

	struct error *error =
		ctf_explain_no_faults(description, architecture_of(description), path);

	if (!trace_needs(trace, NEED_ANY_INPUT))
		return error;
	remark(&trace->remarks, REMARK_NOTE, "%s\n%s", error->message, error->remedy);
	error_free(error);
	return NULL;
}

static struct error *run(struct source *source, struct sink *sink)
{
	struct ctf_source *ctf = CONTAINER_OF(source, struct ctf_source, source);
	const struct ctf_description *description = ctf_reader_description(ctf->reader);
	struct trace *trace = ctf->trace;

	TRY(ctf->is_own ? ctf_own_run(&ctf->own, ctf->reader, sink)
			: ctf_lttng_run(trace, ctf->reader, sink));
	if (!trace_needs(trace, NEED_ANY_INPUT))
		return NULL;
	VECTOR_EACH(class, &description->classes)
		VECTOR_PUSH(&trace->samples.events,
			    (struct recorded_event){
				    .name = catalog_add_string(&trace->catalog, (*class)->name),
				    .is_fault = ctf_role_is_fault(ctf_role_of(*class)),
				    .samples = (*class)->count });
	return NULL;
}

static void destroy(struct source *source)
{
	struct ctf_source *ctf = CONTAINER_OF(source, struct ctf_source, source);

	ctf_own_free(&ctf->own);
	ctf_reader_close(ctf->reader);
	free(ctf);
}

static struct error *open_ctf(struct input *input, struct trace *trace, struct source **source)
{
	struct ctf_source *ctf = NEW(struct ctf_source);
	path_list folders = { 0 };

	ctf->source = (struct source){ run, destroy };
	ctf->trace = ctf->own.dictionary.trace = trace;
	ctf_find_traces(input, &trace->gaps, &folders);

	struct error *error = folders.count ? ctf_reader_open(&folders, &trace->gaps, &ctf->reader)
					    : error_new("%s has gone", input->path);

	path_list_free(&folders);
	error = error ?: describe(ctf, input->path);
	if (error)
		destroy(&ctf->source);
	else
		*source = &ctf->source;
	return error;
}

#else

static struct error *open_ctf(struct input *input, struct trace *trace, struct source **source)
{
	return error_remedy(
		error_new("%s is a CTF trace, which this build can't read", input->path),
		"install libbabeltrace2-dev and build again");
}

#endif

const struct input_format ctf_format = { recognises, open_ctf, ctf_has_part };
