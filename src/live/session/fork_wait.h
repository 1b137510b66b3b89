/* Waits out the forks that some processes are in the middle of. */
#pragma once

#include "base/id_list.h"

/*
 * A fork copies its thread's events as it begins, and shows in /proc as it ends, which for a large
 * process is many milliseconds later. On return, those that began before the call have ended,
 * unless a thread has stayed in the kernel for half a second.
 */
void fork_wait(const id_list *processes);
