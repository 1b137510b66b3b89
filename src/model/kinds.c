#include "model/kinds.h"

static enum fault_kind kind_of_absent(const struct fault *fault, const struct mapping *mapping)
{
	bool slept = fault->blocked_ns != UNMEASURED && fault->blocked_ns > 0;

	if (mapping->type == REGION_FILE)
		return fault->type == FAULT_MAJOR || slept ? KIND_FILE_IO : KIND_FILE;
	if (fault->evidence & EVIDENCE_SWAP)
		return KIND_SWAP;
	if (fault->evidence & EVIDENCE_USERFAULT)
		return KIND_USERFAULT;
	if (mapping->type == REGION_SHMEM)
		return KIND_SHMEM;
	if (fault->type == FAULT_MAJOR)
		return KIND_ANON_WAIT;
	return fault->evidence & EVIDENCE_NO_FRAME ? KIND_ZERO : KIND_ANON;
}

static enum fault_kind kind_of_present(const struct trace *trace, const struct fault *fault,
				       const struct mapping *mapping)
{
	bool not_a_write = fault->access == ACCESS_READ || fault->access == ACCESS_EXEC;

	if (not_a_write)
		return trace->info.flags & TRACE_NUMA_BALANCING ? KIND_NUMA : KIND_PROTECTION;
	if (!(mapping->flags & MAPPING_WRITE) || !(trace->info.flags & TRACE_NO_NUMA_BALANCING))
		return KIND_PROTECTION;
	if (mapping->flags & MAPPING_SHARED)
		return mapping->type == REGION_FILE ? KIND_DIRTY : KIND_PROTECTION;
	if (fault->evidence & EVIDENCE_FRAME_CHANGED)
		return KIND_COW_COPY;
	return fault->evidence & EVIDENCE_FRAME_KEPT ? KIND_COW_REUSE : KIND_COW;
}

static enum fault_kind kind_of(const struct trace *trace, const struct fault *fault,
			       const struct mapping *mapping)
{
	if (fault->type == FAULT_UNFINISHED)
		return KIND_UNFINISHED;
	if (fault->type == FAULT_UNKNOWN || mapping->type == REGION_UNKNOWN ||
	    mapping->type == REGION_SPECIAL)
		return KIND_UNKNOWN;
	if (fault->evidence & EVIDENCE_PRESENT)
		return kind_of_present(trace, fault, mapping);
	if (fault->evidence & EVIDENCE_ABSENT || fault->type == FAULT_MAJOR)
		return kind_of_absent(fault, mapping);
	return KIND_UNKNOWN;
}

static enum fault_access access_of(const struct fault *fault)
{
	if (fault->kind == KIND_ZERO)
		return ACCESS_READ;
	if (fault->kind == KIND_COW_COPY || fault->kind == KIND_DIRTY)
		return ACCESS_WRITE;
	if (fault->mode == MODE_USER && fault->ip == fault->address &&
	    !(fault->evidence & (EVIDENCE_NO_IP | EVIDENCE_NO_ADDRESS)))
		return ACCESS_EXEC;
	return ACCESS_UNKNOWN;
}

void kinds_classify(const struct trace *trace, struct fault *fault)
{
	fault->kind =
		(uint8_t)kind_of(trace, fault, catalog_mapping(&trace->catalog, fault->mapping));
	if (fault->access == ACCESS_UNKNOWN)
		fault->access = (uint8_t)access_of(fault);
}
