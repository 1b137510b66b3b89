/*
 * Preloaded into bpftrace, which would put its software events on the whole machine: confines them
 * to the thread in $ONLY_THREAD, so that it can be compared with tracers of other threads.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ARGUMENTS = 6 };

long syscall(long sysno, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	const char *thread = getenv("ONLY_THREAD");
	const struct perf_event_attr *attr;
	long rest[ARGUMENTS - 1];
	va_list arguments;

	va_start(arguments, sysno);
	attr = va_arg(arguments, void *);
	for (size_t i = 0; i < ARGUMENTS - 1; i++)
		rest[i] = va_arg(arguments, long);
	va_end(arguments);
	if (!thread)
		abort();
	if (sysno == SYS_perf_event_open && attr->config != PERF_COUNT_SW_BPF_OUTPUT)
		rest[0] = strtol(thread, NULL, 10);
	return real(sysno, attr, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
