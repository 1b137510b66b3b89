/* A profile in pprof's format: one protocol buffer, of which only varints and bytes are needed. */
#include "base/text.h"
#include "cmd/export/formats.h"
#include "query/stack_totals.h"
#include "render/caveats.h"
#include "symbol/frames.h"

#if HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif

/* Field numbers, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,
};
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_NUMBER = 3, LABEL_UNIT };
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
/* A site's location is its id plus this. */
enum { NO_STACK_LOCATION = 1, FIRST_LOCATION };

struct profile {
	struct stack_totals totals;
	struct export_request request;
	struct trace *trace;
	struct buffer out;
	struct strings strings; /* Their ids are their places in the profile's table. */
	struct map functions;
	struct map locations;
	struct map mappings;
	bool has_bytes;
};

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_varint(out, field << 3 | WIRE_VARINT);
	buffer_varint(out, value);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
	buffer_varint(out, field << 3 | WIRE_BYTES);
	buffer_varint(out, size);
	buffer_add(out, bytes, size);
}

/* A ValueType, a Label and a Line are each their first two fields. */
static void put_pair(struct buffer *out, unsigned field, uint64_t first, uint64_t second)
{
	AUTO_BUFFER pair = { 0 };

	put_number(&pair, 1, first);
	put_number(&pair, 2, second);
	put_bytes(out, field, pair.bytes, pair.size);
}

static string_id string_of(struct profile *profile, const char *text)
{
	AUTO_BUFFER printable = { 0 };

	if (!text || !*text)
		return 0;
	text_printable(&printable, text);
	return strings_add(&profile->strings, buffer_string(&printable));
}

/* `place` is "file.c:12", or NULL. */
static void put_line(struct profile *profile, struct buffer *location, const char *name,
		     const char *place)
{
	const char *colon = place ? strrchr(place, ':') : NULL;
	AUTO_FREE char *file = colon ? string_format("%.*s", (int)(colon - place), place) : NULL;
	string_id name_id = string_of(profile, name), file_id = string_of(profile, file);
	uint64_t key = (uint64_t)file_id << 32 | name_id;

	if (!map_get(&profile->functions, key)) {
		AUTO_BUFFER function = { 0 };

		map_set(&profile->functions, key, profile->functions.count + 1);
		put_number(&function, FUNCTION_ID, profile->functions.count);
		put_number(&function, FUNCTION_NAME, name_id);
		put_number(&function, FUNCTION_FILE, file_id);
		put_bytes(&profile->out, PROFILE_FUNCTION, function.bytes, function.size);
	}
	put_pair(location, LOCATION_LINE, map_get(&profile->functions, key),
		 colon ? strtoul(colon + 1, NULL, 10) : 0);
}

static uint64_t mapping_of(struct profile *profile, object_id id)
{
	struct trace *trace = profile->trace;
	const struct layout *layout = id ? names_segments(trace->names, id) : NULL;
	AUTO_BUFFER mapping = { 0 };
	AUTO_BUFFER build_id = { 0 };

	if (map_get(&profile->mappings, id))
		return map_get(&profile->mappings, id);
	map_set(&profile->mappings, id, profile->mappings.count + 1);
	for (uint32_t i = 0; layout && i < layout->build_id_size; i++)
		buffer_format(&build_id, "%02x", layout->build_id[i]);
	put_number(&mapping, MAPPING_ID, profile->mappings.count);
	/* To pprof, a mapping of everything means that addresses are the object's own. */
	put_number(&mapping, MAPPING_LIMIT, UINT64_MAX);
	put_number(
		&mapping, MAPPING_FILE,
		string_of(profile, trace_string(trace, catalog_object(&trace->catalog, id)->path)));
	put_number(&mapping, MAPPING_BUILD_ID, string_of(profile, buffer_string(&build_id)));
	/* So that pprof doesn't take names from whatever file is at that path now. */
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_bytes(&profile->out, PROFILE_MAPPING, mapping.bytes, mapping.size);
	return profile->mappings.count;
}

/* pprof takes the first mapping for the program, and that is the first file that was mapped. */
static void put_main_mapping(struct profile *profile)
{
	const struct catalog *catalog = &profile->trace->catalog;
	object_id first = 0;

	for (site_id id = 1; id < catalog->sites.count; id++) {
		object_id object = catalog_site(catalog, id)->object;

		if (object && catalog_object(catalog, object)->type == OBJECT_FILE)
			first = MIN(first ?: object, object);
	}
	if (first)
		mapping_of(profile, first);
}

