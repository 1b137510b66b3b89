#include "trace/trace.h"

#include "trace/process_counts.h"

struct trace *trace_create(const struct needs *needs)
{
	struct trace *trace = NEW(struct trace);

	catalog_init(&trace->catalog);
	table_init(&trace->releasers, sizeof(struct releaser), sizeof(struct releaser));
	trace->gaps.remarks = &trace->remarks;
	trace->needs = *needs;
	trace->info.period = 1;
	trace->totals.kernel_count = trace->totals.kernel_major = UNMEASURED;
	return trace;
}

void trace_destroy(struct trace *trace)
{
	if (!trace)
		return;
	VECTOR_FREE(&trace->gaps.warnings);
	kernel_paths_free(&trace->paths);
	file_log_free(&trace->files);
	remarks_free(&trace->remarks);
	sample_log_free(&trace->samples);
	table_free(&trace->releasers);
	catalog_free(&trace->catalog);
	free(trace);
}

void trace_set_engine(struct trace *trace, enum engine engine)
{
	trace->engine = engine;
	trace->info.engine = catalog_add_string(&trace->catalog, engines[engine].name);
}

void trace_stop(struct trace *trace)
{
	trace->stop_requested = true;
	gaps_add(&trace->gaps, GAP_STOPPED);
}

void totals_add_counts(struct totals *totals, const struct fault_counts *counts)
{
	for (size_t type = 0; type < FAULT_TYPES; type++)
		totals->by_type[type] += counts->by_type[type];
	totals->stall_ns += counts->stall_ns;
	totals->timed += fault_counts_timed(counts);
}

uint64_t totals_faults(const struct totals *totals)
{
	uint64_t faults = 0;

	for (size_t type = 0; type < FAULT_TYPES; type++)
		faults += totals->by_type[type];
	return faults;
}

uint64_t totals_untraced(const struct totals *totals)
{
	uint64_t known = totals->by_type[FAULT_MINOR] + totals->by_type[FAULT_MAJOR] + totals->lost;

	if (totals->kernel_count == UNMEASURED || totals->lost == UNMEASURED ||
	    known > totals->kernel_count)
		return UNMEASURED;
	return totals->kernel_count - known;
}

uint64_t totals_stall_ns(const struct totals *totals)
{
	return totals->timed || !totals_faults(totals) ? totals->stall_ns : UNMEASURED;
}

void totals_add(struct totals *sum, const struct totals *part, int sign)
{
	for (size_t type = 0; type < FAULT_TYPES; type++)
		sum->by_type[type] += (uint64_t)sign * part->by_type[type];
	sum->stall_ns += (uint64_t)sign * part->stall_ns;
	sum->timed += (uint64_t)sign * part->timed;
}
