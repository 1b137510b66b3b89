#include "format/recording/dictionary_write.h"

#include "format/recording/late_names.h"
#include "symbol/callers.h"

enum { MAX_FORGOTTEN_AT_ONCE = 1 << 18 };

/* Definitions nest as deeply as a stack does, which MAX_STACK_DEPTH bounds. */
/* NOLINTBEGIN(misc-no-recursion) */

static uint32_t *file_id_of(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id)
{
	return side_table_at(&dictionary->file_ids[tag].table,
			     trace_side_tables(dictionary->trace, record_id_kind(tag)),
			     sizeof(uint32_t), id);
}

static void keep_unnamed(struct holder *holder, struct trace *trace)
{
	VECTOR_EACH(awaited, &CONTAINER_OF(holder, struct dictionary_writer, holder)->awaited)
		trace_keep(trace, ID_SITE, awaited->site);
}

static void note_forgotten(struct holder *holder, struct trace *trace)
{
	struct dictionary_writer *dictionary =
		CONTAINER_OF(holder, struct dictionary_writer, holder);

	for (uint32_t tag = RECORD_STRING; tag <= RECORD_FRAME; tag++)
		for (uint32_t id = 1; id < dictionary->file_ids[tag].count; id++)
			if (dictionary->file_ids[tag].items[id] &&
			    !trace_keeps(trace, record_id_kind(tag), id))
				VECTOR_PUSH(&dictionary->forgotten[tag],
					    dictionary->file_ids[tag].items[id]);
}

static void release_variables(void *saved)
{
	map_free(saved);
}

void dictionary_encode(struct dictionary_writer *dictionary, struct record_history *history,
		       const struct record *record, struct buffer *out)
{
	struct schema schema = record_schema(record->tag);
	struct record saved = *record;

	for (const struct member *member = schema.members; schema.count--; member++)
		if (member->kind <= RECORD_FRAME)
			record_set(&saved, member,
				   dictionary_id(dictionary, member->kind,
						 (uint32_t)record_get(record, member)));
	record_encode(history, &saved, out);
}

void dictionary_write(struct dictionary_writer *dictionary, const struct record *record)
{
	dictionary_encode(dictionary, &dictionary->history, record, &dictionary->records);
}

/* With its build id, a layout lets another machine find the names that this one couldn't. */
static void save_layout(struct dictionary_writer *dictionary, object_id object)
{
	if (!object || *SIDE_AT(&dictionary->laid_out, &dictionary->trace->catalog.objects, object))
		return;
	dictionary->laid_out.items[object] = true;

	const struct layout *layout = names_layout(dictionary->trace->names, object);

	if (!layout)
		return;

	uint32_t subject = dictionary_id(dictionary, RECORD_OBJECT, object);

	VECTOR_EACH(segment, &layout->segments)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_SEGMENT, .segment = *segment });
	VECTOR_EACH(section, &layout->sections)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_SECTION, .section = *section });
	dictionary_write(dictionary,
			 &(struct record){ RECORD_LAYOUT, subject,
					   reader_over(layout->build_id, layout->build_id_size) });
}

/* A name that wasn't found isn't saved, so that a reader with --symfs looks for it again. */
static bool save_function(struct dictionary_writer *dictionary, site_id site)
{
	struct code_name name = names_code(dictionary->trace->names, site);

	if (name.function)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_CODE_NAME,
						   dictionary_id(dictionary, RECORD_SITE, site),
						   .code_name = name });
	return name.function;
}

static void name_code(struct dictionary_writer *dictionary, site_id site, object_id object)
{
	struct trace *trace = dictionary->trace;
	bool is_generated = catalog_object(&trace->catalog, object)->type == OBJECT_JIT;

	save_layout(dictionary, object);
	if (!save_function(dictionary, site) && is_generated)
		late_names_await(dictionary, site);
	/*
	 * Callers keep their lines when the program has been rebuilt, as it has by a diff. No
	 * reader could find those of generated code.
	 */
	if (!trace_needs(trace, NEED_SOURCE_LINES) && !is_generated &&
	    !(trace_needs(trace, NEED_CALLERS) && object_may_hold_callers(trace, object)))
		return;

	struct source_lines source = names_source(trace->names, site);

	for (size_t i = 0; i < source.count; i++)
		dictionary_write(dictionary, &(struct record){ RECORD_SOURCE_LINE,
							       .source_line = source.lines[i] });
	if (source.count)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_SOURCE,
						   dictionary_id(dictionary, RECORD_SITE, site) });
}

static void define(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id)
{
	const struct catalog *catalog = &dictionary->trace->catalog;
	struct record record = { .tag = tag, .subject = ++dictionary->last_file_id[tag] };

	dictionary->file_ids[tag].items[id] = record.subject;
	dictionary->holder.keep = keep_unnamed;
	dictionary->holder.forget = note_forgotten;
	trace_add_holder(dictionary->trace, &dictionary->holder);
	if (tag == RECORD_STRING) {
		const char *text = catalog_string(catalog, id);

		record.bytes = reader_over(text, strnlen(text, MAX_STRING_BYTES));
	} else if (tag == RECORD_TASK) {
		record.task = *catalog_task(catalog, id);
	} else if (tag == RECORD_OBJECT) {
		const struct object *object = catalog_object(catalog, id);

		record.object = *object;
		record.bytes =
			reader_over(object->identity.build_id, object->identity.build_id_size);
	} else if (tag == RECORD_MAPPING) {
		record.mapping = *catalog_mapping(catalog, id);
	} else if (tag == RECORD_SITE) {
		record.site = *catalog_site(catalog, id);
	} else {
		record.frame = *catalog_frame(catalog, id);
	}
	dictionary_write(dictionary, &record);
	if (tag == RECORD_SITE)
		name_code(dictionary, id, record.site.object);
}

