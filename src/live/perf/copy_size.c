#include "live/perf/copy_size.h"

#include "base/text.h"
#include "linux/procfs.h"

enum {
	/* Enough to find the caller of a small function that keeps no frame pointer. */
	LEAF_BYTES = 192,
	/* Enough to unwind out of malloc. On large programs, more adds about 1% of callers. */
	RUNTIME_BYTES = 512,
	/* A Python function's frame lies beyond several of the interpreter's. */
	PYTHON_BYTES = 2048,
};

static bool asks_for_trampolines(const char *words)
{
	return text_matches_any("*-X perf*,*-Xperf*,*PYTHONPERFSUPPORT=*", words);
}

static bool process_has_trampolines(int32_t pid)
{
	AUTO_BUFFER words = { 0 };

	proc_read(pid, NO_PID, "cmdline", &words);
	proc_read(pid, NO_PID, "environ", &words);
	for (size_t i = 0; i < words.size; i++)
		words.bytes[i] = words.bytes[i] ?: ' ';
	return asks_for_trampolines(buffer_string(&words));
}

static bool has_trampolines(const struct tracee *tracee)
{
	if (tracee->target->kind == TARGET_COMMAND)
		return getenv("PYTHONPERFSUPPORT") ||
		       asks_for_trampolines(
			       trace_string(tracee->trace, tracee->trace->info.command));
	VECTOR_EACH(pid, &tracee->processes)
		if (process_has_trampolines(*pid))
			return true;
	return false;
}

uint32_t copy_size_for(const struct tracee *tracee)
{
	const struct trace *trace = tracee->trace;
	/* DWARF's own copies do the work, and share an ordinary user's locked memory. */
	bool seeks_callers =
		trace_needs(trace, NEED_CALLERS) && trace->needs.stacks != STACKS_DWARF;

	if (seeks_callers && has_trampolines(tracee))
		return PYTHON_BYTES;
	return seeks_callers || trace_needs(trace, NEED_EVERY_STACK) ? RUNTIME_BYTES : LEAF_BYTES;
}
