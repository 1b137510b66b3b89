#include "analysis/finding_churn_advice.h"

#include <inttypes.h>

static const uint64_t LARGEST_MMAP_THRESHOLD = 32 * MIB;

static void advise_glibc(struct finding *finding, uint64_t bytes, bool witnessed)
{
	uint64_t rounded = MIB;

	while (rounded < bytes && rounded < MIB * MIB)
		rounded *= 2;

	/* glibc ignores a larger mmap_threshold, so then chunks must get no mappings at all. */
	AUTO_FREE char *second = rounded * 2 > LARGEST_MMAP_THRESHOLD
					 ? string_copy("mmap_max=0")
					 : string_format("mmap_threshold=%" PRIu64, rounded * 2);

	finding->env[0] =
		(struct finding_variable){ "GLIBC_TUNABLES",
					   string_format("glibc.malloc.trim_threshold=%" PRIu64
							 ":glibc.malloc.%s",
							 rounded * 4, second) };
	finding->advice = string_format(
		"Let malloc keep up to %s of free memory%s. Set both, as one alone makes it worse:",
		show_size(rounded * 4).text,
		witnessed ? "" : " (a call to malloc_trim overrides that)");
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

static void advise_program(struct finding *finding, uint32_t culprit)
{
	if (culprit == OWN_TRIM) {
		finding->advice =
			string_copy("malloc_trim overrides malloc's settings. Call it only "
				    "when the memory won't be needed soon:");
		finding->fix = string_copy("if (idle) malloc_trim(0);");
		return;
	}
	finding->advice =
		string_copy("malloc didn't choose this, so its settings won't help. Keep the "
			    "memory mapped and use "
			    "it again. In place of munmap or MADV_DONTNEED, this lets the kernel "
			    "take the pages "
			    "only if it runs short; they may then hold old data or zeros:");
	finding->fix = string_copy("madvise(start, length, MADV_FREE);");
}

struct finding *churn_add_finding(struct findings *findings, uint32_t culprit, struct cost cost,
				  uint64_t bytes, bool witnessed)
{
	static const char *const names[UNSETTLED] = {
		[ALLOCATOR_GLIBC] = "malloc",
		[ALLOCATOR_JEMALLOC] = "jemalloc",
		[ALLOCATOR_TCMALLOC] = "tcmalloc",
		[ALLOCATOR_MIMALLOC] = "mimalloc",
	};
	AUTO_FREE char *title = string_format("%s gives back pages it needs again",
					      names[culprit] ?: "the program");
	struct finding *finding = findings_add(
		findings, names[culprit] ? "allocator-churn" : "own-churn", cost, title);

	if (!names[culprit]) {
		advise_program(finding, culprit);
		return finding;
	}
	if (culprit == ALLOCATOR_GLIBC)
		advise_glibc(finding, bytes, witnessed);
	else
		advise_library(finding, culprit, witnessed);
	findings_fix_by_env(findings, finding);
	return finding;
}
