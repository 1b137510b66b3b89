#include "classify/private_bytes.h"

#include "base/text.h"

/* No machine has pages of over 16 GiB. */
enum { LARGEST_PAGE_SHIFT = 34 };

enum answer { NO, PERHAPS, YES };

static bool may_be_written(const struct fault *fault, const struct mapping *mapping)
{
	return fault->concluded.access != ACCESS_READ && fault->concluded.access != ACCESS_EXEC &&
	       (mapping->type == REGION_UNKNOWN ||
		mapping->flags & (MAPPING_WRITE | MAPPING_VAGUE));
}

static enum answer brings_page(const struct trace *trace, const struct fault *fault,
			       const struct mapping *mapping)
{
	const enum fault_kind kind = fault->concluded.kind;
	const bool is_file = mapping->type == REGION_FILE || mapping->type == REGION_SHMEM;

	if (mapping->flags & MAPPING_SHARED || mapping->type == REGION_SPECIAL ||
	    fault->evidence & EVIDENCE_NO_FRAME || kind == KIND_UNFINISHED || kind == KIND_NUMA ||
	    fault->concluded.recurrence == RECURRENCE_JOINT)
		return NO;
	if (kind == KIND_COW_COPY || kind == KIND_SWAP)
		return YES;
	/* With both bits, another thread mapped the page as this fault began. */
	if (fault->evidence & EVIDENCE_PRESENT)
		return fault->evidence & (EVIDENCE_FRAME_KEPT | EVIDENCE_ABSENT) ||
				       !may_be_written(fault, mapping)
			       ? NO
			       : PERHAPS;
	if (kind != KIND_UNKNOWN && (fault->concluded.access == ACCESS_WRITE ||
				     (!is_file && fault->evidence & EVIDENCE_OWN_FRAME)))
		return YES;
	if (may_be_written(fault, mapping))
		return PERHAPS;
	/* A read maps the zero page, unless it was waited for or the huge one is switched off. */
	return !is_file && (fault_waited(fault) ||
			    UINT64_C(1) << (fault->page_shift & 63) > trace_page_size(trace))
		       ? PERHAPS
		       : NO;
}

static bool may_be_larger(const struct trace *trace, const struct fault *fault,
			  const struct mapping *mapping)
{
	const uint64_t small = trace_page_size(trace);
	const uint64_t huge = small / sizeof(uint64_t) * small;
	const char *setting = trace_string(trace, trace->info.huge_pages);

	/* A copy is one page, whatever it is made from. */
	if (mapping->type == REGION_FILE || fault->evidence & EVIDENCE_PRESENT)
		return false;
	/* The page table shows these as small pages. */
	if (trace->info.has_mid_size_pages)
		return UINT64_C(1) << (fault->page_shift & 63) < huge;
	return !fault->page_shift && !(setting && text_equal(setting, "never")) &&
	       (mapping->type == REGION_UNKNOWN || mapping->end - mapping->start >= huge);
}

struct private_bytes fault_private_bytes(const struct trace *trace, const struct fault *fault)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
	const enum answer answer = brings_page(trace, fault, mapping);

	if (answer == NO)
		return (struct private_bytes){ 0 };

	uint64_t size = fault->page_shift
				? UINT64_C(1) << MIN(fault->page_shift, LARGEST_PAGE_SHIFT)
				: trace_page_size(trace);

	size *= fault->weight;
	return (struct private_bytes){ answer == YES ? size : 0, answer == YES ? 0 : size,
				       (!fault->page_shift || trace->info.has_mid_size_pages) &&
					       may_be_larger(trace, fault, mapping) };
}
