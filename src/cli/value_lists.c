#include "cli/value_lists.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define MAX_LIST_FILE (16 * MIB)

enum { MAX_NAMES_SHOWN = 20 };

static const char file_prefix[] = "file://";

struct error *ids_parse(const char *list, id_list *ids)
{
	struct reader reader = reader_over(list, strlen(list));

	do {
		uint64_t id = reader_digits(&reader, 10);

		if (!id || id > INT32_MAX)
			reader_fail(&reader);
		else if (!id_list_has(ids, (int32_t)id))
			VECTOR_PUSH(ids, (int32_t)id);
		while (reader.left && (*reader.next == ',' || isspace(*reader.next)))
			reader_skip(&reader, 1);
	} while (reader.left);
	return reader.failed ? error_new("'%s' is not a list of ids, such as 412,530", list) : NULL;
}

struct error *options_choose_ids(struct options *options, enum field_id field, const id_list *ids)
{
	const char *name = fields[field].name;
	AUTO_BUFFER text = { 0 };

	if (!ids->count)
		return NULL;
	for (size_t first = 0, last; first < ids->count; first = last + 1) {
		for (last = first;
		     last + 1 < ids->count && ids->items[last + 1] - 1 == ids->items[last];)
			last++;
		buffer_text(&text, first ? " || " : "");
		if (last == first)
			buffer_format(&text, "%s == %" PRId32, name, ids->items[first]);
		else
			buffer_format(&text, "%s >= %" PRId32 " && %s <= %" PRId32, name,
				      ids->items[first], name, ids->items[last]);
	}
	options->selection.listed |= field_bit(&fields[field]);
	return options_add_filter(options, buffer_string(&text));
}

static void add_name(struct strings *names, char *name)
{
	size_t length = strlen(name += strspn(name, " \t"));

	while (length && isspace((uint8_t)name[length - 1]))
		length--;
	if (length)
		strings_add_bytes(names, name, length);
}

/* The path may be a pipe, as a shell's <(...) gives. */
static struct error *add_names_in_file(struct strings *names, const char *path)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO_BUFFER contents = { 0 };

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	TRY(file_read_fd(fd, path, MAX_LIST_FILE, &contents));

	char *rest = buffer_string(&contents);

	if (strlen(rest) != contents.size)
		return error_remedy(error_new("%s is not plain text", path),
				    "save it as UTF-8, with one name on each line");
	if (text_starts(rest, byte_order_mark))
		rest += strlen(byte_order_mark);
	while (rest)
		add_name(names, strsep(&rest, "\r\n"));
	return NULL;
}

static struct error *read_names(const char *list, struct strings *names)
{
	AUTO_FREE char *copy = string_copy(list);

	for (char *rest = copy; rest;) {
		char *item = strsep(&rest, ",");

		if (text_starts(item, file_prefix))
			TRY(add_names_in_file(names, item + strlen(file_prefix)));
		else
			add_name(names, item);
	}
	return NULL;
}

/* As perf shows some, such as "malloc@@GLIBC_2.2.5". */
static bool is_versioned(enum field_id field, const char *name)
{
	return field == FIELD_FUNCTION && strchr(name, '@') && !text_ends(name, "@plt");
}

/* What the input may call the same thing, or NULL. The caller frees it. */
static char *other_spelling(enum field_id field, const char *name)
{
	if (field == FIELD_OBJECT && strchr(name, '/'))
		return realpath(name, NULL);
	if (is_versioned(field, name))
		return string_format("%.*s@", (int)strcspn(name, "@"), name);
	return NULL;
}

struct error *options_choose_names(struct options *options, enum field_id field, const char *list)
{
	CLEANUP(strings_free) struct strings names = { 0 };
	AUTO_BUFFER text = { 0 };

	if (!list)
		return NULL;
	TRY(read_names(list, &names));
	if (!names.texts.items)
		return error_new("'%s' names nothing", list);

	size_t count = names.texts.count - 1;

	buffer_format(&text, "%s in ", fields[field].name);
	for (string_id id = 1; id <= count; id++) {
		const char *name = strings_get(&names, id);
		AUTO_FREE char *other = other_spelling(field, name);

		if (field == FIELD_FUNCTION && text_starts(name, "0x"))
			return error_remedy(error_new("%s is an address, and no function", name),
					    "use --filter 'ip == %s'", name);
		if (id <= MAX_NAMES_SHOWN)
			buffer_format(&text, "%s%s", id > 1 ? "," : "", name);
		strings_add(&names, other);
		options->names.as_perf |= is_versioned(field, name);
	}
	if (count > MAX_NAMES_SHOWN)
		buffer_format(&text, " and %zu more", count - MAX_NAMES_SHOWN);
	options->selection.listed |= field_bit(&fields[field]);
	options_add_condition(options, filter_of_names(field, &names), buffer_string(&text));
	return NULL;
}
