/*
 * --every-page: a process of pgflt's follows the command and its children with ptrace, and switches
 * fault-around off in each file mapping before the program can touch it. It isn't a thread, because
 * then every wait for the command would see its ptrace stops too.
 */
#pragma once

#include "base/error.h"
#include "trace/trace.h"

struct every_page;

/* `pid` has been forked and is held before its exec. Call this before any thread is started. */
MUST_CHECK struct error *every_page_start(int32_t pid, struct every_page **every_page);
/* Says where it didn't work, and takes TRACE_EVERY_PAGE back if that was everywhere. */
void every_page_conclude(const struct every_page *every_page, struct trace *trace);
/* Whatever still runs is let go. */
void every_page_destroy(struct every_page *every_page);