uint32_t dictionary_id(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id)
{
	if (!id)
		return 0;
	if (!*file_id_of(dictionary, tag, id))
		define(dictionary, tag, id);
	return dictionary->file_ids[tag].items[id];
}

/* NOLINTEND(misc-no-recursion) */

void dictionary_writer_name_data(struct dictionary_writer *dictionary, const struct fault *fault)
{
	struct trace *trace = dictionary->trace;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (!(mapping->flags & MAPPING_LOADED))
		return;

	struct symbol variable = names_data(trace->names, fault->mapping, fault->address).variable;
	dictionary->variables.table.release = release_variables;

	struct map *saved = SIDE_AT(&dictionary->variables, &dictionary->trace->catalog.objects,
				    mapping->object);

	save_layout(dictionary, mapping->object);
	if (!variable.name || map_get(saved, variable.start) == variable.name)
		return;
	map_set(saved, variable.start, variable.name);
	dictionary_write(dictionary, &(struct record){ RECORD_VARIABLE,
						       dictionary_id(dictionary, RECORD_OBJECT,
								     mapping->object),
						       .variable = variable });
}

void dictionary_writer_begin_afresh(struct dictionary_writer *dictionary)
{
	for (size_t tag = 0; tag < COUNT_OF(dictionary->file_ids); tag++) {
		VECTOR_EACH(id, &dictionary->file_ids[tag])
			if (*id)
				VECTOR_PUSH(&dictionary->forgotten[tag], *id);
		SIDE_FREE(&dictionary->file_ids[tag]);
	}
	SIDE_FREE(&dictionary->laid_out);
	SIDE_FREE(&dictionary->variables);
	dictionary->saved_remarks = 0;
}

/* The one case in which a file's id is used again. No chunk defines as many as are left. */
static void renumber_if_used_up(struct dictionary_writer *dictionary)
{
	bool is_used_up = false;

	for (size_t tag = 0; tag < COUNT_OF(dictionary->last_file_id); tag++)
		is_used_up |= dictionary->last_file_id[tag] > UINT32_MAX - (1U << 28);
	if (!is_used_up)
		return;
	dictionary_writer_begin_afresh(dictionary);
	for (size_t tag = 0; tag < COUNT_OF(dictionary->last_file_id); tag++)
		dictionary->forgotten[tag].count = dictionary->last_file_id[tag] = 0;
	dictionary->awaited.count = 0;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void write_forgotten(struct dictionary_writer *dictionary, uint32_t tag)
{
	file_id_list *ids = &dictionary->forgotten[tag];
	/* The rest wait, so that a chunk stays well within its limit. */
	size_t count = MIN(ids->count, MAX_FORGOTTEN_AT_ONCE);
	AUTO_BUFFER list = { 0 };

	if (!count)
		return;
	ids->count -= count;

	uint32_t *listed = ids->items + ids->count;

	qsort(listed, count, sizeof(*listed), compare_ids);
	for (size_t i = 0; i < count; i++)
		buffer_varint(&list, listed[i] - (i ? listed[i - 1] : 0));
	dictionary_write(dictionary, &(struct record){ RECORD_FORGET, tag,
						       reader_over(list.bytes, list.size) });
}

void dictionary_writer_next_chunk(struct dictionary_writer *dictionary)
{
	dictionary->records.size = 0;
	memset(&dictionary->history, 0, sizeof(dictionary->history));
	renumber_if_used_up(dictionary);
	for (uint32_t tag = RECORD_STRING; tag <= RECORD_FRAME; tag++)
		write_forgotten(dictionary, tag);
}

void dictionary_writer_free(struct dictionary_writer *dictionary)
{
	buffer_free(&dictionary->records);
	holder_remove(&dictionary->holder);
	for (size_t tag = 0; tag < COUNT_OF(dictionary->file_ids); tag++) {
		SIDE_FREE(&dictionary->file_ids[tag]);
		VECTOR_FREE(&dictionary->forgotten[tag]);
	}
	SIDE_FREE(&dictionary->laid_out);
	SIDE_FREE(&dictionary->variables);
	VECTOR_FREE(&dictionary->awaited);
}

struct record dictionary_info_record(struct trace *trace)
{
	struct trace_info info = trace->info;

	if (trace->needs.skipped) {
		AUTO_FREE char *all = string_format("%s%s", trace_string(trace, info.skipped) ?: "",
						    trace->needs.skipped);

		info.skipped = catalog_add_string(&trace->catalog, all);
	}
	return (struct record){
		RECORD_INFO, .info = info,
		.flags_and_gaps = trace->info.flags | (trace->gaps.found & SAVED_GAPS),
		.format = catalog_add_string(&trace->catalog, trace_formats[trace->format].name),
		.filter = trace->gaps.filter_to_save
	};
}

void dictionary_write_remarks(struct dictionary_writer *dictionary)
{
	const struct trace *trace = dictionary->trace;

	while (dictionary->saved_remarks < trace->remarks.levels.count) {
		enum remark_level level = trace->remarks.levels.items[dictionary->saved_remarks++];
		string_id id = (string_id)dictionary->saved_remarks;
		const char *text = strings_get(&trace->remarks.said, id);

		if (level != REMARK_PROGRESS && level != REMARK_ALERT)
			dictionary_write(
				dictionary,
				&(struct record){ RECORD_REMARK,
						  gaps_of_remark(&trace->gaps, id) ?: level,
						  reader_over(text, strlen(text)) });
	}
}
