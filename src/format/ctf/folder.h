/* The folder that a CTF trace is written to, and its files of packets. */
#pragma once

#include "base/buffer.h"
#include "base/destination.h"
#include "base/error.h"

#include <stdbool.h>

enum { CTF_UUID_SIZE = 16 };

struct ctf_folder {
	const char *path;
	const struct owner *owner; /* Or NULL. */
	struct destination place;
	struct temporary *litter; /* The folder, while it is new and empty. */
	bool is_claimed;
	bool is_given; /* It is private and holds only an earlier export, so `owner` gets it. */
	int fd;
	uint8_t uuid[CTF_UUID_SIZE];
	uint32_t files;
};

/* One CPU's events, in time order. Set `cpu` and `last_ns`, and leave the rest at zero. */
struct ctf_file {
	int32_t cpu;
	uint32_t channel; /* Tells apart the files of one CPU. */
	uint32_t number; /* From 1, once a packet has been written. */
	struct buffer packet;
	uint64_t begin_ns;
	uint64_t last_ns;
	uint64_t sequence;
	uint64_t discarded;
	bool is_losing;
	uint64_t loss_end_ns;
};

/* The folder must be new, empty, or an export other than `input`. Close it whatever this returns.
 */
MUST_CHECK struct error *ctf_folder_open(struct ctf_folder *folder, const char *path,
					 const char *input, const struct owner *owner);
/* Going by its mode, and the owner's first group. */
bool ctf_folder_shuts_out_owner(const struct ctf_folder *folder);
void ctf_folder_close(struct ctf_folder *folder);
/* Replaces the metadata in one step. */
MUST_CHECK struct error *ctf_folder_describe(struct ctf_folder *folder,
					     const struct buffer *metadata);

/* Makes the file ready for an event, which the caller appends to `packet`. */
MUST_CHECK struct error *ctf_file_advance(struct ctf_folder *folder, struct ctf_file *file,
					  uint64_t time_ns);
/* `count` may be UNMEASURED. */
MUST_CHECK struct error *ctf_file_discard(struct ctf_folder *folder, struct ctf_file *file,
					  uint64_t count, uint64_t from_ns, uint64_t until_ns);
MUST_CHECK struct error *ctf_file_finish(struct ctf_folder *folder, struct ctf_file *file);
