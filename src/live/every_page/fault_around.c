#include "live/every_page/fault_around.h"

#include "base/file.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "live/every_page/piecewise_remap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

/* Values newer than the oldest kernel headers that build pgflt. */
enum { USER_MODE_ONLY = 1, REGISTER_MODE_WP = 2, FEATURE_WP_ASYNC = 1 << 15 };
enum { CALL_PIDFD_OPEN = 434, CALL_PIDFD_GETFD = 438, REMAP_KEEPS_OLD = 4 };
enum { ADVICE_POPULATE_READ = 22, ADVICE_POPULATE_WRITE = 23 };

enum { USERFAULTFD_FLAGS = O_CLOEXEC | USER_MODE_ONLY, DEFAULT_MAPPING_LIMIT = 65530 };

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static struct range whole_pages(uint64_t start, uint64_t size)
{
	return (struct range){ start, start + page_above(size, page_size()) };
}

static bool overlap(struct range a, struct range b)
{
	return a.start < b.end && b.start < a.end;
}

static uint64_t seccomp_filters(int32_t tid)
{
	uint64_t count = 0;

	if (!proc_status_number(tid, "Seccomp_filters", &count))
		proc_status_number(tid, "Seccomp", &count);
	return count;
}

/* A thread that was killed while stopped is out of reach too, but will touch nothing more. */
static void note_unreachable(const struct treatment *treatment)
{
	unsigned long message;

	if (syscall(SYS_ptrace, PTRACE_GETEVENTMSG, treatment->tid, 0, &message) == 0)
		treatment->outcome->obstacles |= OBSTACLE_UNREACHABLE;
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
	if (remote_begin(remote))
		return true;
	if (!remote->has_gone)
		treatment->outcome->obstacles |= OBSTACLE_UNREACHABLE;
	return false;
}

static bool enable_async_protection(int userfaultfd)
{
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_WP_ASYNC };

	return userfaultfd >= 0 && file_ioctl(userfaultfd, UFFDIO_API, &api) == 0;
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
	return file_ioctl(userfaultfd, UFFDIO_REGISTER, &request) == 0 || errno == EBUSY;
}

static bool has_huge_pages(void)
{
	return access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0;
}

static long advise(struct remote *remote, struct range range, int advice)
{
	return REMOTE_CALL(remote, SYS_madvise, (unsigned long)range.start,
			   (unsigned long)(range.end - range.start), (unsigned long)advice);
}

/* An eighth of the kernel's limit is left for the program's other mappings. */
static bool has_room_to_split(const struct treated_space *space, struct range range)
{
	int64_t limit = DEFAULT_MAPPING_LIMIT;
	uint64_t bytes = range.end - range.start;

	file_read_number("/proc/sys/vm/max_map_count", &limit);
	VECTOR_EACH(treated, &space->ranges)
		bytes += treated->split_by ? treated->range.end - treated->range.start : 0;
	return bytes / page_size() <= (uint64_t)(limit - limit / 8);
}

/* Neighbours whose flags differ can't merge. */
static bool split(const struct treatment *treatment, struct range range, int advice)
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
		result = advise(&remote, whole_pages(page, 1), advice);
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

/*
 * MADV_NOHUGEPAGE splits a mapping harmlessly, unless it is set already. MADV_DONTDUMP always does,
 * but leaves those pages out of a core dump.
 */
static int first_advice(void)
{
	return has_huge_pages() ? MADV_NOHUGEPAGE : MADV_DONTDUMP;
}

static void treat(const struct treatment *treatment, struct range range, int advice)
{
	struct treated_space *space = treatment->space;
	/* The kernel refuses where the process could never write: a shared, read-only file. */
	bool is_protected = protect(space->userfaultfd, range);

	if (is_protected)
		forbid_huge_pages(treatment, range);
	else if (!split(treatment, range, advice))
		return;
	VECTOR_PUSH(&space->ranges,
		    (struct treated_range){ range, is_protected ? 0 : advice, range.start });
	treatment->outcome->any_treated = true;
}

static void add_part(struct treated_space *space, struct treated_range whole, struct range part)
{
	whole.range = (struct range){ MAX(whole.range.start, part.start),
				      MIN(whole.range.end, part.end) };
	if (whole.range.start < whole.range.end)
		VECTOR_PUSH(&space->ranges, whole);
}

static void forget(struct treated_space *space, struct range gone)
{
	for (size_t i = space->ranges.count; i--;) {
		struct treated_range old = space->ranges.items[i];

		if (!overlap(old.range, gone))
			continue;
		space->ranges.items[i] = space->ranges.items[--space->ranges.count];
		add_part(space, old, (struct range){ 0, gone.start });
		add_part(space, old, (struct range){ gone.end, UINT64_MAX });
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
		note_unreachable(treatment);
		return;
	}
	space->is_ready = true;
	open_userfaultfd(treatment);
	for (struct reader lines = reader_over(maps.bytes, maps.size); lines.left;)
		if (proc_parse_mapping(&lines, &path, &map) && map.identity.inode)
			treat(treatment, (struct range){ map.start, map.end }, first_advice());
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
		if (treated->split_by || protect(space->userfaultfd, treated->range))
			VECTOR_PUSH(&space->ranges, *treated);
		else if (space->userfaultfd < 0)
			treat(treatment, treated->range, MADV_DONTDUMP);
	}
}