static void describe_site(struct profile *profile, struct buffer *location, site_id id)
{
	struct trace *trace = profile->trace;
	const struct site *site = catalog_site(&trace->catalog, id);
	struct source_lines source = site_frames(trace, id);
	AUTO_BUFFER name = { 0 };

	put_number(location, LOCATION_MAPPING, mapping_of(profile, site->object));
	/* A caller's address is within its call, as the format asks. */
	put_number(location, LOCATION_ADDRESS,
		   names_code(trace->names, id).address - site->is_return);
	for (size_t i = 0; i + 1 < source.count; i++)
		put_line(profile, location, trace_string(trace, source.lines[i].function),
			 trace_string(trace, source.lines[i].place));
	frame_name(&name, trace, id);
	put_line(profile, location, buffer_string(&name),
		 trace_string(trace, source.lines[source.count - 1].place));
}

static void put_location(struct profile *profile, struct buffer *locations, uint64_t id)
{
	AUTO_BUFFER location = { 0 };

	buffer_varint(locations, id);
	if (map_get(&profile->locations, id))
		return;
	map_set(&profile->locations, id, true);
	put_number(&location, LOCATION_ID, id);
	if (id == NO_STACK_LOCATION)
		put_line(profile, &location, NO_STACK_FRAME, NULL);
	else
		describe_site(profile, &location, (site_id)(id - FIRST_LOCATION));
	put_bytes(&profile->out, PROFILE_LOCATION, location.bytes, location.size);
}

static void put_label(struct profile *profile, struct buffer *sample, const char *key,
		      const char *text)
{
	if (text && *text)
		put_pair(sample, SAMPLE_LABEL, string_of(profile, key), string_of(profile, text));
}

static void put_size_label(struct profile *profile, struct buffer *sample, const char *key,
			   uint64_t bytes)
{
	AUTO_BUFFER label = { 0 };

	if (!bytes)
		return;
	put_number(&label, LABEL_KEY, string_of(profile, key));
	put_number(&label, LABEL_NUMBER, bytes);
	put_number(&label, LABEL_UNIT, string_of(profile, "bytes"));
	put_bytes(sample, SAMPLE_LABEL, label.bytes, label.size);
}

static void put_sample(struct profile *profile, const struct stack_total *total, bool timed)
{
	struct trace *trace = profile->trace;
	AUTO_BUFFER locations = { 0 };
	AUTO_BUFFER sample = { 0 };

	for (stack_id id = total->stack; id; id = catalog_frame(&trace->catalog, id)->caller)
		put_location(profile, &locations,
			     (uint64_t)FIRST_LOCATION + catalog_frame(&trace->catalog, id)->site);
	if (!total->stack)
		put_location(profile, &locations, (uint64_t)FIRST_LOCATION + total->site);
	if (!total->stack && stack_totals_has_stacks(&profile->totals))
		put_location(profile, &locations, NO_STACK_LOCATION);
	put_bytes(&sample, SAMPLE_LOCATION, locations.bytes, locations.size);
	put_number(&sample, SAMPLE_VALUE, total->cost.faults);
	if (timed)
		put_number(&sample, SAMPLE_VALUE, total->cost.stall_ns);
	if (profile->has_bytes)
		put_number(&sample, SAMPLE_VALUE, total->bytes.certain);
	put_label(profile, &sample, "kind", fault_kind_names[total->kind]);
	put_label(profile, &sample, "region", trace_string(trace, total->region));
	put_label(profile, &sample, "comm", trace_string(trace, total->comm));
	put_label(profile, &sample, "cause", cause_names[total->cause]);
	put_label(profile, &sample, "holder", trace_string(trace, total->holder));
	put_label(profile, &sample, "holder_call", trace_string(trace, total->holder_call));
	put_label(profile, &sample, "caller", trace_string(trace, total->caller));
	put_label(profile, &sample, "caller_source", trace_string(trace, total->caller_source));
	put_label(profile, &sample, "allocated_in", trace_string(trace, total->allocated_in));
	put_label(profile, &sample, "allocated_source",
		  trace_string(trace, total->allocated_source));
	put_size_label(profile, &sample, "allocation_size", total->allocation_size);
	put_bytes(&profile->out, PROFILE_SAMPLE, sample.bytes, sample.size);
}

static void put_comment(struct profile *profile, const char *text)
{
	if (text && *text)
		put_number(&profile->out, PROFILE_COMMENT, string_of(profile, text));
}

static void put_comments(struct profile *profile)
{
	const struct trace *trace = profile->trace;
	AUTO_FREE char *title =
		string_format("Traced: %s", trace_string(trace, trace->info.command) ?: "?");
	AUTO_BUFFER lines = { 0 };

	put_comment(profile, title);
	caveats_add_untimed(&lines, trace);
	caveats_add(&lines, trace);
	for (char *rest = buffer_string(&lines); rest;)
		put_comment(profile, strsep(&rest, "\n"));
}

