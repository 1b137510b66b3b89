#include "base/text.h"
#include "classify/releases.h"
#include "findings/detector.h"

enum allocator allocator_of_library(const char *name)
{
	if (text_starts(name, "libjemalloc"))
		return ALLOCATOR_JEMALLOC;
	if (text_starts(name, "libtcmalloc"))
		return ALLOCATOR_TCMALLOC;
	return text_starts(name, "libmimalloc") ? ALLOCATOR_MIMALLOC : ALLOCATOR_NONE;
}

static enum allocator allocator_of_function(const char *name)
{
	static const struct {
		const char *prefix;
		enum allocator allocator;
	} known[] = {
		{ "je_", ALLOCATOR_JEMALLOC },	      { "_rjem_", ALLOCATOR_JEMALLOC },
		{ "tcmalloc::", ALLOCATOR_TCMALLOC }, { "TCMalloc_", ALLOCATOR_TCMALLOC },
		{ "_mi_os_", ALLOCATOR_MIMALLOC },    { "_mi_prim_", ALLOCATOR_MIMALLOC },
		{ "mi_page_", ALLOCATOR_MIMALLOC },   { "mi_segment_", ALLOCATOR_MIMALLOC },
		{ "_int_malloc", ALLOCATOR_GLIBC },   { "_int_realloc", ALLOCATOR_GLIBC },
		{ "_int_free", ALLOCATOR_GLIBC },     { "sysmalloc", ALLOCATOR_GLIBC },
		{ "systrim", ALLOCATOR_GLIBC },	      { "munmap_chunk", ALLOCATOR_GLIBC },
	};

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (text_starts(name, known[i].prefix))
			return known[i].allocator;
	return ALLOCATOR_NONE;
}

static bool is_glibc(const char *object)
{
	return text_starts(object, "libc.so.6") || text_starts(object, "libc-2.");
}

enum allocator allocator_of_code(struct trace *trace, site_id site)
{
	struct code_name name = names_code(trace->names, site);
	const char *object = trace_string(trace, name.object) ?: "";

	if (is_glibc(object))
		return ALLOCATOR_GLIBC;
	return allocator_of_library(object)
		       ?: allocator_of_function(trace_string(trace, name.function) ?: "");
}

bool is_cpython_code(struct trace *trace, site_id site)
{
	const char *object = trace_string(trace, names_code(trace->names, site).object) ?: "";

	return text_starts(object, "python3") || text_starts(object, "libpython3");
}

struct release_origin release_origin_of(struct trace *trace, uint32_t release)
{
	stack_id stack = releaser_callers(trace, release);
	struct release_origin origin = { stack != 0,
					 .inner = catalog_frame(&trace->catalog, stack)->site };

	for (; stack; stack = catalog_frame(&trace->catalog, stack)->caller) {
		site_id site = catalog_frame(&trace->catalog, stack)->site;
		const char *function =
			trace_string(trace, names_code(trace->names, site).function) ?: "";
		enum allocator allocator = allocator_of_code(trace, site);

		if (text_ends(function, "malloc_trim") || text_equal(function, "mtrim"))
			return (struct release_origin){ true, true, ALLOCATOR_NONE, site };
		if (!allocator) {
			origin.outer = origin.allocator ? site : 0;
			break;
		}
		origin.allocator = origin.allocator ?: allocator;
	}
	return origin;
}
