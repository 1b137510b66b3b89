/* Files by build id, from the servers in DEBUGINFOD_URLS. Without it, nothing is even loaded. */
#pragma once

#include "base/remarks.h"
#include "symbol/elf/build_id.h"

enum fetch { FETCH_DEBUG_FILE, FETCH_EXECUTABLE };

struct debuginfod;

/*
 * The file's path in the local cache, which the caller frees; or NULL. `*server` starts as NULL.
 * `name` is the object's path, for remarks, or NULL.
 */
char *debuginfod_fetch(struct debuginfod **server, struct remarks *remarks,
		       const struct build_id *id, enum fetch what, const char *name);
void debuginfod_destroy(struct debuginfod *server);
bool debuginfod_is_wanted(void);
