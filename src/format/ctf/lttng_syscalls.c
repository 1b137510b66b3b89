/* Follows address spaces through a trace's syscalls. Constants are x86's, as the faults are. */
#if HAVE_CTF

#include "base/text.h"
#include "format/ctf/lttng_state.h"

enum { X86_PAGE = 4096, X86_PROT_EXEC = 4, X86_MAP_SHARED = 1, X86_MAP_ANONYMOUS = 0x20 };
enum { X86_MADV_DONTNEED = 4, X86_MREMAP_DONTUNMAP = 4 };

enum call {
	CALL_UNNAMED,
	CALL_OTHER,
	CALL_MMAP,
	CALL_MMAP_PAGES,
	CALL_MUNMAP,
	CALL_MREMAP,
	CALL_MADVISE,
	CALL_BRK,
	CALL_OPEN,
	CALL_CLOSE,
	CALL_CLOSE_RANGE,
	CALL_DUP_ONTO,
};

static const char *name_of(const struct ctf_class *class)
{
	return strchr(strstr(class->name, "syscall_") + strlen("syscall_"), '_') + 1;
}

static enum call call_of(struct ctf_class *class)
{
	static const struct {
		const char *name;
		enum call call;
	} calls[] = {
		{ "mmap", CALL_MMAP },	     { "mmap_pgoff", CALL_MMAP_PAGES },
		{ "munmap", CALL_MUNMAP },   { "mremap", CALL_MREMAP },
		{ "madvise", CALL_MADVISE }, { "brk", CALL_BRK },
		{ "open", CALL_OPEN },	     { "openat", CALL_OPEN },
		{ "close", CALL_CLOSE },     { "close_range", CALL_CLOSE_RANGE },
		{ "dup2", CALL_DUP_ONTO },   { "dup3", CALL_DUP_ONTO },
	};

	for (size_t i = 0; i < COUNT_OF(calls) && !class->call; i++)
		if (text_equal(name_of(class), calls[i].name))
			class->call = (int)calls[i].call;
	class->call = class->call ?: CALL_OTHER;
	return (enum call) class->call;
}

static struct lttng_process *process_of(struct lttng *lttng, int32_t pid)
{
	return map_get_or_new(&lttng->processes, (uint32_t)pid, sizeof(struct lttng_process));
}

static void free_process(void *pointer)
{
	struct lttng_process *process = pointer;

	if (process)
		map_free(&process->paths);
	free(process);
}

void lttng_forget_process(struct lttng *lttng, int32_t pid)
{
	free_process(map_get_pointer(&lttng->processes, (uint32_t)pid));
	map_remove(&lttng->processes, (uint32_t)pid);
}

void lttng_inherit_process(struct lttng *lttng, int32_t pid, int32_t parent)
{
	lttng_forget_process(lttng, pid);

	const struct lttng_process *from = map_get_pointer(&lttng->processes, (uint32_t)parent);

	if (from)
		*process_of(lttng, pid) =
			(struct lttng_process){ from->heap_start, from->heap_end };
}

void lttng_forget_processes(struct lttng *lttng)
{
	map_free_pointers(&lttng->processes, free_process);
	lttng->processes = (struct map){ 0 };
}

static uint64_t whole_pages(uint64_t size)
{
	return (size + X86_PAGE - 1) / X86_PAGE * X86_PAGE;
}

static void push_map(struct lttng *lttng, struct event event, struct map_event map)
{
	event.type = EVENT_MAP;
	event.map = map;
	/* mprotect isn't followed, so the permissions may have changed since. */
	event.map.flags |= MAPPING_VAGUE;
	if (map.start < map.end)
		lttng_push(lttng, &event);
}

static void push_release(struct lttng *lttng, struct event event, uint64_t start, uint64_t end,
			 enum release_cause cause)
{
	event.type = EVENT_RELEASE;
	event.release =
		(struct release_event){ .start = start, .end = MAX(start, end), .cause = cause };
	lttng_push(lttng, &event);
}

static void on_mmap(struct lttng *lttng, struct event event, const uint64_t *arguments,
		    uint64_t start, uint64_t offset_unit)
{
	string_id file =
		(string_id)map_get(&process_of(lttng, event.pid)->paths, (uint32_t)arguments[4]);
	struct map_event map = {
		.start = start,
		.end = start + whole_pages(arguments[1]),
		.file_offset = arguments[5] * offset_unit,
		.path = trace_string(lttng->trace, file) ?: "//unnamed",
		.flags = (arguments[2] & X86_PROT_EXEC ? MAPPING_EXEC : 0U) |
			 (arguments[3] & X86_MAP_SHARED ? MAPPING_SHARED : 0U),
	};

	if (arguments[3] & X86_MAP_ANONYMOUS)
		map.path = "//anon";
	push_map(lttng, event, map);
}

static void on_brk(struct lttng *lttng, struct event event, uint64_t end)
{
	struct lttng_process *process = process_of(lttng, event.pid);

	process->heap_start = MIN(process->heap_start ?: end, end);
	if (end < process->heap_end)
		push_release(lttng, event, end, process->heap_end, RELEASE_BRK);
	else if (end > process->heap_end)
		push_map(lttng, event,
			 (struct map_event){ process->heap_start, end, .path = "[heap]" });
	process->heap_end = end;
}

