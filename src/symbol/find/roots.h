/* Opens paths as a traced process would see them, without following a link out of its root. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_ROOTS = 32 };

/* Only the latest MAX_ROOTS are kept. An older id opens nothing. */
typedef uint32_t root_id;

enum { OWN_ROOT = 0, SYMFS_ROOT = 1, NO_ROOT = 2, FIRST_PROCESS_ROOT = 3 };

/* Tells one view of the file system from another. */
struct root_key {
	uint64_t mount_namespace;
	uint64_t mount;
	uint64_t device;
	uint64_t inode;
};

struct roots {
	struct {
		struct root_key key;
		root_id id; /* 0 marks a free slot. */
		int fd;
	} slots[MAX_ROOTS];
	struct root_key own;
	uint32_t added;
	int symfs;
};

/* False, with errno, if `symfs` was given and isn't a folder. */
bool roots_init(struct roots *roots, const char *symfs);
void roots_free(struct roots *roots);

/* The /proc folder of a thread of `pid` that still runs, as an O_PATH descriptor; or -1. */
int process_folder_open(int32_t pid);
/* NO_ROOT if the process is gone, or is hidden from this user. */
root_id roots_of_process(struct roots *roots, int process_folder);
/* A regular file, or -1 and errno. */
int roots_open(const struct roots *roots, root_id root, const char *path);
/* A folder in a process's root, as an O_PATH descriptor; or -1. */
int roots_open_folder(const struct roots *roots, root_id root, const char *path);
/* The device of the folder that holds `path`, or 0. */
uint64_t roots_folder_device(const struct roots *roots, root_id root, const char *path);
