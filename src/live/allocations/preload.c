#include "live/allocations/preload.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	/* The copy of the environment is on the stack, which in a thread may be small. */
	MAX_VARIABLES = 2048,
	MAX_OWN_PRELOAD = 4096,
	MAX_PATH_BYTES = 1024,
	FIRST_BYTES = 256,
	MAX_SCRIPT_DEPTH = 4,
	MAX_SEGMENTS = 32,
};

enum loader { LOADER_NONE, LOADER_GLIBC, LOADER_MUSL };

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_ARM
#endif

/* The kernel's struct statx, which unlike its struct stat is the same everywhere. */
struct file_status {
	uint32_t before_owner[5];
	uint32_t owner;
	uint32_t group;
	uint16_t mode;
	uint64_t inode;
	uint64_t rest[27];
};

static bool read_status(int folder, const char *path, struct file_status *status)
{
	enum { BASIC_FACTS = 0x7ff };

	status->inode = status->owner = status->mode = 0;
	return RAW(SYS_statx, folder, path, AT_EMPTY_PATH, BASIC_FACTS, status) == 0;
}

static void read_credentials(struct credentials *ids)
{
	RAW(RAW_GETRESUID, &ids->users[0], &ids->users[1], &ids->users[2]);
	RAW(RAW_GETRESGID, &ids->groups[0], &ids->groups[1], &ids->groups[2]);
}

bool preload_init(struct preload *preload, const char *holder)
{
	static const char library[] = { '/', 'f', 'd', '/', '0' + LIBRARY_FD, 0 };
	struct file_status status;

	if (raw_length(holder) + sizeof(library) > sizeof(preload->library))
		return false;
	raw_append(preload->holder, holder);
	raw_append(raw_append(preload->library, holder), library);
	read_credentials(&preload->credentials);
	if (!read_status(AT_FDCWD, preload->library, &status))
		return false;
	preload->inode = status.inode;
	preload->owner = status.owner;
	return true;
}

static void read_link(const char *path, char text[NAMESPACE_BYTES])
{
	long size = RAW(SYS_readlinkat, AT_FDCWD, path, text, NAMESPACE_BYTES - 1);

	text[size < 0 ? 0 : size] = 0;
}

void preload_read_namespaces(struct namespaces *namespaces)
{
	read_link("/proc/self/ns/pid", namespaces->pid);
	read_link("/proc/self/ns/time", namespaces->time);
}

const char *preload_variable(char *const *environment, const char *name)
{
	for (; environment && *environment; environment++)
		if (raw_after(*environment, name))
			return raw_after(*environment, name);
	return NULL;
}

const char *preload_search_path(char *const *environment)
{
	return preload_variable(environment, "PATH=") ?: "/bin:/usr/bin";
}

/* A process that has changed user may still have the capabilities that its exec will drop. */
static bool may_open_library(const struct preload *preload)
{
	struct credentials now = { 0 };
	struct file_status status;

	read_credentials(&now);
	for (int i = 0; i < 2; i++)
		if (now.users[i] != preload->credentials.users[0] ||
		    now.groups[i] != preload->credentials.groups[0])
			return false;
	return read_status(AT_FDCWD, preload->library, &status) && status.inode == preload->inode &&
	       status.owner == preload->owner;
}

static bool read_at(long fd, word offset, void *bytes, size_t size)
{
	return RAW(SYS_lseek, fd, offset, SEEK_SET) >= 0 &&
	       RAW(SYS_read, fd, bytes, size) == (long)size;
}

static enum loader loader_named(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	if (raw_after(name, "ld-musl"))
		return LOADER_MUSL;
	return raw_after(name, "ld-linux") ? LOADER_GLIBC : LOADER_NONE;
}

static enum loader loader_of_elf(long fd, const ElfW(Ehdr) * header)
{
	ElfW(Phdr) segment = { 0 };
	char path[FIRST_BYTES];

