#include "format/ctf/salvage.h"

#include "base/file.h"
#include "base/temporary.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

/* Where LTTng, since 2.8, and pgflt put a packet's sizes, in bits: its content's, then its own. */
enum { SIZES_OFFSET = 48, HEAD_BYTES = 64, LONGEST_HEAD = 84 };

#define MAX_PACKET_BYTES (UINT64_C(1) << 36)

struct extent {
	uint64_t size;
	uint64_t whole_bytes; /* Of the packets that are whole. */
	uint64_t cut_content_bits; /* Of the packet that the file ends within, or 0. */
	bool swapped;
};

static struct extent measure(int fd, uint64_t size)
{
	struct extent extent = { .size = size };
	uint8_t head[HEAD_BYTES];

	while (file_read_at(fd, extent.whole_bytes, head, sizeof(head))) {
		struct reader reader = reader_over(head, sizeof(head));
		uint32_t magic = reader_u32(&reader);

		reader.swapped = magic != 0xc1fc1fc1;
		reader_skip(&reader, SIZES_OFFSET - sizeof(magic));

		uint64_t content_bits = reader_u64(&reader);
		uint64_t bytes = reader_u64(&reader) / 8;

		if ((reader.swapped && magic != 0xc11ffcc1) || bytes < HEAD_BYTES ||
		    bytes > MAX_PACKET_BYTES || content_bits / 8 > bytes ||
		    content_bits / 8 < HEAD_BYTES)
			break;
		extent.swapped = reader.swapped;
		if (bytes > size - extent.whole_bytes) {
			if (size - extent.whole_bytes >= LONGEST_HEAD)
				extent.cut_content_bits =
					MIN(content_bits, (size - extent.whole_bytes) * 8);
			break;
		}
		extent.whole_bytes += bytes;
	}
	return extent;
}

static bool copy_start(int from, const char *path, const struct extent *extent)
{
	AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	uint64_t size = extent->cut_content_bits ? extent->size : extent->whole_bytes;
	uint64_t sizes[] = { extent->cut_content_bits, (size - extent->whole_bytes) * 8 };

	for (off_t done = 0; (uint64_t)done < size;)
		if (sendfile(to, from, &done, (size_t)MIN(size - (uint64_t)done, 64 * MIB)) <= 0)
			return false;
	for (size_t i = 0; i < COUNT_OF(sizes) && extent->swapped; i++)
		sizes[i] = __builtin_bswap64(sizes[i]);
	return !extent->cut_content_bits ||
	       pwrite(to, sizes, sizeof(sizes), (off_t)(extent->whole_bytes + SIZES_OFFSET)) ==
		       sizeof(sizes);
}

static void will_make(struct ctf_salvage *salvage, const char *path)
{
	VECTOR_PUSH(&salvage->made, temporary_add(AT_FDCWD, path));
}

static bool link_to(struct ctf_salvage *salvage, const char *original, const char *path)
{
	AUTO_FREE char *absolute = realpath(original, NULL);

	will_make(salvage, path);
	return absolute && symlink(absolute, path) == 0;
}

static bool salvage_stream(struct ctf_salvage *salvage, const char *original, const char *path,
			   struct buffer *damage)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, original);
	struct stat status = { 0 };
	bool is_readable = fd >= 0 && fstat(fd, &status) == 0;
	struct extent extent = measure(fd, (uint64_t)status.st_size);

	if (is_readable && extent.whole_bytes == extent.size)
		return link_to(salvage, original, path);
	will_make(salvage, path);
	if (!is_readable)
		buffer_format(damage, "\n%s can't be opened", original);
	else if (extent.cut_content_bits)
		buffer_format(damage, "\n%s is cut short", original);
	else
		buffer_format(damage, "\n%s can't be read past byte %s of %s", original,
			      show_count(extent.whole_bytes).text, show_count(extent.size).text);
	return copy_start(fd, path, &extent);
}

static bool salvage_trace(struct ctf_salvage *salvage, const char *folder, struct buffer *damage)
{
	char *copy = string_format("%s/pgflt-ctf-XXXXXX", secure_getenv("TMPDIR") ?: "/var/tmp");
	AUTO_FREE char *metadata = string_format("%s/metadata", folder);
	path_list names = { 0 };

	VECTOR_PUSH(&salvage->folders, copy);
	if (!mkdtemp(copy))
		return false;
	will_make(salvage, copy);

	AUTO_FREE char *link = string_format("%s/metadata", copy);
	bool is_made = link_to(salvage, metadata, link);

	ctf_find_streams(folder, &names);
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *original = string_format("%s/%s", folder, *name);
		AUTO_FREE char *path = string_format("%s/%s", copy, *name);

		is_made = is_made && salvage_stream(salvage, original, path, damage);
	}
	path_list_free(&names);
	return is_made;
}

static bool is_whole(const char *folder, const char *name)
{
	AUTO_FREE char *path = string_format("%s/%s", folder, name);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 &&
	       measure(fd, (uint64_t)status.st_size).whole_bytes == (uint64_t)status.st_size;
}

bool ctf_needs_salvage(const char *metadata, const path_list *folders)
{
	bool is_sound = true;

	if (!strstr(metadata, "uint32_t stream_id;") ||
	    !strstr(metadata, "uint64_t stream_instance_id;"))
		return false;
	VECTOR_EACH(folder, folders) {
		path_list names = { 0 };

		ctf_find_streams(*folder, &names);
		VECTOR_EACH(name, &names)
			is_sound = is_sound && is_whole(*folder, *name);
		path_list_free(&names);
	}
	return !is_sound;
}

bool ctf_salvage(struct ctf_salvage *salvage, const path_list *folders, struct gaps *gaps)
{
	AUTO_BUFFER damage = { 0 };

	VECTOR_EACH(folder, folders)
		if (!salvage_trace(salvage, *folder, &damage))
			return false;
	if (damage.size)
		gaps_warn(gaps, GAP_DAMAGED, "the trace is damaged, so events are missing%s",
			  buffer_string(&damage));
	return damage.size;
}

void ctf_salvage_remove(struct ctf_salvage *salvage)
{
	for (size_t i = salvage->made.count; i--;)
		temporary_remove(salvage->made.items[i]);
	VECTOR_FREE(&salvage->made);
	path_list_free(&salvage->folders);
}
