#include "symbol/jit/home.h"

#include "base/file.h"
#include "base/reader.h"

#include <fcntl.h>
#include <sys/resource.h>

/* How long before its first executable mapping a process that has ended may have begun its map. */
#define START_UP_NS NS_PER_S
#define CLOCK_SLACK_NS (30 * NS_PER_MS)

enum { MAX_KEPT = 256, SHARE_OF_DESCRIPTORS = 16, MAX_COMPARED = 1 << 20 };

static bool read_proc(int process, const char *name, struct buffer *text)
{
	AUTO_CLOSE int fd = file_open_regular(process, name);
	struct error *error = file_read_fd(fd, name, MIB, text);
	bool failed = error;

	error_free(error);
	return !failed;
}

/* The last number on the line that begins with `label`, or 0. */
static uint64_t last_number(const char *status, const char *label)
{
	const char *found = strstr(status, label) ?: "";
	struct reader line = reader_over(found, strlen(found));
	uint64_t number = 0;

	reader_skip(&line, strlen(label));
	while (reader_accept(&line, '\t'))
		number = reader_digits(&line, 10);
	return number;
}

static uint64_t start_time_ns(const char *stat)
{
	enum { FIELDS_FROM_NAME_TO_START = 20 };
	const char *after_name = strrchr(stat, ')') ?: "";
	struct reader fields = reader_over(after_name, strlen(after_name));

	for (int i = 0; i < FIELDS_FROM_NAME_TO_START; i++)
		reader_until(&fields, ' ');
	return reader_digits(&fields, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) +
	       clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
}

void jit_home_keep(const struct jit_home *home, int *kept, int *fd)
{
	struct rlimit allowed = { 0 };

	if (*fd < 0)
		return;
	jit_home_drop(home, kept);
	getrlimit(RLIMIT_NOFILE, &allowed);
	if (home->finder->kept_for_jits >= MIN(allowed.rlim_cur / SHARE_OF_DESCRIPTORS, MAX_KEPT))
		return;
	home->finder->kept_for_jits++;
	*kept = take_fd(fd);
}

void jit_home_drop(const struct jit_home *home, int *kept)
{
	if (*kept < 0)
		return;
	home->finder->kept_for_jits--;
	close(take_fd(kept));
}

/* A process has no mounts once it has begun to exit, and /tmp may be another folder by then. */
static void find_root(struct jit_home *home, int process)
{
	struct roots *roots = &home->finder->pool.roots;
	root_id root = roots_of_process(roots, process);
	AUTO_CLOSE int tmp =
		root < FIRST_PROCESS_ROOT ? -1 : roots_open_folder(roots, root, "/tmp");

	if (roots_of_process(roots, process) == NO_ROOT) {
		home->is_hidden = errno == EACCES || errno == EPERM;
		return;
	}
	home->root = root;
	home->was_seen = true;
	jit_home_drop(home, &home->tmp);
	jit_home_keep(home, &home->tmp, &tmp);
}

void jit_home_update(struct jit_home *home)
{
	if (!home->finder->options.live || home->has_exited || home->has_ended)
		return;

	AUTO_CLOSE int process = process_folder_open(home->pid);
	AUTO_FREE char *leader = string_format("/proc/%d/stat", home->pid);
	AUTO_BUFFER status = { 0 };
	AUTO_BUFFER stat = { 0 };

	if (process < 0 || !read_proc(process, "status", &status) ||
	    !read_proc(process, leader, &stat))
		return;
	find_root(home, process);
	home->owner = (uid_t)last_number(buffer_string(&status), "\nUid:");
	home->not_before_ns = start_time_ns(buffer_string(&stat)) - CLOCK_SLACK_NS;
	home->inner_pid = (int32_t)last_number(buffer_string(&status), "\nNStgid:") ?: home->pid;
	home->parent_pid = (int32_t)last_number(buffer_string(&status), "\nPPid:");
}

static void take_after(struct jit_home *home, const struct jit_home *parent)
{
	AUTO_CLOSE int tmp = parent->tmp < 0 ? -1 : fcntl(parent->tmp, F_DUPFD_CLOEXEC, 0);

	home->root = parent->root;
	home->owner = parent->owner;
	home->inner_pid = parent->inner_pid == parent->pid ? home->pid : 0;
	home->was_seen = parent->was_seen && home->inner_pid;
	jit_home_keep(home, &home->tmp, &tmp);
}

