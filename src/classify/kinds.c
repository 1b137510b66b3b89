#include "classify/kinds.h"

#include "trace/architecture.h"

const char *const kind_meanings[KINDS] = {
	[KIND_UNKNOWN] = "the input says too little",
	[KIND_ANON] = "new memory, cleared by the kernel",
	[KIND_ZERO] = "a read of memory never written",
	[KIND_SHMEM] = "shared memory",
	[KIND_FILE] = "a file's page, already in memory",
	[KIND_FILE_IO] = "a file's page, waited for",
	[KIND_DIRTY] = "first write to a shared file's page",
	[KIND_COW_COPY] = "a write that copied a shared page",
	[KIND_COW_REUSE] = "a write to a page no longer shared",
	[KIND_COW] = "a write that may have copied a page",
	[KIND_NUMA] = "a NUMA balancing hint",
	[KIND_PROTECTION] = "a page that was mapped, but guarded",
	[KIND_SWAP] = "read back from swap",
	[KIND_USERFAULT] = "served by a userfaultfd handler",
	[KIND_ANON_WAIT] = "waited for swap or a userfaultfd",
	[KIND_UNFINISHED] = "ended by a signal or a fix-up",
};

static bool is_read_only(const struct mapping *mapping)
{
	return !(mapping->flags & (MAPPING_WRITE | MAPPING_VAGUE));
}

static enum fault_kind kind_of_absent(const struct fault *fault, const struct mapping *mapping,
				      const struct page_past *past)
{
	bool major = fault->type == FAULT_MAJOR;
	bool slept =
		fault->blocked_ns != UNMEASURED && fault->blocked_ns > 0 && !past->slept_for_other;
	bool no_swap = fault->evidence & EVIDENCE_NO_SWAP_IN;
	bool no_handler = fault->evidence & EVIDENCE_NO_USERFAULTFD;

	/* Only swap and userfaultfd make a fault on anonymous memory major. */
	if (no_swap && (major || fault->evidence & EVIDENCE_USERFAULTFD))
		return KIND_USERFAULT;
	if (no_handler && major)
		return KIND_SWAP;
	if (mapping->type == REGION_FILE)
		return major || slept ? KIND_FILE_IO : KIND_FILE;
	if (mapping->type == REGION_SHMEM)
		return major ? KIND_ANON_WAIT : KIND_SHMEM;
	if (past->near_swap)
		return past->kept ? KIND_SWAP : KIND_ANON_WAIT;
	/* A minor fault can sleep for swap's read-ahead, and on newer kernels for a userfaultfd. */
	if (major || (slept && !(no_swap && no_handler)))
		return KIND_ANON_WAIT;
	return fault->evidence & EVIDENCE_NO_FRAME ? KIND_ZERO : KIND_ANON;
}

/* A NUMA hint is a page that the page table shows as present, but the processor finds absent. */
static bool is_numa_hint(const struct trace *trace, const struct fault *fault)
{
	return trace->info.flags & TRACE_NUMA_BALANCING &&
	       (fault->evidence & EVIDENCE_ABSENT || fault->observed_access == ACCESS_READ ||
		fault->observed_access == ACCESS_EXEC);
}

/* Some processors, such as the Cortex-A72, fault to have a page marked as used, even on a read. */
static bool may_be_access_flag(const struct trace *trace, const struct fault *fault)
{
	return !(fault->evidence & (EVIDENCE_HARDWARE_ACCESS_FLAG | EVIDENCE_FRAME_CHANGED)) &&
	       trace->info.arch && trace_architecture(trace) != ARCHITECTURE_X86;
}

/* perf gives no frame for a page that NUMA balancing has hidden, just as for the zero page. */
static bool may_be_numa_hint(const struct trace *trace, const struct fault *fault)
{
	/* BPF's walk of the page table would have shown a hidden page as absent. */
	if (trace->info.flags & TRACE_NUMA_BALANCING)
		return trace->engine != ENGINE_BPF || !fault->page_shift;
	return !(trace->info.flags & TRACE_NO_NUMA_BALANCING) &&
	       !(fault->evidence & EVIDENCE_HAD_NO_FRAME);
}

static enum fault_kind kind_of_present(const struct trace *trace, const struct fault *fault,
				       const struct mapping *mapping)
{
	bool is_write = fault->observed_access == ACCESS_WRITE ||
			(fault->observed_access == ACCESS_UNKNOWN &&
			 !may_be_access_flag(trace, fault) && !may_be_numa_hint(trace, fault));

	if (is_numa_hint(trace, fault))
		return KIND_NUMA;
	if (fault->evidence & EVIDENCE_USERFAULTFD && fault_waited(fault))
		return KIND_USERFAULT;
	if (!is_write || !(mapping->flags & MAPPING_WRITE))
		return KIND_PROTECTION;
	if (mapping->flags & MAPPING_SHARED)
		return mapping->type == REGION_FILE ? KIND_DIRTY : KIND_PROTECTION;
	if (fault->evidence & EVIDENCE_FRAME_CHANGED)
		return KIND_COW_COPY;
	/* It may have met a userfaultfd's write protection. */
	if (fault->evidence & EVIDENCE_USERFAULTFD ||
	    (fault_waited(fault) && mapping->type != REGION_FILE &&
	     !(fault->evidence & EVIDENCE_NO_USERFAULTFD)))
		return KIND_PROTECTION;
	return fault->evidence & EVIDENCE_FRAME_KEPT ? KIND_COW_REUSE : KIND_COW;
}

