/* Users, from /etc/passwd and /etc/group: a static binary can't use getpwnam. */
#pragma once

#include "base/destination.h"
#include "base/vector.h"

#include <stdint.h>

/* All zeros is none. */
struct user {
	char *name;
	char *home; /* NULL if it isn't known. */
	struct owner ids;
	VECTOR(gid_t) groups;
};

/* By name or number. A user who isn't listed is known only as whoever ran sudo. */
MUST_CHECK struct error *user_find(const char *name, struct user *user);
/* Only the id, which any number is. */
MUST_CHECK struct error *user_find_id(const char *name, uint64_t *uid);
void user_free(struct user *user);
/* Makes this process the user's, for good. Gives 0 or an errno. */
int user_become(const struct user *user);

/* "--run-as NAME" for this user, so that advice to use sudo runs nothing else as root. */
char *user_run_as_option(void);
