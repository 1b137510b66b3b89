#include "live/bpf/survey.h"

#include "base/file.h"
#include "base/range.h"
#include "base/text.h"

#include <errno.h>
#include <sys/mman.h>

/* The direct map begins at a multiple of this, on both architectures. */
#define DIRECT_MAP_STEP (512 * MIB)
#define MARK UINT64_C(0x70676c7473757276)
#define ZONES "/proc/zoneinfo"
#define MOST_ZONE_BYTES (64 * MIB)

enum known_page { WRITTEN, ONLY_READ, GUARDED, UNTOUCHED, TRIGGER, KNOWN_PAGES };
enum { FEWEST_LEVELS = 2, MOST_LEVELS = 5, MOST_TRIGGERS = 100 };

/* The bit of an entry that says that a page is there, though the processor may not use it. */
#ifdef __aarch64__
static const unsigned hidden_bits[] = { 58, 11 }; /* Before Linux 6.10, and since. */
#else
static const unsigned hidden_bits[] = { 8 };
#endif

struct surveyor {
	volatile struct page_survey *survey;
	uint8_t *pages;
	size_t page_size;
};

static volatile uint64_t *page_at(const struct surveyor *surveyor, enum known_page page)
{
	return (void *)(surveyor->pages + page * surveyor->page_size);
}

/* What the program finds there, or 0. The kernel skips it while the CPU is in other BPF work. */
static uint64_t look_at(const struct surveyor *surveyor, enum known_page page)
{
	volatile struct page_survey *survey = surveyor->survey;

	survey->address = (uintptr_t)page_at(surveyor, page);

	const uint64_t runs = survey->runs;

	for (unsigned tries = 0; survey->runs == runs; tries++) {
		if (tries == MOST_TRIGGERS)
			return 0;
		if (tries)
			usleep(1000);
		madvise((void *)page_at(surveyor, TRIGGER), surveyor->page_size, MADV_DONTNEED);
		*page_at(surveyor, TRIGGER) = 1;
	}
	return survey->page;
}

/* From the first byte of memory to the last, as physical addresses. */
static struct error *find_memory(size_t page_size, struct range *memory)
{
	AUTO_BUFFER text = { 0 };
	uint64_t spanned = 0;

	TRY(file_read(ZONES, MOST_ZONE_BYTES, &text));
	*memory = (struct range){ UINT64_MAX, 0 };
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " ");
		if (text_starts(line, "spanned "))
			spanned = strtoull(strchr(line, ' '), NULL, 10);
		if (!text_starts(line, "start_pfn: "))
			continue;

		uint64_t first = strtoull(strchr(line, ' '), NULL, 10);

		memory->start = MIN(memory->start, first * page_size);
		memory->end = MAX(memory->end, (first + spanned) * page_size);
	}
	return memory->end ? NULL : error_new(ZONES " lists no memory");
}

/* The top table is somewhere in memory, so try each place until a walk leads to the mark. */
static bool find_direct_map(const struct surveyor *surveyor, struct range memory)
{
	volatile struct page_survey *survey = surveyor->survey;

	survey->layout.physical_end = memory.end;
	look_at(surveyor, WRITTEN);
	for (uint64_t at = memory.start & -DIRECT_MAP_STEP; survey->runs && at < memory.end;
	     at += DIRECT_MAP_STEP) {
		survey->layout.direct_map = (survey->top_table & -DIRECT_MAP_STEP) - at;
		for (uint64_t levels = MOST_LEVELS; levels >= FEWEST_LEVELS; levels--) {
			survey->layout.levels = levels;
			if (look_at(surveyor, WRITTEN) && survey->first_word == MARK)
				return true;
		}
	}
	return false;
}

static bool is_in_state(const struct surveyor *surveyor, enum known_page page, uint64_t state)
{
	return (look_at(surveyor, page) & PAGE_STATE_BITS) == state;
}

static bool tells_pages_apart(const struct surveyor *surveyor)
{
	const uint64_t mapped = PAGE_KNOWN | (uint64_t)__builtin_ctzll(surveyor->page_size);

	for (size_t i = 0; i < COUNT_OF(hidden_bits); i++) {
		surveyor->survey->layout.hidden_bit = UINT64_C(1) << hidden_bits[i];
		if (is_in_state(surveyor, GUARDED, mapped | PAGE_HIDDEN))
			return surveyor->survey->first_word == ~MARK &&
			       is_in_state(surveyor, WRITTEN, mapped) &&
			       is_in_state(surveyor, ONLY_READ, mapped | PAGE_SPECIAL) &&
			       is_in_state(surveyor, UNTOUCHED, PAGE_KNOWN);
	}
	return false;
}

static struct error *survey_with(const struct bpf_probes *probes, const struct surveyor *surveyor)
{
	AUTO_CLOSE int event = -1;
	struct range memory;

	madvise(surveyor->pages, KNOWN_PAGES * surveyor->page_size, MADV_NOHUGEPAGE);
	*page_at(surveyor, WRITTEN) = MARK;
	*page_at(surveyor, GUARDED) = *page_at(surveyor, ONLY_READ) + ~MARK;
	if (mprotect((void *)page_at(surveyor, GUARDED), surveyor->page_size, PROT_NONE) != 0)
		return error_errno(errno, "cannot guard a page");
	TRY(find_memory(surveyor->page_size, &memory));
	TRY(bpf_probes_attach_to_self(probes, probes->loaded.survey_program, &event));
	if (!find_direct_map(surveyor, memory))
		return error_new("no walk of the page table leads to a known page");
	return tells_pages_apart(surveyor)
		       ? NULL
		       : error_new("the page table's entries aren't as pgflt knows them");
}

struct error *bpf_survey_page_tables(const struct bpf_probes *probes)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	const struct surveyor surveyor = { probes->loaded.survey.start,
					   mmap(NULL, KNOWN_PAGES * page_size,
						PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
						-1, 0),
					   page_size };

	if (surveyor.pages == MAP_FAILED)
		return error_errno(errno, "cannot map pages to try the walk on");

	struct error *error = survey_with(probes, &surveyor);

	munmap(surveyor.pages, KNOWN_PAGES * page_size);
	/* Memory that is plugged in later may hold tables too. */
	surveyor.survey->layout.physical_end = UINT64_MAX;
	if (error)
		surveyor.survey->layout.levels = 0;
	return error;
}
