/* A temporary stand-in for traces that libbabeltrace2 would refuse, made mostly of links. */
#pragma once

#include "format/ctf/find.h"

/* All zeros is none. */
struct ctf_copy {
	VECTOR(struct temporary *) made; /* Files and folders, in the order of their making. */
	path_list folders;
};

/* Adds a folder that has the trace's metadata and no streams. NULL, with errno, if it can't. */
const char *ctf_copy_begin(struct ctf_copy *copy, const char *folder);
bool ctf_copy_link(struct ctf_copy *copy, const char *original, const char *path);
/* A new file, open for writing; or -1. */
int ctf_copy_create(struct ctf_copy *copy, const char *path);
/* The library reads CTF 2's metadata only as plain text. This copies traces that have packets. */
MUST_CHECK struct error *ctf_copy_if_packed(struct ctf_copy *copy, const path_list *folders);
void ctf_copy_remove(struct ctf_copy *copy);
