/* Reads an ftrace buffer in its binary form, which unlike the text has nanoseconds. */
#pragma once

#include "assemble/merge.h"
#include "linux/tracepoint_format.h"
#include "live/session/target.h"

/* The bits of a record's common_flags for a hard interrupt, a soft one and an NMI. */
enum { TRACED_IN_INTERRUPT = 0x08 | 0x10 | 0x40 };

struct ftrace_pipe {
	int fd;
	int32_t cpu;
};

/* Set the two callbacks and their context, and leave the rest at zero. */
struct ftrace_pages {
	void (*on_record)(void *context, int32_t cpu, uint64_t time_ns, struct reader record);
	/* Records that came before the next one were overwritten. */
	void (*on_loss)(void *context);
	void *context;
	struct traced_member commit;
	struct traced_member data;
	size_t page_size;
	VECTOR(struct ftrace_pipe) pipes;
};

/* `root` is tracefs, and `folder` is the instance. Close it whatever this returns. */
MUST_CHECK struct error *ftrace_pages_open(struct ftrace_pages *pages, int root, int folder,
					   const id_list *cpus);
void ftrace_pages_close(struct ftrace_pages *pages);
/* Adds a run for each page there is, and lowers the watermark if it had to leave some. */
void ftrace_pages_collect(struct ftrace_pages *pages, struct merger *merger,
			  uint64_t *watermark_ns);
