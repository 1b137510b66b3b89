/* One process's generated code: what its own lists say, and what it has from its parent. */
#pragma once

#include "symbol/jit/dump.h"
#include "symbol/jit/map.h"

struct code_change {
	struct range range;
	uint64_t time_ns;
};

/* A parent's map as it was read at a fork. */
struct jit_bequest {
	struct jit_process *parent; /* Or NULL. */
	uint64_t fork_ns; /* 0 if the fork wasn't seen, so that `parent` may be any program. */
	uint64_t written_ns; /* On the faults' clock. */
	size_t extent;
	uint32_t edition;
};

struct jit_process {
	unsigned users;
	struct jit_home home;
	struct jit_map map;
	struct jit_dump dump;
	char *dump_path; /* NULL unless it mapped one. */
	struct file_identity dump_identity;
	int dump_fd;
	enum verdict dump_verdict;
	struct jit_bequest bequest;
	VECTOR(struct code_change) changes; /* To its code, since a fork that it took part in. */
	struct code_change first_mapped; /* Unless it was forked with code. */
	uint64_t read_ns; /* When its lists were last read, or 0. */
	uint8_t runtime; /* See advice.h. */
	bool is_wanted; /* Some of its code has been seen to run. */
	bool has_forked;
	bool has_inherited; /* From a fork that wasn't seen. */
	bool writes_map_at_exit;
};

/* `seen_ns` is time since 1970. */
struct jit_process *jit_process_create(struct finder *finder, int32_t pid, uint64_t seen_ns);
struct jit_process *jit_process_fork(struct jit_process *parent, int32_t pid, uint64_t time_ns);
void jit_process_release(struct jit_process *process);
/* It mapped a jitdump file, to show where that is. */
void jit_process_add_dump(struct jit_process *process, const struct object *file);
/* It wrote to its code, or mapped some. */
void jit_process_note_change(struct jit_process *process, struct range range, uint64_t time_ns);
/* It has exited, or begun another program. */
void jit_process_end(struct jit_process *process, uint64_t time_ns);

/* Reads what is new in its lists, if they were last read before `time_ns`, or a while ago. */
void jit_process_refresh(struct jit_process *process, uint64_t time_ns);
/* Whether it has a jitdump whose times can be compared with those of faults. */
bool jit_process_has_times(const struct jit_process *process);
/* Whether that dump has all that was done until `time_ns`. If `may_trust`, a flushed one has. */
bool jit_process_has_told(const struct jit_process *process, uint64_t time_ns, bool may_trust);
/* From its own lists. A `time_ns` of 0 leaves the dump out. */
struct jit_code jit_process_find(struct jit_process *process, uint64_t address, uint64_t time_ns);

/* Whether it has changed the page since its fork. */
bool jit_process_has_changed(const struct jit_process *process, uint64_t address);
/* The same, in a way that its own lists don't explain. */
bool jit_process_has_spoilt(struct jit_process *process, uint64_t address);
/* What was there at its fork. `now_ns` is how far the input has come. */
struct jit_code jit_process_find_inherited(struct jit_process *process, uint64_t address,
					   uint64_t now_ns);
/* Whether it or a forebear still runs, and so may list more. */
bool jit_process_may_list_more(const struct jit_process *process);
