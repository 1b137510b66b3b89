#include "format/ctf/folder.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/temporary.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define PACKET_MAGIC 0xc1fc1fc1U
#define FULL_PACKET_BYTES (256 * KIB)

static const char stream_prefix[] = "faults";
static const char next_metadata[] = ".metadata.new";

/* As metadata.c declares it, and as LTTng lays it out. */
struct __attribute__((packed)) packet_head {
	uint32_t magic;
	uint8_t uuid[CTF_UUID_SIZE];
	uint32_t stream_id;
	uint64_t stream_instance_id;
	uint64_t timestamp_begin;
	uint64_t timestamp_end;
	uint64_t content_bits;
	uint64_t packet_bits;
	uint64_t sequence;
	uint64_t discarded;
	int32_t cpu;
};

static bool holds_export(int folder)
{
	AUTO_CLOSE int fd = file_open_regular(folder, "metadata");
	char head[64] = "";

	return fd >= 0 && file_read_at(fd, 0, head, sizeof(head) - 1) && strstr(head, "pgflt");
}

static bool is_within(const char *path, const char *ancestor)
{
	AUTO_FREE char *inner = realpath(path, NULL);
	AUTO_FREE char *outer = realpath(ancestor, NULL);

	return inner && outer && text_starts(inner, outer) && strchr("/", inner[strlen(outer)]);
}

/* Refuses a folder that holds anything but an export. Takes away that one's streams if asked. */
static struct error *clear(struct ctf_folder *folder, bool removes)
{
	bool is_export = holds_export(folder->fd);
	DIR *listing = fdopendir(openat(folder->fd, ".", O_RDONLY | O_CLOEXEC));
	struct error *error = NULL;

	if (!listing)
		return error_errno(errno, "cannot list %s", folder->path);
	for (const struct dirent *entry; !error && (entry = readdir(listing));) {
		const char *name = entry->d_name;
		size_t prefix = strlen(stream_prefix);
		bool is_stream = text_starts(name, stream_prefix) &&
				 !name[prefix + strspn(name + prefix, "0123456789_-")];

		if (text_equal(name, ".") || text_equal(name, ".."))
			continue;
		folder->is_given &= is_stream || text_equal(name, "metadata") ||
				    text_equal(name, next_metadata);
		if (!is_export && !removes)
			error = error_remedy(error_new("%s is not empty", folder->path),
					     "a CTF trace needs a folder of its own: name a new "
					     "one with -o");
		else if (is_export && removes && is_stream && unlinkat(folder->fd, name, 0) != 0)
			error = error_errno(errno, "cannot replace %s/%s", folder->path, name);
	}
	closedir(listing);
	return error;
}

static void choose_uuid(uint8_t uuid[CTF_UUID_SIZE])
{
	uint64_t words[] = { hash_word(clock_ns(CLOCK_REALTIME)),
			     hash_word(clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)getpid() << 40) };

	memcpy(uuid, words, CTF_UUID_SIZE);
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static void hand_over(const struct ctf_folder *folder, int fd)
{
	if (folder->owner)
		(void)!fchown(fd, folder->owner->uid, folder->owner->gid);
}

static struct error *enter(struct ctf_folder *folder)
{
	AUTO_FREE char *bare = string_copy(folder->path);
	struct destination *place = &folder->place;
	struct stat found;

	bare[text_path_length(bare)] = '\0';
	TRY(destination_find(bare, place, &found));
	place->path = folder->path;
	if (!found.st_mode) {
		if (mkdirat(place->folder, place->name, 0700) != 0)
			return destination_failure(folder->path, errno);
		folder->litter = temporary_add(place->folder, place->name);
	}
	folder->fd = openat(place->folder, place->name,
			    O_RDONLY | O_DIRECTORY | O_CLOEXEC |
				    (S_ISLNK(found.st_mode) ? 0 : O_NOFOLLOW));
	if (folder->fd < 0)
		return destination_failure(folder->path, errno);
	if (!found.st_mode)
		hand_over(folder, folder->fd);
	if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_remedy(error_new("another program is writing %s", folder->path),
				    "wait for it, or name another folder with -o");
	return NULL;
}

struct error *ctf_folder_open(struct ctf_folder *folder, const char *path, const char *input,
			      const struct owner *owner)
{
	struct stat status;

	*folder = (struct ctf_folder){ .path = path, .owner = owner, .fd = -1 };
	TRY(enter(folder));
	if (input && holds_export(folder->fd) && (is_within(path, input) || is_within(input, path)))
		return error_remedy(error_new("writing to %s would replace the input", path),
				    "name another folder with -o");
	choose_uuid(folder->uuid);
	/* Any other may mean something to the system, as an empty /etc/cron.d does. */
	folder->is_given = holds_export(folder->fd) && fstat(folder->fd, &status) == 0 &&
			   !(status.st_mode & (S_IRWXG | S_IRWXO));
	return clear(folder, false);
}

