/* A tracepoint's format file, then pages of ftrace's buffer, whose records are read by it. */
#include "base/file.h"
#include "fuzz.h"
#include "live/kernel_path/ftrace_pages.h"

#include <fcntl.h>

struct reading {
	struct reader format;
	size_t values;
};

static void on_record(void *context, int32_t cpu, uint64_t time_ns, struct reader record)
{
	struct reading *reading = context;

	traced_value(&record, tracepoint_format_find(reading->format, "address"));
	reading->values += !record.failed;
}

static void on_loss(void *context)
{
}

bool fuzz_input(struct reader input)
{
	struct reading reading = { fuzz_part(&input, NEXT_PART) };
	struct ftrace_pages pages = { .on_record = on_record,
				      .on_loss = on_loss,
				      .context = &reading,
				      .commit = { 8, 8 },
				      .data = { 16, 240 },
				      .page_size = 256 };
	struct merger merger = { 0 };
	uint64_t watermark_ns = UINT64_MAX;

	fuzz_write("pages", input);
	VECTOR_PUSH(&pages.pipes, (struct ftrace_pipe){ file_open_regular(AT_FDCWD, "pages"), 0 });
	ftrace_pages_collect(&pages, &merger, &watermark_ns);
	FUZZ_ASSERT(fuzz_succeeded(merger_release(&merger, watermark_ns)));
	merger_free(&merger);
	ftrace_pages_close(&pages);
	return tracepoint_format_id(reading.format) && reading.values;
}
