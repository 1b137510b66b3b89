/* Where one process keeps the lists of its generated code, and whose they must be. */
#pragma once

#include "symbol/find/finder.h"

#include <dirent.h>

struct jit_home {
	struct finder *finder;
	int32_t pid;
	int32_t inner_pid; /* As it sees itself; 0 if that isn't known. */
	int32_t parent_pid;
	root_id root;
	int tmp; /* A container's /tmp is held, since it goes with its last process. Or -1. */
	uid_t owner;
	uint64_t not_before_ns; /* An older file was left by another process with this pid. */
	bool was_seen; /* /proc answered for it, */
	bool is_hidden; /* but not about its root. */
	bool has_exited; /* Its lists are being read for the last time, */
	bool has_ended; /* or have been. */
};

/* `seen_ns` is time since 1970. A forked process starts with the home of its `parent`. */
void jit_home_init(struct jit_home *home, struct finder *finder, int32_t pid, uint64_t seen_ns,
		   const struct jit_home *parent);
/* One that ended too soon to be seen may have shared a container with its parent. */
void jit_home_borrow(struct jit_home *home, int32_t parent_pid);
/* Asks /proc again, since a process may change its user or its mounts. */
void jit_home_update(struct jit_home *home);
void jit_home_close(struct jit_home *home);

/* A file in its /tmp, or -1 and errno. */
int jit_home_open(const struct jit_home *home, const char *name);
/* Lists its /tmp, if that is held; else NULL. */
DIR *jit_home_list(const struct jit_home *home);
/* Moves `*fd` to `*kept`, unless too many are kept already. */
void jit_home_keep(const struct jit_home *home, int *kept, int *fd);
void jit_home_drop(const struct jit_home *home, int *kept);

/* Whether the process may still add to a file that was last written at `written_ns`. */
bool jit_home_may_be_writing(const struct jit_home *home, uint64_t written_ns);
/* Whether its command line or its environment has this text. */
bool jit_home_was_given(const struct jit_home *home, const char *text);
/* Whether it has the same bytes in this range as its parent. False if either can't be read. */
bool jit_home_agrees_with_parent(const struct jit_home *home, uint64_t start, uint64_t size);
