#pragma once

#include "trace/catalog.h"

/* Whether `fd` is the inode that the kernel described. */
bool file_has_identity(int fd, const struct file_identity *identity);
/* A hash of its device and inode. */
uint64_t file_key(int fd);
