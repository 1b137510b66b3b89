#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Runs a program to its end with no input, and appends what it prints. False unless it succeeds. */
bool subprocess_run(const char *const *words, struct buffer *output);
/* The same, if `prepare` succeeds in the child first. */
bool subprocess_run_after(bool (*prepare)(const void *context), const void *context,
			  const char *const *words, struct buffer *output);
