#pragma once

#include "trace/catalog.h"

/* Whether `fd` is the inode that the kernel described. */
bool file_has_identity(int fd, const struct file_identity *identity);
/* A hash of its device and inode. */
uint64_t file_key(int fd);
bool file_is_in_overlay(int fd);

/* Whether a file of another mount may get the same, once the device's number is free again. */
static inline bool file_identity_may_recur(const struct file_identity *identity)
{
	return !identity->generation && !identity->build_id_size;
}
