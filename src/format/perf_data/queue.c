#include "format/perf_data/queue.h"

#include "base/file.h"
#include "base/temporary.h"
#include "format/perf_data/files.h"

#define MAX_WAITING_BYTES (8 * MIB)
#define MAX_OVERLAPPING_BYTES (512 * MIB)

enum { RUN_BYTES = 64 * 1024, MAX_WAITING_RUNS = 1 << 18 };

struct file_run {
	struct run run;
	struct perf_data_queue *queue;
	uint8_t *bytes; /* NULL while they wait at `offset` of `fd`. */
	size_t size;
	int fd;
	uint64_t offset;
	struct reader records;
	struct perf_record next;
	const struct perf_data_event *next_event;
};

/* Records that have no time stay in the file's order. */
static inline uint64_t time_of(const struct perf_data_event *event,
			       const struct perf_record *record)
{
	if (!event || !event->layout.sample_id_all ||
	    !(event->layout.sample_type & PERF_SAMPLE_TIME))
		return 0;

	const uint64_t type = event->layout.sample_type;
	struct reader body = record->body;
	struct perf_sample trailer;

	if (record->type != PERF_RECORD_SAMPLE)
		return perf_decode_trailer(&event->layout, record, &trailer) &&
				       trailer.time_ns != UINT64_MAX
			       ? trailer.time_ns
			       : 0;
	reader_skip(&body, (type & PERF_SAMPLE_IDENTIFIER ? 8U : 0) +
				   (type & PERF_SAMPLE_IP ? 8U : 0) +
				   (type & PERF_SAMPLE_TID ? 8U : 0));
	return reader_u64(&body);
}

static inline void peek(struct file_run *run)
{
	run->run.exhausted = !perf_record_next(&run->records, &run->next);
	if (run->run.exhausted)
		return;
	run->next_event = perf_data_event_of(run->queue->header, &run->next);
	run->run.time_ns = time_of(run->next_event, &run->next);
}

static struct error *begin_run(struct file_run *run)
{
	struct perf_data_queue *queue = run->queue;

	if (!run->bytes) {
		if (queue->held_bytes > MAX_OVERLAPPING_BYTES)
			return error_new("%s has more than the limit of %s of records that overlap "
					 "in time",
					 queue->header->path,
					 show_size(MAX_OVERLAPPING_BYTES).text);
		run->bytes = memory_resize(NULL, run->size, 1);
		queue->held_bytes += run->size;
		if (!file_read_at(run->fd, run->offset, run->bytes, run->size))
			return error_new("%s changed while it was being read", queue->header->path);
		if (run->fd == queue->spill_fd && !--queue->spilled_runs) {
			queue->spill_size = 0;
			lseek(queue->spill_fd, 0, SEEK_SET);
		}
	}
	run->records = (struct reader){ run->bytes, run->size, queue->header->swapped };
	peek(run);
	return NULL;
}

static struct error *deliver_next(struct run *base)
{
	struct file_run *run = CONTAINER_OF(base, struct file_run, run);

	if (!run->records.next)
		return begin_run(run);
	TRY(run->queue->deliver(run->queue->context, run->next_event, &run->next));
	peek(run);
	return NULL;
}

static void destroy_run(struct run *base)
{
	struct file_run *run = CONTAINER_OF(base, struct file_run, run);

	run->queue->held_bytes -= run->bytes ? run->size : 0;
	free(run->bytes);
	free(run);
}

static struct error *spill(struct perf_data_queue *queue)
{
	const struct buffer *bytes = &queue->growing.bytes;

	if (queue->spill_fd < 0)
		TRY(temporary_open_unnamed(&queue->spill_fd));
	TRY(file_write_all(queue->spill_fd, "a temporary file", bytes->bytes, bytes->size));
	queue->growing.fd = queue->spill_fd;
	queue->growing.offset = queue->spill_size;
	queue->spill_size += bytes->size;
	queue->spilled_runs++;
	return NULL;
}

static struct error *close_run(struct perf_data_queue *queue)
{
	struct buffer *bytes = &queue->growing.bytes;
	bool fits = queue->held_bytes + bytes->size <= MAX_WAITING_BYTES;

	if (!bytes->size)
		return NULL;
	if (!fits && queue->growing.fd < 0)
		TRY(spill(queue));

	struct file_run *run = NEW(struct file_run);

	run->run = (struct run){ .time_ns = queue->growing.first_ns,
				 .deliver = deliver_next,
				 .destroy = destroy_run };
	run->queue = queue;
	run->bytes = fits ? memory_copy(bytes->bytes, bytes->size) : NULL;
	run->size = bytes->size;
	run->fd = queue->growing.fd;
	run->offset = queue->growing.offset;
	queue->held_bytes += fits ? bytes->size : 0;
	bytes->size = 0;
	merger_add(&queue->merger, &run->run);
	return NULL;
}

struct error *perf_data_queue_add(struct perf_data_queue *queue, const struct perf_data_item *item)
{
	uint64_t time_ns = time_of(perf_data_event_of(queue->header, &item->record), &item->record);
	struct buffer *bytes = &queue->growing.bytes;

	if (time_ns < queue->growing.last_ns || bytes->size >= RUN_BYTES ||
	    item->fd != queue->growing.fd ||
	    (item->fd >= 0 && item->offset != queue->growing.offset + bytes->size))
		TRY(close_run(queue));
	if (!bytes->size) {
		queue->growing.first_ns = time_ns;
		queue->growing.fd = item->fd;
		queue->growing.offset = item->offset;
	}
	buffer_add(bytes, item->bytes, item->size);
	queue->growing.last_ns = time_ns;
	queue->latest_ns = MAX(queue->latest_ns, time_ns);
	return NULL;
}

struct error *perf_data_queue_end_round(struct perf_data_queue *queue)
{
	uint64_t safe_ns = queue->round_latest_ns;

	queue->round_latest_ns = queue->latest_ns;
	TRY(close_run(queue));
	return merger_release(&queue->merger, safe_ns);
}

bool perf_data_queue_is_full(const struct perf_data_queue *queue)
{
	return queue->merger.heap.count >= MAX_WAITING_RUNS;
}

struct error *perf_data_queue_release_oldest(struct perf_data_queue *queue)
{
	return merger_release(&queue->merger, queue->merger.heap.items[0]->time_ns);
}

struct error *perf_data_queue_finish(struct perf_data_queue *queue)
{
	TRY(close_run(queue));
	while (queue->merger.heap.count && !queue->header->trace->stop_requested) {
		uint64_t first_ns = queue->merger.heap.items[0]->time_ns;

		TRY(merger_release(&queue->merger,
				   first_ns + MIN(10 * NS_PER_MS, UINT64_MAX - first_ns)));
	}
	return NULL;
}

void perf_data_queue_free(struct perf_data_queue *queue)
{
	merger_free(&queue->merger);
	buffer_free(&queue->growing.bytes);
	cleanup_close(&queue->spill_fd);
}
