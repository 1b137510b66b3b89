#include "symbol/jit/map.h"

#include "base/file.h"
#include "symbol/demangle.h"
#include "symbol/words.h"

#include <stdio.h>

#define MAX_MAP_BYTES (512 * MIB)
#define MAX_CODE_SIZE (256 * MIB)
#define REREAD_NS (20 * NS_PER_MS)
/* How long before its first executable mapping a process that has ended may have begun its map. */
#define START_UP_NS NS_PER_S
#define CLOCK_SLACK_NS (30 * NS_PER_MS)

enum { MAX_ENTRIES = 4000000, READ_SIZE = 65536, MAX_NAME = 1024 };

struct jit_map {
	struct finder *finder;
	char path[32];
	root_id root;
	uid_t owner;
	uint64_t not_before_ns; /* An older file was left by another process with this pid. */
	int32_t pid;
	struct symbol_table table; /* Named by where the name is in `names`. */
	struct buffer names;
	uint64_t inode;
	uint64_t consumed;
	uint64_t next_read_ns;
	bool in_long_line;
	bool was_read;
	bool was_read_at_end;
};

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

static void ask_process(struct jit_map *map, int32_t *inner_pid)
{
	AUTO_CLOSE int process = process_folder_open(map->pid);
	AUTO_FREE char *leader = string_format("/proc/%d/stat", map->pid);
	AUTO_BUFFER status = { 0 };
	AUTO_BUFFER stat = { 0 };

	if (process < 0 || !read_proc(process, "status", &status) ||
	    !read_proc(process, leader, &stat))
		return;

	root_id root = roots_of_process(&map->finder->pool.roots, process);

	map->root = root == NO_ROOT ? OWN_ROOT : root;
	map->owner = (uid_t)last_number(buffer_string(&status), "\nUid:");
	map->not_before_ns = start_time_ns(buffer_string(&stat)) - CLOCK_SLACK_NS;
	*inner_pid = (int32_t)last_number(buffer_string(&status), "\nNStgid:") ?: map->pid;
}

struct jit_map *jit_map_create(struct finder *finder, int32_t pid, uint64_t mapped_ns)
{
	struct jit_map *map = NEW(struct jit_map);

	*map = (struct jit_map){ .finder = finder, .pid = pid, .owner = geteuid() };
	if (finder->options.live) {
		map->owner = finder->options.command_user ?: map->owner;
		map->not_before_ns = mapped_ns - START_UP_NS;
		ask_process(map, &pid);
	} else if (finder->options.symfs) {
		map->root = SYMFS_ROOT;
	} else if (finder->saved.holds_layouts) {
		/* The recording has what the map said. One that is there now may be another's. */
		map->root = NO_ROOT;
	}
	snprintf(map->path, sizeof(map->path), "/tmp/perf-%d.map", pid);
	return map;
}

void jit_map_destroy(struct jit_map *map)
{
	if (!map)
		return;
	symbol_table_free(&map->table);
	buffer_free(&map->names);
	free(map);
}

static uint64_t read_hex(struct reader *line)
{
	struct reader word = next_word(line);

	if (!reader_accept_text(&word, "0x"))
		reader_accept_text(&word, "0X");

	uint64_t number = reader_digits(&word, 16);

	if (word.failed || word.left)
		reader_fail(line);
	return number;
}

/* "START SIZE name", in hexadecimal. */
static void add_line(struct jit_map *map, struct reader line)
{
	uint64_t start = read_hex(&line);
	uint64_t size = read_hex(&line);

	while (line.left && is_blank(line.next[line.left - 1]))
		line.left--;
	if (!line.left || !size || size > MAX_CODE_SIZE || memchr(line.next, 0, line.left) ||
	    memchr(line.next, '\r', line.left))
		return;
	symbol_table_add(&map->table, start, size, (uint32_t)map->names.size, 0);
	buffer_add(&map->names, line.next, MIN(line.left, MAX_NAME));
	buffer_char(&map->names, '\0');
}

/* Whether the process may still add to a map that was last written at `written_ns`. */
static bool may_be_writing(const struct jit_map *map, uint64_t written_ns)
{
	AUTO_FREE char *path = string_format("/proc/%d/stat", map->pid);
	AUTO_CLOSE int process = map->root == SYMFS_ROOT ? -1 : process_folder_open(map->pid);
	AUTO_BUFFER status = { 0 };
	AUTO_BUFFER stat = { 0 };

	return process >= 0 && read_proc(process, "status", &status) &&
	       read_proc(process, path, &stat) && !strstr(buffer_string(&status), "\nState:\tZ") &&
	       start_time_ns(buffer_string(&stat)) <= written_ns + CLOCK_SLACK_NS;
}

