#include "live/kernel_path/ftrace_pages.h"

#include "linux/tracefs.h"

#include <errno.h>
#include <fcntl.h>

#define MAX_BYTES_PER_PASS (32 * MIB)
#define COMMIT_MISSED (UINT64_C(1) << 31)
#define COMMIT_SIZE_MASK ((UINT64_C(1) << 30) - 1)

/* A record's first word holds a type, which up to 28 is its length in words, and a time's delta. */
enum { TYPE_BITS = 5, DELTA_BITS = 27, TYPE_PADDING = 29, TYPE_LONG_DELTA, TYPE_TIME };

struct page_run {
	struct run run;
	const struct ftrace_pages *pages;
	int32_t cpu;
	bool follows_loss;
	struct reader rest;
	struct reader record;
	uint8_t bytes[];
};

static bool next_record(struct page_run *page)
{
	struct reader *rest = &page->rest;

	while (rest->left) {
		uint32_t word = reader_u32(rest);
		uint32_t type = HOST_IS_BIG_ENDIAN ? word >> DELTA_BITS : word % (1U << TYPE_BITS);
		uint64_t delta = HOST_IS_BIG_ENDIAN ? word % (1U << DELTA_BITS) : word >> TYPE_BITS;

		if (type == TYPE_PADDING && !delta)
			break;
		if (type == TYPE_LONG_DELTA || type == TYPE_TIME) {
			delta += (uint64_t)reader_u32(rest) << DELTA_BITS;
			page->run.time_ns = delta + (type == TYPE_TIME ? 0 : page->run.time_ns);
			continue;
		}
		/* A length that has a word of its own counts that word too. */
		page->record =
			reader_slice(rest, type && type != TYPE_PADDING
						   ? type * sizeof(word)
						   : (uint64_t)reader_u32(rest) - sizeof(word));
		page->run.time_ns += delta;
		if (type != TYPE_PADDING)
			return !rest->failed;
	}
	return false;
}

static struct error *deliver(struct run *run)
{
	struct page_run *page = CONTAINER_OF(run, struct page_run, run);

	if (page->follows_loss)
		page->pages->on_loss(page->pages->context);
	page->follows_loss = false;
	page->pages->on_record(page->pages->context, page->cpu, run->time_ns, page->record);
	run->exhausted = !next_record(page);
	return NULL;
}

static void destroy(struct run *run)
{
	free(CONTAINER_OF(run, struct page_run, run));
}

/* Gives the time of the page's first record, or 0 when there are no more. */
static uint64_t add_page(const struct ftrace_pages *pages, const struct ftrace_pipe *pipe,
			 struct merger *merger)
{
	struct page_run *page = memory_resize(NULL, sizeof(*page) + pages->page_size, 1);
	ssize_t size = read(pipe->fd, page->bytes, pages->page_size);
	struct reader whole = reader_over(page->bytes, (size_t)MAX(size, 0));
	uint64_t commit = traced_value(&whole, pages->commit);

	page->run = (struct run){ .time_ns = traced_value(
					  &whole, (struct traced_member){ 0, sizeof(uint64_t) }),
				  .deliver = deliver,
				  .destroy = destroy };
	page->pages = pages;
	page->cpu = pipe->cpu;
	page->follows_loss = commit & COMMIT_MISSED;
	reader_skip(&whole, pages->data.offset);
	page->rest = reader_slice(&whole, commit & COMMIT_SIZE_MASK);
	if (!next_record(page)) {
		free(page);
		return 0;
	}
	merger_add(merger, &page->run);
	return page->run.time_ns;
}

void ftrace_pages_collect(struct ftrace_pages *pages, struct merger *merger, uint64_t *watermark_ns)
{
	VECTOR_EACH(pipe, &pages->pipes) {
		uint64_t left = MAX_BYTES_PER_PASS / pages->page_size / pages->pipes.count + 1;

		for (uint64_t time_ns; (time_ns = add_page(pages, pipe, merger));) {
			if (--left == 0) {
				*watermark_ns = MIN(*watermark_ns, time_ns);
				break;
			}
		}
	}
}

struct error *ftrace_pages_open(struct ftrace_pages *pages, int root, int folder,
				const id_list *cpus)
{
	AUTO_BUFFER header = { 0 };

	TRY(tracefs_read(root, "events/header_page", &header));
	pages->commit = tracepoint_format_find(reader_over(header.bytes, header.size), "commit");
	pages->data = tracepoint_format_find(reader_over(header.bytes, header.size), "data");
	pages->page_size = (size_t)pages->data.offset + pages->data.size;
	if (!pages->commit.size || !pages->data.size)
		return error_new("cannot make sense of events/header_page in tracefs");
	VECTOR_EACH(cpu, cpus) {
		AUTO_FREE char *path = string_format("per_cpu/cpu%d/trace_pipe_raw", *cpu);
		int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0)
			return error_errno(errno, "cannot open %s in tracefs", path);
		VECTOR_PUSH(&pages->pipes, (struct ftrace_pipe){ fd, *cpu });
	}
	return NULL;
}

void ftrace_pages_close(struct ftrace_pages *pages)
{
	VECTOR_EACH(pipe, &pages->pipes)
		close(pipe->fd);
	VECTOR_FREE(&pages->pipes);
}
