#include "base/file.h"
#include "base/units.h"
#include "symbol/find/file_identity.h"
#include "symbol/find/finder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <elf.h>
#include <link.h>

#define MAX_VDSO_BYTES MIB

struct search {
	struct finder *finder;
	const struct object *object;
	const char *path;
	uint64_t mapped_ns;
	struct found_file found;
};

static bool was_written_since(int fd, bool still_mapped, struct search *search)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return true;

	uint64_t changed_ns = timespec_ns(status.st_ctim);

	/* A time in the future is a file server's clock. A rename changes only ctime. */
	if (changed_ns <= search->mapped_ns || changed_ns > clock_ns(CLOCK_REALTIME) ||
	    (still_mapped && timespec_ns(status.st_mtim) <= search->mapped_ns))
		return false;
	search->found.changed_ns = changed_ns;
	return true;
}

static bool is_the_file(int fd, bool still_mapped, struct search *search)
{
	const struct file_identity *identity = &search->object->identity;
	struct build_id wanted = build_id_of(identity->build_id, identity->build_id_size);

	if (!wanted.size)
		return file_has_identity(fd, identity) &&
		       !was_written_since(fd, still_mapped, search);

	struct build_id id = layout_read_build_id(fd);

	return build_id_equal(&id, &wanted);
}

/* A copy takes the file's place before any of that is read. */
static struct held_file *hold(struct search *search, int fd, root_id root)
{
	struct finder *finder = search->finder;
	struct held_file *copy =
		finder->copies.count ? map_get_pointer(&finder->copies, file_key(fd)) : NULL;
	int copy_fd = copy ? fcntl(held_file_fd(copy), F_DUPFD_CLOEXEC, 0) : -1;

	if (copy_fd < 0)
		return held_file_create(&finder->pool, fd, root, search->path);
	close(fd);
	return held_file_create(&finder->pool, copy_fd, NO_ROOT, NULL);
}

static bool try_link(struct search *search, int process, const char *link)
{
	AUTO_CLOSE int fd = process < 0 ? -1 : file_open_regular(process, link);

	if (fd >= 0 && is_the_file(fd, true, search))
		search->found.file = hold(search, take_fd(&fd), search->found.root);
	return search->found.file;
}

static bool try_offered(struct search *search)
{
	int fd = search->finder->offered_fd;

	if (fd && is_the_file(fd, true, search) && (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
		search->found.file = held_file_create(&search->finder->pool, fd, NO_ROOT, NULL);
	return search->found.file;
}

/*
 * The layers of two overlays may give one inode number to different files. In an overlay that the
 * process isn't known to have seen, only the device, which its folders have, tells them apart.
 */
static bool is_in_other_overlay(const struct search *search, int fd, root_id root)
{
	const struct file_identity *identity = &search->object->identity;

	return root != search->found.root && file_identity_may_recur(identity) &&
	       !identity->device_major && file_is_in_overlay(fd) &&
	       roots_folder_device(&search->finder->pool.roots, root, search->path) !=
		       makedev(0, identity->device_minor);
}

static bool try_root(struct search *search, root_id root)
{
	struct found_file *found = &search->found;
	AUTO_CLOSE int fd = roots_open(&search->finder->pool.roots, root, search->path);

	if (fd < 0) {
		if (errno == EACCES || errno == EPERM)
			found->verdict = MAX(found->verdict, FILE_FORBIDDEN);
	} else if (is_in_other_overlay(search, fd, root)) {
		return false;
	} else if (is_the_file(fd, false, search)) {
		found->file = hold(search, take_fd(&fd), root);
		found->root = found->root == NO_ROOT ? root : found->root;
	} else {
		found->verdict = FILE_REPLACED;
	}
	return found->file;
}

/* A process that has ended may have lived in a container where another was seen. */
static bool try_other_roots(struct search *search)
{
	const struct roots *roots = &search->finder->pool.roots;

	for (size_t i = 0; i < MAX_ROOTS; i++)
		if (roots->slots[i].id && try_root(search, roots->slots[i].id))
			return true;
	return false;
}

struct found_file find_mapped_file(struct finder *finder, const struct object *object, int32_t pid,
				   const struct mapping *mapping, uint64_t mapped_ns)
{
	AUTO_CLOSE int process = process_folder_open(pid);
	root_id root = process < 0 ? NO_ROOT : roots_of_process(&finder->pool.roots, process);
	struct search search = { finder,
				 object,
				 catalog_string(finder->catalog, object->path) ?: "",
				 mapped_ns,
				 { .verdict = FILE_MISSING, .root = root } };
	char link[64];

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	/* In /proc/PID/maps a path starts from the reader's root, if that reaches it. */
	if (try_offered(&search) || try_link(&search, process, link) ||
	    try_link(&search, process, "exe") || try_root(&search, root) ||
	    (root != OWN_ROOT && try_root(&search, OWN_ROOT)) ||
	    (root == NO_ROOT && try_other_roots(&search)))
		search.found.verdict = FILE_FOUND;
	return search.found;
}

static int file_of_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	return fd >= 0 && write(fd, bytes, size) == (ssize_t)size ? take_fd(&fd) : -1;
}

int open_own_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	/* The section headers come last. */
	return header && header->e_shnum
		       ? file_of_bytes(header, header->e_shoff + (size_t)header->e_shnum *
									 header->e_shentsize)
		       : -1;
}

/* Programs of another word size than pgflt have another vDSO. */
static bool vdso_is_foreign(uint64_t address)
{
	return (address > UINT32_MAX) != (sizeof(void *) > sizeof(uint32_t));
}

static int copy_vdso_of(int32_t pid, const struct mapping *mapping)
{
	AUTO_CLOSE int process = process_folder_open(pid);
	AUTO_CLOSE int memory = process < 0 ? -1 : file_open_regular(process, "mem");
	size_t size = (size_t)MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
	AUTO_FREE char *bytes = memory_zeroed(size + SELFMAG, 1);

	if (!file_read_at(memory, mapping->start, bytes, size) ||
	    memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return -1;
	return file_of_bytes(bytes, size);
}

struct held_file *find_mapped_vdso(struct finder *finder, int32_t pid,
				   const struct mapping *mapping)
{
	int fd = vdso_is_foreign(mapping->start) ? copy_vdso_of(pid, mapping) : open_own_vdso();

	return fd < 0 ? NULL : held_file_create(&finder->pool, fd, NO_ROOT, NULL);
}
