#include "render/syscall_text.h"

#include "base/text.h"
#include "header_names.h"
#include "linux/syscall_names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/mman.h>
#include <stdio.h>

enum { MAX_PARAMETER_NAME = 64 };

/* clang-format off */
#define NAMED(constant) { constant, #constant }

static const struct named_number protections[] = {
	NAMED(PROT_NONE), NAMED(PROT_READ), NAMED(PROT_WRITE), NAMED(PROT_EXEC),
	NAMED(PROT_GROWSDOWN), NAMED(PROT_GROWSUP), { 0 }
};
static const struct named_number map_flags[] = {
	NAMED(MAP_SHARED_VALIDATE), NAMED(MAP_SHARED), NAMED(MAP_PRIVATE), NAMED(MAP_FIXED),
	NAMED(MAP_ANONYMOUS), NAMED(MAP_GROWSDOWN), NAMED(MAP_DENYWRITE), NAMED(MAP_EXECUTABLE),
	NAMED(MAP_LOCKED), NAMED(MAP_NORESERVE), NAMED(MAP_POPULATE), NAMED(MAP_NONBLOCK),
	NAMED(MAP_STACK), NAMED(MAP_HUGETLB), NAMED(MAP_SYNC), NAMED(MAP_FIXED_NOREPLACE),
#ifdef MAP_32BIT
	NAMED(MAP_32BIT),
#endif
	{ 0 }
};
static const struct named_number remap_flags[] = {
	NAMED(MREMAP_MAYMOVE), NAMED(MREMAP_FIXED), { 4, "MREMAP_DONTUNMAP" }, { 0 }
};
static const struct named_number sync_flags[] = {
	NAMED(MS_ASYNC), NAMED(MS_INVALIDATE), NAMED(MS_SYNC), { 0 }
};
static const struct named_number lock_all_flags[] = {
	NAMED(MCL_CURRENT), NAMED(MCL_FUTURE), NAMED(MCL_ONFAULT), { 0 }
};
static const struct named_number lock_flags[] = { NAMED(MLOCK_ONFAULT), { 0 } };
static const struct named_number memfd_flags[] = {
	{ 1, "MFD_CLOEXEC" }, { 2, "MFD_ALLOW_SEALING" }, { 4, "MFD_HUGETLB" }, { 0 }
};
static const struct named_number attach_flags[] = {
	{ 010000, "SHM_RDONLY" }, { 020000, "SHM_RND" }, { 040000, "SHM_REMAP" },
	{ 0100000, "SHM_EXEC" }, { 0 }
};
static const struct named_number advice[] = {
	ADVICE_NAMES { 102, "MADV_GUARD_INSTALL" }, { 103, "MADV_GUARD_REMOVE" }, { 0 }
};
/* The last four never reach a program, but a tracepoint sees them when a signal arrives. */
static const struct named_number errors[] = {
	ERROR_NAMES { 512, "ERESTARTSYS" }, { 513, "ERESTARTNOINTR" }, { 514, "ERESTARTNOHAND" },
	{ 516, "ERESTART_RESTARTBLOCK" }, { 0 }
};
/* clang-format on */

static const struct spelling {
	const char *calls; /* A pattern. */
	const char *parameter;
	const struct named_number *names;
} spellings[] = {
	{ "*", "prot", protections },
	{ "mmap*", "flags", map_flags },
	{ "mremap", "flags", remap_flags },
	{ "msync", "flags", sync_flags },
	{ "mlockall", "flags", lock_all_flags },
	{ "mlock2", "flags", lock_flags },
	{ "memfd_create", "flags", memfd_flags },
	{ "shmat", "shmflg", attach_flags },
	{ "*madvise", "behavior", advice },
};

static void add_flags(struct buffer *out, const struct named_number *flags, uint64_t value)
{
	const size_t before = out->size;

	for (uint64_t given = value; flags->name; flags++) {
		if (flags->number ? (value & flags->number) != flags->number : given != 0)
			continue;
		buffer_text(out, out->size == before ? "" : "|");
		buffer_text(out, flags->name);
		value &= ~flags->number;
	}
	if (value)
		buffer_format(out, "%s%#" PRIx64, out->size == before ? "" : "|", value);
	else if (out->size == before)
		buffer_char(out, '0');
}

static const struct named_number *names_for(const char *call, const char *parameter)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		if (text_equal(spellings[i].parameter, parameter) &&
		    fnmatch(spellings[i].calls, call, 0) == 0)
			return spellings[i].names;
	return NULL;
}

static void add_argument(struct buffer *out, const char *call, const char *parameter,
			 uint64_t value)
{
	bool is_pointer = parameter[0] == '*';
	const struct named_number *names = names_for(call, parameter);
	bool is_small = value + INT32_MAX < UINT64_C(1) << 40;

	text_printable(out, parameter + is_pointer);
	buffer_text(out, ": ");
	if (names == advice && name_of_number(advice, value))
		buffer_text(out, name_of_number(advice, value));
	else if (names && names != advice)
		add_flags(out, names, value);
	else if (is_pointer && !value)
		buffer_text(out, "NULL");
	else if (text_ends(parameter, "dfd") && (int32_t)value == AT_FDCWD)
		buffer_text(out, "AT_FDCWD");
	else if (text_equal(parameter, "fd")) /* The kernel declares some as unsigned. */
		buffer_format(out, "%" PRId32, (int32_t)value);
	else if (is_pointer || !is_small || (value && strstr(parameter, "flag")))
		buffer_hex(out, value);
	else
		buffer_format(out, "%" PRId64, (int64_t)value);
}

void syscall_text_arguments(struct buffer *out, const struct trace *trace,
			    const struct syscall *syscall)
{
	const char *rest = trace_string(trace, syscall->parameters);
	char parameter[MAX_PARAMETER_NAME];

	for (size_t i = 0; i < SYSCALL_ARGUMENTS && (!rest || *rest); i++) {
		buffer_text(out, i ? ", " : "");
		if (!rest) {
			buffer_hex(out, syscall->arguments[i]);
			continue;
		}

		size_t length = strcspn(rest, ",");

		snprintf(parameter, sizeof(parameter), "%.*s", (int)MIN(length, sizeof(parameter)),
			 rest);
		rest += length + (rest[length] == ',');
		add_argument(out, trace_string(trace, syscall->name) ?: "", parameter,
			     syscall->arguments[i]);
	}
}

const char *syscall_error_name(const struct syscall *syscall)
{
	return syscall->duration_ns != UNMEASURED && syscall_failed(syscall)
		       ? name_of_number(errors, (uint64_t)-syscall->result)
		       : NULL;
}

void syscall_text_result(struct buffer *out, const struct trace *trace,
			 const struct syscall *syscall)
{
	const char *name = trace_string(trace, syscall->name) ?: "";
	const char *error = syscall_error_name(syscall);

	if (syscall->duration_ns == UNMEASURED)
		buffer_char(out, '?');
	else if (error)
		buffer_format(out, "-1 %s", error);
	else if (!syscall_failed(syscall) && text_matches_any("mmap,mmap2,mremap,brk,shmat", name))
		buffer_hex(out, (uint64_t)syscall->result);
	else
		buffer_format(out, "%" PRId64, syscall->result);
}