static void read_lines(struct jit_map *map, int fd, bool is_finished)
{
	AUTO_FREE char *room = memory_resize(NULL, READ_SIZE, 1);

	while (map->consumed < MAX_MAP_BYTES && map->table.entries.count < MAX_ENTRIES) {
		ssize_t size = pread(fd, room, READ_SIZE, (off_t)map->consumed);
		const char *last = size > 0 ? memrchr(room, '\n', (size_t)size) : NULL;

		bool is_tail = !last && size < READ_SIZE;

		/* The rest of the last line may not have been written yet. */
		if (is_tail && (size <= 0 || !is_finished))
			return;

		struct reader lines = reader_over(room, (size_t)(last ? last - room + 1 : size));

		map->consumed += lines.left;
		if (map->in_long_line || (!last && !is_tail))
			reader_until(&lines, '\n');
		map->in_long_line = !last && !is_tail;
		while (lines.left)
			add_line(map, reader_until(&lines, '\n'));
	}
	remark(map->finder->remarks, REMARK_NOTE,
	       "%s is read only up to the limit of %s or %s names", map->path,
	       show_size(MAX_MAP_BYTES).text, show_count(MAX_ENTRIES).text);
}

static bool is_foreign(const struct jit_map *map, const struct stat *status)
{
	return status->st_uid && status->st_uid != map->owner &&
	       status->st_uid != map->finder->saved.owner;
}

static const char *objection_to(const struct jit_map *map, const struct stat *status)
{
	const struct finder *finder = map->finder;
	uint64_t written_ns = timespec_ns(status->st_mtim);

	/* The user chose this copy, and its owner and time are those of the copying. */
	if (map->root == SYMFS_ROOT)
		return NULL;
	if (is_foreign(map, status))
		return finder->options.live ? "it belongs to another user than the process"
					    : "it belongs to another user than the input";
	if (finder->saved.written_ns && written_ns > finder->saved.written_ns)
		return "it is newer than the input";
	return written_ns < map->not_before_ns ? "it is older than the process" : NULL;
}

static void read_news(struct jit_map *map)
{
	struct finder *finder = map->finder;
	AUTO_CLOSE int fd = roots_open(&finder->pool.roots, map->root, map->path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return;

	/* A server may have given up root since it was first seen. */
	if (finder->options.live && is_foreign(map, &status))
		ask_process(map, &(int32_t){ 0 });

	const char *objection = objection_to(map, &status);

	if (objection) {
		remark(finder->remarks, REMARK_NOTE, "%s is not used: %s%s", map->path, objection,
		       finder->options.live ? ""
					    : "\nif it is the right one, copy it to DIR/tmp, and "
					      "give --symfs DIR");
		return;
	}
	if (!finder->options.live)
		remark(finder->remarks, REMARK_NOTE,
		       "names of JIT code come from %s, which can't be verified", map->path);
	if (status.st_ino != map->inode || (uint64_t)status.st_size < map->consumed) {
		symbol_table_free(&map->table);
		map->names.size = 0;
		map->consumed = 0;
		map->in_long_line = false;
	}
	map->inode = status.st_ino;
	read_lines(map, fd, false);
	if (map->consumed < (uint64_t)status.st_size &&
	    !may_be_writing(map, timespec_ns(status.st_mtim)))
		read_lines(map, fd, true);
}

static void refresh(struct jit_map *map, bool fresh)
{
	const struct finder *finder = map->finder;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
	/* A runtime may write its map, or the rest of it, only as it exits. */
	bool has_ended = finder->info && finder->info->end_ns;
	bool is_due = fresh || now_ns >= map->next_read_ns || has_ended != map->was_read_at_end;

	if (map->was_read && !(finder->options.live && is_due))
		return;
	read_news(map);
	map->was_read = true;
	map->was_read_at_end = has_ended;
	map->next_read_ns = now_ns + REREAD_NS;
}

void jit_map_list(struct jit_map *map, struct name_visitor *visitor)
{
	refresh(map, true);
	VECTOR_EACH(entry, &map->table.entries) {
		AUTO_FREE char *text = demangle_text(map->names.bytes + entry->name, 0);

		visitor->visit(visitor, &(struct listed_name){ text });
	}
}

struct symbol jit_map_find(struct jit_map *map, uint64_t address, bool fresh)
{
	struct covering covering;

	refresh(map, fresh);
	if (!symbol_table_cover(&map->table, address, &covering))
		return (struct symbol){ 0 };

	const struct symbol_entry *entry = covering.entries[0];
	const char *name = map->names.bytes + entry->name;

	/* A map has no times, so it can't say which of two functions was there at the fault. */
	for (size_t i = 1; i < covering.count; i++) {
		if (strcmp(map->names.bytes + covering.entries[i]->name, name) != 0) {
			remark(map->finder->remarks, REMARK_NOTE,
			       "%s has several functions at some addresses, so those have no name",
			       map->path);
			return (struct symbol){ 0 };
		}
	}
	return (struct symbol){ entry->start, entry->size,
				demangle(&map->finder->catalog->strings, name) };
}

bool jit_map_was_found(const struct jit_map *map)
{
	return map && map->inode;
}
