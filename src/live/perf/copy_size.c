#include "live/perf/copy_size.h"

#include "base/text.h"
#include "linux/page_cache.h"
#include "linux/procfs.h"
#include "live/session/program_files.h"
#include "symbol/elf/optimisation.h"

#include <fcntl.h>

enum {
	/* Enough to find the caller of a small function that keeps no frame pointer. */
	LEAF_BYTES = 192,
	/* Enough to unwind out of malloc. On large programs, more adds about 1% of callers. */
	RUNTIME_BYTES = 512,
	/* Where nothing was inlined, a container's work is a dozen calls below the user's line. */
	UNOPTIMISED_BYTES = 1536,
	/* With room for fewer, a storm soon overflows a ring, */
	FEWEST_COPIES_WITH_FAULTS = 4096,
	/* which matters less where no fault is lost by it. */
	FEWEST_COPIES_APART = 1024,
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
		if (!words.bytes[i])
			words.bytes[i] = ' ';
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

/* Goes by the command, or the first process that is attached to. */
static bool is_unoptimised(const struct tracee *tracee)
{
	AUTO_FREE char *path = NULL;

	if (tracee->target->kind == TARGET_COMMAND)
		path = program_files_find(tracee->target->command[0]);
	else if (tracee->processes.count)
		path = string_format("/proc/%d/exe", tracee->processes.items[0]);

	AUTO_CLOSE int fd = path ? file_open_stored(AT_FDCWD, path) : -1;

	/* Reading a program that is still on the disk would change its faults. */
	return fd >= 0 && page_cache_has_start(fd) && elf_is_unoptimised(fd);
}

uint32_t copy_size_for(const struct event_set *events, enum ring_kind ring)
{
	const struct tracee *tracee = events->tracee;
	const struct trace *trace = tracee->trace;

	/* DWARF's own copies do the work, and share an ordinary user's locked memory. */
	if (!trace_needs(trace, NEED_CALLERS) || trace->needs.stacks == STACKS_DWARF)
		return trace_needs(trace, NEED_EVERY_STACK) ? RUNTIME_BYTES : LEAF_BYTES;
	if (has_trampolines(tracee))
		return PYTHON_BYTES;

	size_t affordable = rings_size(events->rings, ring) /
			    (ring == RING_FAULTS ? FEWEST_COPIES_WITH_FAULTS : FEWEST_COPIES_APART);

	return affordable > RUNTIME_BYTES && is_unoptimised(tracee)
		       ? (uint32_t)MIN(affordable, UNOPTIMISED_BYTES)
		       : RUNTIME_BYTES;
}
