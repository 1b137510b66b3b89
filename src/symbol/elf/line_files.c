/* The format is that of DWARF 2 to 5, section 6.2.4. */
#include "symbol/elf/line_files.h"

#include "symbol/elf/line_table.h"

#if HAVE_ELF
#include <dwarf.h>

enum { MAX_FILES = 1 << 20, MD5_BYTES = 16 };

struct file_reading {
	struct debug_sections *sections;
	struct line_header header;
};

static const char *text_at(struct file_reading *reading, enum debug_section section)
{
	struct reader *list = &reading->header.files;
	struct reader texts = debug_sections_parts(reading->sections)->of[section];

	reader_skip(&texts, reading->header.is_wide ? reader_u64(list) : reader_u32(list));
	if (texts.left)
		debug_sections_need_text(reading->sections, (const char *)texts.next);

	const char *text = reader_string(&texts);

	return texts.failed ? NULL : text;
}

/* Gives a text as `name`, and a number as `folder`. */
static struct line_file read_value(struct file_reading *reading, uint64_t form)
{
	struct reader *list = &reading->header.files;

	switch (form) {
	case DW_FORM_string:
		return (struct line_file){ .name = reader_string(list) };
	case DW_FORM_strp:
		return (struct line_file){ .name = text_at(reading, DEBUG_STR) };
	case DW_FORM_line_strp:
		return (struct line_file){ .name = text_at(reading, DEBUG_LINE_STR) };
	case DW_FORM_udata:
		return (struct line_file){ .folder = reader_varint(list) };
	case DW_FORM_data1:
		return (struct line_file){ .folder = reader_u8(list) };
	case DW_FORM_data2:
		return (struct line_file){ .folder = reader_u16(list) };
	case DW_FORM_data4:
		return (struct line_file){ .folder = reader_u32(list) };
	case DW_FORM_data8:
		return (struct line_file){ .folder = reader_u64(list) };
	case DW_FORM_data16:
		reader_skip(list, MD5_BYTES);
		break;
	case DW_FORM_block:
		reader_skip(list, reader_varint(list));
		break;
	default:
		reader_fail(list);
	}
	return (struct line_file){ 0 };
}

/* From DWARF 5, a list begins by saying what each entry holds. */
static void read_described(struct file_reading *reading, struct line_files *files, bool are_folders)
{
	struct reader *list = &reading->header.files;
	unsigned members = reader_u8(list);
	const struct reader description = *list;

	for (unsigned i = 0; i < 2 * members; i++)
		reader_varint(list);

	uint64_t count = reader_varint(list);

	for (uint64_t left = count <= MAX_FILES && members ? count : 0; left; left--) {
		struct reader rest = description;
		struct line_file entry = { 0 };

		for (unsigned i = 0; i < members; i++) {
			uint64_t content = reader_varint(&rest);
			struct line_file value = read_value(reading, reader_varint(&rest));

			entry.name = content == DW_LNCT_path ? value.name : entry.name;
			entry.folder =
				content == DW_LNCT_directory_index ? value.folder : entry.folder;
		}
		if (list->failed)
			return;
		if (are_folders)
			VECTOR_PUSH(&files->folders, entry.name ?: "");
		else
			VECTOR_PUSH(&files->files, entry);
	}
	if (count > MAX_FILES)
		reader_fail(list);
}

/* NULL at the end of a list. */
static const char *next_name(struct reader *list, size_t count)
{
	const char *name = reader_string(list);

	if (count > MAX_FILES)
		reader_fail(list);
	return !list->failed && name && *name ? name : NULL;
}

static void read_plain(struct reader *list, struct line_files *files)
{
	for (const char *name; (name = next_name(list, files->folders.count));)
		VECTOR_PUSH(&files->folders, name);
	VECTOR_PUSH(&files->files, (struct line_file){ 0 });
	for (const char *name; (name = next_name(list, files->files.count));) {
		VECTOR_PUSH(&files->files, (struct line_file){ name, reader_varint(list) });
		reader_varint(list);
		reader_varint(list);
	}
}

void line_files_read(struct line_files *files, struct debug_sections *sections, uint64_t offset,
		     const char *compiled_in)
{
	enum { FIXED_PART = 512 };
	const struct reader unit =
		debug_sections_need_unit(sections, DEBUG_LINE, offset, FIXED_PART);
	struct reader program = unit;
	struct file_reading reading = { sections };

	if (!line_header_read(&program, &reading.header))
		return;
	debug_sections_need_unit(sections, DEBUG_LINE, offset, unit.left - program.left);
	if (reading.header.version >= 5) {
		read_described(&reading, files, true);
		read_described(&reading, files, false);
	} else {
		VECTOR_PUSH(&files->folders, compiled_in ?: "");
		read_plain(&reading.header.files, files);
	}
}

static void add_part(struct buffer *path, const char *part)
{
	if (part[0] == '/')
		path->size = 0;
	else if (path->size && part[0] && path->bytes[path->size - 1] != '/')
		buffer_char(path, '/');
	buffer_text(path, part);
}

const char *line_files_path(const struct line_files *files, uint64_t number, struct buffer *room)
{
	const struct line_file *file =
		number < files->files.count ? &files->files.items[number] : NULL;

	if (!file || !file->name || !file->name[0] || file->folder >= files->folders.count)
		return NULL;
	room->size = 0;
	add_part(room, files->folders.items[0]);
	add_part(room, file->folder ? files->folders.items[file->folder] : "");
	add_part(room, file->name);
	return buffer_string(room);
}

void line_files_free(struct line_files *files)
{
	VECTOR_FREE(&files->folders);
	VECTOR_FREE(&files->files);
}
#endif
