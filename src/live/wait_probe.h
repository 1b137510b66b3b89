/*
 * A stage that asks /proc what a fault on anonymous memory may have waited for, since no event
 * says: swap, or a userfaultfd handler. It also finds the cgroup limit, if any, that a process runs
 * into.
 */
#pragma once

#include "live/session/session.h"

/* Make it before tracing begins. */
struct sink *wait_probe_create(struct session *session, struct sink *next);
