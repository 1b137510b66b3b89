#include "format/ctf/salvage.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define MAX_PACKET_BYTES (UINT64_C(1) << 36)

struct extent {
	uint64_t size;
	uint64_t whole_bytes; /* Of the packets that are whole. */
	uint64_t cut_content_bits; /* Of the packet that the file ends within, or 0. */
	bool swapped;
};

static uint64_t size_at(struct reader head, uint32_t offset)
{
	reader_skip(&head, offset);
	return reader_u64(&head);
}

static struct extent measure(const struct ctf_packet_layout *layout, int fd, uint64_t size)
{
	const size_t sizes_end =
		MAX(layout->content_size_at, layout->packet_size_at) + sizeof(uint64_t);
	struct extent extent = { .size = size };
	uint8_t head[CTF_MAX_PACKET_HEAD];

	while (file_read_at(fd, extent.whole_bytes, head, sizes_end)) {
		struct reader reader = reader_over(head, sizes_end);
		struct reader ahead = reader;
		uint32_t magic = reader_u32(&ahead);

		reader.swapped = magic != 0xc1fc1fc1;

		uint64_t content_bits = size_at(reader, layout->content_size_at);
		uint64_t bytes = size_at(reader, layout->packet_size_at) / 8;

		if ((reader.swapped && magic != 0xc11ffcc1) || bytes < sizes_end ||
		    bytes > MAX_PACKET_BYTES || content_bits / 8 > bytes ||
		    content_bits / 8 < sizes_end)
			break;
		extent.swapped = reader.swapped;
		if (bytes > size - extent.whole_bytes) {
			if (size - extent.whole_bytes >= layout->head_bytes)
				extent.cut_content_bits =
					MIN(content_bits, (size - extent.whole_bytes) * 8);
			break;
		}
		extent.whole_bytes += bytes;
	}
	return extent;
}

static bool write_size(int fd, const struct extent *extent, uint32_t offset, uint64_t bits)
{
	bits = extent->swapped ? __builtin_bswap64(bits) : bits;
	return pwrite(fd, &bits, sizeof(bits), (off_t)(extent->whole_bytes + offset)) ==
	       sizeof(bits);
}

static bool copy_start(const struct ctf_packet_layout *layout, int from, int to,
		       const struct extent *extent)
{
	uint64_t size = extent->cut_content_bits ? extent->size : extent->whole_bytes;

	for (off_t done = 0; (uint64_t)done < size;)
		if (sendfile(to, from, &done, (size_t)MIN(size - (uint64_t)done, 64 * MIB)) <= 0)
			return false;
	return !extent->cut_content_bits ||
	       (write_size(to, extent, layout->content_size_at, extent->cut_content_bits) &&
		write_size(to, extent, layout->packet_size_at, (size - extent->whole_bytes) * 8));
}

static bool salvage_stream(struct ctf_copy *copy, const struct ctf_packet_layout *layout,
			   const char *original, const char *path, struct buffer *damage)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, original);
	struct stat status = { 0 };
	bool is_readable = fd >= 0 && fstat(fd, &status) == 0;
	struct extent extent = measure(layout, fd, (uint64_t)status.st_size);

	if (is_readable && extent.whole_bytes == extent.size)
		return ctf_copy_link(copy, original, path);

	AUTO_CLOSE int to = ctf_copy_create(copy, path);

	if (!is_readable)
		buffer_format(damage, "\n%s can't be opened", original);
	else if (extent.cut_content_bits)
		buffer_format(damage, "\n%s is cut short", original);
	else
		buffer_format(damage, "\n%s can't be read past byte %s of %s", original,
			      show_count(extent.whole_bytes).text, show_count(extent.size).text);
	return copy_start(layout, fd, to, &extent);
}

static bool salvage_trace(struct ctf_copy *copy, const struct ctf_packet_layout *layout,
			  const char *folder, struct buffer *damage)
{
	const char *to = ctf_copy_begin(copy, folder);
	path_list names = { 0 };
	bool is_made = true;

	if (!to)
		return false;
	ctf_find_streams(folder, &names);
	VECTOR_EACH(name, &names) {
		AUTO_FREE char *original = string_format("%s/%s", folder, *name);
		AUTO_FREE char *path = string_format("%s/%s", to, *name);

		is_made = is_made && salvage_stream(copy, layout, original, path, damage);
	}
	path_list_free(&names);
	return is_made;
}

static bool is_whole(const struct ctf_packet_layout *layout, const char *folder, const char *name)
{
	AUTO_FREE char *path = string_format("%s/%s", folder, name);
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 &&
	       measure(layout, fd, (uint64_t)status.st_size).whole_bytes ==
		       (uint64_t)status.st_size;
}

bool ctf_needs_salvage(const struct ctf_packet_layout *layout, const path_list *folders)
{
	bool is_sound = true;

	if (!layout->is_declared)
		return false;
	VECTOR_EACH(folder, folders) {
		path_list names = { 0 };

		ctf_find_streams(*folder, &names);
		VECTOR_EACH(name, &names)
			is_sound = is_sound && is_whole(layout, *folder, *name);
		path_list_free(&names);
	}
	return !is_sound;
}

bool ctf_salvage(struct ctf_copy *copy, const struct ctf_packet_layout *layout,
		 const path_list *folders, struct gaps *gaps)
{
	AUTO_BUFFER damage = { 0 };

	VECTOR_EACH(folder, folders)
		if (!salvage_trace(copy, layout, *folder, &damage))
			return false;
	if (damage.size)
		gaps_warn(gaps, GAP_DAMAGED, "the trace is damaged, so events are missing%s",
			  buffer_string(&damage));
	return damage.size;
}
