#include "format/coresight/ini.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <strings.h>

#define MAX_INI_BYTES MIB

static const char spaces[] = " \t\f\v";
static const char no_break_space[] = "\xc2\xa0";

struct error *snapshot_open_file(int folder, const char *folder_path, const char *name, int *fd)
{
	AUTO_FREE char *path = string_format("/%s/", name);

	for (char *backslash = path; (backslash = strchr(backslash, '\\'));)
		*backslash = '/';
	if (path[1] == '/' || strstr(path, "/../"))
		return error_remedy(
			error_new("%s names '%s', which is not within it", folder_path, name),
			"copy the file into the snapshot's folder, and name it from there");
	path[strlen(path) - 1] = '\0';
	*fd = file_open_stored(folder, path + 1);
	if (*fd < 0 && errno == EINVAL)
		return error_new("cannot read %s/%s: it is not a regular file", folder_path, name);
	if (*fd < 0 && errno != ENOENT)
		return error_errno(errno, "cannot read %s/%s", folder_path, name);
	return NULL;
}

static char *trim(char *text)
{
	text += strspn(text, spaces);
	for (size_t length = strlen(text); length && strchr(spaces, text[length - 1]);)
		text[--length] = '\0';
	return text;
}

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* A # within a word belongs to it, as it may in a file's name. */
static void cut_comment(char *line)
{
	for (char *next = line; *next; next++) {
		if (*next == ';' || (*next == '#' && (next == line || strchr(spaces, next[-1])))) {
			*next = '\0';
			return;
		}
	}
}

static struct error *add_line(struct ini *ini, char *line, struct ini_entry *entry)
{
	for (char *space = line; (space = strstr(space, no_break_space));)
		memset(space, ' ', strlen(no_break_space));
	cut_comment(line);
	line = trim(line);

	char *equals = strchr(line, '=');

	if (*line == '[' && text_ends(line, "]")) {
		line[strlen(line) - 1] = '\0';
		entry->section = trim(line + 1);
		entry->block++;
	} else if (equals && equals != line && entry->section) {
		*equals = '\0';
		line[strcspn(line, "(")] = '\0';
		entry->key = trim(line);
		entry->value = unquote(trim(equals + 1));
		VECTOR_PUSH(&ini->entries, *entry);
	} else if (*line) {
		return error_remedy(
			error_new("%s:%u: cannot make sense of '%s'", ini->path, entry->line, line),
			"a line is a [section], a name=value within one, or a comment after ;");
	}
	return NULL;
}

string_id ini_add_name(struct strings *names, const char *name)
{
	AUTO_FREE char *lower = text_lower_case(name);

	return strings_add(names, lower);
}

string_id ini_find_name(const struct strings *names, const char *name)
{
	AUTO_FREE char *lower = text_lower_case(name);

	return strings_find(names, lower);
}

static void index_entries(struct ini *ini)
{
	uint64_t section = 0;

	for (size_t i = 0; i < ini->entries.count; i++) {
		const struct ini_entry *entry = &ini->entries.items[i];

		if (!i || entry->block != entry[-1].block)
			section = ini_add_name(&ini->names, entry->section);

		uint64_t name = section << 32 | ini_add_name(&ini->names, entry->key);
		size_t number = (size_t)map_get(&ini->by_name, name) ?: i + 1;
		struct ini_entry *first = &ini->entries.items[number - 1];

		map_set(&ini->by_name, name, number);
		if (!first->conflict && !text_equal(first->value, entry->value))
			first->conflict = entry->line;
	}
}

struct error *ini_read(int folder, const char *folder_path, const char *name, struct ini *ini)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	struct ini_entry entry = { 0 };
	AUTO_CLOSE int fd = -1;

	ini->path = string_format("%s/%s", folder_path, name);
	TRY(snapshot_open_file(folder, folder_path, name, &fd));
	if (fd < 0)
		return error_errno(ENOENT, "cannot read %s", ini->path);
	TRY(file_read_fd(fd, ini->path, MAX_INI_BYTES, &ini->text));

	char *rest = buffer_string(&ini->text);

	if (strlen(rest) != ini->text.size)
		return error_remedy(
			error_new("%s holds zero bytes, as UTF-16 text does", ini->path),
			"save it as UTF-8");
	rest += text_starts(rest, byte_order_mark) ? strlen(byte_order_mark) : 0;
	while (*rest) {
		char *line = rest;
		char *end = line + strcspn(line, "\r\n");

		rest = end + (text_starts(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		entry.line++;
		TRY(add_line(ini, line, &entry));
	}
	index_entries(ini);
	return NULL;
}

void ini_take_section(const struct ini *ini, size_t first, struct ini *section)
{
	const struct ini_entry *entries = ini->entries.items;

	section->path = string_copy(ini->path);
	for (size_t i = first; i < ini->entries.count && entries[i].block == entries[first].block;
	     i++) {
		VECTOR_PUSH(&section->entries, entries[i]);
		section->entries.items[i - first].conflict = 0;
	}
	index_entries(section);
}

void ini_free(struct ini *ini)
{
	free(ini->path);
	buffer_free(&ini->text);
	VECTOR_FREE(&ini->entries);
	strings_free(&ini->names);
	map_free(&ini->by_name);
}

bool ini_same(const char *a, const char *b)
{
	return strcasecmp(a, b) == 0;
}

struct error *ini_find(const struct ini *ini, const char *section, const char *key,
		       const struct ini_entry **found)
{
	uint64_t name = (uint64_t)ini_find_name(&ini->names, section) << 32 |
			ini_find_name(&ini->names, key);
	size_t number = (size_t)map_get(&ini->by_name, name);
	const struct ini_entry *entry = *found = number ? &ini->entries.items[number - 1] : NULL;

	if (entry && entry->conflict)
		return error_remedy(error_new("%s:%u: %s was given another value on line %u",
					      ini->path, entry->conflict, entry->key, entry->line),
				    "remove one of the two lines");
	return NULL;
}

struct error *ini_require(const struct ini *ini, const char *section, const char *key,
			  const struct ini_entry **entry)
{
	TRY(ini_find(ini, section, key, entry));
	return *entry && *(*entry)->value
		       ? NULL
		       : error_new("%s gives no %s in its section [%s]", ini->path, key, section);
}

struct error *ini_number(const struct ini *ini, const struct ini_entry *entry, uint64_t highest,
			 uint64_t *number)
{
	/* Other tools take it for octal, and whoever wrote it probably meant hexadecimal. */
	if (entry->value[0] == '0' && entry->value[strspn(entry->value, "0")] &&
	    !strchr("xX", entry->value[1]))
		return error_remedy(error_new("%s:%u: %s is '%s', whose base is unclear", ini->path,
					      entry->line, entry->key, entry->value),
				    "write hexadecimal with 0x, or decimal with no leading zero");
	return error_context(parse_count(entry->value, 0, highest, number), "%s:%u: %s", ini->path,
			     entry->line, entry->key);
}

char *ini_next_item(char **list)
{
	while (*list) {
		char *item = trim(strsep(list, ","));

		if (*item)
			return item;
	}
	return NULL;
}
