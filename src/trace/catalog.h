/*
 * What faults refer to by id: threads, files, mappings, code addresses and stacks. Equal entries
 * share an id, and id 0 means "unknown". An entry never moves, but see forgetting.h.
 */
#pragma once

#include "base/string_pool.h"
#include "base/table.h"

#include <stdbool.h>

typedef uint32_t task_id;
typedef uint32_t object_id;
typedef uint32_t mapping_id;
typedef uint32_t site_id;
typedef uint32_t stack_id;

enum { NO_PID = -1, MAX_BUILD_ID = 20 };

/* A thread as it was for a while: a new name, cgroup or exec makes a new task. */
struct task {
	int32_t pid; /* Either may be NO_PID. */
	int32_t tid;
	string_id comm;
	string_id cgroup;
	uint32_t image; /* Numbers address spaces: a process from its fork or exec to the next. */
};

enum object_type {
	OBJECT_FILE,
	OBJECT_KERNEL, /* The kernel, its modules and its BPF programs. */
	OBJECT_VDSO,
	OBJECT_JIT, /* The anonymous executable memory of one process. */
};

/* How the kernel identified a mapped file. Zero is "not given". */
struct file_identity {
	uint64_t inode;
	uint64_t generation;
	uint32_t device_major;
	uint32_t device_minor;
	uint32_t build_id_size;
	uint8_t build_id[MAX_BUILD_ID];
};

struct object {
	struct file_identity identity;
	uint64_t start; /* Where it is in the file, for a library inside an archive. */
	string_id path; /* As the process saw it. It may name another file by now. */
	uint32_t type; /* enum object_type */
	int32_t pid; /* For OBJECT_JIT. */
	uint32_t variant; /* Tells apart objects that are otherwise equal, as a 32-bit vDSO is. */
	/* Derived when interned: */
	string_id name; /* The short name. */
	uint64_t file_hash; /* Of its identity and path. */
};

enum region_type {
	REGION_UNKNOWN,
	REGION_FILE,
	REGION_BSS, /* The anonymous tail of a loaded object. */
	REGION_HEAP,
	REGION_STACK,
	REGION_THREAD_STACK,
	REGION_ANON,
	REGION_SHMEM, /* Shared anonymous memory, System V segments, memfd and tmpfs. */
	REGION_SPECIAL, /* The kernel's own: [vdso], [vvar], devices, rings. */
	REGION_TYPES,
};

enum mapping_flags {
	MAPPING_READ = 1 << 0,
	MAPPING_WRITE = 1 << 1,
	MAPPING_EXEC = 1 << 2,
	MAPPING_SHARED = 1 << 3,
	MAPPING_LOADED = 1 << 4, /* Part of a loaded ELF object, so `bias` holds. */
	MAPPING_VAGUE = 1 << 5, /* The input gave only MAPPING_EXEC, not the other permissions. */
	MAPPING_UNANNOUNCED = 1 << 6, /* Only /proc showed it, as after an unseen mremap. */
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset; /* Of `start`. */
	uint64_t bias; /* An address here, less the object's own address for it. */
	object_id object;
	string_id region; /* The `region` field: "libc.so.6", "[heap]", "[stack:12]". */
	uint32_t type; /* enum region_type */
	uint32_t flags; /* enum mapping_flags */
};

/* A place in code, the same in every process that runs it. */
struct site {
	uint64_t offset; /* In the file or vDSO. The address itself for other objects, or none. */
	object_id object;
	uint32_t is_return; /* A return address: the call is the instruction before. */
};

/* A stack's id is that of its innermost frame. */
struct frame {
	uint64_t ip;
	site_id site;
	stack_id caller;
};

struct catalog {
	struct strings strings;
	struct table tasks;
	struct table objects;
	struct table mappings;
	struct table sites;
	struct table frames;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

task_id catalog_add_task(struct catalog *catalog, const struct task *task);
object_id catalog_add_object(struct catalog *catalog, const struct object *object);
mapping_id catalog_add_mapping(struct catalog *catalog, const struct mapping *mapping);
site_id catalog_add_site(struct catalog *catalog, const struct site *site);
stack_id catalog_add_frame(struct catalog *catalog, const struct frame *frame);

static inline string_id catalog_add_string(struct catalog *catalog, const char *text)
{
	return strings_add(&catalog->strings, text);
}

/* For a name that comes from a traced program, and is retired when nothing holds it. */
static inline string_id catalog_add_name(struct catalog *catalog, const char *text)
{
	return strings_add_passing(&catalog->strings, text);
}

/* NULL for id 0. */
static inline const char *catalog_string(const struct catalog *catalog, string_id id)
{
	return strings_get(&catalog->strings, id);
}

static inline const struct task *catalog_task(const struct catalog *catalog, task_id id)
{
	return table_at(&catalog->tasks, id);
}

static inline const struct object *catalog_object(const struct catalog *catalog, object_id id)
{
	return table_at(&catalog->objects, id);
}

static inline const struct mapping *catalog_mapping(const struct catalog *catalog, mapping_id id)
{
	return table_at(&catalog->mappings, id);
}

static inline const struct site *catalog_site(const struct catalog *catalog, site_id id)
{
	return table_at(&catalog->sites, id);
}

static inline const struct frame *catalog_frame(const struct catalog *catalog, stack_id id)
{
	return table_at(&catalog->frames, id);
}

/* Innermost first. */
#define STACK_EACH(item, catalog, stack)                                                          \
	for (const struct frame *(item) = (stack) ? catalog_frame(catalog, stack) : NULL; (item); \
	     (item) = (item)->caller ? catalog_frame(catalog, (item)->caller) : NULL)

/* Unlike its id, this stays the same if the object is retired and comes back. */
static inline uint64_t object_fingerprint(const struct object *object)
{
	return hash_word(object->file_hash + object->variant);
}

/* Whether `file_offset` means anything. */
static inline bool mapping_has_file(const struct mapping *mapping)
{
	return mapping->object && (mapping->type == REGION_FILE || mapping->type == REGION_SHMEM);
}

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->file_offset;
}
