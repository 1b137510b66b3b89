/* An ELF file that is stored whole inside another, at a page boundary, as in Android's packages. */
#pragma once

#include "base/range.h"
#include "base/units.h"

#define MAX_MEMBER_BYTES (1024 * MIB)

/* The bytes of the file whose code is at `offset` of the archive; or none. */
struct range archive_find_member(int fd, uint64_t offset);
/* A copy of the file at `start`, in memory; or -1, with EFBIG if it is over the limit. */
int archive_copy_member(int fd, uint64_t start);
