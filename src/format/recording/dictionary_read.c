#include "format/recording/dictionary_read.h"

#include "base/text.h"
#include "linux/perf_record.h"

enum { MAX_PARTS = 1 << 17, MIN_PAGE_SIZE = 4096 };
/* A definition is kept, and may take far more room in memory than it did compressed. */
enum { FREE_DEFINITIONS = 1000000, DEFINITIONS_PER_BYTE = 4 };

static uint32_t translate(struct dictionary_reader *dictionary, uint32_t tag, uint64_t id)
{
	uint32_t own = id ? (uint32_t)map_get(&dictionary->ids[tag], id) : 0;

	dictionary->undefined += id && !own;
	return own;
}

/* Sinks that can't forget index tables by image, so for them a file mustn't choose the numbers. */
static uint64_t translate_image(struct dictionary_reader *dictionary, uint64_t image)
{
	struct map *images = &dictionary->images;

	if (!image || map_get(images, image))
		return map_get(images, image);
	if (dictionary->trace->may_forget)
		return image + images->count;
	map_set(images, image, images->count + 1);
	return images->count;
}

static stack_id add_frame(struct dictionary_reader *dictionary, const struct frame *frame)
{
	unsigned depth =
		*SIDE_AT(&dictionary->depths, &dictionary->trace->catalog.frames, frame->caller) +
		1U;

	if (depth > MAX_STACK_DEPTH)
		return 0;

	stack_id stack = catalog_add_frame(&dictionary->trace->catalog, frame);

	*SIDE_AT(&dictionary->depths, &dictionary->trace->catalog.frames, stack) = (uint16_t)depth;
	return stack;
}

static stack_id shorten(struct dictionary_reader *dictionary, stack_id stack)
{
	uint32_t limit = dictionary->trace->needs.max_stack;

	if (!stack || !limit || dictionary->depths.items[stack] <= limit)
		return stack;

	stack_id shortened = (stack_id)map_get(&dictionary->shortened, stack);
	const struct frame *kept[MAX_STACK_DEPTH];

	if (shortened)
		return shortened;
	for (uint32_t i = 0; i < limit; i++)
		kept[i] =
			catalog_frame(&dictionary->trace->catalog, i ? kept[i - 1]->caller : stack);
	while (limit--)
		shortened = add_frame(dictionary, &(struct frame){ kept[limit]->ip,
								   kept[limit]->site, shortened });
	map_set(&dictionary->shortened, stack, shortened);
	return shortened;
}

void dictionary_resolve_ids(struct dictionary_reader *dictionary, struct record *record)
{
	struct schema schema = record_schema(record->tag);

	for (const struct member *member = schema.members; schema.count--; member++) {
		if (member->kind == MEMBER_IMAGE)
			record_set(record, member,
				   translate_image(dictionary, record_get(record, member)));
		if (member->kind > RECORD_FRAME)
			continue;

		uint32_t id = translate(dictionary, member->kind, record_get(record, member));
		bool is_whole_stack = member->kind == RECORD_FRAME && record->tag != RECORD_FRAME;

		record_set(record, member, is_whole_stack ? shorten(dictionary, id) : id);
	}
}

static bool take_build_id(struct reader bytes, uint8_t *build_id, uint32_t *size)
{
	if (bytes.left > MAX_BUILD_ID)
		return false;
	*size = (uint32_t)bytes.left;
	reader_copy(&bytes, build_id, *size);
	return true;
}

static object_id add_object(struct catalog *catalog, struct record *record)
{
	struct file_identity *identity = &record->object.identity;

	if (!record->object.path ||
	    !take_build_id(record->bytes, identity->build_id, &identity->build_id_size))
		return 0;

	object_id id = catalog_add_object(catalog, &record->object);

	/* The source that was recorded may have known a better short name than the path gives. */
	if (record->object.name)
		((struct object *)table_at(&catalog->objects, id))->name = record->object.name;
	return id;
}

