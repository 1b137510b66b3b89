#include "cmd/script/names.h"

#include "base/text.h"
#include "symbol/names.h"

#include <endian.h>
#include <inttypes.h>

enum {
	NAME_FIELDS = SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO | SCRIPT_SRCLINE | SCRIPT_UNWOUND,
	CACHED = 1 << 30,
};

static const char unknown[] = "[unknown]";
static const char kernel_path[] = "[kernel.kallsyms]";

/* Eight digits at once, the first in the byte that comes first in memory. */
static inline uint64_t hex_digits(uint32_t value)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t digits = value;

	digits = (digits | digits << 16) & UINT64_C(0x0000ffff0000ffff);
	digits = (digits | digits << 8) & UINT64_C(0x00ff00ff00ff00ff);
	digits = (digits | digits << 4) & 0x0f * ones;
	digits += '0' * ones + ((digits + 6 * ones) >> 4 & ones) * ('a' - '9' - 1);
	return htobe64(digits);
}

void script_address(struct buffer *out, uint64_t address)
{
	enum { WIDTH = 16 };
	uint64_t digits[] = { hex_digits((uint32_t)(address >> 32)),
			      hex_digits((uint32_t)address) };
	char *text = buffer_room(out, WIDTH);

	memcpy(text, digits, WIDTH);
	for (int zeros = __builtin_clzll(address | 1) / 4; zeros--;)
		text[zeros] = ' ';
	out->size += WIDTH;
}

static void write_symbol(struct buffer *out, const char *name, uint64_t offset, uint32_t fields)
{
	if (!(fields & SCRIPT_SYM))
		return;
	buffer_char(out, ' ');
	text_printable(out, name ?: unknown);
	if (name && fields & SCRIPT_SYMOFF) {
		buffer_char(out, '+');
		buffer_hex(out, offset);
	}
}

static void write_path(struct buffer *out, const char *path, uint32_t fields)
{
	if (!(fields & SCRIPT_DSO))
		return;
	buffer_text(out, " (");
	text_printable(out, path);
	buffer_char(out, ')');
}

/* The caller frees it. */
static char *code_path(const struct script_names *names, const struct site *site,
		       const struct code_name *name)
{
	const struct object *object = catalog_object(&names->trace->catalog, site->object);

	if (!site->object)
		return string_copy(unknown);
	if (object->type == OBJECT_JIT)
		return string_format("/tmp/perf-%" PRId32 ".map", object->pid);
	if (object->type != OBJECT_KERNEL)
		return string_copy(trace_string(names->trace, object->path) ?: unknown);
	VECTOR_EACH(module, &names->modules)
		if (site->offset >= module->start && site->offset < module->end)
			return string_copy(module->path);
	return !name->object || name->object == object->name
		       ? string_copy(kernel_path)
		       : string_format("[%s]", trace_string(names->trace, name->object));
}

static void write_place(struct script_names *names, struct buffer *out, string_id place,
			const char *path, uint64_t address)
{
	const char *text = trace_string(names->trace, place);

	buffer_text(out, "\n  ");
	if (text) {
		text_printable(out, names->style->full_source_paths ? text : text_basename(text));
	} else {
		text_printable(out, text_basename(path));
		buffer_format(out, "[%" PRIx64 "]", address);
	}
}

/* `back` moves a return address into its call. `level` counts the inlined functions within. */
static void write_code(struct script_names *names, struct buffer *out, site_id id, uint32_t fields,
		       uint32_t back, size_t level)
{
	struct trace *trace = names->trace;
	const struct site *site = catalog_site(&trace->catalog, id);
	struct code_name name = site->object && fields & NAME_FIELDS ? names_code(trace->names, id)
								     : (struct code_name){ 0 };
	AUTO_FREE char *path = code_path(names, site, &name);

	write_symbol(out, trace_string(trace, name.function), name.function_offset - back, fields);
	write_path(out, path, fields);
	if (fields & SCRIPT_SRCLINE && site->object) {
		struct source_lines source = names_source(trace->names, id);

		write_place(names, out, level < source.count ? source.lines[level].place : 0, path,
			    name.address - back);
	}
}

static void format_code(struct script_names *names, struct buffer *out, site_id id, uint32_t fields)
{
	write_code(names, out, id, fields, 0, 0);
}