static void on_descriptor(struct lttng *lttng, const struct lttng_thread *thread, enum call call,
			  uint64_t result)
{
	struct map *paths = &process_of(lttng, thread->pid)->paths;

	if (call == CALL_OPEN)
		map_set(paths, (uint32_t)result, thread->opening);
	else if (call == CALL_DUP_ONTO)
		map_remove(paths, (uint32_t)result);
	else if (call == CALL_CLOSE)
		map_remove(paths, (uint32_t)thread->arguments[0]);
	else {
		map_free(paths);
		*paths = (struct map){ 0 };
	}
}

static void follow(struct lttng *lttng, const struct lttng_thread *thread,
		   const struct ctf_event *read, enum call call, uint64_t result)
{
	const uint64_t *arguments = thread->arguments;
	struct event event = lttng_event(EVENT_REMAP, thread, read);

	if (call == CALL_MMAP || call == CALL_MMAP_PAGES) {
		on_mmap(lttng, event, arguments, result, call == CALL_MMAP ? 1 : X86_PAGE);
	} else if (call == CALL_MREMAP) {
		event.remap =
			(struct remap_event){ arguments[0], whole_pages(arguments[1]), result,
					      whole_pages(arguments[2]),
					      .keeps_old = arguments[3] & X86_MREMAP_DONTUNMAP };
		lttng_push(lttng, &event);
	} else if (call == CALL_BRK) {
		on_brk(lttng, event, whole_pages(result));
	} else if (call == CALL_OPEN || call == CALL_DUP_ONTO) {
		on_descriptor(lttng, thread, call, result);
	}
}

static bool is_shown(const struct needs *needs, const char *name)
{
	const char *list = needs->syscall_names;

	for (struct reader names = reader_over(list, strlen(list ?: "")); names.left;) {
		struct reader one = reader_until(&names, ',');

		if (one.left == strlen(name) && memcmp(one.next, name, one.left) == 0)
			return needs->wanted & NEED_SYSCALLS;
	}
	return needs->wanted & NEED_SYSCALLS && !list;
}

static void show(struct lttng *lttng, const struct lttng_thread *thread,
		 const struct ctf_event *read, enum event_type type, int64_t result)
{
	struct catalog *catalog = &lttng->trace->catalog;

	if (!trace_needs(lttng->trace, NEED_SYSCALLS) ||
	    !is_shown(&lttng->trace->needs, name_of(read->class)))
		return;

	struct event event = lttng_event(type, thread, read);

	event.syscall = (struct syscall){
		.result = result,
		.name = catalog_add_string(catalog, name_of(read->class)),
		.parameters =
			catalog_add_string(catalog, buffer_string(&read->class->number_names)),
	};
	memcpy(event.syscall.arguments, thread->arguments, sizeof(thread->arguments));
	lttng_push(lttng, &event);
}

void lttng_syscall_entered(struct lttng *lttng, struct lttng_thread *thread,
			   const struct ctf_event *read)
{
	enum call call = call_of(read->class);
	const uint64_t *arguments = thread->arguments;
	struct event event = lttng_event(EVENT_RELEASE, thread, read);

	thread->call = read->class;
	ctf_numbers(read, thread->arguments);
	show(lttng, thread, read, EVENT_SYSCALL_ENTRY, 0);
	if (thread->pid == NO_PID)
		return;

	/* These act at once: before they return, another thread may reuse what they gave up. */
	bool drops_pages = call == CALL_MADVISE && arguments[2] == X86_MADV_DONTNEED;

	if ((call == CALL_MUNMAP || drops_pages) && arguments[0] % X86_PAGE == 0)
		push_release(lttng, event, arguments[0], arguments[0] + whole_pages(arguments[1]),
			     drops_pages ? RELEASE_MADVISE : RELEASE_MUNMAP);
	if (call == CALL_CLOSE || call == CALL_CLOSE_RANGE)
		on_descriptor(lttng, thread, call, 0);
	if (call == CALL_OPEN) {
		const char *path = ctf_text(read, CTF_FILENAME);
		/* Without closes, a descriptor may have come to mean another file. */
		bool is_certain = path && path[0] == '/' && lttng->has_closes;

		thread->opening = is_certain ? catalog_add_string(&lttng->trace->catalog, path) : 0;
	}
}

void lttng_syscall_left(struct lttng *lttng, struct lttng_thread *thread,
			const struct ctf_event *read)
{
	enum call call = call_of(read->class);
	struct syscall ending = { .result = (int64_t)ctf_number(read, CTF_RET, UINT64_MAX) };

	if (thread->call && thread->call->call == (int)call && thread->pid != NO_PID &&
	    !syscall_failed(&ending))
		follow(lttng, thread, read, call, (uint64_t)ending.result);
	thread->call = NULL;
	show(lttng, thread, read, EVENT_SYSCALL_EXIT, ending.result);
}

#endif
