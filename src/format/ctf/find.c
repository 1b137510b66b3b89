#include "format/ctf/find.h"

#include "base/text.h"
#include "format/ctf/declarations.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#define METADATA_MAGIC 0x75d11d57U
#define MAX_METADATA_BYTES (512 * MIB)

/* LTTng's deepest is lttng-traces/HOST/SESSION/archives/CHUNK/ust/uid/ID/64-bit. */
enum { MAX_DEPTH = 12, MAX_FOLDERS = 50000 };

static bool has_magic(const uint8_t *head, size_t size, uint32_t magic)
{
	struct reader reader = reader_over(head, size);
	uint32_t first = reader_u32(&reader);

	return first == magic || first == __builtin_bswap32(magic);
}

static bool is_metadata(const uint8_t *head, size_t size)
{
	struct reader text = reader_over(head, size);

	if (!reader_accept(&text, CTF_2_SEPARATOR))
		return has_magic(head, size, METADATA_MAGIC) ||
		       reader_accept_text(&text, "/* CTF 1.");
	while (text.left && *text.next <= ' ')
		reader_skip(&text, 1);
	return reader_accept(&text, '{');
}

static bool read_head(const char *folder, uint8_t head[INPUT_HEAD_SIZE])
{
	AUTO_FREE char *path = string_format("%s/metadata", folder);
	AUTO_CLOSE int fd = file_open_stored(AT_FDCWD, path);

	return fd >= 0 && file_read_at(fd, 0, head, INPUT_HEAD_SIZE);
}

static bool is_trace(const char *folder)
{
	uint8_t head[INPUT_HEAD_SIZE];

	return read_head(folder, head) && is_metadata(head, sizeof(head));
}

bool ctf_has_part(const struct input *folder, const char *name)
{
	return (text_starts(name, "index/") || (*name != '.' && !strchr(name, '/'))) &&
	       is_trace(folder->path);
}

bool ctf_metadata_is_packed(const char *folder)
{
	uint8_t head[INPUT_HEAD_SIZE];

	return read_head(folder, head) && has_magic(head, sizeof(head), METADATA_MAGIC);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A link to a folder isn't followed, since it could make a loop. */
static void list(const char *folder, mode_t type, path_list *names)
{
	DIR *listing = opendir(folder);
	struct stat status;

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.' &&
		    fstatat(dirfd(listing), entry->d_name, &status,
			    type == S_IFDIR ? AT_SYMLINK_NOFOLLOW : 0) == 0 &&
		    (status.st_mode & S_IFMT) == type &&
		    (type == S_IFDIR || !text_equal(entry->d_name, "metadata")))
			VECTOR_PUSH(names, string_copy(entry->d_name));
	if (listing)
		closedir(listing);
	VECTOR_SORT(names, by_text);
}

void ctf_find_streams(const char *folder, path_list *names)
{
	list(folder, S_IFREG, names);
}

struct error *ctf_check_indexes(const char *folder)
{
	CLEANUP(path_list_free) path_list names = { 0 };
	struct stat status;

	ctf_find_streams(folder, &names);
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *path = string_format("%s/index/%s.idx", folder, *name);

		if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
			return error_remedy(
				error_new("cannot read %s: it is not a regular file", path),
				"remove it: a trace can be read without its index");
	}
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void search(const char *folder, unsigned depth, size_t *searched, struct gaps *gaps,
		   path_list *folders)
{
	path_list names = { 0 };

	if (is_trace(folder)) {
		VECTOR_PUSH(folders, string_copy(folder));
		return;
	}
	if (depth == MAX_DEPTH || ++*searched > MAX_FOLDERS) {
		if (gaps)
			gaps_warn(gaps, GAP_UNOBSERVED,
				  "traces may be missing: the search stops at the limit of %s "
				  "folders, or %d deep",
				  show_count(MAX_FOLDERS).text, MAX_DEPTH);
		return;
	}
	list(folder, S_IFDIR, &names);
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *path =
			string_format("%s%s%s", folder, text_ends(folder, "/") ? "" : "/", *name);

		search(path, depth + 1, searched, gaps, folders);
	}
	path_list_free(&names);
}

void ctf_find_traces(const struct input *input, struct gaps *gaps, path_list *folders)
{
	size_t searched = 0;

	if (input->is_folder)
		search(input->path, 0, &searched, gaps, folders);

	AUTO_FREE char *path = folders->count ? NULL : realpath(input->path, NULL);

	if (!path)
		return;
	if (input->is_folder ? text_ends(path, "/index")
			     : is_metadata(input->head, input->head_size) ||
				       has_magic(input->head, input->head_size, 0xc1fc1fc1)) {
		*strrchr(path, '/') = '\0';
		if (is_trace(path))
			VECTOR_PUSH(folders, string_copy(path));
	}
}

/* CTF 2's packets add this to the header, but lttng-modules leaves it out. No text looks like it.
 */
static void skip_header_size(struct reader *content)
{
	enum { RESERVED_BYTES = 3, HEADER_BITS = 352 };
	struct reader rest = *content;

	reader_skip(&rest, RESERVED_BYTES);
	if (reader_u32(&rest) == HEADER_BITS)
		*content = rest;
}

static bool take_metadata_packet(struct reader *packets, struct buffer *text)
{
	enum { UUID_AND_CHECKSUM = 20, SCHEMES_AND_VERSION = 5, HEAD_BYTES = 37 };
	uint32_t magic = reader_u32(packets);

	packets->swapped ^= magic != METADATA_MAGIC;
	reader_skip(packets, UUID_AND_CHECKSUM);

	uint32_t content_bits = reader_u32(packets);
	uint32_t packet_bits = reader_u32(packets);

	reader_skip(packets, SCHEMES_AND_VERSION);
	if ((magic != METADATA_MAGIC && magic != __builtin_bswap32(METADATA_MAGIC)) ||
	    content_bits / 8 < HEAD_BYTES || content_bits > packet_bits)
		return false;

	struct reader content = reader_slice(packets, content_bits / 8 - HEAD_BYTES);

	if (!content.next)
		return false;
	skip_header_size(&content);
	buffer_add(text, content.next, content.left);
	reader_skip(packets, MIN((packet_bits - content_bits) / 8, packets->left));
	return !packets->failed;
}

struct error *ctf_read_metadata(const char *folder, struct buffer *text)
{
	AUTO_FREE char *path = string_format("%s/metadata", folder);
	AUTO_BUFFER file = { 0 };

	TRY(file_read(path, MAX_METADATA_BYTES, &file));

	struct reader packets = reader_over(file.bytes, file.size);

	if (!has_magic(packets.next, packets.left, METADATA_MAGIC)) {
		buffer_add(text, file.bytes, file.size);
		return NULL;
	}
	while (packets.left)
		if (!take_metadata_packet(&packets, text))
			return error_new("cannot read the CTF trace in %s: its metadata is cut "
					 "short or damaged",
					 folder);
	return NULL;
}
