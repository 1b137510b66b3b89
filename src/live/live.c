#include "live/live.h"

#include "linux/permission.h"
#include "linux/rights.h"
#include "live/allocations/allocations.h"
#include "live/bpf/engine.h"
#include "live/bpf/hidden.h"
#include "live/cold_start.h"
#include "live/kernel_path/methods.h"
#include "live/perf/engine.h"
#include "live/proc_counts.h"
#include "live/sources.h"
#include "live/tracepoints/collectors.h"
#include "trace/architecture.h"

static struct error *without_bpf(struct error *error)
{
	return error ? error_remedy(error_context(error, "cannot use --engine bpf"),
				    "or use --engine perf")
		     : NULL;
}

/* BPF where it loads, else perf's rings. It opens no source if the options want faults instead. */
static struct error *open_counts(struct live *live, const struct capture_options *options)
{
	struct session *session = live->session;
	struct trace *trace = session_events(session)->trace;
	struct error *error =
		options->engine == ENGINE_PERF ? NULL : bpf_counts_add(session, options);
	bool on_perf = error || options->engine == ENGINE_PERF;

	if (error && options->engine == ENGINE_BPF)
		return without_bpf(error);
	if (error)
		remark(&trace->remarks, REMARK_NOTE, "using perf's rings, which cost more: %s",
		       error->message);
	error_free(error);
	/* On perf, only the assembler finds causes. */
	if (on_perf &&
	    (options->faults_on_perf || (trace->info.flags & TRACE_CAUSES && options->period == 1)))
		return NULL;
	if (on_perf)
		perf_counts_add(session, options);
	session_describe_engine(session, on_perf ? ENGINE_PERF : ENGINE_BPF, options);
	if (!(trace->info.flags & TRACE_KERNEL_CAUSES))
		trace->info.flags &= ~(uint32_t)TRACE_CAUSES;
	live->source = counts_source_create(session);
	return session_open_rings(session, options->ring_pages,
				  on_perf ? SIDEBAND_TASKS : SIDEBAND_NONE, COPIES_NONE);
}

/* The BPF engine for faults, from its loading until it is chosen or not. */
struct candidate {
	struct session *session;
	const struct capture_options *options;
	struct bpf_faults *faults;
	struct bpf_hidden *hidden; /* Which serves either engine. */
	struct error *error;
};

static void candidate_free(struct candidate *candidate)
{
	bpf_faults_unload(candidate->faults);
	bpf_hidden_unload(candidate->hidden);
	error_free(candidate->error);
}

static bool may_use_bpf(const struct capture_options *options, const struct trace *trace)
{
	if (options->engine != ENGINE_NONE)
		return options->engine == ENGINE_BPF;
	/* perf samples each type apart, and so estimates one type better. */
	if (options->period > 1 && trace->needs.only_type)
		return false;
	/* In a storm, perf's engine thins DWARF's large copies, where BPF's would lose faults. */
	return !trace_needs(trace, NEED_PATHS) && trace->needs.stacks != STACKS_DWARF &&
	       rights_allow_bpf();
}

static void load_candidate(void *context)
{
	struct candidate *candidate = context;

	if (may_use_bpf(candidate->options, session_events(candidate->session)->trace))
		candidate->error =
			bpf_faults_load(candidate->session, candidate->options, &candidate->faults);
	candidate->hidden = bpf_hidden_load(candidate->session, candidate->options,
					    !candidate->faults || candidate->error);
}

/* Unless the options insist, BPF where it loads and tells all that perf's events would. */
static struct error *add_engine(struct candidate *bpf, enum engine *engine)
{
	if (bpf->faults && !bpf->error)
		bpf->error = bpf_faults_add(bpf->faults, bpf->options);
	*engine = bpf->faults && !bpf->error ? ENGINE_BPF : ENGINE_PERF;
	if (*engine == ENGINE_BPF) {
		bpf->faults = NULL;
		return NULL;
	}
	if (bpf->options->engine != ENGINE_BPF)
		return perf_faults_add(bpf->session, bpf->options);

	struct error *error = bpf->error;

	bpf->error = NULL;
	return without_bpf(error);
}