static void format_frame(struct script_names *names, struct buffer *out, site_id id,
			 uint32_t fields)
{
	struct trace *trace = names->trace;
	const struct site *site = catalog_site(&trace->catalog, id);
	bool unwound = fields & SCRIPT_UNWOUND && site->object &&
		       catalog_object(&trace->catalog, site->object)->type != OBJECT_KERNEL;
	uint32_t back = unwound && site->is_return;
	struct source_lines source = unwound && !names->style->hides_inlined
					     ? names_source(trace->names, id)
					     : (struct source_lines){ 0 };
	size_t level = 0;

	for (; level + 1 < source.count; level++) {
		buffer_char(out, '\t');
		script_address(out, site->offset - back);
		write_symbol(out, trace_string(trace, source.lines[level].function),
			     names_code(trace->names, id).function_offset - back, fields);
		if (fields & SCRIPT_SRCLINE)
			write_place(names, out, source.lines[level].place, "", site->offset - back);
		buffer_text(out, " (inlined)\n");
	}
	buffer_char(out, '\t');
	script_address(out, site->offset - back);
	write_code(names, out, id, fields, back, level);
	buffer_char(out, '\n');
}

const char *script_mapping_path(const struct trace *trace, const struct mapping *mapping)
{
	const struct object *object = catalog_object(&trace->catalog, mapping->object);
	const char *region = trace_string(trace, mapping->region) ?: unknown;

	if (mapping->object && object->type == OBJECT_FILE)
		return trace_string(trace, object->path) ?: unknown;
	if (!text_equal(region, "[anon]"))
		return region;
	return mapping->type == REGION_SHMEM ? "/dev/zero (deleted)" : "//anon";
}

static void format_mapping(struct script_names *names, struct buffer *out, mapping_id id,
			   uint32_t fields)
{
	const struct trace *trace = names->trace;

	write_path(out, script_mapping_path(trace, catalog_mapping(&trace->catalog, id)), fields);
}

static inline void write_cached(struct script_names *names, struct buffer *out,
				struct cached_text *cached, uint32_t id, uint32_t fields,
				void (*format)(struct script_names *names, struct buffer *out,
					       uint32_t id, uint32_t fields))
{
	fields = (fields & NAME_FIELDS) | CACHED;
	if (cached->fields && cached->fields != fields) {
		format(names, out, id, fields);
		return;
	}
	if (!cached->fields) {
		cached->fields = fields;
		cached->offset = names->texts.size;
		format(names, &names->texts, id, fields);
		cached->size = (uint32_t)(names->texts.size - cached->offset);
	}
	if (cached->size)
		buffer_add(out, names->texts.bytes + cached->offset, cached->size);
}

void script_code(struct script_names *names, struct buffer *out, site_id site, uint32_t fields)
{
	write_cached(names, out, SIDE_AT(&names->by_site, &names->trace->catalog.sites, site), site,
		     fields, format_code);
}

void script_frame(struct script_names *names, struct buffer *out, site_id site, uint32_t fields)
{
	write_cached(names, out,
		     SIDE_AT(&names->frames_by_site, &names->trace->catalog.sites, site), site,
		     fields, format_frame);
}

static void write_data_symbol(struct trace *trace, struct buffer *out, const struct fault *fault,
			      uint32_t fields)
{
	const struct mapping *mapping = catalog_mapping(&trace->catalog, fault->mapping);
	string_id name = 0;
	uint64_t offset = 0;

	if (mapping->object) {
		struct data_name data = names_data(trace->names, fault->mapping, fault->address);

		name = data.variable.name;
		offset = data.address - data.variable.start;
	}
	if (!name && mapping->object && mapping->flags & MAPPING_EXEC) {
		struct site site = { .offset = mapping_file_offset(mapping, fault->address),
				     .object = mapping->object };
		struct code_name code =
			names_code(trace->names, catalog_add_site(&trace->catalog, &site));

		name = code.function;
		offset = code.function_offset;
	}
	write_symbol(out, trace_string(trace, name), offset, fields);
}

void script_data(struct script_names *names, struct buffer *out, const struct fault *fault,
		 uint32_t fields)
{
	if (fields & SCRIPT_SYM)
		write_data_symbol(names->trace, out, fault, fields);
	write_cached(names, out,
		     SIDE_AT(&names->by_mapping, &names->trace->catalog.mappings, fault->mapping),
		     fault->mapping, fields, format_mapping);
}

void script_names_forget(struct script_names *names)
{
	SIDE_FREE(&names->by_site);
	SIDE_FREE(&names->frames_by_site);
	SIDE_FREE(&names->by_mapping);
	buffer_free(&names->texts);
}

void script_names_free(struct script_names *names)
{
	VECTOR_FREE(&names->modules);
	script_names_forget(names);
}
