#include "capture/fault_around.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Values newer than the oldest kernel headers that build pgflt. */
enum { USER_MODE_ONLY = 1, REGISTER_MODE_WP = 2, FEATURE_WP_ASYNC = 1 << 15 };
enum { CALL_PIDFD_OPEN = 434, CALL_PIDFD_GETFD = 438, REMAP_KEEPS_OLD = 4 };

enum { USERFAULTFD_FLAGS = O_CLOEXEC | USER_MODE_ONLY, DEFAULT_MAPPING_LIMIT = 65530 };

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static struct range whole_pages(uint64_t start, uint64_t size)
{
	return (struct range){ start,
			       start + (size + page_size() - 1) / page_size() * page_size() };
}

static uint64_t seccomp_filters(int32_t tid)
{
	uint64_t count = 0;

	if (!proc_status_number(tid, "Seccomp_filters", &count))
		proc_status_number(tid, "Seccomp", &count);
	return count;
}

static bool begin_calls(const struct treatment *treatment, struct remote *remote)
{
	*remote = (struct remote){ treatment->tid, treatment->space->instruction,
				   treatment->deferred };
	/* The program's own filter may kill it for a call that it would never make. */
	if (seccomp_filters(treatment->tid) > seccomp_filters(getpid())) {
		treatment->outcome->obstacles |= OBSTACLE_SECCOMP;
		return false;
	}
	if (!remote->instruction)
		treatment->outcome->obstacles |= OBSTACLE_UNREACHABLE;
	return remote_begin(remote);
}

static bool enable_async_protection(int userfaultfd)
{
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_WP_ASYNC };

	return userfaultfd >= 0 && ioctl(userfaultfd, UFFDIO_API, &api) == 0;
}

static void open_userfaultfd(const struct treatment *treatment)
{
	AUTO_CLOSE int own = (int)syscall(SYS_userfaultfd, USERFAULTFD_FLAGS);
	struct remote remote;

	if (!enable_async_protection(own) || !begin_calls(treatment, &remote))
		return;

	long theirs = REMOTE_CALL(&remote, SYS_userfaultfd, USERFAULTFD_FLAGS);
	AUTO_CLOSE int process = (int)syscall(CALL_PIDFD_OPEN, treatment->space->pid, 0);
	AUTO_CLOSE int copy = theirs < 0 ? -1 : (int)syscall(CALL_PIDFD_GETFD, process, theirs, 0);

	if (theirs >= 0)
		REMOTE_CALL(&remote, SYS_close, (unsigned long)theirs);
	remote_end(&remote);
	if (enable_async_protection(copy))
		treatment->space->userfaultfd = take_fd(&copy);
}

static bool protect(int userfaultfd, struct range range)
{
	struct uffdio_register request = { { range.start, range.end - range.start },
					   REGISTER_MODE_WP };

	/* Busy: the memory is shared with a process that has registered it, as after vfork. */
	return ioctl(userfaultfd, UFFDIO_REGISTER, &request) == 0 || errno == EBUSY;
}

static bool has_huge_pages(void)
{
	return access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0;
}

static long advise(struct remote *remote, struct range range, unsigned long advice)
{
	return REMOTE_CALL(remote, SYS_madvise, (unsigned long)range.start,
			   (unsigned long)(range.end - range.start), advice);
}

/* An eighth of the kernel's limit is left for the program's other mappings. */
static bool has_room_to_split(const struct treated_space *space, struct range range)
{
	int64_t limit = DEFAULT_MAPPING_LIMIT;
	uint64_t bytes = range.end - range.start;

	file_read_number("/proc/sys/vm/max_map_count", &limit);
	VECTOR_EACH(treated, &space->ranges)
		bytes += treated->is_split ? treated->range.end - treated->range.start : 0;
	return bytes / page_size() <= (uint64_t)(limit - limit / 8);
}

/*
 * Neighbours whose flags differ can't merge. This flag can be taken back, and all that it does is
 * leave every other page of the file out of a core dump.
 */
static bool split(const struct treatment *treatment, struct range range)
{
	struct remote remote;
	long result = 0;

	if (!has_room_to_split(treatment->space, range)) {
		treatment->outcome->obstacles |= OBSTACLE_MAPPING_LIMIT;
		return false;
	}
	if (!begin_calls(treatment, &remote))
		return false;
	for (uint64_t page = range.start + page_size(); page < range.end && !result;
	     page += 2 * page_size())
		result = advise(&remote, whole_pages(page, 1), MADV_DONTDUMP);
	remote_end(&remote);
	if (result && !remote.has_gone)
		treatment->outcome->obstacles |= OBSTACLE_MAPPING_LIMIT;
	return true;
}

/* One fault would map a whole huge page of the page cache. */
static void forbid_huge_pages(const struct treatment *treatment, struct range range)
{
	uint64_t smallest_huge_page = page_size() / sizeof(uint64_t) * page_size();
	struct remote remote;

	if (range.end - range.start < smallest_huge_page || !has_huge_pages() ||
	    !begin_calls(treatment, &remote))
		return;
	advise(&remote, range, MADV_NOHUGEPAGE);
	remote_end(&remote);
}