static struct error *open_faults(struct live *live, struct candidate *bpf,
				 const struct names_options *names)
{
	const struct capture_options *options = bpf->options;
	struct session *session = live->session;
	struct trace *trace = session_events(session)->trace;
	bool on_perf = !bpf->faults || bpf->error;
	enum engine engine;

	TRY(session_open_rings(session, options->ring_pages, SIDEBAND_MAPPINGS,
			       on_perf ? perf_copies_for(session_events(session), options)
				       : COPIES_NONE));
	TRY(add_engine(bpf, &engine));
	session_describe_engine(session, engine, options);

	struct tracepoints *tracepoints = tracepoints_add(session);

	TRY(tracepoint_collectors_add(session, tracepoints, options));
	bpf_hidden_add(bpf->hidden);
	bpf->hidden = NULL;
	TRY(allocations_add(live->allocations, session));
	live->source = fault_source_create(session);
	live->delivers_faults = true;
	if (!trace_needs(trace, NEED_PATHS))
		return NULL;
	live->paths = path_store_create(trace);
	return path_method_add(session, tracepoints, live->paths, options->path_method, names);
}

static uint32_t privileges_needed(const struct target *target,
				  const struct capture_options *options, const struct trace *trace)
{
	return target_privileges(target) | (options->engine == ENGINE_BPF ? PRIVILEGE_BPF : 0) |
	       (trace_needs(trace, NEED_KERNEL_MODE) ? PRIVILEGE_KERNEL_MODE : 0) |
	       (trace_needs(trace, NEED_SYSCALLS) ? PRIVILEGE_TRACEPOINTS : 0) |
	       (trace_needs(trace, NEED_PATHS) ? PRIVILEGE_TRACEPOINTS | PRIVILEGE_KERNEL_SYMBOLS
					       : 0);
}

static bool seeks_causes(struct event_set *events, const struct capture_options *options)
{
	enum { DESCRIPTORS_FOR_BPF = 64 };

	return !options->light && !options->no_causes && !trace_entries_are_late(events->trace) &&
	       (!rights_allow_bpf() || event_set_can_spare(events, DESCRIPTORS_FOR_BPF));
}

struct error *live_open(const struct target *target, const struct capture_options *options,
			const struct names_options *names, struct trace *trace, struct live *live)
{
	if (options->counts_sink && options->may_poll_proc && options->engine == ENGINE_NONE &&
	    proc_counts_is_needed(target))
		return proc_counts_open(target, options->counts_sink, trace, &live->source);
	trace->privileges = privileges_needed(target, options, trace);
	if (target->allocations && options->counts_sink)
		remark(&trace->remarks, REMARK_NOTE, "--allocations adds nothing to counts");
	else if (target->allocations)
		TRY(allocations_open(&target, trace, &live->allocations));
	TRY(session_open(target, trace, &live->session));

	if (seeks_causes(session_events(live->session), options))
		trace->info.flags |= TRACE_CAUSES;

	CLEANUP(candidate_free) struct candidate bpf = { live->session, options };
	bool loads = !options->counts_sink && (options->engine == ENGINE_BPF || rights_allow_bpf());

	TRY(session_probe(live->session, loads ? load_candidate : NULL, &bpf));
	if (trace_needs(trace, NEED_KERNEL_MODE) && trace_lacks(trace, GAP_USER_ONLY))
		return error_context(permission_denied_to(trace, 0),
				     "faults in kernel mode are hidden");
	/* A thread's faults on the other CPUs fall between those that are seen. */
	if (session_events(live->session)->traced_cpus.count <
	    session_events(live->session)->cpus.count)
		gaps_add(&trace->gaps, GAP_FILTERED_IN_KERNEL);
	if (target->kind == TARGET_COMMAND)
		TRY(cold_start_add(live->session));
	if (options->counts_sink)
		TRY(open_counts(live, options));
	if (!live->source)
		TRY(open_faults(live, &bpf, names));
	trace_doubt_durations(trace);
	return NULL;
}

void live_close(struct live *live)
{
	session_close(live->session);
	allocations_close(live->allocations);
	source_destroy(live->source);
	path_store_destroy(live->paths);
}
