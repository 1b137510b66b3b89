#include "symbol/jit/process.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/find/file_identity.h"

#include <stdio.h>

#define REREAD_NS (20 * NS_PER_MS)
/* A file's times advance in steps of up to this. */
#define FILE_TICK_NS (10 * NS_PER_MS)

enum { MAX_CHANGES = 1024, MAX_FOREBEARS = 16 };

static struct jit_process *create(struct finder *finder, int32_t pid, uint64_t seen_ns,
				  const struct jit_home *parent)
{
	struct jit_process *process = NEW(struct jit_process);

	process->users = 1;
	process->dump_fd = -1;
	jit_home_init(&process->home, finder, pid, seen_ns, parent);
	jit_map_init(&process->map, &process->home);
	if (finder->options.live)
		jit_map_hold(&process->map);
	return process;
}

struct jit_process *jit_process_create(struct finder *finder, int32_t pid, uint64_t seen_ns)
{
	return create(finder, pid, seen_ns, NULL);
}

static bool is_live(const struct jit_process *process)
{
	return process->home.finder->options.live;
}

static uint64_t since_1970(uint64_t time_ns)
{
	return time_ns + clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
}

static size_t count_forebears(const struct jit_process *process)
{
	size_t count = 0;

	while ((process = process->bequest.parent))
		count++;
	return count;
}

struct jit_process *jit_process_fork(struct jit_process *parent, int32_t pid, uint64_t time_ns)
{
	uint64_t epoch_ns = since_1970(0);
	struct jit_process *child =
		create(parent->home.finder, pid, time_ns + epoch_ns, &parent->home);

	child->runtime = parent->runtime;
	if (count_forebears(parent) >= MAX_FOREBEARS)
		return child;
	parent->users++;
	parent->has_forked = true;
	child->bequest = (struct jit_bequest){ parent, time_ns ?: 1, .extent = SIZE_MAX };
	if (!is_live(parent))
		return child;
	jit_process_refresh(parent, time_ns);
	child->bequest.written_ns = parent->map.written_ns - MIN(parent->map.written_ns, epoch_ns);
	child->bequest.extent = parent->map.names.size;
	child->bequest.edition = parent->map.edition;
	return child;
}

static void close_files(struct jit_process *process)
{
	jit_home_drop(&process->home, &process->dump_fd);
	jit_home_drop(&process->home, &process->map.fd);
	jit_home_close(&process->home);
}

void jit_process_release(struct jit_process *process)
{
	while (process && !--process->users) {
		struct jit_process *parent = process->bequest.parent;

		close_files(process);
		jit_map_free(&process->map);
		jit_dump_free(&process->dump);
		free(process->dump_path);
		VECTOR_FREE(&process->changes);
		free(process);
		process = parent;
	}
}

/* Takes `fd`, and gives it back if it is the dump. */
static int verify_dump(struct jit_process *process, int opened, bool is_chosen)
{
	const struct saved_input *saved = &process->home.finder->saved;
	AUTO_CLOSE int fd = opened;
	enum verdict verdict = FILE_UNVERIFIED;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		verdict = errno == EACCES ? FILE_FORBIDDEN : FILE_MISSING;
	else if (process->dump_identity.inode && !is_chosen)
		verdict =
			file_has_identity(fd, &process->dump_identity) ? FILE_FOUND : FILE_REPLACED;
	/* A later process with the same pid writes to the same inode. */
	if (verdict <= FILE_UNVERIFIED && !is_chosen && !is_live(process) && saved->written_ns &&
	    timespec_ns(status.st_mtim) > saved->written_ns)
		verdict = FILE_REPLACED;
	process->dump_verdict =
		verdict <= FILE_UNVERIFIED ? verdict : MAX(verdict, process->dump_verdict);
	return verdict <= FILE_UNVERIFIED ? take_fd(&fd) : -1;
}

static int open_dump(struct jit_process *process)
{
	const struct jit_home *home = &process->home;
	const struct roots *roots = &home->finder->pool.roots;
	const char *path = process->dump_path;
	bool is_chosen = home->root == SYMFS_ROOT;
	int fd = verify_dump(process, roots_open(roots, home->root, path), is_chosen);

	if (fd < 0 && is_chosen)
		fd = verify_dump(process, roots_open(roots, SYMFS_ROOT, text_basename(path)), true);
	if (fd < 0 && home->tmp >= 0)
		fd = verify_dump(process, jit_home_open(home, text_basename(path)), false);
	return fd < 0 && home->root != OWN_ROOT
		       ? verify_dump(process, roots_open(roots, OWN_ROOT, path), false)
		       : fd;
}

