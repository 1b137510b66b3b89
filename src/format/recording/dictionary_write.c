#include "format/recording/dictionary_write.h"

/* Definitions nest as deeply as a stack does, which MAX_STACK_DEPTH bounds. */
/* NOLINTBEGIN(misc-no-recursion) */

static void define(struct definer *definer, uint32_t tag, uint32_t id);

void definer_prepare(struct definer *definer, const struct record *record)
{
	struct schema schema = record_schema(record->tag);

	for (const struct member *member = schema.members; schema.count--; member++)
		if (member->kind <= RECORD_FRAME)
			define(definer, member->kind, (uint32_t)record_get(record, member));
}

void definer_add(struct definer *definer, const struct record *record)
{
	definer_prepare(definer, record);
	record_encode(&definer->history, record, &definer->records);
}

/* With its build id, a layout lets another machine find the names that this one couldn't. */
static void save_layout(struct definer *definer, object_id object)
{
	if (!object || *VECTOR_AT(&definer->laid_out, object))
		return;
	definer->laid_out.items[object] = true;

	const struct layout *layout = names_layout(definer->trace->names, object);

	if (!layout)
		return;
	define(definer, RECORD_OBJECT, object);
	VECTOR_EACH(segment, &layout->segments)
		definer_add(definer, &(struct record){ RECORD_SEGMENT, .segment = *segment });
	VECTOR_EACH(section, &layout->sections)
		definer_add(definer, &(struct record){ RECORD_SECTION, .section = *section });
	definer_add(definer,
		    &(struct record){ RECORD_LAYOUT, object,
				      reader_over(layout->build_id, layout->build_id_size) });
}

/* A name that wasn't found isn't saved, so that a reader with --symfs looks for it again. */
static bool save_function(struct definer *definer, site_id site)
{
	struct code_name name = names_code(definer->trace->names, site);

	if (name.function)
		definer_add(definer, &(struct record){ RECORD_CODE_NAME, site, .code_name = name });
	return name.function;
}

static void name_code(struct definer *definer, site_id site, object_id object)
{
	struct trace *trace = definer->trace;

	save_layout(definer, object);
	if (!save_function(definer, site) &&
	    catalog_object(&trace->catalog, object)->type == OBJECT_JIT)
		VECTOR_PUSH(&definer->unnamed_jit, site);
	if (!trace->needs.source_lines)
		return;

	struct source_lines source = names_source(trace->names, site);

	for (size_t i = 0; i < source.count; i++)
		definer_add(definer,
			    &(struct record){ RECORD_SOURCE_LINE, .source_line = source.lines[i] });
	if (source.count)
		definer_add(definer, &(struct record){ RECORD_SOURCE, site });
}

static void define(struct definer *definer, uint32_t tag, uint32_t id)
{
	if (!id || *VECTOR_AT(&definer->defined[tag], id))
		return;
	definer->defined[tag].items[id] = true;

	const struct catalog *catalog = &definer->trace->catalog;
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
	definer_add(definer, &record);
	if (tag == RECORD_SITE)
		name_code(definer, id, record.site.object);
}

/* NOLINTEND(misc-no-recursion) */

void definer_name_data(struct definer *definer, const struct fault *fault)
{
	struct trace *trace = definer->trace;
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);

	if (!(mapping->flags & MAPPING_LOADED))
		return;

	struct symbol variable = names_data(trace->names, fault->mapping, fault->address).variable;
	struct map *saved = VECTOR_AT(&definer->variables, mapping->object);

	save_layout(definer, mapping->object);
	if (!variable.name || map_get(saved, variable.start) == variable.name)
		return;
	map_set(saved, variable.start, variable.name);
	define(definer, RECORD_OBJECT, mapping->object);
	definer_add(definer,
		    &(struct record){ RECORD_VARIABLE, mapping->object, .variable = variable });
}

void definer_ask_again(struct definer *definer)
{
	VECTOR_EACH(site, &definer->unnamed_jit)
		save_function(definer, *site);
	definer->unnamed_jit.count = 0;
}

void definer_next_chunk(struct definer *definer)
{
	definer->records.size = 0;
	memset(&definer->history, 0, sizeof(definer->history));
}

void definer_free(struct definer *definer)
{
	buffer_free(&definer->records);
	for (size_t tag = 0; tag < COUNT_OF(definer->defined); tag++)
		VECTOR_FREE(&definer->defined[tag]);
	VECTOR_FREE(&definer->laid_out);
	VECTOR_FREE(&definer->unnamed_jit);
	VECTOR_EACH(saved, &definer->variables)
		map_free(saved);
	VECTOR_FREE(&definer->variables);
}
