#include "findings/churn_advice.h"

#include <inttypes.h>

static const uint64_t LARGEST_MMAP_THRESHOLD = 32 * MIB;

/*
 * A thread's arena is made of heaps of 64 MiB. Whatever the settings, glibc unmaps each further one
 * as it empties, and any chunk too large for one.
 */
static bool outgrows_arena(const struct churn_case *found)
{
	return found->in_threads && found->bytes > LARGEST_MMAP_THRESHOLD;
}

/* Sets the first variable, and returns how much free memory malloc may then keep. */
static uint64_t tune_glibc(struct finding *finding, const struct churn_case *found)
{
	struct buffer value = { 0 };
	uint64_t rounded = MIB;

	while (rounded < found->bytes && rounded < MIB * MIB)
		rounded *= 2;
	buffer_format(&value, "glibc.malloc.trim_threshold=%" PRIu64, rounded * 4);
	/* glibc ignores a larger mmap_threshold, so then chunks must get no mappings at all. */
	if (rounded * 2 <= LARGEST_MMAP_THRESHOLD)
		buffer_format(&value, ":glibc.malloc.mmap_threshold=%" PRIu64, rounded * 2);
	else
		buffer_text(&value, ":glibc.malloc.mmap_max=0");
	if (outgrows_arena(found))
		buffer_text(&value, ":glibc.malloc.arena_max=1");
	finding->env[0] = (struct finding_variable){ "GLIBC_TUNABLES", buffer_string(&value) };
	return rounded * 4;
}

static void advise_glibc(struct finding *finding, const struct churn_case *found)
{
	finding->advice = string_format(
		"Let malloc keep up to %s of free memory%s. %s:",
		show_size(tune_glibc(finding, found)).text,
		found->witnessed ? "" : " (a call to malloc_trim overrides that)",
		outgrows_arena(found)
			? "A thread's own arena can't keep that much, so they must all share one, "
			  "and may wait for its lock"
			: "Set both, as one alone makes it worse");
}

static void advise_cpython(struct finding *finding, const struct churn_case *found)
{
	finding->advice = string_format(
		"CPython unmaps an arena of small objects once it is empty, and has no setting for "
		"that. Hand them to malloc, and let that keep up to %s. malloc takes longer over "
		"each object, so compare the run times:",
		show_size(tune_glibc(finding, found)).text);
	finding->env[1] = (struct finding_variable){ "PYTHONMALLOC", string_copy("malloc") };
}

static void advise_library(struct finding *finding, uint32_t allocator, bool witnessed)
{
	static const char *const settings[ALLOCATORS][MAX_FINDING_VARIABLES][2] = {
		[ALLOCATOR_JEMALLOC] = { { "MALLOC_CONF",
					   "dirty_decay_ms:-1,oversize_threshold:0" } },
		[ALLOCATOR_TCMALLOC] = { { "TCMALLOC_RELEASE_RATE", "0" },
					 { "TCMALLOC_AGGRESSIVE_DECOMMIT", "false" } },
		/* Its later releases go by the first name, and its earlier ones by the others. */
		[ALLOCATOR_MIMALLOC] = { { "MIMALLOC_PURGE_DELAY", "-1" },
					 { "MIMALLOC_ALLOW_DECOMMIT", "0" },
					 { "MIMALLOC_PAGE_RESET", "0" } },
	};

	for (size_t i = 0; i < MAX_FINDING_VARIABLES && settings[allocator][i][0]; i++)
		finding->env[i] =
			(struct finding_variable){ settings[allocator][i][0],
						   string_copy(settings[allocator][i][1]) };
	finding->advice = string_format(
		"%sglibc's tunables do nothing here. Tell this allocator to keep what is freed, so "
		"that the process stays at its peak size:",
		witnessed ? ""
			  : "(The program's own madvise would look the same; a trace as root tells "
			    "which.) ");
}

static void advise_program(struct finding *finding, const struct churn_case *found)
{
	if (found->culprit == OWN_TRIM) {
		finding->advice =
			string_copy("malloc_trim overrides malloc's settings. Call it only "
				    "when the memory won't be needed soon:");
		finding->fix = string_copy("if (idle) malloc_trim(0);");
		return;
	}
	finding->advice = string_format(
		"%s Keep the memory mapped and use it again. In place of munmap or MADV_DONTNEED, "
		"this lets the kernel take the pages only if it runs short; they may then hold old "
		"data or zeros:",
		found->witnessed
			? "malloc didn't choose this, so its settings won't help."
			: "Nothing points to malloc; a trace as root names the code that does it.");
	finding->fix = string_copy("madvise(start, length, MADV_FREE);");
}

struct finding *churn_add_finding(struct findings *findings, const struct churn_case *found)
{
	static const char *const names[UNSETTLED] = {
		[ALLOCATOR_GLIBC] = "malloc",	   [ALLOCATOR_JEMALLOC] = "jemalloc",
		[ALLOCATOR_TCMALLOC] = "tcmalloc", [ALLOCATOR_MIMALLOC] = "mimalloc",
		[CPYTHON_ARENAS] = "CPython",
	};
	const char *name = names[found->culprit];
	AUTO_FREE char *title =
		string_format("%s gives back pages it needs again", name ?: "the program");
	struct finding *finding =
		findings_add(findings, name ? "allocator-churn" : "own-churn", found->cost, title);

	if (!name) {
		advise_program(finding, found);
		return finding;
	}
	if (found->culprit == ALLOCATOR_GLIBC)
		advise_glibc(finding, found);
	else if (found->culprit == CPYTHON_ARENAS)
		advise_cpython(finding, found);
	else
		advise_library(finding, found->culprit, found->witnessed);
	findings_fix_by_env(findings, finding);
	return finding;
}