static void treat(const struct treatment *treatment, struct range range)
{
	struct treated_space *space = treatment->space;
	/* The kernel refuses where the process could never write: a shared, read-only file. */
	bool is_protected = protect(space->userfaultfd, range);

	if (is_protected)
		forbid_huge_pages(treatment, range);
	else if (!split(treatment, range))
		return;
	VECTOR_PUSH(&space->ranges, (struct treated_range){ range, !is_protected });
	treatment->outcome->any_treated = true;
}

static void forget(struct treated_space *space, struct range gone)
{
	for (size_t i = space->ranges.count; i--;) {
		struct treated_range old = space->ranges.items[i];

		if (old.range.end <= gone.start || old.range.start >= gone.end)
			continue;
		space->ranges.items[i] = space->ranges.items[--space->ranges.count];
		if (old.range.start < gone.start)
			VECTOR_PUSH(&space->ranges,
				    (struct treated_range){ { old.range.start, gone.start },
							    old.is_split });
		if (old.range.end > gone.end)
			VECTOR_PUSH(&space->ranges,
				    (struct treated_range){ { gone.end, old.range.end },
							    old.is_split });
	}
}

void treated_space_clear(struct treated_space *space)
{
	cleanup_close(&space->userfaultfd);
	VECTOR_FREE(&space->ranges);
	*space = (struct treated_space){ .pid = space->pid, .userfaultfd = -1 };
}

void fault_around_after_exec(const struct treatment *treatment)
{
	struct treated_space *space = treatment->space;
	AUTO_BUFFER maps = { 0 };
	AUTO_BUFFER path = { 0 };
	struct map_event map;

	proc_read(space->pid, NO_PID, "maps", &maps);
	for (struct reader lines = reader_over(maps.bytes, maps.size); lines.left;)
		if (proc_parse_mapping(&lines, &path, &map) && text_equal(map.path, "[vdso]"))
			space->instruction =
				remote_find_instruction(space->pid, map.start, map.end);
	if (!space->instruction) {
		treatment->outcome->obstacles |= OBSTACLE_UNREACHABLE;
		return;
	}
	space->is_ready = true;
	open_userfaultfd(treatment);
	for (struct reader lines = reader_over(maps.bytes, maps.size); lines.left;)
		if (proc_parse_mapping(&lines, &path, &map) && map.identity.inode)
			treat(treatment, (struct range){ map.start, map.end });
}

/* A child keeps its parent's splits, but not its userfaultfd. */
void fault_around_after_fork(const struct treatment *treatment, const struct treated_space *parent)
{
	struct treated_space *space = treatment->space;

	space->instruction = parent->instruction;
	space->is_ready = parent->is_ready;
	if (parent->userfaultfd >= 0)
		open_userfaultfd(treatment);
	VECTOR_EACH(treated, &parent->ranges) {
		/* Registering fails where MADV_DONTFORK left nothing. */
		if (treated->is_split || protect(space->userfaultfd, treated->range))
			VECTOR_PUSH(&space->ranges, *treated);
		else if (space->userfaultfd < 0)
			treat(treatment, treated->range);
	}
}

/* Not a memfd, which the program may want for a userfaultfd of its own. */
static bool is_file_on_disk(int32_t tid, int fd)
{
	AUTO_FREE char *link = string_format("/proc/%d/fd/%d", tid, fd);
	char name[sizeof("/memfd:")] = "";
	struct stat status;

	return stat(link, &status) == 0 && S_ISREG(status.st_mode) &&
	       readlink(link, name, sizeof(name) - 1) > 0 && !text_equal(name, "/memfd:");
}

void fault_around_after_mmap(const struct treatment *treatment, uint64_t start, uint64_t size,
			     int fd)
{
	forget(treatment->space, whole_pages(start, size));
	if (fd >= 0 && is_file_on_disk(treatment->tid, fd))
		treat(treatment, whole_pages(start, size));
}

void fault_around_after_munmap(const struct treatment *treatment, uint64_t start, uint64_t size)
{
	forget(treatment->space, whole_pages(start, size));
}

/* mremap fails on a range that was split, so that is joined and the call is made again. */
static long repeat_mremap(const struct treatment *treatment, struct range joined,
			  const uint64_t *arguments)
{
	unsigned long words[REMOTE_ARGUMENTS];
	struct remote remote;

	if (!begin_calls(treatment, &remote))
		return -EFAULT;
	for (size_t i = 0; i < REMOTE_ARGUMENTS; i++)
		words[i] = (unsigned long)arguments[i];
	advise(&remote, joined, MADV_DODUMP);

	long result = remote_call(&remote, SYS_mremap, words);

	remote_set_result(&remote, result);
	remote_end(&remote);
	return result;
}

void fault_around_after_mremap(const struct treatment *treatment, const uint64_t *arguments,
			       long result)
{
	struct range old = whole_pages(arguments[0], arguments[1]);
	struct treated_range was = { 0 };

	VECTOR_EACH(treated, &treatment->space->ranges)
		if (range_holds(treated->range, old.start))
			was = *treated;
	if (was.is_split && result == -EFAULT)
		result = repeat_mremap(treatment, old, arguments);
	if (syscall_failed(&(struct syscall){ .result = result }))
		return;

	struct range moved = whole_pages((unsigned long)result, arguments[2]);

	if (!(arguments[3] & REMAP_KEEPS_OLD))
		forget(treatment->space, old);
	forget(treatment->space, moved);
	if (was.range.end)
		treat(treatment, moved);
}
