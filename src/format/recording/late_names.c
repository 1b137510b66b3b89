#include "format/recording/late_names.h"

#include "format/recording/chunks.h"
#include "symbol/jit/generated.h"

#define MAX_LATE_BYTES (256 * MIB)

enum { MAX_AWAITED = 1 << 16 };

static void save_reason(struct dictionary_writer *dictionary, struct awaited_site *awaited)
{
	struct jit_reason reason = generated_reason(dictionary->trace->names, awaited->site);

	if (reason.lack != awaited->reason.lack || reason.runtime != awaited->reason.runtime)
		dictionary_write(dictionary, &(struct record){ RECORD_JIT_REASON, awaited->file_id,
							       .jit_reason = reason });
	awaited->reason = reason;
}

void late_names_await(struct dictionary_writer *dictionary, site_id site)
{
	VECTOR_PUSH(&dictionary->awaited,
		    (struct awaited_site){ site, dictionary_id(dictionary, RECORD_SITE, site) });
}

static void add_text(struct buffer *texts, const struct trace *trace, string_id id)
{
	buffer_text(texts, trace_string(trace, id) ?: "");
	buffer_char(texts, '\0');
}

/* It has its own texts, since whoever looks ahead knows no ids of strings. */
static bool save_name(struct dictionary_writer *dictionary, struct awaited_site awaited)
{
	struct trace *trace = dictionary->trace;
	struct code_name name = names_code(trace->names, awaited.site);

	if (!name.function)
		return false;

	struct source_lines source = names_source(trace->names, awaited.site);
	AUTO_BUFFER texts = { 0 };

	add_text(&texts, trace, name.function);
	add_text(&texts, trace, source.count ? source.lines->place : 0);
	add_text(&texts, trace, source.count ? source.lines->path : 0);
	dictionary_write(dictionary, &(struct record){ RECORD_LATE_NAME, awaited.file_id,
						       reader_over(texts.bytes, texts.size),
						       .code_name = name });
	return true;
}

void late_names_save(struct dictionary_writer *dictionary)
{
	size_t count = dictionary->awaited.count, kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct awaited_site awaited = dictionary->awaited.items[i];
		/* The rest wait, so that a chunk stays well within its limit. */
		bool has_room = dictionary->records.size < MAX_CHUNK_BYTES / 2;

		if (has_room && save_name(dictionary, awaited))
			continue;
		save_reason(dictionary, &awaited);
		if (count - i <= MAX_AWAITED &&
		    (!has_room || generated_may_be_named(dictionary->trace->names, awaited.site)))
			dictionary->awaited.items[kept++] = awaited;
	}
	dictionary->awaited.count = kept;
}

static void gather(struct late_names_reader *late, const struct record *record)
{
	if (late->records.size + record->bytes.left > MAX_LATE_BYTES)
		return;
	map_set(&late->places, record->subject, late->records.size + 1);
	buffer_varint(&late->records, record->code_name.address);
	buffer_varint(&late->records, record->code_name.function_offset);
	buffer_varint(&late->records, record->bytes.left);
	buffer_add(&late->records, record->bytes.next, record->bytes.left);
}

static struct error *look_through(struct late_names_reader *late, struct input input)
{
	CLEANUP(chunk_reader_free) struct chunk_reader chunks = { 0 };
	AUTO_FREE struct record_history *history = NEW(struct record_history);
	struct reader content;
	struct record record;
	struct chunk chunk;

	input.position = 0;
	TRY(chunks_open(&chunks, &input));
	chunks.skips_events = true;
	do {
		TRY(chunks_next(&chunks, &chunk, &content));
		memset(history, 0, sizeof(*history));
		while (chunk.type == CHUNK_DEFINITIONS && record_decode(history, &content, &record))
			if (record.tag == RECORD_LATE_NAME && record.bytes.left)
				gather(late, &record);
	} while (chunk.type && chunk.type != CHUNK_END);
	return NULL;
}

/* Whatever is wrong with a file is said when it is read in earnest. */
static void look_ahead(struct late_names_reader *late, const struct input *input)
{
	error_free(look_through(late, *input));
	VECTOR_EACH(path, &input->later) {
		struct input *piece = NULL;

		error_free(input_open(*path, &piece) ?: look_through(late, *piece));
		input_close(piece);
	}
}

static string_id read_text(struct catalog *catalog, struct reader *texts)
{
	const char *text = reader_string(texts);

	return *text ? catalog_add_name(catalog, text) : 0;
}

static void give_name(struct trace *trace, site_id id, struct code_name name, struct reader texts)
{
	const struct site *site = catalog_site(&trace->catalog, id);
	const struct object *object = catalog_object(&trace->catalog, site->object);
	struct source_line line = { 0 };

	if (object->type != OBJECT_JIT || site->offset != name.address)
		return;
	name.object = object->name;
	name.function = line.function = read_text(&trace->catalog, &texts);
	line.place = read_text(&trace->catalog, &texts);
	line.path = read_text(&trace->catalog, &texts);
	if (name.function)
		names_add_code(trace->names, id, &name);
	if (name.function && line.place)
		names_add_source(trace->names, id, (struct source_lines){ &line, 1 });
}

static void name_site(struct late_names_reader *late, struct trace *trace, site_id site,
		      uint32_t file_id)
{
	uint64_t place = map_get(&late->places, file_id);
	struct reader saved = reader_over(late->records.bytes, late->records.size);
	struct code_name name = { 0 };

	if (!place)
		return;
	reader_skip(&saved, place - 1);
	name.address = reader_varint(&saved);
	name.function_offset = reader_varint(&saved);

	uint64_t size = reader_varint(&saved);

	give_name(trace, site, name, reader_slice(&saved, size));
}

void late_names_read(struct late_names_reader *late, const struct input *input,
		     struct dictionary_reader *dictionary, const struct record *record)
{
	struct trace *trace = dictionary->trace;

	if (record->tag != RECORD_LATE_NAME && record->tag != RECORD_JIT_REASON &&
	    (record->tag != RECORD_SITE ||
	     catalog_object(&trace->catalog, record->site.object)->type != OBJECT_JIT))
		return;

	site_id site = (site_id)map_get(&dictionary->ids[RECORD_SITE], record->subject);

	if (!late->has_looked && input->is_seekable)
		look_ahead(late, input);
	else if (!late->has_looked)
		generated_expect_late_names(trace->names);
	late->has_looked = true;
	if (record->tag == RECORD_LATE_NAME)
		give_name(trace, site, record->code_name, record->bytes);
	else if (record->tag == RECORD_JIT_REASON)
		generated_add_reason(trace->names, site, record->jit_reason);
	else
		name_site(late, trace, site, record->subject);
}

void late_names_reader_free(struct late_names_reader *late)
{
	buffer_free(&late->records);
	map_free(&late->places);
}
