#include "cmd/doctor/self_test.h"

#include "cmd/doctor/checks.h"
#include "pipeline/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define PATIENCE_NS (60 * NS_PER_S)

enum { PAGES = SELF_TEST_USER_FAULTS + SELF_TEST_KERNEL_FAULTS };

struct watcher {
	struct sink sink;
	struct options options;
	struct trace *trace;
	struct self_test self_test;
	char *pages;
	size_t page_size;
	int gate; /* Closing it lets the child go. */
};

__attribute__((noreturn, noinline, no_sanitize("address"))) static void
be_the_child(int gate, volatile char *pages, size_t page_size)
{
	int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	char byte;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(gate, &byte, 1) < 0 && errno == EINTR)
		continue;
	for (size_t i = 0; i < SELF_TEST_USER_FAULTS; i++)
		pages[i * page_size] = 1;
	for (size_t i = SELF_TEST_USER_FAULTS; i < PAGES; i++)
		if (read(zeros, (char *)pages + i * page_size, 1) != 1)
			break;
	munmap((char *)pages, PAGES * page_size);
	_exit(0);
}

static void count(struct watcher *watcher, const struct fault *fault)
{
	const struct catalog *catalog = &watcher->trace->catalog;
	struct self_test *self_test = &watcher->self_test;

	if (fault->mode == MODE_KERNEL) {
		self_test->kernel_faults++;
		return;
	}
	self_test->user_faults++;
	self_test->timed += fault->duration_ns != UNMEASURED;
	self_test->sized += fault->page_shift != 0;
	self_test->with_frame += (fault->evidence & EVIDENCE_OWN_FRAME) != 0;
	self_test->with_cgroup += catalog_task(catalog, fault->task)->cgroup != 0;
	self_test->with_access += fault->observed_access == ACCESS_WRITE;
	self_test->with_callers += catalog_frame(catalog, fault->stack)->caller != 0;
}

static struct error *on_faults(struct sink *sink, struct fault *faults, size_t number)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);

	for (const struct fault *fault = faults; fault < faults + number; fault++)
		if (fault->address - (uintptr_t)watcher->pages < PAGES * watcher->page_size &&
		    fault->type == FAULT_MINOR)
			count(watcher, fault);
	return NULL;
}

static struct error *on_notice(struct sink *sink, const struct notice *notice)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);

	watcher->self_test.syscalls += notice->type == NOTICE_SYSCALL;
	watcher->self_test.releases += notice->type == NOTICE_RELEASE &&
				       notice->release.start == (uintptr_t)watcher->pages;
	return NULL;
}

static struct error *on_tick(struct sink *sink, uint64_t now_ns)
{
	struct watcher *watcher = CONTAINER_OF(sink, struct watcher, sink);

	cleanup_close(&(int){ take_fd(&watcher->gate) });
	return NULL;
}

static struct error *watch(struct watcher *watcher, int32_t child)
{
	AUTO_PIPELINE pipeline = { 0 };

	watcher->options.target = (struct target){ .kind = TARGET_PROCESSES,
						   .ids = { &child, 1, 1 },
						   .duration_ns = PATIENCE_NS };
	TRY(pipeline_open(&pipeline, &watcher->options));

	const struct rings *rings = session_events(pipeline.live.session)->rings;

	watcher->trace = pipeline.trace;
	watcher->self_test.ring_bytes = rings_size(rings, RING_FAULTS);
	watcher->self_test.rings_shrank = rings_shrank(rings);
	return pipeline_run(&pipeline, &watcher->sink);
}

static struct error *fork_and_watch(struct watcher *watcher)
{
	int gate[2];

	if (watcher->pages == MAP_FAILED || pipe2(gate, O_CLOEXEC) != 0)
		return error_errno(errno, "cannot prepare a process to trace");
	madvise(watcher->pages, PAGES * watcher->page_size, MADV_NOHUGEPAGE);

	pid_t child = fork();

	if (child == 0) {
		close(gate[1]);
		be_the_child(gate[0], watcher->pages, watcher->page_size);
	}
	watcher->gate = gate[1];

	struct error *error = child < 0 ? error_errno(errno, "cannot start a process to trace")
					: watch(watcher, child);

	close(gate[0]);
	cleanup_close(&watcher->gate);
	if (child > 0)
		waitpid(child, NULL, 0);
	return error;
}

struct self_test self_test_run(const struct needs *needs, enum engine engine)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	struct watcher watcher = {
		.sink = { .faults = on_faults, .notice = on_notice, .tick = on_tick },
		.options = { .invocation = ANY_COMMAND,
			     .is_live = true,
			     .capture = { .engine = engine, .period = 1 },
			     .fields.shown = FIELD_BIT(CGROUP),
			     .needs = *needs },
		.pages = mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		.page_size = page_size,
	};

	watcher.self_test.error = fork_and_watch(&watcher);
	munmap(watcher.pages, PAGES * page_size);
	return watcher.self_test;
}
