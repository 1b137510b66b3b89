#include "symbol/find/held_file.h"

#include "symbol/elf/layout.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { MIN_OPEN_FILES = 4, MAX_OPEN_FILES = 1024 };

struct held_file {
	struct file_pool *pool;
	int fd;
	root_id root;
	char *path;
	struct stat status;
	struct build_id build_id;
	uint64_t last_use;
	bool overwritten;
};

static void let_go(struct held_file *file)
{
	struct file_pool *pool = file->pool;

	if (file->fd < 0)
		return;
	close(take_fd(&file->fd));
	VECTOR_EACH(slot, &pool->open) {
		if (*slot == file) {
			*slot = pool->open.items[--pool->open.count];
			break;
		}
	}
}

static bool is_less_needed(const struct held_file *a, const struct held_file *b)
{
	return !a->path != !b->path ? a->path != NULL : a->last_use < b->last_use;
}

static void take(struct held_file *file, int fd)
{
	struct file_pool *pool = file->pool;
	struct rlimit allowed;

	/* Most descriptors are left to the events, which need some for each thread and CPU. */
	if (!pool->limit && getrlimit(RLIMIT_NOFILE, &allowed) == 0)
		pool->limit = (size_t)MIN(allowed.rlim_cur / 4, MAX_OPEN_FILES);
	if (pool->open.count >= MAX(pool->limit, MIN_OPEN_FILES)) {
		struct held_file *victim = pool->open.items[0];

		VECTOR_EACH(other, &pool->open)
			if (is_less_needed(*other, victim))
				victim = *other;
		let_go(victim);
	}
	file->fd = fd;
	file->last_use = ++pool->uses;
	VECTOR_PUSH(&pool->open, file);
}

struct held_file *held_file_create(struct file_pool *pool, int fd, root_id root, const char *path)
{
	struct held_file *file = NEW(struct held_file);

	file->pool = pool;
	file->root = root;
	file->build_id = layout_read_build_id(fd);
	if (fstat(fd, &file->status) == 0 && file->status.st_nlink && path)
		file->path = string_copy(path);
	take(file, fd);
	return file;
}

void held_file_destroy(struct held_file *file)
{
	if (!file)
		return;
	let_go(file);
	free(file->path);
	free(file);
}

static bool has_same_contents(const struct held_file *file, const struct stat *now)
{
	const struct stat *then = &file->status;
	bool same_mtime = timespec_ns(now->st_mtim) == timespec_ns(then->st_mtim);

	if (now->st_size != then->st_size)
		return false;
	if (!file->build_id.size ||
	    (same_mtime && timespec_ns(now->st_ctim) == timespec_ns(then->st_ctim)))
		return same_mtime;

	/* Times mislead both ways: `touch` changes them, and `cp -p` puts them back. */
	struct build_id id = layout_read_build_id(file->fd);

	return build_id_equal(&id, &file->build_id);
}

static void offer(struct held_file *file, int fd)
{
	AUTO_CLOSE int offered = fd;
	struct stat now;

	if (file->fd < 0 && fstat(offered, &now) == 0 && now.st_dev == file->status.st_dev &&
	    now.st_ino == file->status.st_ino)
		take(file, take_fd(&offered));
}

void held_file_restore(struct held_file *file, struct held_file *other)
{
	int fd = other ? fcntl(other->fd, F_DUPFD_CLOEXEC, 0) : -1;

	held_file_destroy(other);
	offer(file, fd);
}

int held_file_fd(struct held_file *file)
{
	struct stat now;

	if (!file || file->overwritten)
		return -1;
	if (file->fd < 0 && file->path)
		offer(file, roots_open(&file->pool->roots, file->root, file->path));
	if (file->fd < 0 || fstat(file->fd, &now) != 0)
		return -1;
	file->overwritten = !has_same_contents(file, &now);
	file->status = now;
	file->last_use = ++file->pool->uses;
	if (file->overwritten)
		let_go(file);
	return file->fd;
}

bool held_file_was_overwritten(const struct held_file *file)
{
	return file && file->overwritten;
}

const struct stat *held_file_status(const struct held_file *file)
{
	return &file->status;
}

void file_pool_free(struct file_pool *pool)
{
	roots_free(&pool->roots);
	VECTOR_FREE(&pool->open);
}
