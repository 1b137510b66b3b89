#pragma once

#include "trace/trace.h"

/* "addr: 0x1000, len: 4096", without the brackets. */
void syscall_text_arguments(struct buffer *out, const struct trace *trace,
			    const struct syscall *syscall);
/* "?" for a call that wasn't seen to return. */
void syscall_text_result(struct buffer *out, const struct trace *trace,
			 const struct syscall *syscall);
/* "ENOENT", or NULL for a call that didn't fail. */
const char *syscall_error_name(const struct syscall *syscall);
