/* A preloaded library that makes perf_event_open refuse what Linux 4.19 didn't know. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { SAMPLE_BITS = 20, READ_FORMAT_BITS = 4, ARGUMENTS = 6 };

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	void *words[ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);

	const struct perf_event_attr *attr = words[0];

	if (number == SYS_perf_event_open &&
	    (attr->sample_type >> SAMPLE_BITS || attr->read_format >> READ_FORMAT_BITS ||
	     attr->ksymbol || attr->bpf_event || attr->cgroup || attr->build_id)) {
		errno = EINVAL;
		return -1;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
