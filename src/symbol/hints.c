#include "symbol/hints.h"

#include "base/text.h"
#include "symbol/find/debuginfod.h"
#include "symbol/find/packages.h"

/* An object matters from this many unnamed faults, if they are one in so many of all. */
enum { FEWEST_FAULTS = 32, SMALLEST_SHARE = 20, MAX_LISTED = 3 };

struct listing {
	const struct shortfall *items[MAX_LISTED];
	size_t count; /* May be more than are kept. */
	uint64_t faults;
};

static void list(struct listing *listing, const struct shortfall *shortfall)
{
	if (listing->count < MAX_LISTED)
		listing->items[listing->count] = shortfall;
	listing->count++;
	listing->faults += shortfall->faults;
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

static void explain(struct finder *finder, enum verdict verdict, const struct listing *listing)
{
	static const char *const reasons[VERDICTS] = {
		[FILE_MISSING] = "the file that ran can't be found",
		[FILE_FORBIDDEN] = "this user may not read the file",
		[FILE_DAMAGED] = "the file is not ELF, or is damaged",
		[FILE_REPLACED] = "the file there now is not the one that ran",
	};
	AUTO_FREE char *paths = join(finder, listing, true);
	const char *remedy = "";

	if (verdict == FILE_UNVERIFIED) {
		remark(finder->remarks, REMARK_NOTE,
		       "the input has no build id for %s, so the names taken from there can't be "
		       "verified",
		       paths);
		return;
	}
	if (verdict == FILE_FORBIDDEN)
		remedy = geteuid() ? "\nrun pgflt as root" : "";
	else if (!finder->options.live && verdict != FILE_DAMAGED)
		remedy = "\ngive --symfs a folder with copies of the traced files";

	AUTO_FREE char *text =
		string_format("names are missing for %s: %s%s", paths, reasons[verdict], remedy);

	if (verdict == FILE_REPLACED)
		gaps_warn(finder->gaps, GAP_NAMES, "%s", text);
	else
		remark(finder->remarks, REMARK_NOTE, "%s", text);
}

static void advise_on_files(const struct finder *finder, const struct listing *listing,
			    struct buffer *text)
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
		if (object->type == OBJECT_KERNEL)
			buffer_text(text, ", give --kallsyms or --vmlinux");
		else if (packages[i])
			buffer_format(text, ", install %s", packages[i]);
		else
			buffer_text(text, ", use a build that isn't stripped, or install its debug "
					  "file");
		if (packages[i] && HAVE_DEBUGINFOD && !debuginfod_is_wanted())
			buffer_text(text, " or set DEBUGINFOD_URLS");
		if (listing->items[i]->binary->facts.has_mini_debug && !HAVE_LZMA)
			buffer_text(text, ", or build pgflt with liblzma-dev");
		free(packages[i]);
	}
}

static void advise(struct finder *finder, const struct listing *listing)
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
		advise_on_files(finder, listing, &advice);
	else
		buffer_text(&advice,
			    "\nthis build reads no symbols: install libelf-dev and libdw-dev "
			    "and build again, or open a recording with a build that does");
	remark(finder->remarks, REMARK_NOTE, "%s faults in %s have no function name%s",
	       show_count(listing->faults).text, objects, buffer_string(&advice));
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

void hints_give(struct finder *finder, struct shortfall *shortfalls, size_t count,
		const struct hint_totals *totals)
{
	struct listing troubled[VERDICTS] = { 0 }, stripped = { 0 };

	if (!count)
		return;
	qsort(shortfalls, count, sizeof(*shortfalls), compare_shortfalls);
	for (const struct shortfall *one = shortfalls; one < shortfalls + count; one++) {
		enum verdict verdict = verdict_of(one);

		if (is_troubled(one, verdict))
			list(&troubled[verdict], one);
		if (is_stripped(one, verdict, totals->faults))
			list(&stripped, one);
	}
	for (enum verdict verdict = FILE_UNVERIFIED; verdict < VERDICTS; verdict++) {
		if (troubled[verdict].count >= MAX_LISTED)
			troubled[verdict].count += totals->forgotten[verdict];
		if (troubled[verdict].count)
			explain(finder, verdict, &troubled[verdict]);
	}
	if (stripped.count)
		advise(finder, &stripped);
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
		if (is_stripped(one, verdict, 0) && stripped++ < SMALLEST_SHARE)
			trace_keep(trace, ID_OBJECT, one->object);
	}
}

void hints_forget(struct hint_totals *totals, const struct shortfall *shortfall)
{
	enum verdict verdict = verdict_of(shortfall);

	totals->forgotten[verdict] += is_troubled(shortfall, verdict);
}
