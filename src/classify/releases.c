#include "classify/releases.h"

#include "base/text.h"
#include "symbol/names.h"

/* Past this many, a new range only erases the older ones that it covers. */
enum { MAX_RELEASED_RANGES = 1 << 15 };

size_t releases_first_after(const struct releases *releases, uint64_t address)
{
	size_t low = 0, high = releases->ranges.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (releases->ranges.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void releases_add(struct releases *releases, uint64_t start, uint64_t end, uint32_t release)
{
	const struct released_range *old = releases->ranges.items;
	size_t total = releases->ranges.count;
	size_t first = releases_first_after(releases, start), last = first;
	struct released_range parts[3];
	size_t count = 0;

	if (start >= end)
		return;
	releases->recent.end = 0;
	while (last < total && old[last].start < end)
		last++;
	if (first < last && old[first].start < start && total < MAX_RELEASED_RANGES)
		parts[count++] = (struct released_range){ old[first].start, start,
							  old[first].release, old[first].is_old };
	if (first < last || total < MAX_RELEASED_RANGES)
		parts[count++] = (struct released_range){ start, end, release };
	if (first < last && old[last - 1].end > end && total < MAX_RELEASED_RANGES)
		parts[count++] =
			(struct released_range){ end, old[last - 1].end, old[last - 1].release,
						 old[last - 1].is_old };

	VECTOR_RESERVE(&releases->ranges, total + COUNT_OF(parts));

	struct released_range *ranges = releases->ranges.items;

	if (first + count != last)
		memmove(&ranges[first + count], &ranges[last], (total - last) * sizeof(*ranges));
	memcpy(&ranges[first], parts, count * sizeof(*ranges));
	releases->ranges.count = first + count + total - last;
}

uint32_t releases_search(struct releases *releases, uint64_t address)
{
	size_t index = releases_first_after(releases, address);

	if (index == releases->ranges.count || releases->ranges.items[index].start > address)
		return 0;
	releases->recent = releases->ranges.items[index];
	return releases->recent.release;
}

void releases_free(struct releases *releases)
{
	free(releases->ranges.items);
	*releases = (struct releases){ 0 };
}

/* tcmalloc and sanitizers put their own in front of libc's. */
static bool is_wrapper(const char *function)
{
	static const char *const wrappers[] = { "sbrk",	  "munmap",	      "madvise",
						"mremap", "default_morecore", "glibc_morecore" };

	for (size_t i = 0; i < COUNT_OF(wrappers); i++)
		if (text_equal(function + strspn(function, "_"), wrappers[i]))
			return true;
	return false;
}

static stack_id beyond_wrappers(struct trace *trace, stack_id stack)
{
	while (stack) {
		const struct frame *frame = catalog_frame(&trace->catalog, stack);
		const char *function =
			trace_string(trace, names_code(trace->names, frame->site).function) ?: "";

		if (catalog_site(&trace->catalog, frame->site)->is_return && !is_wrapper(function))
			break;
		stack = frame->caller;
	}
	return stack;
}

stack_id releaser_callers(struct trace *trace, uint32_t release)
{
	return beyond_wrappers(trace, trace_releaser(trace, release)->stack);
}

#define DIGITS "0123456789"

/* As __libc_pread is for pread64, and mmap64 for mmap2. */
static bool is_named_for(const char *function, const char *call)
{
	function += strspn(function, "_");
	function += text_starts(function, "libc_") ? strlen("libc_") : 0;

	size_t length = strcspn(call, DIGITS);

	return strncmp(function, call, length) == 0 &&
	       !function[length + strspn(function + length, DIGITS)];
}

stack_id callers_of_wrapper(struct trace *trace, stack_id whole, const char *name)
{
	/* A call that can be cancelled is made this far inside its wrapper. */
	enum { DEEPEST_WRAPPER = 4 };
	stack_id stack = whole;

	for (unsigned depth = 0; name && stack && depth < DEEPEST_WRAPPER; depth++) {
		const struct frame *frame = catalog_frame(&trace->catalog, stack);
		string_id function = names_code(trace->names, frame->site).function;

		stack = frame->caller;
		if (function && is_named_for(trace_string(trace, function), name))
			return beyond_wrappers(trace, stack);
	}
	return beyond_wrappers(trace, whole);
}

string_id name_of_caller(struct trace *trace, stack_id callers)
{
	if (!callers)
		return 0;

	struct code_name name =
		names_code(trace->names, catalog_frame(&trace->catalog, callers)->site);

	return name.function ?: name.object;
}