void jit_home_init(struct jit_home *home, struct finder *finder, int32_t pid, uint64_t seen_ns,
		   const struct jit_home *parent)
{
	*home = (struct jit_home){
		.finder = finder, .pid = pid, .inner_pid = pid, .tmp = -1, .owner = geteuid()
	};
	if (finder->options.live) {
		home->owner = finder->options.command_user ?: home->owner;
		home->not_before_ns = seen_ns - START_UP_NS;
		if (parent)
			take_after(home, parent);
		jit_home_update(home);
	} else if (finder->options.symfs) {
		home->root = SYMFS_ROOT;
	} else if (finder->saved.holds_layouts) {
		/* The recording has what the map said. One that is there now may be another's. */
		home->root = NO_ROOT;
	}
}

void jit_home_borrow(struct jit_home *home, int32_t parent_pid)
{
	struct jit_home parent;

	if (home->was_seen || home->is_hidden)
		return;
	jit_home_init(&parent, home->finder, parent_pid, 0, NULL);
	if (parent.was_seen && parent.root != OWN_ROOT)
		take_after(home, &parent);
	/* It may have made a container of its own. */
	home->was_seen = false;
	jit_home_close(&parent);
}

void jit_home_close(struct jit_home *home)
{
	home->has_ended = true;
	jit_home_drop(home, &home->tmp);
}

int jit_home_open(const struct jit_home *home, const char *name)
{
	if (home->tmp >= 0) {
		/* A link would be followed in pgflt's own root. */
		AUTO_CLOSE int found = openat(home->tmp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		int fd = found < 0 ? -1 : file_reopen_stored(found);

		if (fd >= 0 || found < 0)
			return fd;
	}

	AUTO_FREE char *path = string_format("/tmp/%s", name);

	return roots_open(&home->finder->pool.roots, home->root, path);
}

DIR *jit_home_list(const struct jit_home *home)
{
	AUTO_CLOSE int fd =
		home->tmp < 0 ? -1 : openat(home->tmp, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		take_fd(&fd);
	return listing;
}

bool jit_home_may_be_writing(const struct jit_home *home, uint64_t written_ns)
{
	AUTO_FREE char *path = string_format("/proc/%d/stat", home->pid);
	AUTO_CLOSE int process = home->root == SYMFS_ROOT ? -1 : process_folder_open(home->pid);
	AUTO_BUFFER status = { 0 };
	AUTO_BUFFER stat = { 0 };

	return process >= 0 && !home->has_exited && read_proc(process, "status", &status) &&
	       read_proc(process, path, &stat) && !strstr(buffer_string(&status), "\nState:\tZ") &&
	       start_time_ns(buffer_string(&stat)) <= written_ns + CLOCK_SLACK_NS;
}

bool jit_home_was_given(const struct jit_home *home, const char *text)
{
	AUTO_CLOSE int process = home->finder->options.live ? process_folder_open(home->pid) : -1;
	AUTO_BUFFER words = { 0 };

	if (process >= 0 && read_proc(process, "cmdline", &words))
		read_proc(process, "environ", &words);
	return words.size && memmem(words.bytes, words.size, text, strlen(text));
}

static bool read_memory(int32_t pid, uint64_t start, char *bytes, size_t size)
{
	AUTO_CLOSE int process = process_folder_open(pid);
	AUTO_CLOSE int memory = process < 0 ? -1 : file_open_regular(process, "mem");

	return memory >= 0 && file_read_at(memory, start, bytes, size);
}

bool jit_home_agrees_with_parent(const struct jit_home *home, uint64_t start, uint64_t size)
{
	if (size > MAX_COMPARED)
		return false;

	AUTO_FREE char *bytes = memory_zeroed(2, (size_t)size);

	return read_memory(home->pid, start, bytes, (size_t)size) &&
	       read_memory(home->parent_pid, start, bytes + size, (size_t)size) &&
	       memcmp(bytes, bytes + size, (size_t)size) == 0;
}