/* 0 for a definition that makes no sense. */
static uint32_t add_to_catalog(struct dictionary_reader *dictionary, struct record *record)
{
	struct catalog *catalog = &dictionary->trace->catalog;

	switch (record->tag) {
	case RECORD_STRING:
		if (record->bytes.left > MAX_STRING_BYTES)
			return 0;
		return strings_add_passing_bytes(
			&catalog->strings, (const char *)record->bytes.next, record->bytes.left);
	case RECORD_TASK:
		return catalog_add_task(catalog, &record->task);
	case RECORD_OBJECT:
		return add_object(catalog, record);
	case RECORD_MAPPING:
		if (record->mapping.end < record->mapping.start)
			return 0;
		if (!record->mapping.object)
			record->mapping.flags &= ~(uint32_t)MAPPING_LOADED;
		return catalog_add_mapping(catalog, &record->mapping);
	case RECORD_SITE:
		return catalog_add_site(catalog, &record->site);
	default:
		return add_frame(dictionary, &record->frame);
	}
}

static bool read_info(struct dictionary_reader *dictionary, const struct record *record)
{
	struct trace *trace = dictionary->trace;
	uint32_t page_size = record->info.page_size;

	if (page_size && (page_size < MIN_PAGE_SIZE || page_size & (page_size - 1)))
		return false;
	for (struct schema schema = record_schema(RECORD_INFO); schema.count--; schema.members++)
		if (schema.members->kind == RECORD_STRING)
			strings_pin(&trace->catalog.strings,
				    (string_id)record_get(record, schema.members));
	trace->info = record->info;
	trace->info.flags = record->flags_and_gaps & ~(uint32_t)SAVED_GAPS;
	trace->engine = engine_named(trace_string(trace, trace->info.engine));
	gaps_add(&trace->gaps, record->flags_and_gaps & SAVED_GAPS);
	gaps_add_filter(&trace->gaps, record->filter);
	if (trace->hides_arguments)
		trace_hide_arguments(trace);
	dictionary->has_info = true;
	return true;
}

static bool repeat_remark(struct dictionary_reader *dictionary, const struct record *record)
{
	static const char prefix[] = "while recording: ";

	if (record->bytes.left > MAX_STRING_BYTES)
		return false;

	AUTO_BUFFER text = { 0 };

	buffer_add(&text, record->bytes.next, record->bytes.left);

	const char *said = buffer_string(&text);
	const char *lead = text_starts(said, prefix) ? "" : prefix;

	if (record->subject)
		gaps_warn(&dictionary->trace->gaps, record->subject & SAVED_GAPS ?: GAP_OTHER,
			  "%s%s", lead, said);
	else
		remark(&dictionary->trace->remarks, REMARK_NOTE, "%s%s", lead, said);
	return true;
}

static bool read_source(struct dictionary_reader *dictionary, site_id site)
{
	struct source_lines lines = { dictionary->lines.items, dictionary->lines.count };

	dictionary->lines.count = 0;
	if (site && lines.count)
		names_add_source(dictionary->trace->names, site, lines);
	return true;
}

static bool read_layout(struct dictionary_reader *dictionary, object_id object,
			struct reader build_id)
{
	struct layout *layout = &dictionary->layout;
	bool is_sound = take_build_id(build_id, layout->build_id, &layout->build_id_size);

	if (is_sound && object)
		names_add_layout(dictionary->trace->names, object, layout);
	layout_free(layout);
	*layout = (struct layout){ 0 };
	return is_sound;
}

static bool gather_part(struct dictionary_reader *dictionary, const struct record *record)
{
	struct layout *layout = &dictionary->layout;

	if (dictionary->lines.count + layout->segments.count + layout->sections.count >= MAX_PARTS)
		return false;
	if (record->tag == RECORD_SOURCE_LINE)
		VECTOR_PUSH(&dictionary->lines, record->source_line);
	else if (record->tag == RECORD_SEGMENT)
		VECTOR_PUSH(&layout->segments, record->segment);
	else
		VECTOR_PUSH(&layout->sections, record->section);
	return true;
}

static bool forget_ids(struct dictionary_reader *dictionary, uint32_t tag, struct reader list)
{
	/* A later release may define other things. */
	if (tag < RECORD_STRING || tag > RECORD_FRAME)
		return true;
	for (uint64_t id = 0; list.left && !list.failed;) {
		id += reader_varint(&list);
		map_remove(&dictionary->ids[tag], id);
	}
	return !list.failed;
}

