/* Has a worker of io_uring populate 1,000 pages, outside any system call of this program's. */
#include "pages.h"

#include <linux/io_uring.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { POPULATE_WRITE = 23, PAGES = 1000 };

static void *map_ring(int ring, off_t offset)
{
	void *part = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

	MUST(part != MAP_FAILED);
	return part;
}

int main(void)
{
	struct io_uring_params params = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &params);
	uint32_t *queues = map_ring(ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
	const struct io_uring_cqe *result = (void *)((char *)queues + params.cq_off.cqes);

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	*request = (struct io_uring_sqe){ .opcode = IORING_OP_MADVISE,
					  .addr = (uintptr_t)fresh_pages(PAGES),
					  .len = (uint32_t)(PAGES * PAGE),
					  .fadvise_advice = POPULATE_WRITE };
	queues[params.sq_off.tail / sizeof(*queues)] = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	return result->res != 0;
}