	if (!raw_after((const char *)header->e_ident, ELFMAG) || header->e_machine != OWN_MACHINE ||
	    header->e_ident[EI_CLASS] != (sizeof(word) == 8 ? ELFCLASS64 : ELFCLASS32) ||
	    (OWN_MACHINE == EM_ARM && header->e_flags & EF_ARM_ABI_FLOAT_SOFT))
		return LOADER_NONE;
	for (size_t i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
		if (!read_at(fd, header->e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
			break;
		if (segment.p_type != PT_INTERP)
			continue;
		if (segment.p_filesz >= sizeof(path) ||
		    !read_at(fd, segment.p_offset, path, segment.p_filesz))
			break;
		path[segment.p_filesz] = 0;
		return loader_named(path);
	}
	return LOADER_NONE;
}

static char *interpreter_in(char *line)
{
	while (*line == ' ' || *line == '\t')
		line++;

	char *end = line;

	while (*end && *end != ' ' && *end != '\t' && *end != '\n')
		end++;
	*end = 0;
	return line;
}

static bool is_program(int folder, const char *path, struct file_status *status)
{
	return read_status(folder, path, status) && S_ISREG(status->mode) &&
	       RAW(SYS_faccessat, folder, path, X_OK) == 0;
}

static enum loader loader_of_file(int folder, const char *path, unsigned depth)
{
	union {
		ElfW(Ehdr) header;
		char text[FIRST_BYTES + 1];
	} first = { .text = "" };
	struct file_status status;

	if (!is_program(folder, path, &status) || status.mode & (S_ISUID | S_ISGID))
		return LOADER_NONE;

	long fd = RAW(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_LARGEFILE);

	if (fd < 0)
		return LOADER_NONE;

	bool is_plain = RAW(SYS_fgetxattr, fd, "security.capability", NULL, 0) <= 0 &&
			RAW(SYS_read, fd, first.text, FIRST_BYTES) > 0;
	enum loader loader = is_plain ? loader_of_elf(fd, &first.header) : LOADER_NONE;

	RAW(SYS_close, fd);
	if (raw_after(first.text, "#!") && depth < MAX_SCRIPT_DEPTH)
		return loader_of_file(AT_FDCWD, interpreter_in(first.text + 2), depth + 1);
	return loader;
}

static void name_descriptor(char *path, unsigned fd)
{
	char *end = raw_append(path, "/proc/self/fd/");

	for (unsigned rest = fd; rest >= 10; rest /= 10)
		end++;
	end[1] = 0;
	do
		*end-- = (char)('0' + fd % 10);
	while (fd /= 10);
}

static enum loader loader_of(const struct program_start *start)
{
	const size_t length = raw_length(start->path);
	const char *folders = start->search;
	char path[MAX_PATH_BYTES];
	struct file_status status;

	if (!length) {
		name_descriptor(path, (unsigned)start->folder);
		return loader_of_file(AT_FDCWD, path, 0);
	}
	for (size_t i = 0; i < length; i++)
		folders = start->path[i] == '/' ? NULL : folders;
	if (!folders)
		return loader_of_file(start->folder, start->path, 0);
	do {
		size_t used = 0;

		for (; *folders && *folders != ':' && used < sizeof(path); folders++)
			path[used++] = *folders;
		if (used + length + 2 > sizeof(path))
			break;
		raw_append(raw_append(path + used, used ? "/" : ""), start->path);
		if (is_program(AT_FDCWD, path, &status))
			return loader_of_file(AT_FDCWD, path, 0);
	} while (*folders++);
	return LOADER_NONE;
}

/*
 * The program's own LD_PRELOAD stays where it is, and a second one outranks it: glibc takes the
 * last, and musl the first. The library removes both of the added entries.
 */
static int start_with_library(const struct preload *preload, struct program_start *start,
			      enum loader loader)
{
	static const char preload_name[] = "LD_PRELOAD=";
	const char *own = NULL;
	size_t count = 0;

	for (; start->environment && start->environment[count]; count++)
		if (!own || loader == LOADER_GLIBC)
			own = raw_after(start->environment[count], preload_name) ?: own;
	own = own ?: "";
	if (count > MAX_VARIABLES || raw_length(own) > MAX_OWN_PRELOAD)
		return E2BIG;

	char **entries = __builtin_alloca((count + 3) * sizeof(*entries));
	char *list = __builtin_alloca(sizeof(preload_name) + raw_length(own) + PRELOAD_PATH_BYTES);
	char holder[sizeof(PRELOAD_VARIABLE) + PRELOAD_PATH_BYTES];
	const size_t added_at = loader == LOADER_GLIBC ? count : 0;

	raw_append(raw_append(holder, PRELOAD_VARIABLE), preload->holder);
	raw_append(raw_append(raw_append(raw_append(list, preload_name), own), *own ? ":" : ""),
		   preload->library);
	for (size_t i = 0; i < count; i++)
		entries[i < added_at ? i : i + 2] = start->environment[i];
	entries[added_at] = holder;
	entries[added_at + 1] = list;
	entries[count + 2] = NULL;
	return start->start(start, entries);
}

int preload_start(const struct preload *preload, struct program_start *start, uint64_t now_ns)
{
	struct channel *channel = preload->channel;
	/* The first is another pgflt's. With the second, the loader lists the libraries. */
	bool is_wanted = start->path && !SHARED_LOAD(channel->is_closed) &&
			 !preload_variable(start->environment, PRELOAD_VARIABLE) &&
			 !preload_variable(start->environment, "LD_TRACE_LOADED_OBJECTS=");
	enum loader loader =
		is_wanted && may_open_library(preload) ? loader_of(start) : LOADER_NONE;
	int errnum = E2BIG;

	if (loader != LOADER_NONE) {
		/* The holder closes the channel, and then waits for those that it finds counted. */
		SHARED_STORE(channel->last_start_ns, now_ns);
		SHARED_ADD(channel->starting, 1);
		if (!SHARED_LOAD(channel->is_closed))
			errnum = start_with_library(preload, start, loader);
		if (errnum)
			SHARED_ADD(channel->starting, UINT32_MAX);
	}
	return errnum == E2BIG ? start->start(start, start->environment) : errnum;
}