bool ctf_folder_shuts_out_owner(const struct ctf_folder *folder)
{
	const struct owner *owner = folder->owner;
	struct stat status;

	if (!owner || !owner->uid || folder->is_given || fstat(folder->fd, &status) != 0 ||
	    status.st_uid == owner->uid)
		return false;
	return ~status.st_mode &
	       (status.st_gid == owner->gid ? S_IRGRP | S_IXGRP : S_IROTH | S_IXOTH);
}

void ctf_folder_close(struct ctf_folder *folder)
{
	temporary_remove(folder->litter);
	destination_close(&folder->place);
	cleanup_close(&folder->fd);
}

/* An earlier export stays until there is something to put in its place. */
static struct error *claim(struct ctf_folder *folder)
{
	if (folder->is_claimed)
		return NULL;
	folder->is_claimed = true;
	if (folder->is_given)
		hand_over(folder, folder->fd);
	temporary_keep(folder->litter);
	folder->litter = NULL;
	return clear(folder, true);
}

static struct error *write_file(struct ctf_folder *folder, const char *name, bool is_new,
				const struct buffer *bytes)
{
	TRY(claim(folder));
	AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
	int fd = openat(folder->fd, name,
			O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC |
				(is_new ? O_CREAT | O_EXCL : 0),
			0600);

	if (fd < 0)
		return error_errno(errno, "cannot write to %s", path);
	if (is_new)
		hand_over(folder, fd);

	/* Whoever can write in the folder may have swapped the file since its last packet. */
	struct stat status;
	struct error *error =
		fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1
			? file_write_all(fd, path, bytes->bytes, bytes->size)
			: error_new("will not write to %s: it has been replaced or linked to",
				    path);

	if (close(fd) != 0 && !error)
		error = error_errno(errno, "cannot write to %s", path);
	return error;
}

struct error *ctf_folder_describe(struct ctf_folder *folder, const struct buffer *metadata)
{
	unlinkat(folder->fd, next_metadata, 0);
	TRY(write_file(folder, next_metadata, true, metadata));
	if (renameat(folder->fd, next_metadata, folder->fd, "metadata") != 0)
		return error_errno(errno, "cannot write to %s/metadata", folder->path);
	return NULL;
}

static void begin_packet(struct ctf_file *file)
{
	if (file->packet.size)
		return;
	buffer_repeat(&file->packet, 0, sizeof(struct packet_head));
	file->begin_ns = file->last_ns;
}

/* Opening the file for each packet costs little, and no number of CPUs runs out of descriptors. */
static struct error *end_packet(struct ctf_folder *folder, struct ctf_file *file, uint64_t end_ns)
{
	AUTO_FREE char *name = string_format("%s%u_%d", stream_prefix, file->channel, file->cpu);
	bool is_new = !file->number;

	begin_packet(file);
	if (is_new)
		file->number = ++folder->files;
	file->last_ns = MAX(file->last_ns, end_ns);

	struct packet_head head = { .magic = PACKET_MAGIC,
				    .stream_instance_id = file->number - 1,
				    .timestamp_begin = file->begin_ns,
				    .timestamp_end = file->last_ns,
				    .content_bits = file->packet.size * UINT64_C(8),
				    .packet_bits = file->packet.size * UINT64_C(8),
				    .sequence = file->sequence++,
				    .discarded = file->discarded,
				    .cpu = file->cpu };

	memcpy(head.uuid, folder->uuid, sizeof(head.uuid));
	memcpy(file->packet.bytes, &head, sizeof(head));
	TRY(write_file(folder, name, is_new, &file->packet));
	file->packet.size = 0;
	return NULL;
}

/* Readers place a loss between the ends of two packets, so an empty one marks where it ended. */
static struct error *end_loss(struct ctf_folder *folder, struct ctf_file *file, uint64_t latest_ns)
{
	if (!file->is_losing)
		return NULL;
	file->is_losing = false;
	file->last_ns = MAX(file->last_ns, MIN(file->loss_end_ns, latest_ns));
	return end_packet(folder, file, 0);
}

struct error *ctf_file_advance(struct ctf_folder *folder, struct ctf_file *file, uint64_t time_ns)
{
	TRY(end_loss(folder, file, time_ns));
	if (file->packet.size >= FULL_PACKET_BYTES)
		TRY(end_packet(folder, file, 0));
	begin_packet(file);
	file->last_ns = time_ns;
	return NULL;
}

struct error *ctf_file_discard(struct ctf_folder *folder, struct ctf_file *file, uint64_t count,
			       uint64_t from_ns, uint64_t until_ns)
{
	TRY(end_loss(folder, file, from_ns));
	TRY(end_packet(folder, file, from_ns));
	/* A missing packet is CTF's way to say that an unknown number of events is missing. */
	if (count == UNMEASURED)
		file->sequence++;
	else
		file->discarded += count;
	file->is_losing = true;
	file->loss_end_ns = until_ns;
	return NULL;
}

struct error *ctf_file_finish(struct ctf_folder *folder, struct ctf_file *file)
{
	TRY(end_loss(folder, file, UINT64_MAX));
	return file->packet.size || !file->number ? end_packet(folder, file, 0) : NULL;
}
