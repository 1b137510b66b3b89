#include "findings/runtimes.h"
#include "base/text.h"
#include "classify/releases.h"
#include "symbol/names.h"

const struct allocator_facts allocators[ALLOCATORS] = {
	[ALLOCATOR_GLIBC] = { "malloc",
			      NULL,
			      { "_int_malloc", "_int_realloc", "_int_free", "sysmalloc", "systrim",
				"munmap_chunk" } },
	[ALLOCATOR_JEMALLOC] = { "jemalloc",
				 "libjemalloc",
				 { "je_", "_rjem_" },
				 { { "MALLOC_CONF", "dirty_decay_ms:-1,oversize_threshold:0" } } },
	[ALLOCATOR_TCMALLOC] = { "tcmalloc",
				 "libtcmalloc",
				 { "tcmalloc::", "TCMalloc_" },
				 { { "TCMALLOC_RELEASE_RATE", "0" },
				   { "TCMALLOC_AGGRESSIVE_DECOMMIT", "false" } } },
	/* Its later releases go by the first variable, and its earlier ones by the others. */
	[ALLOCATOR_MIMALLOC] = { "mimalloc",
				 "libmimalloc",
				 { "_mi_os_", "_mi_prim_", "mi_page_", "mi_segment_" },
				 { { "MIMALLOC_PURGE_DELAY", "-1" },
				   { "MIMALLOC_ALLOW_DECOMMIT", "0" },
				   { "MIMALLOC_PAGE_RESET", "0" } } },
};

enum allocator allocator_of_library(const char *name)
{
	for (enum allocator id = 0; id < ALLOCATORS; id++)
		if (allocators[id].library && text_starts(name, allocators[id].library))
			return id;
	return ALLOCATOR_NONE;
}

static enum allocator allocator_of_function(const char *name)
{
	for (enum allocator id = 0; id < ALLOCATORS; id++)
		for (size_t i = 0; i < COUNT_OF(allocators->functions); i++)
			if (allocators[id].functions[i] &&
			    text_starts(name, allocators[id].functions[i]))
				return id;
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
