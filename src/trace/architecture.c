#include "trace/architecture.h"

#include "base/kernel_release.h"
#include "base/text.h"

enum { X86_PRESENT = 1 << 0, X86_WRITE = 1 << 1, X86_FETCH = 1 << 4 };

/* RISC-V's code is the trap's cause, which doesn't say whether a page was present. */
enum { RISCV_FETCH = 12, RISCV_LOAD = 13, RISCV_STORE = 15 };

enum architecture trace_architecture(const struct trace *trace)
{
	/* A 64-bit kernel calls itself armv8l to a 32-bit program. */
	static const struct {
		const char *prefix;
		enum architecture architecture;
	} names[] = {
		{ "x86", ARCHITECTURE_X86 },	 { "i386", ARCHITECTURE_X86 },
		{ "i486", ARCHITECTURE_X86 },	 { "i586", ARCHITECTURE_X86 },
		{ "i686", ARCHITECTURE_X86 },	 { "aarch64", ARCHITECTURE_ARM64 },
		{ "arm64", ARCHITECTURE_ARM64 }, { "armv8", ARCHITECTURE_ARM64 },
		{ "arm", ARCHITECTURE_ARM },	 { "riscv", ARCHITECTURE_RISCV },
	};
	const char *name = trace_string(trace, trace->info.arch);

	if (!name)
		return ARCHITECTURE_UNKNOWN;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_starts(name, names[i].prefix))
			return names[i].architecture;
	return ARCHITECTURE_OTHER;
}

void error_code_read(enum architecture architecture, uint64_t code, struct fault_event *fault)
{
	if (architecture == ARCHITECTURE_X86) {
		fault->access = code & X86_FETCH   ? ACCESS_EXEC
				: code & X86_WRITE ? ACCESS_WRITE
						   : ACCESS_READ;
		fault->evidence |= code & X86_PRESENT ? EVIDENCE_PRESENT : EVIDENCE_ABSENT;
	} else if (architecture == ARCHITECTURE_RISCV) {
		fault->access = code == RISCV_FETCH   ? ACCESS_EXEC
				: code == RISCV_STORE ? ACCESS_WRITE
				: code == RISCV_LOAD  ? ACCESS_READ
						      : ACCESS_UNKNOWN;
	}
}

bool trace_entries_are_late(const struct trace *trace)
{
	return trace_architecture(trace) == ARCHITECTURE_ARM &&
	       !kernel_is_from(trace_string(trace, trace->info.kernel), 5, 9);
}

static bool may_be_shared_write(const struct trace *trace, const struct fault *fault)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (fault->observed_access == ACCESS_READ || fault->observed_access == ACCESS_EXEC)
		return false;
	if (mapping->type != REGION_FILE && mapping->type != REGION_SHMEM)
		return mapping->type == REGION_UNKNOWN;
	if (mapping->flags & MAPPING_VAGUE)
		return !(mapping->flags & MAPPING_EXEC);
	return mapping->flags & MAPPING_SHARED && mapping->flags & MAPPING_WRITE;
}

bool fault_may_be_false_major(const struct trace *trace, const struct fault *fault)
{
	if (fault->type != FAULT_MAJOR || !may_be_shared_write(trace, fault))
		return false;

	const char *release = trace_string(trace, trace->info.kernel);

	return kernel_is_from(release, 5, 9) && kernel_is_before(release, 6, 0);
}

bool trace_doubt_durations(struct trace *trace)
{
	if (!trace_entries_are_late(trace))
		return false;
	if (trace->info.flags & TRACE_DURATIONS)
		remark(&trace->remarks, REMARK_NOTE,
		       "there are no durations: before Linux 5.9, 32-bit ARM tells of a fault only "
		       "after handling it");
	trace->info.flags &= ~(uint32_t)TRACE_DURATIONS;
	return true;
}
