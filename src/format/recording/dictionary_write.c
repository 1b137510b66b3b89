#include "format/recording/dictionary_write.h"

/* Definitions nest as deeply as a stack does, which MAX_STACK_DEPTH bounds. */
/* NOLINTBEGIN(misc-no-recursion) */

static bool *is_defined(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id)
{
	struct catalog *catalog = &dictionary->trace->catalog;
	struct table *const tables[] = { [RECORD_TASK] = &catalog->tasks,
					 [RECORD_OBJECT] = &catalog->objects,
					 [RECORD_MAPPING] = &catalog->mappings,
					 [RECORD_SITE] = &catalog->sites,
					 [RECORD_FRAME] = &catalog->frames };

	return tag == RECORD_STRING ? SIDE_AT(&dictionary->defined[tag], &catalog->strings, id)
				    : SIDE_AT(&dictionary->defined[tag], tables[tag], id);
}

static void release_variables(void *saved)
{
	map_free(saved);
}

static void define(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id);

void dictionary_define_ids(struct dictionary_writer *dictionary, const struct record *record)
{
	struct schema schema = record_schema(record->tag);

	for (const struct member *member = schema.members; schema.count--; member++)
		if (member->kind <= RECORD_FRAME)
			define(dictionary, member->kind, (uint32_t)record_get(record, member));
}

void dictionary_encode(struct dictionary_writer *dictionary, struct record_history *history,
		       const struct record *record, struct buffer *out)
{
	dictionary_define_ids(dictionary, record);
	record_encode(history, record, out);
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
	define(dictionary, RECORD_OBJECT, object);
	VECTOR_EACH(segment, &layout->segments)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_SEGMENT, .segment = *segment });
	VECTOR_EACH(section, &layout->sections)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_SECTION, .section = *section });
	dictionary_write(dictionary,
			 &(struct record){ RECORD_LAYOUT, object,
					   reader_over(layout->build_id, layout->build_id_size) });
}

/* A name that wasn't found isn't saved, so that a reader with --symfs looks for it again. */
static bool save_function(struct dictionary_writer *dictionary, site_id site)
{
	struct code_name name = names_code(dictionary->trace->names, site);

	if (name.function)
		dictionary_write(dictionary,
				 &(struct record){ RECORD_CODE_NAME, site, .code_name = name });
	return name.function;
}

static void name_code(struct dictionary_writer *dictionary, site_id site, object_id object)
{
	struct trace *trace = dictionary->trace;

	save_layout(dictionary, object);
	if (!save_function(dictionary, site) &&
	    catalog_object(&trace->catalog, object)->type == OBJECT_JIT)
		VECTOR_PUSH(&dictionary->unnamed_jit, site);
	if (!trace_needs(trace, NEED_SOURCE_LINES))
		return;

	struct source_lines source = names_source(trace->names, site);

	for (size_t i = 0; i < source.count; i++)
		dictionary_write(dictionary, &(struct record){ RECORD_SOURCE_LINE,
							       .source_line = source.lines[i] });
	if (source.count)
		dictionary_write(dictionary, &(struct record){ RECORD_SOURCE, site });
}

static void define(struct dictionary_writer *dictionary, uint32_t tag, uint32_t id)
{
	if (!id || *is_defined(dictionary, tag, id))
		return;
	dictionary->defined[tag].items[id] = true;

	const struct catalog *catalog = &dictionary->trace->catalog;
	struct record record = { .tag = tag, .subject = id };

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
	define(dictionary, RECORD_OBJECT, mapping->object);
	dictionary_write(dictionary, &(struct record){ RECORD_VARIABLE, mapping->object,
						       .variable = variable });
}

void dictionary_writer_ask_again(struct dictionary_writer *dictionary)
{
	VECTOR_EACH(site, &dictionary->unnamed_jit)
		save_function(dictionary, *site);
	dictionary->unnamed_jit.count = 0;
}

void dictionary_writer_next_chunk(struct dictionary_writer *dictionary)
{
	dictionary->records.size = 0;
	memset(&dictionary->history, 0, sizeof(dictionary->history));
}

void dictionary_writer_free(struct dictionary_writer *dictionary)
{
	buffer_free(&dictionary->records);
	for (size_t tag = 0; tag < COUNT_OF(dictionary->defined); tag++)
		SIDE_FREE(&dictionary->defined[tag]);
	SIDE_FREE(&dictionary->laid_out);
	VECTOR_FREE(&dictionary->unnamed_jit);
	SIDE_FREE(&dictionary->variables);
}

struct record dictionary_info_record(struct trace *trace)
{
	return (struct record){
		RECORD_INFO, .info = trace->info,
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
