#include "output/syscall_text.h"

#include <inttypes.h>

void syscall_text_arguments(struct buffer *out, const struct trace *trace,
			    const struct syscall *syscall)
{
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		buffer_text(out, i ? ", " : "");
		buffer_hex(out, syscall->arguments[i]);
	}
}

void syscall_text_result(struct buffer *out, const struct trace *trace,
			 const struct syscall *syscall)
{
	if (syscall->duration_ns == UNMEASURED)
		buffer_char(out, '?');
	else
		buffer_format(out, "%" PRId64, syscall->result);
}
