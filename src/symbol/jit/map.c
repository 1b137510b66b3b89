#include "symbol/jit/map.h"

#include "base/file.h"
#include "symbol/demangle.h"
#include "symbol/words.h"

#include <stdio.h>

#define MAX_MAP_BYTES (512 * MIB)

enum { READ_SIZE = 65536, MAX_LISTED = 4096 };

void jit_map_init(struct jit_map *map, struct jit_home *home)
{
	*map = (struct jit_map){ .home = home, .fd = -1 };
}

void jit_map_free(struct jit_map *map)
{
	jit_home_drop(map->home, &map->fd);
	symbol_table_free(&map->table);
	buffer_free(&map->names);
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
	if (!line.left || !size || size > MAX_JIT_CODE_SIZE || memchr(line.next, 0, line.left) ||
	    memchr(line.next, '\r', line.left))
		return;
	symbol_table_add(&map->table, start, size, (uint32_t)map->names.size, 0);
	buffer_add(&map->names, line.next, MIN(line.left, MAX_JIT_NAME));
	buffer_char(&map->names, '\0');
}

static void read_lines(struct jit_map *map, int fd, bool is_finished)
{
	AUTO_FREE char *room = memory_resize(NULL, READ_SIZE, 1);

	while (map->consumed < MAX_MAP_BYTES && map->table.entries.count < MAX_JIT_ENTRIES) {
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
	remark(map->home->finder->remarks, REMARK_NOTE,
	       "/tmp/%s is read only up to the limit of %s or %s names", map->name,
	       show_size(MAX_MAP_BYTES).text, show_count(MAX_JIT_ENTRIES).text);
}

static bool is_foreign(const struct jit_home *home, const struct stat *status)
{
	return status->st_uid && status->st_uid != home->owner &&
	       status->st_uid != home->finder->saved.owner;
}

static const char *objection_to(const struct jit_home *home, const struct stat *status)
{
	const struct finder *finder = home->finder;
	uint64_t written_ns = timespec_ns(status->st_mtim);

	/* The user chose this copy, and its owner and time are those of the copying. */
	if (home->root == SYMFS_ROOT)
		return NULL;
	if (is_foreign(home, status))
		return finder->options.live ? "it belongs to another user than the process"
					    : "it belongs to another user than the input";
	if (finder->saved.written_ns && written_ns > finder->saved.written_ns)
		return "it is newer than the input";
	return written_ns < home->not_before_ns ? "it is older than the process" : NULL;
}

static bool is_acceptable(struct jit_map *map, const struct stat *status)
{
	struct finder *finder = map->home->finder;

	/* A server may have given up root since it was first seen. */
	if (is_foreign(map->home, status))
		jit_home_update(map->home);

	const char *objection = objection_to(map->home, status);

	map->was_refused = objection;
	if (objection)
		remark(finder->remarks, REMARK_NOTE, "/tmp/%s is not used: %s%s", map->name,
		       objection,
		       finder->options.live ? ""
					    : "\nif it is the right one, copy it to DIR/tmp, and "
					      "give --symfs DIR");
	else if (!finder->options.live)
		remark(finder->remarks, REMARK_NOTE,
		       "names of JIT code come from /tmp/%s, which can't be verified", map->name);
	return !objection;
}

/* Gives a descriptor to read: the map's own, or else `*spare`. */
static int find_file(struct jit_map *map, int *spare)
{
	snprintf(map->name, sizeof(map->name), "perf-%d.map", map->home->inner_pid);
	errno = 0;
	*spare = map->home->inner_pid ? jit_home_open(map->home, map->name) : -1;
	map->is_forbidden = *spare < 0 && errno == EACCES;
	if (map->home->finder->options.live)
		jit_home_keep(map->home, &map->fd, spare);
	return *spare >= 0 ? *spare : map->fd;
}

void jit_map_hold(struct jit_map *map)
{
	AUTO_CLOSE int spare = -1;

	find_file(map, &spare);
}

static bool is_map_of(const struct jit_home *home, const char *name, struct range life,
		      struct range code)
{
	AUTO_CLOSE int fd = jit_home_open(home, name);
	struct stat status;
	char head[32];

	if (fd < 0 || fstat(fd, &status) != 0 || !range_holds(life, timespec_ns(status.st_mtim)))
		return false;

	ssize_t size = pread(fd, head, sizeof(head), 0);
	struct reader line = reader_over(head, (size_t)MAX(size, 0));

	return range_holds(code, read_hex(&line));
}

void jit_map_find_owner(struct jit_home *home, struct range life, struct range code)
{
	DIR *listing = jit_home_list(home);
	size_t found = 0, left = MAX_LISTED;
	int32_t owner = 0;

	if (!listing)
		return;
	for (const struct dirent *entry; left && (entry = readdir(listing)); left--) {
		struct reader name = reader_over(entry->d_name, strlen(entry->d_name));
		uint64_t pid = reader_accept_text(&name, "perf-") ? reader_digits(&name, 10) : 0;

		if (pid && pid <= INT32_MAX && reader_accept_text(&name, ".map") && !name.left &&
		    is_map_of(home, entry->d_name, life, code)) {
			owner = (int32_t)pid;
			found++;
		}
	}
	closedir(listing);
	home->inner_pid = found == 1 && left ? owner : 0;
}

/* A runtime that writes its whole map again may keep the inode, and make it no shorter. */
static uint64_t hash_of_last_read(const struct jit_map *map, int fd)
{
	uint64_t words[32] = { 0 }, hash = 0;
	size_t size = (size_t)MIN(map->consumed, sizeof(words));

	file_read_at(fd, map->consumed - size, words, size);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		hash = hash_word(hash ^ words[i]);
	return hash;
}

void jit_map_read(struct jit_map *map)
{
	AUTO_CLOSE int spare = -1;
	int fd = find_file(map, &spare);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !is_acceptable(map, &status))
		return;
	if (map->inode &&
	    (status.st_ino != map->inode || hash_of_last_read(map, fd) != map->hash)) {
		symbol_table_free(&map->table);
		map->names.size = 0;
		map->consumed = 0;
		map->in_long_line = false;
		map->edition++;
	}
	map->inode = status.st_ino;
	read_lines(map, fd, false);
	if (map->consumed < (uint64_t)status.st_size &&
	    !jit_home_may_be_writing(map->home, timespec_ns(status.st_mtim)))
		read_lines(map, fd, true);
	map->hash = hash_of_last_read(map, fd);
	if (fstat(fd, &status) == 0)
		map->written_ns = timespec_ns(status.st_mtim);
}

