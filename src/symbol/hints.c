#include "symbol/hints.h"

#include "base/text.h"
#include "symbol/find/debuginfod.h"
#include "symbol/find/packages.h"

/* An object matters from this many unnamed faults, if they are one in so many of all. */
enum { FEWEST_FAULTS = 32, SMALLEST_SHARE = 20, MAX_LISTED = 3 };

struct listing {
	const struct shortfall *items[MAX_LISTED];
	size_t count; /* May be more than are kept. */
	uint64_t faults; /* The most in one object: a fault may count in its caller's too. */
};

static void list(struct listing *listing, const struct shortfall *shortfall, uint64_t faults)
{
	if (listing->count < MAX_LISTED)
		listing->items[listing->count] = shortfall;
	listing->count++;
	listing->faults = MAX(listing->faults, faults);
}

/* "a, b and c", or "a, b, c and 4 more". */
static char *join(const struct finder *finder, const struct listing *listing, bool full_paths)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < MIN(listing->count, MAX_LISTED); i++) {
		const struct object *object = listing->items[i]->binary->object;

		buffer_text(&text, !i ? "" : i + 1 == listing->count ? " and " : ", ");
		text_printable(&text, catalog_string(finder->catalog,
						     full_paths ? object->path : object->name)
					      ?: "?");
	}
	if (listing->count > MAX_LISTED)
		buffer_format(&text, " and %zu more", listing->count - MAX_LISTED);
	return buffer_string(&text);
}

static const char *const reasons[VERDICTS] = {
	[FILE_MISSING] = "the file that ran can't be found",
	[FILE_FORBIDDEN] = "this user may not read the file",
	[FILE_TOO_LARGE] = "the library inside it is over the limit of 1 GiB",
	[FILE_DAMAGED] = "the file is not ELF, or is damaged",
	[FILE_REPLACED] = "the file there now is not the one that ran",
};

/* With its newline; or "". */
static const char *remedy_for(const struct finder *finder, enum verdict verdict)
{
	if (verdict == FILE_FORBIDDEN)
		return geteuid() ? "\nrun pgflt as root" : "";
	if (verdict == FILE_TOO_LARGE)
		return "\nload the library from a file of its own";
	if (verdict == FILE_DAMAGED)
		return "";
	if (!finder->options.live)
		return "\ngive --symfs a folder with copies of the traced files";
	return "\nkeep the file in place, and its container running, a moment longer";
}

static void explain(struct finder *finder, enum verdict verdict, const struct listing *listing)
{
	AUTO_FREE char *paths = join(finder, listing, true);

	if (verdict == FILE_UNVERIFIED) {
		remark(finder->remarks, REMARK_NOTE,
		       "the input has no build id for %s, so the names taken from there can't be "
		       "verified",
		       paths);
		return;
	}

	AUTO_FREE char *text = string_format("names are missing for %s: %s%s", paths,
					     reasons[verdict], remedy_for(finder, verdict));

	if (verdict == FILE_REPLACED)
		gaps_warn(finder->gaps, GAP_NAMES, "%s", text);
	else
		remark(finder->remarks, REMARK_NOTE, "%s", text);
}

void hints_explain_dwarf(struct finder *finder, const struct binary *binary, const char *path)
{
	/* What comes before the name of the file at fault, and after it. */
	static const char *const texts[][2] = {
		[DWARF_IS_TOO_LARGE] = { "the debug sections of ",
					 " are over the limit on their unpacked size\n"
					 "build it with less of them, as -g1 gives" },
		[DWARF_HAS_UNKNOWN_PACKING] = { "the debug sections of ",
						" are compressed with neither zlib nor zstd\n"
						"unpack them with objcopy "
						"--decompress-debug-sections" },
		[DWARF_IS_DAMAGED] = { "the debug sections of ",
				       " are damaged\nbuild or install it again" },
		[DWARF_WAS_CHANGED] = { "", " were cut short or replaced before they were read\n"
					    "leave the file as it is until pgflt ends" },
		[DWARF_WAS_RENUMBERED] = { "",
					   " name the wrong files, as BOLT leaves GCC's DWARF 5\n"
					   "build it with -gdwarf-4" },
		[DWARF_LACKS_SHARED_FILE] = { "dwz moved part of its DWARF to ",
					      ", which can't be found\n"
					      "install that file, or set DEBUGINFOD_URLS" },
		[DWARF_LACKS_SPLIT_FILE] = { "its split DWARF in ",
					     " can't be found\n"
					     "put its .dwo files, or its .dwp file, beside it" },
		[DWARF_HAS_STALE_SPLIT_FILE] = { "the split DWARF in ",
						 " is from another build\n"
						 "put this build's .dwo or .dwp files beside it" },
	};
	enum dwarf_trouble trouble = binary->lines_trouble;
	AUTO_BUFFER text = { 0 };

	if (!HAVE_ELF || !texts[trouble][0])
		return;
	buffer_text(&text, binary->lacks_only_calls ? "inlined calls" : "source lines");
	buffer_text(&text, " are missing for ");
	text_printable(&text, catalog_string(finder->catalog, binary->object->path) ?: "?");
	buffer_format(&text, ": %s", path ? texts[trouble][0] : "its debug sections");
	text_printable(&text, path ?: "");
	remark(finder->remarks, REMARK_NOTE, "%s%s", buffer_string(&text), texts[trouble][1]);
}