/* Shared memory is no file here: the program may want it for a userfaultfd of its own. */
static bool maps_file(const struct treatment *treatment, int fd, uint64_t flags)
{
	AUTO_FREE char *link = string_format("/proc/%d/fd/%d", treatment->tid, fd);
	struct stat status;
	struct statfs system;

	if (stat(link, &status) != 0 || statfs(link, &system) != 0) {
		/* As after PR_SET_DUMPABLE. */
		if (errno == EACCES)
			note_unreachable(treatment);
		return false;
	}
	return S_ISREG(status.st_mode) && (uint32_t)system.f_type != HUGETLBFS_MAGIC &&
	       !((uint32_t)system.f_type == TMPFS_MAGIC && flags & MAP_SHARED);
}

void fault_around_after_mmap(const struct treatment *treatment, const uint64_t *arguments,
			     uint64_t start)
{
	struct range range = whole_pages(start, arguments[1]);
	uint64_t flags = arguments[3];

	forget(treatment->space, range);
	if (flags & MAP_ANONYMOUS || !maps_file(treatment, (int)arguments[4], flags))
		return;
	treat(treatment, range, first_advice());
	if (flags & (MAP_POPULATE | MAP_LOCKED))
		treatment->outcome->obstacles |= OBSTACLE_POPULATED;
}

void fault_around_before_munmap(struct treated_space *space, const uint64_t *arguments)
{
	if (arguments[0] % page_size() == 0)
		forget(space, whole_pages(arguments[0], arguments[1]));
}

void fault_around_after_populating(const struct treatment *treatment, uint64_t start, uint64_t size)
{
	VECTOR_EACH(treated, &treatment->space->ranges)
		if (overlap(treated->range, (struct range){ start, start + size }))
			treatment->outcome->obstacles |= OBSTACLE_POPULATED;
}

static bool joins(int advice, int split_by)
{
	if (split_by == MADV_DONTDUMP || split_by == MADV_DODUMP)
		return advice == MADV_DONTDUMP || advice == MADV_DODUMP;
	return advice == MADV_HUGEPAGE || (split_by && advice == MADV_NOHUGEPAGE);
}

void fault_around_after_madvise(const struct treatment *treatment, const uint64_t *arguments)
{
	int advice = (int)arguments[2];

	if (advice == ADVICE_POPULATE_READ || advice == ADVICE_POPULATE_WRITE)
		fault_around_after_populating(treatment, arguments[0], arguments[1]);
	VECTOR_EACH(treated, &treatment->space->ranges)
		if (joins(advice, treated->split_by) &&
		    overlap(treated->range, whole_pages(arguments[0], arguments[1])))
			treatment->outcome->obstacles |= OBSTACLE_ADVICE;
}

static bool is_all_split(const struct treated_space *space, struct range range)
{
	uint64_t bytes = 0;

	VECTOR_EACH(treated, &space->ranges)
		if (treated->split_by && overlap(treated->range, range))
			bytes += MIN(treated->range.end, range.end) -
				 MAX(treated->range.start, range.start);
	return bytes && bytes == range.end - range.start;
}

static long repeat_mremap(const struct treatment *treatment, const uint64_t *arguments)
{
	struct remote remote;

	if (!begin_calls(treatment, &remote))
		return -EFAULT;

	long result = piecewise_remap(&remote, arguments);

	remote_set_result(&remote, result);
	remote_end(&remote);
	return result;
}

/* What was added is one mapping with the page before it, and has that page's flags. */
static void split_growth(const struct treatment *treatment, struct treated_range last, uint64_t end)
{
	struct range grown = { last.range.end - page_size(), end };
	bool was_advised = (grown.start - last.origin) / page_size() % 2;
	bool is_left_out = last.split_by == (was_advised ? MADV_DONTDUMP : MADV_DODUMP);

	forget(treatment->space, grown);
	treat(treatment, grown, is_left_out ? MADV_DODUMP : MADV_DONTDUMP);
}

void fault_around_after_mremap(const struct treatment *treatment, const uint64_t *arguments,
			       long result)
{
	struct treated_space *space = treatment->space;
	struct range old = whole_pages(arguments[0], arguments[1]);

	if (result == -EFAULT && is_all_split(space, old))
		result = repeat_mremap(treatment, arguments);
	if (syscall_failed(&(struct syscall){ .result = result }))
		return;

	struct range moved = whole_pages((unsigned long)result, arguments[2]);
	struct range kept = whole_pages(old.start, MIN(arguments[1], arguments[2]));
	uint64_t shift = moved.start - old.start;
	CLEANUP(treated_space_clear) struct treated_space parts = { .userfaultfd = -1 };

	VECTOR_EACH(treated, &space->ranges)
		add_part(&parts, *treated, kept);
	if (!(arguments[3] & REMAP_KEEPS_OLD))
		forget(space, old);
	forget(space, moved);
	VECTOR_EACH(part, &parts.ranges) {
		bool grows = part->range.end == kept.end && moved.end > kept.end + shift;

		part->range = (struct range){ part->range.start + shift, part->range.end + shift };
		part->origin += shift;
		/* Splits move with the pages, but a userfaultfd doesn't. */
		if (!part->split_by) {
			part->range.end = grows ? moved.end : part->range.end;
			treat(treatment, part->range, MADV_DONTDUMP);
			continue;
		}
		VECTOR_PUSH(&space->ranges, *part);
		if (grows)
			split_growth(treatment, *part, moved.end);
	}
}
