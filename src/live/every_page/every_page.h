/*
 * --every-page: a helper follows the command with ptrace, and switches fault-around off in each
 * file mapping. It is a process, because a thread's ptrace stops would reach every waitpid.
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
