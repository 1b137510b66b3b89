/* One open file's pages in the page cache. None of this needs root. */
#pragma once

#include "trace/file_log.h"

enum eviction {
	EVICTED,
	EVICTION_IN_USE, /* A process has some of it mapped. */
	EVICTION_NO_DISK, /* It lives in memory. */
	EVICTION_HELD_BELOW, /* On overlayfs, whose layers it can neither flush nor see. */
	EVICTION_UNVERIFIED, /* The kernel hides from this user what stayed. */
	EVICTIONS,
};

enum eviction page_cache_evict(int fd);
/* A loaded object always has its first page. This also turns read-ahead off for the descriptor. */
bool page_cache_has_start(int fd);
/* Adds the ranges that are cached. False if the kernel hides them from this user. */
bool page_cache_list(int fd, object_id object, struct file_log *log);