static const char *cure_for(const struct binary *binary, bool of_lines)
{
	if (binary->object->type == OBJECT_KERNEL)
		return of_lines ? "give --vmlinux" : "give --kallsyms or --vmlinux";
	if (binary->object->type == OBJECT_VDSO)
		return "install the kernel's debug package";
	if (binary->has_stale_debug_file)
		return "replace its debug file, which is from another build";
	if (of_lines && binary->facts.is_from_bolt)
		return "build with -gdwarf-4, and give llvm-bolt --update-debug-sections";
	return !of_lines	     ? "use a build that isn't stripped, or install its debug file"
	       : binary->facts.is_go ? "build without -ldflags=-w, or install its debug file"
				     : "build with -g, or install its debug file";
}

static void advise_on_files(const struct finder *finder, const struct listing *listing,
			    bool of_lines, struct buffer *text)
{
	size_t count = MIN(listing->count, MAX_LISTED);
	const char *paths[MAX_LISTED] = { 0 };
	char *packages[MAX_LISTED] = { 0 };

	/* This machine's packages say nothing of a container's files, or of another machine's. */
	for (size_t i = 0; i < count; i++) {
		const struct binary *binary = listing->items[i]->binary;

		if (binary->object->type == OBJECT_FILE && binary->found.root == OWN_ROOT &&
		    !finder->options.symfs)
			paths[i] = catalog_string(finder->catalog, binary->object->path);
	}
	packages_find_debug(paths, packages, count);
	for (size_t i = 0; i < count; i++) {
		const struct object *object = listing->items[i]->binary->object;

		buffer_text(text, "\nfor ");
		text_printable(text, catalog_string(finder->catalog, object->name) ?: "?");
		if (packages[i])
			buffer_format(text, ", install %s", packages[i]);
		else
			buffer_format(text, ", %s", cure_for(listing->items[i]->binary, of_lines));
		if (packages[i] && HAVE_DEBUGINFOD && !debuginfod_is_wanted())
			buffer_text(text, " or set DEBUGINFOD_URLS");
		if (listing->items[i]->binary->facts.has_mini_debug && !HAVE_LZMA && !of_lines)
			buffer_text(text, ", or build pgflt with liblzma-dev");
		free(packages[i]);
	}
}

static void advise(struct finder *finder, const struct listing *listing, bool of_lines)
{
	AUTO_FREE char *objects = join(finder, listing, false);
	AUTO_BUFFER advice = { 0 };
	bool has_elf_object = false;

	/* The kernel has a list of names, which any build can read. */
	for (size_t i = 0; i < MIN(listing->count, MAX_LISTED); i++) {
		unsigned type = listing->items[i]->binary->object->type;

		has_elf_object |= type != OBJECT_KERNEL;
	}
	if (HAVE_ELF || !has_elf_object)
		advise_on_files(finder, listing, of_lines, &advice);
	else
		buffer_text(&advice,
			    "\nthis build reads no symbols: install libelf-dev and libdw-dev "
			    "and build again, or open a recording with a build that does");
	remark(finder->remarks, REMARK_NOTE, "%s%s faults in %s have no %s%s",
	       listing->count > 1 ? "at least " : "", show_count(listing->faults).text, objects,
	       of_lines ? "source line" : "function name", buffer_string(&advice));
}

static int compare_shortfalls(const void *left, const void *right)
{
	const struct shortfall *a = left;
	const struct shortfall *b = right;

	return a->faults != b->faults ? COMPARE(b->faults, a->faults)
				      : COMPARE(a->binary->object->path, b->binary->object->path);
}

