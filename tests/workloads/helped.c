/* helped guard|ring: faults that a userfaultfd's handler or an io_uring worker takes part in. */
#include "pages.h"

#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum { PAGES = 50, UNAVAILABLE = 77, USER_MODE_ONLY = 1 };

WRITER(write_guarded)

static int faults;

static void set_guard(unsigned long start, size_t size, unsigned long long mode)
{
	struct uffdio_writeprotect request = { { start, size }, mode };

	MUST(ioctl(faults, UFFDIO_WRITEPROTECT, &request) == 0);
}

static void *lift_guards(void *unused)
{
	for (struct uffd_msg message; read(faults, &message, sizeof(message)) > 0;) {
		usleep(1000);
		set_guard(message.arg.pagefault.address & -PAGE, PAGE, 0);
	}
	return NULL;
}

/* Each write waits for the handler. It then stays until a byte arrives. */
static int guard(void)
{
	char *start = fresh_pages(PAGES);
	struct uffdio_register range = { .range = { (unsigned long)start, PAGES * PAGE },
					 .mode = UFFDIO_REGISTER_MODE_WP };
	pthread_t handler;

	memset(start, 1, PAGES * PAGE);
	faults = (int)syscall(SYS_userfaultfd, USER_MODE_ONLY);
	if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) != 0 ||
	    ioctl(faults, UFFDIO_REGISTER, &range) != 0)
		return UNAVAILABLE;
	set_guard((unsigned long)start, PAGES * PAGE, UFFDIO_WRITEPROTECT_MODE_WP);
	MUST(pthread_create(&handler, NULL, lift_guards, NULL) == 0);
	write_guarded(start, PAGES, PAGE);
	getchar();
	return 0;
}

/* A worker writes to new pages. It prints where they are. */
static int ring(void)
{
	struct io_uring_params layout = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &layout);
	char *start = fresh_pages(PAGES);

	if (fd < 0)
		return UNAVAILABLE;

	char *queue = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);

	MUST(queue != MAP_FAILED && entry != MAP_FAILED);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
					.flags = IOSQE_ASYNC,
					.fd = open("/dev/urandom", O_RDONLY),
					.addr = (unsigned long)start,
					.len = (unsigned)(PAGES * PAGE) };
	__atomic_store_n((unsigned *)(queue + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
	MUST(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	printf("%p\n", (void *)start);
	return 0;
}

int main(int argc, char **argv)
{
	return argc > 1 && strcmp(argv[1], "guard") == 0 ? guard() : ring();
}
