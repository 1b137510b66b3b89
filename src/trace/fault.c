#include "trace/notice.h"

const char *const fault_type_names[FAULT_TYPES] = {
	[FAULT_UNKNOWN] = "unknown",
	[FAULT_MINOR] = "minor",
	[FAULT_MAJOR] = "major",
	[FAULT_UNFINISHED] = "unfinished",
};

const char *const fault_mode_names[MODES] = {
	[MODE_USER] = "user",
	[MODE_KERNEL] = "kernel",
};

const char *const fault_access_names[ACCESSES] = {
	[ACCESS_READ] = "read",
	[ACCESS_WRITE] = "write",
	[ACCESS_EXEC] = "exec",
};

const char *const fault_kind_names[KINDS] = {
	[KIND_UNKNOWN] = "unknown",	[KIND_ANON] = "anon",
	[KIND_ZERO] = "zero",		[KIND_SHMEM] = "shmem",
	[KIND_FILE] = "file",		[KIND_FILE_IO] = "file-io",
	[KIND_DIRTY] = "dirty",		[KIND_COW_COPY] = "cow-copy",
	[KIND_COW_REUSE] = "cow-reuse", [KIND_COW] = "cow",
	[KIND_NUMA] = "numa",		[KIND_PROTECTION] = "protection",
	[KIND_SWAP] = "swap",		[KIND_USERFAULT] = "userfault",
	[KIND_ANON_WAIT] = "anon-wait", [KIND_UNFINISHED] = "unfinished",
};

const char *const cause_names[CAUSES] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_DISK] = "disk",
	[CAUSE_SWAP] = "swap",
	[CAUSE_WRITEBACK] = "writeback",
	[CAUSE_DIRTY_THROTTLE] = "dirty-throttle",
	[CAUSE_MMAP_LOCK] = "mmap-lock",
	[CAUSE_FS_LOCK] = "fs-lock",
	[CAUSE_USERFAULT] = "userfault",
	[CAUSE_CGROUP_RECLAIM] = "cgroup-reclaim",
	[CAUSE_MEMORY_HIGH] = "memory-high",
	[CAUSE_RECLAIM] = "reclaim",
	[CAUSE_COMPACTION] = "compaction",
	[CAUSE_HUGE_PAGE] = "huge-page",
	[CAUSE_PREEMPTED] = "preempted",
};

const char *const release_cause_names[RELEASE_CAUSES] = {
	[RELEASE_MUNMAP] = "munmap",
	[RELEASE_BRK] = "brk",
	[RELEASE_MADVISE] = "madvise",
	[RELEASE_MREMAP] = "mremap",
};
