#include "symbol/find/file_identity.h"

#include "base/file.h"

#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

/* FS_IOC_GETVERSION, whose header clashes with the C library's in some versions. */
#define GET_GENERATION _IOR('v', 1, long)
/* overlayfs may keep the number of the layer above these bits of an inode's. */
#define LAYER_INODE_MASK ((UINT64_C(1) << 48) - 1)

bool file_is_in_overlay(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && (uint32_t)system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool file_has_identity(int fd, const struct file_identity *identity)
{
	struct stat status;
	struct statfs system;
	union {
		long room;
		uint32_t number;
	} generation;

	if (!identity->inode || fstat(fd, &status) != 0 || fstatfs(fd, &system) != 0)
		return false;

	/* On these two, stat gives another device than the kernel's records of mappings do. */
	bool is_overlay = (uint32_t)system.f_type == OVERLAYFS_SUPER_MAGIC;
	bool is_btrfs = (uint32_t)system.f_type == BTRFS_SUPER_MAGIC;

	if ((status.st_ino ^ identity->inode) & (is_overlay ? LAYER_INODE_MASK : UINT64_MAX))
		return false;
	if (!is_overlay && !is_btrfs &&
	    status.st_dev != makedev(identity->device_major, identity->device_minor))
		return false;
	/* ext4 gives a deleted file's number to the next new one. */
	return !identity->generation || file_ioctl(fd, GET_GENERATION, &generation) != 0 ||
	       generation.number == (uint32_t)identity->generation;
}

uint64_t file_key(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? hash_word(status.st_dev) ^ status.st_ino : 0;
}