/* For inputs that don't say: --light, -c, most perf.data files, and kernels before 5.11. */
static bool must_have_been_absent(const struct trace *trace, const struct fault *fault,
				  const struct mapping *mapping, const struct page_past *past)
{
	if (fault->type == FAULT_MAJOR)
		return true;
	/*
	 * Fault-around maps a file's neighbouring pages, so a write there may have found one
	 * present. NUMA balancing leaves read-only files alone.
	 */
	if (mapping->type == REGION_FILE)
		return fault->type == FAULT_MINOR &&
		       (is_read_only(mapping) ||
			(mapping->flags & MAPPING_VAGUE && mapping->flags & MAPPING_EXEC));
	if (!past->untouched || trace->info.flags & TRACE_NUMA_BALANCING)
		return false;
	/* With only entries recorded, assume that a fault which the mapping permits completed. */
	return fault->type == FAULT_MINOR ||
	       (!(trace->info.flags & TRACE_DURATIONS) && mapping->flags & MAPPING_WRITE &&
		mapping->type != REGION_SHMEM);
}

static enum fault_kind kind_of(const struct trace *trace, const struct fault *fault,
			       const struct mapping *mapping, const struct page_past *past)
{
	unsigned presence = fault->evidence & (EVIDENCE_PRESENT | EVIDENCE_ABSENT);

	if (fault->type == FAULT_UNFINISHED)
		return KIND_UNFINISHED;
	if (mapping->type == REGION_UNKNOWN || mapping->type == REGION_SPECIAL)
		return KIND_UNKNOWN;
	if (!presence || fault->type == FAULT_UNKNOWN)
		return presence != EVIDENCE_PRESENT &&
				       must_have_been_absent(trace, fault, mapping, past)
			       ? kind_of_absent(fault, mapping, past)
			       : KIND_UNKNOWN;
	/* Both bits with NUMA balancing off: another thread mapped the page as the fault began. */
	if (presence == EVIDENCE_PRESENT ||
	    (presence != EVIDENCE_ABSENT && trace->info.flags & TRACE_NUMA_BALANCING))
		return kind_of_present(trace, fault, mapping);
	return kind_of_absent(fault, mapping, past);
}

/* It is judged as a minor fault, and then only where a true major one couldn't look the same. */
static enum fault_kind kind_of_doubtful_major(const struct trace *trace, const struct fault *fault,
					      const struct mapping *mapping,
					      const struct page_past *past)
{
	struct fault as_minor = *fault;

	as_minor.type = FAULT_MINOR;

	enum fault_kind kind = kind_of(trace, &as_minor, mapping, past);
	bool never_slept = fault->blocked_ns == 0;

	if (kind == KIND_FILE && !never_slept)
		return KIND_UNKNOWN;
	/* Swap in compressed memory is read without a sleep. */
	if (kind == KIND_SHMEM && !(never_slept && fault->evidence & EVIDENCE_NO_SWAP_IN))
		return KIND_UNKNOWN;
	return kind == KIND_USERFAULT && !fault_waited(&as_minor) ? KIND_UNKNOWN : kind;
}

static enum fault_access access_of(const struct trace *trace, const struct fault *fault,
				   const struct mapping *mapping)
{
	bool has_both = !(fault->evidence & (EVIDENCE_NO_IP | EVIDENCE_NO_ADDRESS));
	bool may_be_fetch = fault->mode != MODE_KERNEL && mapping->flags & MAPPING_EXEC &&
			    (!has_both || fault->address - fault->ip < LONGEST_INSTRUCTION);
	bool completed = fault->type == FAULT_MINOR || fault->type == FAULT_MAJOR;

	if (has_both && fault->mode == MODE_USER && fault->ip == fault->address)
		return ACCESS_EXEC;
	switch (fault->concluded.kind) {
	case KIND_COW:
	case KIND_COW_COPY:
	case KIND_COW_REUSE:
	case KIND_DIRTY:
		return ACCESS_WRITE;
	case KIND_USERFAULT:
		/* A userfaultfd guards a page that is present only against writes. */
		if ((fault->evidence & (EVIDENCE_PRESENT | EVIDENCE_ABSENT)) == EVIDENCE_PRESENT)
			return ACCESS_WRITE;
		break;
	case KIND_ZERO:
		return may_be_fetch ? ACCESS_UNKNOWN : ACCESS_READ;
	case KIND_UNKNOWN:
		return ACCESS_UNKNOWN;
	case KIND_ANON:
		/* A read would have got the zero page. The huge zero page can be switched off. */
		if (fault->evidence & EVIDENCE_OWN_FRAME && !(fault->evidence & EVIDENCE_PRESENT) &&
		    UINT64_C(1) << (fault->page_shift & 63) == trace_page_size(trace))
			return ACCESS_WRITE;
		break;
	default:
		break;
	}
	return completed && is_read_only(mapping) && !may_be_fetch ? ACCESS_READ : ACCESS_UNKNOWN;
}

void kinds_classify(const struct trace *trace, const struct page_past *past, struct fault *fault)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	fault->concluded.kind =
		(uint8_t)(fault_may_be_false_major(trace, fault)
				  ? kind_of_doubtful_major(trace, fault, mapping, past)
				  : kind_of(trace, fault, mapping, past));
	fault->concluded.access =
		fault->observed_access ?: (uint8_t)access_of(trace, fault, mapping);
}