static bool define(struct dictionary_reader *dictionary, struct record *record)
{
	struct names *names = dictionary->trace->names;
	uint32_t id;

	switch (record->tag) {
	case RECORD_STRING ... RECORD_FRAME:
		id = record->subject ? add_to_catalog(dictionary, record) : 0;
		map_set(&dictionary->ids[record->tag], record->subject, id);
		return id;
	case RECORD_CODE_NAME:
		id = translate(dictionary, RECORD_SITE, record->subject);
		if (id && record->code_name.function)
			names_add_code(names, id, &record->code_name);
		return true;
	case RECORD_SOURCE_LINE:
	case RECORD_SEGMENT:
	case RECORD_SECTION:
		return gather_part(dictionary, record);
	case RECORD_SOURCE:
		return read_source(dictionary, translate(dictionary, RECORD_SITE, record->subject));
	case RECORD_LAYOUT:
		return read_layout(dictionary,
				   translate(dictionary, RECORD_OBJECT, record->subject),
				   record->bytes);
	case RECORD_VARIABLE:
		id = translate(dictionary, RECORD_OBJECT, record->subject);
		if (id && record->variable.name)
			names_add_variable(names, id, &record->variable);
		return true;
	case RECORD_INFO:
		return read_info(dictionary, record);
	case RECORD_FILE_STATE:
		VECTOR_PUSH(&dictionary->trace->files.states, record->file_state);
		return true;
	case RECORD_DISK_READ:
		VECTOR_PUSH(&dictionary->trace->files.reads, record->disk_read);
		return true;
	case RECORD_FORGET:
		return forget_ids(dictionary, record->subject, record->bytes);
	case RECORD_REMARK:
		return repeat_remark(dictionary, record);
	default:
		return true;
	}
}

struct error *dictionary_reader_check_room(const struct dictionary_reader *dictionary,
					   const char *name, uint64_t stored_bytes)
{
	if (dictionary->definitions < FREE_DEFINITIONS + stored_bytes * DEFINITIONS_PER_BYTE)
		return NULL;
	return error_new(
		"%s has more definitions than the limit of %s plus %d for each of its bytes", name,
		show_count(FREE_DEFINITIONS).text, DEFINITIONS_PER_BYTE);
}

static void keep_defined(struct holder *holder, struct trace *trace)
{
	struct dictionary_reader *dictionary =
		CONTAINER_OF(holder, struct dictionary_reader, holder);

	for (uint32_t tag = RECORD_STRING; tag <= RECORD_FRAME; tag++)
		MAP_EACH(entry, &dictionary->ids[tag])
			trace_keep(trace, record_id_kind(tag), (uint32_t)entry->value);
	VECTOR_EACH(section, &dictionary->layout.sections)
		trace_keep(trace, ID_STRING, section->name);
	VECTOR_EACH(line, &dictionary->lines) {
		trace_keep(trace, ID_STRING, line->function);
		trace_keep(trace, ID_STRING, line->place);
		trace_keep(trace, ID_STRING, line->path);
	}
	map_free(&dictionary->shortened);
}

void dictionary_read(struct dictionary_reader *dictionary, struct record *record)
{
	dictionary->holder.keep = keep_defined;
	trace_add_holder(dictionary->trace, &dictionary->holder);
	trace_forget_if_due(dictionary->trace);
	dictionary->definitions++;
	dictionary_resolve_ids(dictionary, record);
	dictionary->rejected += !define(dictionary, record);
}

void dictionary_reader_free(struct dictionary_reader *dictionary)
{
	holder_remove(&dictionary->holder);
	for (size_t tag = 0; tag < COUNT_OF(dictionary->ids); tag++)
		map_free(&dictionary->ids[tag]);
	map_free(&dictionary->images);
	map_free(&dictionary->shortened);
	SIDE_FREE(&dictionary->depths);
	layout_free(&dictionary->layout);
	VECTOR_FREE(&dictionary->lines);
}