void jit_process_add_dump(struct jit_process *process, const struct object *file)
{
	const char *path = catalog_string(process->home.finder->catalog, file->path);

	/* Where two runtimes share a process, only the first has names. */
	if (process->dump_path && process->dump_verdict <= FILE_UNVERIFIED)
		return;
	free(process->dump_path);
	process->dump_path = string_copy(path);
	process->dump_identity = file->identity;
	process->read_ns = 0;

	AUTO_CLOSE int fd = is_live(process) ? open_dump(process) : -1;

	jit_home_keep(&process->home, &process->dump_fd, &fd);
}

static void read_dump(struct jit_process *process)
{
	struct remarks *remarks = process->home.finder->remarks;
	AUTO_CLOSE int opened = process->dump_fd < 0 ? open_dump(process) : -1;
	AUTO_BUFFER path = { 0 };

	if (process->dump_fd < 0 && opened < 0)
		return;
	jit_dump_read(&process->dump, MAX(process->dump_fd, opened));
	text_printable(&path, process->dump_path);
	if (process->dump_verdict == FILE_UNVERIFIED)
		remark(remarks, REMARK_NOTE,
		       "names of JIT code come from %s, which can't be verified",
		       buffer_string(&path));
	if (process->dump.is_damaged || process->dump.is_too_large)
		remark(remarks, REMARK_NOTE, "%s is read only up to byte %s, %s",
		       buffer_string(&path), show_count(process->dump.consumed).text,
		       process->dump.is_damaged ? "where it is damaged"
						: "where it reaches the limit for a jitdump");
}

void jit_process_refresh(struct jit_process *process, uint64_t time_ns)
{
	const struct trace_info *info = process->home.finder->info;

	if (process->home.has_ended || (process->read_ns && !is_live(process)))
		return;

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (process->read_ns > MAX(time_ns, info ? info->end_ns : 0) &&
	    now_ns < process->read_ns + REREAD_NS)
		return;
	process->read_ns = now_ns;
	jit_map_read(&process->map);
	if (process->dump_path)
		read_dump(process);
}

void jit_process_end(struct jit_process *process, uint64_t time_ns)
{
	if (!is_live(process))
		return;
	if (process->is_wanted && !process->home.inner_pid)
		jit_map_find_owner(
			&process->home,
			(struct range){ since_1970(process->first_mapped.time_ns - FILE_TICK_NS),
					since_1970(time_ns) },
			process->first_mapped.range);
	/* From here on, a file of the same name is another process's. */
	process->home.has_exited = true;
	if (process->is_wanted || process->has_forked)
		jit_process_refresh(process, UINT64_MAX);
	close_files(process);
	if (process->bequest.parent && !process->bequest.fork_ns)
		close_files(process->bequest.parent);
}

bool jit_process_has_times(const struct jit_process *process)
{
	const struct finder *finder = process->home.finder;

	return process->dump_path && !process->dump.has_other_clock &&
	       (finder->options.live || finder->has_monotonic_times);
}

bool jit_process_has_told(const struct jit_process *process, uint64_t time_ns, bool may_trust)
{
	const struct jit_dump *dump = &process->dump;

	/* The rest of such a dump may have put other code anywhere. */
	if (dump->is_damaged || dump->is_too_large)
		return dump->latest_ns > time_ns;
	return !is_live(process) || process->home.has_ended || dump->latest_ns > time_ns ||
	       (may_trust && dump->is_flushed && process->read_ns > time_ns);
}

struct jit_code jit_process_find(struct jit_process *process, uint64_t address, uint64_t time_ns)
{
	struct jit_code code =
		time_ns ? jit_dump_find(&process->dump, address, time_ns) : (struct jit_code){ 0 };

	return code.name || code.is_ambiguous ? code
					      : jit_map_find(&process->map, address, SIZE_MAX);
}

