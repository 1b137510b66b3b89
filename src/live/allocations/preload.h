/*
 * Hands the library on to a new program, both from pgflt and from inside the library. No program
 * keeps it in its environment, so it goes only where the loader is known to accept it.
 */
#pragma once

#include "live/allocations/channel.h"
#include "live/allocations/raw.h"

#define PRELOAD_VARIABLE "PGFLT_ALLOCATIONS="

enum { PRELOAD_PATH_BYTES = 32 };

struct credentials {
	uint32_t users[3]; /* Real, effective and saved. */
	uint32_t groups[3];
};

struct preload {
	struct channel *channel;
	char holder[PRELOAD_PATH_BYTES]; /* "/proc/PID" */
	char library[PRELOAD_PATH_BYTES];
	uint64_t inode; /* Of the library, as the pid may come to be a stranger's. */
	uint32_t owner;
	struct credentials credentials; /* Those that may open it. */
};

/* A call such as execve, which starts a program. */
struct program_start {
	int folder; /* A descriptor, or AT_FDCWD. */
	const char *path; /* Empty for `folder` itself. */
	const char *search; /* The folders to look in for a bare name, or NULL. */
	char *const *environment;
	/* Makes the call with this environment. Gives 0, or an errno if nothing was started. */
	int (*start)(struct program_start *start, char *const *environment);
};

/* Fills in all but the channel. False if the library is out of reach. */
bool preload_init(struct preload *preload, const char *holder);
void preload_read_namespaces(struct namespaces *namespaces);
/* The value of the first entry that begins with `name`, which ends in "=". Or NULL. */
const char *preload_variable(char *const *environment, const char *name);
/* The folders in which execvp looks. */
const char *preload_search_path(char *const *environment);
/* Makes the call, with the library if that is safe. It allocates nothing, for vfork's sake. */
int preload_start(const struct preload *preload, struct program_start *start, uint64_t now_ns);
