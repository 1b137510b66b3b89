/* A fault that a signal handler caught has no completion, and its thread may then do nothing for
 * long. */
#pragma once

#include "assemble/assembler.h"
#include "assemble/merge.h"

#define OVERDUE_NS (40 * NS_PER_MS)

/* Adds an EVENT_FAULT_LEFT for each thread with an overdue fault that /proc shows to be past it. */
void overdue_check(struct assembler *assembler, struct merger *merger, uint64_t now_ns);