void jit_process_note_change(struct jit_process *process, struct range range, uint64_t time_ns)
{
	if (!process->first_mapped.range.end && !process->bequest.fork_ns)
		process->first_mapped = (struct code_change){ range, time_ns };
	if (!process->has_forked && !process->bequest.fork_ns && !process->has_inherited)
		return;
	VECTOR_EACH(change, &process->changes) {
		if (change->range.start == range.start && change->range.end == range.end) {
			change->time_ns = time_ns;
			return;
		}
	}
	if (process->changes.count == MAX_CHANGES) {
		process->changes.count = 0;
		range = (struct range){ 0, UINT64_MAX };
	}
	VECTOR_PUSH(&process->changes, (struct code_change){ range, time_ns });
}

static bool has_changed(const struct jit_process *process, uint64_t address, uint64_t since_ns)
{
	VECTOR_EACH(change, &process->changes)
		if (change->time_ns >= since_ns && range_holds(change->range, address))
			return true;
	return false;
}

bool jit_process_has_changed(const struct jit_process *process, uint64_t address)
{
	return (process->bequest.fork_ns || process->has_inherited) &&
	       has_changed(process, address, 0);
}

bool jit_process_has_spoilt(struct jit_process *process, uint64_t address)
{
	if (!jit_process_has_changed(process, address))
		return false;

	const struct trace_info *info = process->home.finder->info;
	uint64_t page_size = info->page_size ?: 4 * KIB;
	uint64_t page = address & ~(page_size - 1);

	jit_process_refresh(process, 0);
	return !jit_dump_lists_near(&process->dump, address) &&
	       !jit_map_lists_within(&process->map, (struct range){ page, page + page_size });
}

/* What the parent listed after the fork counts only where it has left the code alone since. */
static struct jit_code find_at_fork(const struct jit_bequest *bequest, uint64_t address,
				    uint64_t now_ns)
{
	struct jit_process *parent = bequest->parent;
	bool is_same = !has_changed(parent, address, bequest->fork_ns);
	struct jit_code code = { 0 };

	if (jit_process_has_times(parent)) {
		if (!jit_process_has_told(parent, bequest->fork_ns, true))
			return (struct jit_code){ .is_ambiguous = true };
		code = jit_dump_find(&parent->dump, address, bequest->fork_ns);
		if (code.name)
			return code;
	}
	if (is_same && (parent->home.has_ended || !is_live(parent)))
		return jit_process_find(parent, address,
					jit_process_has_times(parent) ? 0 : AT_ANY_TIME);
	if (is_live(parent) && bequest->edition == parent->map.edition &&
	    (bequest->written_ns + FILE_TICK_NS < bequest->fork_ns ||
	     (is_same && now_ns > bequest->written_ns + FILE_TICK_NS)))
		code = jit_map_find(&parent->map, address, bequest->extent);
	if (!code.name && !is_same) {
		struct jit_code later = jit_process_find(parent, address, AT_ANY_TIME);

		code.is_ambiguous = later.name || later.is_ambiguous;
	}
	return code;
}

/* Of a fork that came before the trace, the only evidence is that the two hold the same code. */
static struct jit_code find_in_running_parent(struct jit_process *process, uint64_t address)
{
	struct jit_process *parent = process->bequest.parent;

	if (!parent || process->home.has_ended)
		return (struct jit_code){ 0 };
	jit_process_refresh(parent, 0);

	struct jit_code code = jit_process_find(parent, address, AT_ANY_TIME);

	if (!code.name || !jit_home_agrees_with_parent(&process->home, code.start, code.size))
		return (struct jit_code){ 0 };
	process->has_inherited = true;
	return code;
}

struct jit_code jit_process_find_inherited(struct jit_process *process, uint64_t address,
					   uint64_t now_ns)
{
	for (; process->bequest.fork_ns; process = process->bequest.parent) {
		jit_process_refresh(process->bequest.parent, 0);

		struct jit_code code = find_at_fork(&process->bequest, address, now_ns);

		if (code.name || code.is_ambiguous ||
		    jit_process_has_spoilt(process->bequest.parent, address))
			return code;
	}
	return find_in_running_parent(process, address);
}

bool jit_process_may_list_more(const struct jit_process *process)
{
	while (process->home.has_ended && process->bequest.fork_ns)
		process = process->bequest.parent;
	return is_live(process) && !process->home.has_ended;
}
