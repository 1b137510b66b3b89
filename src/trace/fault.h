/* One page fault, paired and placed. Plain data: it travels in batches and owns nothing. */
#pragma once

#include "base/units.h"
#include "trace/catalog.h"

enum { NO_CPU = -1 };

enum fault_type { FAULT_UNKNOWN, FAULT_MINOR, FAULT_MAJOR, FAULT_UNFINISHED, FAULT_TYPES };
enum fault_mode { MODE_UNKNOWN, MODE_USER, MODE_KERNEL, MODES };
enum fault_access { ACCESS_UNKNOWN, ACCESS_READ, ACCESS_WRITE, ACCESS_EXEC, ACCESSES };
enum refault { REFAULT_UNKNOWN, REFAULT_NO, REFAULT_YES };

enum fault_kind {
	KIND_UNKNOWN,
	KIND_ANON,
	KIND_ZERO,
	KIND_SHMEM,
	KIND_FILE,
	KIND_FILE_IO,
	KIND_DIRTY,
	KIND_COW_COPY,
	KIND_COW_REUSE,
	KIND_COW,
	KIND_NUMA,
	KIND_PROTECTION,
	KIND_SWAP,
	KIND_USERFAULT,
	KIND_ANON_WAIT,
	KIND_UNFINISHED,
	KINDS,
};

/* What was observed. Where neither bit of a pair is set, the input doesn't say. Recordings hold
 * these values. */
enum evidence {
	EVIDENCE_ABSENT = 1 << 0, /* No page was mapped when the fault began, */
	EVIDENCE_PRESENT = 1 << 1, /* or one was. */
	EVIDENCE_FRAME_CHANGED = 1 << 2, /* A present page ended up in another frame, */
	EVIDENCE_FRAME_KEPT = 1 << 3, /* or in the same one. */
	EVIDENCE_NO_FRAME =
		1 << 4, /* What was mapped has no frame of its own, like the zero page, */
	EVIDENCE_OWN_FRAME = 1 << 5, /* or it has one. */
	EVIDENCE_SWAP = 1 << 6, /* The page came from swap, */
	EVIDENCE_USERFAULT = 1 << 7, /* or from a userfaultfd handler. */
	EVIDENCE_NO_IP = 1 << 8, /* The input lacks `ip`. */
	EVIDENCE_NO_ADDRESS = 1 << 9, /* The input lacks `address`. */
	EVIDENCE_HAD_NO_FRAME = 1 << 10, /* The page that was present had no frame of its own. */
	EVIDENCE_NO_HANDLER = 1 << 11, /* It slept, but no userfaultfd handler had its page. */
};

struct fault {
	uint64_t time_ns; /* When it began, on the input's own clock; see trace_info.start_ns. */
	uint64_t duration_ns; /* Or UNMEASURED. */
	uint64_t blocked_ns; /* Or UNMEASURED. */
	uint64_t ip;
	uint64_t address;
	uint32_t weight;
	task_id task;
	site_id site;
	mapping_id mapping;
	stack_id stack; /* Its innermost frame is `ip` itself. */
	uint32_t detail; /* Its number in the trace's sample log, or 0. */
	uint32_t path; /* Its number among the trace's kernel paths, or 0. */
	int32_t cpu;
	uint16_t evidence;
	uint8_t type; /* enum fault_type */
	uint8_t mode; /* enum fault_mode */
	uint8_t access; /* enum fault_access */
	uint8_t page_shift; /* Of the page that was mapped, or 0. */
	/* Sources leave these three at zero: they are concluded from the rest. */
	uint8_t kind; /* enum fault_kind */
	uint8_t refault; /* enum refault */
	uint32_t release; /* For a refault, the trace's releaser that gave the page up, or 0. */
};

/* The words that fields and lines use. An unknown mode or access is NULL. */
extern const char *const fault_type_names[FAULT_TYPES];
extern const char *const fault_mode_names[MODES];
extern const char *const fault_access_names[ACCESSES];
extern const char *const fault_kind_names[KINDS];

/* The time that the faults it stands for stalled, as far as that was measured. */
static inline uint64_t fault_stall_ns(const struct fault *fault)
{
	return fault->duration_ns == UNMEASURED ? 0 : fault->duration_ns * fault->weight;
}