static enum verdict verdict_of(const struct shortfall *one)
{
	return one->binary->object->type == OBJECT_FILE ? binary_verdict(one->binary) : FILE_FOUND;
}

static bool is_complete(const struct shortfall *one)
{
	return one->binary->object->type == OBJECT_FILE ? binary_has_all_symbols(one->binary)
							: !one->lacks_source;
}

static bool is_troubled(const struct shortfall *one, enum verdict verdict)
{
	return verdict == FILE_UNVERIFIED ||
	       (verdict != FILE_FOUND && one->faults && !is_complete(one)) ||
	       (verdict == FILE_REPLACED && one->faults);
}

uint64_t hints_fewest_faults(uint64_t all_faults)
{
	return MAX(FEWEST_FAULTS, all_faults / SMALLEST_SHARE);
}

static bool is_stripped(const struct shortfall *one, enum verdict verdict, uint64_t all_faults)
{
	return verdict <= FILE_UNVERIFIED && !is_complete(one) &&
	       one->faults >= hints_fewest_faults(all_faults);
}

/* Any other trouble has been explained already. */
static bool lacks_lines(const struct shortfall *one, uint64_t all_faults)
{
	return one->lineless_faults >= hints_fewest_faults(all_faults) &&
	       (one->binary->lines_trouble <= DWARF_IS_ABSENT || one->binary->lacks_only_calls);
}

/* For an object whose functions have names, though its file is out of reach. */
static void explain_lines(struct finder *finder, const struct shortfall *one, enum verdict verdict)
{
	AUTO_FREE char *path = join(finder, &(struct listing){ { one }, 1 }, true);

	remark(finder->remarks, REMARK_NOTE, "source lines are missing for %s: %s%s", path,
	       reasons[verdict], remedy_for(finder, verdict));
}

void hints_give(struct finder *finder, struct shortfall *shortfalls, size_t count,
		const struct hint_totals *totals)
{
	struct listing troubled[VERDICTS] = { 0 }, stripped = { 0 }, lineless = { 0 };

	if (!count)
		return;
	qsort(shortfalls, count, sizeof(*shortfalls), compare_shortfalls);
	for (const struct shortfall *one = shortfalls; one < shortfalls + count; one++) {
		enum verdict verdict = verdict_of(one);

		if (is_troubled(one, verdict))
			list(&troubled[verdict], one, one->faults);
		if (is_stripped(one, verdict, totals->faults))
			list(&stripped, one, one->faults);
		/* Nobody expects a stripped file's lines unless they ask for them. */
		if (!lacks_lines(one, totals->faults) ||
		    (!finder->options.wants_lines && verdict <= FILE_UNVERIFIED &&
		     !is_complete(one)))
			continue;
		if (verdict <= FILE_UNVERIFIED)
			list(&lineless, one, one->lineless_faults);
		else if (!is_troubled(one, verdict))
			explain_lines(finder, one, verdict);
	}
	for (enum verdict verdict = FILE_UNVERIFIED; verdict < VERDICTS; verdict++) {
		if (troubled[verdict].count >= MAX_LISTED)
			troubled[verdict].count += totals->forgotten[verdict];
		if (troubled[verdict].count)
			explain(finder, verdict, &troubled[verdict]);
	}
	if (stripped.count)
		advise(finder, &stripped, false);
	if (lineless.count)
		advise(finder, &lineless, true);
}

void hints_keep(struct trace *trace, struct shortfall *shortfalls, size_t count)
{
	size_t troubled[VERDICTS] = { 0 }, stripped = 0;

	if (!count)
		return;
	qsort(shortfalls, count, sizeof(*shortfalls), compare_shortfalls);
	for (const struct shortfall *one = shortfalls; one < shortfalls + count; one++) {
		enum verdict verdict = verdict_of(one);

		if (is_troubled(one, verdict) && troubled[verdict]++ < MAX_LISTED)
			trace_keep(trace, ID_OBJECT, one->object);
		if ((is_stripped(one, verdict, 0) || lacks_lines(one, 0)) &&
		    stripped++ < SMALLEST_SHARE)
			trace_keep(trace, ID_OBJECT, one->object);
	}
}

void hints_forget(struct hint_totals *totals, const struct shortfall *shortfall)
{
	enum verdict verdict = verdict_of(shortfall);

	totals->forgotten[verdict] += is_troubled(shortfall, verdict);
}