static void put_description(struct profile *profile, bool timed)
{
	struct trace *trace = profile->trace;
	struct buffer *out = &profile->out;

	put_pair(out, PROFILE_SAMPLE_TYPE, string_of(profile, "faults"),
		 string_of(profile, "count"));
	if (timed)
		put_pair(out, PROFILE_SAMPLE_TYPE, string_of(profile, "stall"),
			 string_of(profile, "nanoseconds"));
	if (profile->has_bytes)
		put_pair(out, PROFILE_SAMPLE_TYPE, string_of(profile, "bytes"),
			 string_of(profile, "bytes"));
	put_number(out, PROFILE_DEFAULT_TYPE, string_of(profile, "faults"));
	put_number(out, PROFILE_TIME, trace->info.wall_clock_ns);
	put_number(out, PROFILE_DURATION, trace_elapsed_ns(trace, trace->info.end_ns));
	put_comments(profile);
}

static struct error *write_compressed(struct profile *profile)
{
	struct buffer *to = &profile->request.stream->buffer;
#if HAVE_ZLIB
	enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
	z_stream gzip = { .next_in = (const Bytef *)profile->out.bytes,
			  .avail_in = (uInt)profile->out.size };

	if (gzip.avail_in != profile->out.size ||
	    deflateInit2(&gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return error_new("cannot compress a profile of %s",
				 show_size(profile->out.size).text);
	gzip.avail_out = (uInt)deflateBound(&gzip, gzip.avail_in);
	gzip.next_out = (Bytef *)buffer_room(to, gzip.avail_out);

	int status = deflate(&gzip, Z_FINISH);

	to->size += gzip.total_out;
	deflateEnd(&gzip);
	return status == Z_STREAM_END ? NULL : error_new("cannot compress the profile");
#else
	remark(&profile->trace->remarks, REMARK_NOTE,
	       "the profile isn't gzipped, which pprof itself accepts\n"
	       "for tools that don't, install zlib1g-dev and build again");
	buffer_add(to, profile->out.bytes, profile->out.size);
	return NULL;
#endif
}

/* A sample can't say that its value is unknown, so the type is there only if their sum is known. */
static bool knows_bytes(const struct stack_totals *totals)
{
	struct private_bytes sum = { 0 };

	for (uint32_t id = 1; id < totals->table.count; id++)
		private_bytes_add(&sum, stack_totals_at(totals, id)->bytes, 1);
	return private_bytes_known(sum) != UNMEASURED;
}

static struct error *finish(struct sink *sink)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, totals.sink);
	bool timed = profile->trace->totals.timed || !profile->totals.faults;

	export_settle_arguments(&profile->request);
	profile->has_bytes = knows_bytes(&profile->totals);
	put_description(profile, timed);
	put_main_mapping(profile);
	for (uint32_t id = 1; id < profile->totals.table.count; id++)
		put_sample(profile, stack_totals_at(&profile->totals, id), timed);
	for (string_id id = 0; id < profile->strings.texts.count; id++) {
		const char *text = strings_get(&profile->strings, id) ?: "";

		put_bytes(&profile->out, PROFILE_STRING, text, strlen(text));
	}
	return write_compressed(profile);
}

static void destroy(struct sink *sink)
{
	struct profile *profile = CONTAINER_OF(sink, struct profile, totals.sink);

	stack_totals_free(&profile->totals);
	buffer_free(&profile->out);
	strings_free(&profile->strings);
	map_free(&profile->functions);
	map_free(&profile->locations);
	map_free(&profile->mappings);
	free(profile);
}

static struct error *create(const struct export_request *request, struct sink **sink)
{
	struct profile *profile = NEW(struct profile);

	stack_totals_init(&profile->totals, request->trace, true);
	profile->trace = request->trace;
	profile->request = *request;
	*sink = &profile->totals.sink;
	(*sink)->finish = finish;
	(*sink)->destroy = destroy;
	return NULL;
}

const struct export_format pprof_export = {
	.name = "pprof",
	.extensions = ".pb.gz .pprof .pprof.gz .pb .prof",
	.is_binary = true,
	.fields = { FIELD_BIT(KIND) | FIELD_BIT(REGION) | FIELD_BIT(CAUSE) | FIELD_BIT(CALLER) |
			    FIELD_BIT(PRIVATE_BYTES),
		    FIELD_BIT(STACK) },
	.create = create,
};