void jit_map_list(const struct jit_map *map, struct name_visitor *visitor)
{
	VECTOR_EACH(entry, &map->table.entries) {
		AUTO_FREE char *text = demangle_text(map->names.bytes + entry->name, 0);

		visitor->visit(visitor, &(struct listed_name){ text });
	}
}

struct jit_code jit_map_find(struct jit_map *map, uint64_t address, size_t extent)
{
	struct jit_code code = { 0 };
	struct covering covering;

	symbol_table_cover(&map->table, address, &covering);
	for (size_t i = 0; i < covering.count; i++) {
		const struct symbol_entry *entry = covering.entries[i];
		const char *name = map->names.bytes + entry->name;

		if (entry->name >= extent)
			continue;
		if (!code.name)
			code = (struct jit_code){ entry->start, entry->size, name };
		/* A map has no times, so it can't say which of two functions was there. */
		if (strcmp(name, code.name) != 0)
			return (struct jit_code){ .is_ambiguous = true };
	}
	return code;
}

bool jit_map_lists_within(struct jit_map *map, struct range range)
{
	struct symbol_table *table = &map->table;

	if (table->sorted < table->entries.count)
		symbol_table_sort(table);

	size_t count = symbol_table_count_up_to(table, range.end - 1);

	return count && symbol_entry_end(&table->entries.items[count - 1]) > range.start;
}
