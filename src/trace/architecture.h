/* What the traced machine's architecture and kernel make of the same events. */
#pragma once

#include "trace/event.h"
#include "trace/trace.h"

/* ARCHITECTURE_ARM is a 32-bit kernel. */
enum architecture {
	ARCHITECTURE_UNKNOWN,
	ARCHITECTURE_X86,
	ARCHITECTURE_ARM,
	ARCHITECTURE_ARM64,
	ARCHITECTURE_RISCV,
	ARCHITECTURE_OTHER,
};

enum { LONGEST_INSTRUCTION = 16 };

enum architecture trace_architecture(const struct trace *trace);
/* Sets the access and the presence that a fault tracepoint's `error_code` proves, if any. */
void error_code_read(enum architecture architecture, uint64_t code, struct fault_event *fault);
/*
 * Before Linux 5.9, 32-bit ARM raises `page-faults` after it has handled the fault, and again for
 * each retry. Such an entry gives no duration, and one without a completion isn't unfinished.
 */
bool trace_entries_are_late(const struct trace *trace);
/* If so, takes TRACE_DURATIONS away and says why. Gives whether it was so. */
bool trace_doubt_durations(struct trace *trace);
/*
 * Linux 5.9 to 5.19 retry every write fault on a shared mapping, and count a retried fault as
 * major. There, being major shows neither that a fault waited nor that its page was absent.
 */
bool fault_may_be_false_major(const struct trace *trace, const struct fault *fault);
