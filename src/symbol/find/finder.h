/* Finds the files that hold an object's names, and takes none that is known to be another. */
#pragma once

#include "base/remarks.h"
#include "symbol/elf/file.h"
#include "symbol/find/held_file.h"
#include "symbol/names.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct finder {
	struct catalog *catalog;
	struct remarks *remarks;
	struct gaps *gaps;
	struct names_options options;
	struct saved_input saved;
	struct file_pool pool;
	struct debuginfod *server;
	struct map copies; /* Held files, by the file_key of those that they stand for. */
	int offered_fd; /* See names_offer_file; or 0. */
	const struct trace_info *info; /* May be NULL. */
	size_t kept_for_jits; /* Descriptors. */
	bool has_monotonic_times; /* A saved input's are CLOCK_MONOTONIC's. */
	bool is_from_running_build; /* A saved input's kernel is the same build as this one. */
};

/* How a search for an object's own file ended. Of two failures, the later here says more. */
enum verdict {
	FILE_FOUND,
	FILE_UNVERIFIED, /* Found, but nothing shows that it is the file which ran. */
	FILE_MISSING,
	FILE_FORBIDDEN,
	FILE_TOO_LARGE, /* A library inside an archive. */
	FILE_DAMAGED,
	FILE_REPLACED,
	VERDICTS,
};

struct found_file {
	enum verdict verdict;
	struct held_file *file;
	root_id root; /* The process's, where its debug files are. */
	uint64_t changed_ns; /* When other contents were written to the same inode, or 0. */
};

/* What `pid` mapped at `mapped_ns`, which is time since 1970. */
struct found_file find_mapped_file(struct finder *finder, const struct object *object, int32_t pid,
				   const struct mapping *mapping, uint64_t mapped_ns);
struct held_file *find_mapped_vdso(struct finder *finder, int32_t pid,
				   const struct mapping *mapping);
int open_own_vdso(void);

/* As an object's `start`, this asks for the file whatever it holds. */
#define ANY_MEMBER UINT64_MAX

/* For saved inputs. `known` is the layout that a recording holds, which may be empty. */
struct found_file find_saved_file(struct finder *finder, const struct object *object,
				  const struct layout *known);
/* The file called `name` in perf's build-id cache; "" for the link itself. The caller frees it. */
char *perf_cache_path(const struct build_id *id, const char *name);

struct debug_search {
	struct build_id build_id;
	const char *path; /* The object's, or NULL. */
	const char *link; /* From .gnu_debuglink, or NULL. */
	uint32_t link_crc;
	root_id root;
	bool *met_other_build; /* Set if the link leads to a file that doesn't match. May be NULL.
				*/
	bool wants_dwarf; /* Otherwise a .symtab will do. */
};

/* Each gives NULL if there is none. */
struct held_file *find_debug_file(struct finder *finder, const struct debug_search *search);
struct held_file *fetch_debug_file(struct finder *finder, const struct debug_search *search);
/* The file that dwz shares between debug files, as a new descriptor; or -1. */
int find_shared_dwarf(struct finder *finder, const struct debug_search *search);
/*
 * The same for the next place that has a file of split DWARF, which the caller must verify. `path`
 * is a .dwo file's from `folder`, or NULL for the object's .dwp file. `turn` starts at 0.
 */
int find_split_dwarf(struct finder *finder, const struct debug_search *search, const char *folder,
		     const char *path, unsigned *turn);
