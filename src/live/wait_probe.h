/*
 * A stage that asks the live system what a fault waited for, since no event says: swap, or a
 * userfaultfd handler. It also finds the cgroup limit, if any, that is making a process wait.
 */
#pragma once

#include "trace/trace.h"

/* Before tracing begins. `next` is not owned. */
struct sink *wait_probe_create(struct trace *trace, struct sink *next);
/* Tells it that a process has made a userfaultfd. */
void wait_probe_saw_userfaultfd(struct sink *probe, int32_t pid);
