#include "live/engines.h"

#include "live/perf/faults.h"

static struct error *without_bpf(struct error *error)
{
	return error_remedy(error_context(error, "cannot use --engine bpf"),
			    "or use --engine perf");
}

static void describe(struct trace *trace, enum engine engine, const struct capture_options *options)
{
	bool timed = !options->light && (engine == ENGINE_BPF || options->period == 1);

	trace->info.engine =
		catalog_add_string(&trace->catalog, engine == ENGINE_BPF ? "bpf" : "perf");
	trace->info.period = options->period;
	trace->info.flags |= (timed ? TRACE_DURATIONS : 0U) |
			     (options->period > 1 ? TRACE_SAMPLED : 0U) |
			     (trace->needs.stacks ? TRACE_STACKS : 0U);
}

struct error *engine_add_for_faults(struct session *session, const struct capture_options *options)
{
	if (options->engine != ENGINE_BPF)
		return fault_collector_add(session, options);

	struct error *error = bpf_faults_add(session, options);

	if (error)
		return without_bpf(error);
	describe(session_events(session)->trace, ENGINE_BPF, options);
	return NULL;
}

struct error *engine_add_for_tallies(struct session *session, const struct capture_options *options,
				     enum engine *chosen)
{
	struct trace *trace = session_events(session)->trace;
	struct error *error =
		options->engine == ENGINE_PERF ? NULL : bpf_counts_add(session, options);

	if (error && options->engine == ENGINE_BPF)
		return without_bpf(error);
	*chosen = error || options->engine == ENGINE_PERF ? ENGINE_PERF : ENGINE_BPF;
	if (error)
		remark(&trace->remarks, REMARK_NOTE, "using perf's rings, which cost more: %s",
		       error->message);
	error_free(error);
	if (*chosen == ENGINE_PERF && options->faults_on_perf) {
		*chosen = ENGINE_DEFAULT;
		return NULL;
	}
	if (*chosen == ENGINE_PERF)
		perf_counts_add(session, options);
	describe(trace, *chosen, options);
	return NULL;
}
