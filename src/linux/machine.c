#include "linux/machine.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage"

static string_id huge_page_setting(struct catalog *catalog, const char *path)
{
	AUTO_BUFFER text = { 0 };

	error_free(file_read(path, 4 * KIB, &text));

	const char *chosen = strchr(buffer_string(&text), '[');

	return chosen ? strings_add_bytes(&catalog->strings, chosen + 1, strcspn(chosen + 1, "]"))
		      : 0;
}

/* From Linux 6.8, each size between a small page and a huge one has a setting. */
static bool has_mid_size_pages(struct trace *trace)
{
	int64_t huge = 0;

	if (!file_read_number(HUGE_PAGES "/hpage_pmd_size", &huge))
		return false;
	for (uint64_t size = 2 * trace_page_size(trace); size < (uint64_t)huge; size *= 2) {
		AUTO_FREE char *path =
			string_format(HUGE_PAGES "/hugepages-%" PRIu64 "kB/enabled", size / KIB);
		const char *setting = trace_string(trace, huge_page_setting(&trace->catalog, path));

		if (setting && text_equal(setting, "inherit"))
			setting = trace_string(trace, trace->info.huge_pages);
		if (setting && !text_equal(setting, "never"))
			return true;
	}
	return false;
}

static uint32_t numa_balancing_flag(void)
{
	int64_t mode = 0;

	/* A kernel without the setting cannot balance. */
	if (!file_read_number("/proc/sys/kernel/numa_balancing", &mode) &&
	    access("/proc/sys/kernel", F_OK) != 0)
		return 0;
	return mode ? TRACE_NUMA_BALANCING : TRACE_NO_NUMA_BALANCING;
}

static string_id new_capture_id(struct catalog *catalog)
{
	uint64_t id;

	/* Early in a boot there may be no randomness yet. */
	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) != sizeof(id))
		id = hash_word(clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40);

	AUTO_FREE char *text = string_format("%016" PRIx64, id);

	return catalog_add_string(catalog, text);
}

void machine_describe(struct trace *trace)
{
	struct trace_info *info = &trace->info;
	struct catalog *catalog = &trace->catalog;
	struct utsname system;

	if (uname(&system) == 0) {
		info->host = catalog_add_string(catalog, system.nodename);
		info->kernel = catalog_add_string(catalog, system.release);
		info->arch = catalog_add_string(catalog, system.machine);
	}
	info->id = new_capture_id(catalog);
	info->huge_pages = huge_page_setting(catalog, HUGE_PAGES "/enabled");
	info->page_size = (uint32_t)sysconf(_SC_PAGESIZE);
	info->has_mid_size_pages = has_mid_size_pages(trace);
	info->flags |= numa_balancing_flag();
}

struct error *machine_check_clock(void)
{
	static const char label[] = "monotonic";
	AUTO_BUFFER text = { 0 };

	error_free(file_read("/proc/self/timens_offsets", 4 * KIB, &text));

	const char *line = strstr(buffer_string(&text), label);

	if (!line || strcspn(line, "123456789") >= strcspn(line, "\n"))
		return NULL;
	return error_remedy(error_new("cannot trace from a time namespace: its clock isn't the one "
				      "that the kernel stamps faults with"),
			    "run pgflt outside it, with -p PID or -G CGROUP");
}

static long minor_faults(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt;
}

/* No register that says so can be read from user space, so this ages a page and reads it. */
bool machine_sets_access_flag(void)
{
	enum { ADVICE_COLD = 20, TRIES = 3 };
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	int quiet_reads = 0;

	if (page == MAP_FAILED)
		return false;
	for (int i = 0; i < TRIES && madvise(page, size, ADVICE_COLD) == 0; i++) {
		long before = minor_faults();

		/* Aging doesn't always flush the TLB, and a change of protection does. */
		mprotect(page, size, i % 2 ? PROT_READ | PROT_WRITE : PROT_READ);
		(void)*(volatile char *)page;
		quiet_reads += minor_faults() == before;
	}
	munmap(page, size);
	return quiet_reads > TRIES / 2;
}

void machine_raise_limits(void)
{
	struct rlimit files, memory;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (getrlimit(RLIMIT_MEMLOCK, &memory) == 0)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ memory.rlim_max, memory.rlim_max });
}

/* Being preempted between two readings would shift a whole trace against other tools' traces. */
uint64_t machine_clock_offset(void)
{
	enum { TRIES = 8 };
	uint64_t least_ns = UINT64_MAX;
	uint64_t offset_ns = 0;

	for (int i = 0; i < TRIES; i++) {
		uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);
		uint64_t wall_ns = clock_ns(CLOCK_REALTIME);
		uint64_t taken_ns = clock_ns(CLOCK_MONOTONIC) - before_ns;

		if (taken_ns < least_ns) {
			least_ns = taken_ns;
			offset_ns = wall_ns - before_ns - taken_ns / 2;
		}
	}
	return offset_ns;
}

/* The kernel gives its first namespaces these inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

static bool is_in_own_namespace(const char *path, uint32_t first)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_ino != first;
}

bool machine_has_pid_namespace(void)
{
	return is_in_own_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

bool machine_has_user_namespace(void)
{
	return is_in_own_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
}

uint64_t machine_count_events(const char *names)
{
	AUTO_BUFFER text = { 0 };
	uint64_t count = 0;

	error_free(file_read("/proc/vmstat", MIB, &text));
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");

		if (line && text_matches_any(names, name))
			count += strtoull(line, NULL, 10);
	}
	return text.size ? count : UNMEASURED;
}
