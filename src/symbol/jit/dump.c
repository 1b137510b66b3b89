#include "symbol/jit/dump.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "symbol/demangle.h"

#define MAGIC UINT32_C(0x4a695444)
#define V8_PADDING UINT32_C(0xdeadbeef)
/* No machine has been up for as long, so such a time counts from 1970. */
#define LONGEST_UPTIME_NS (UINT64_C(1) << 60)
#define MAX_TEXT_BYTES (512 * MIB)

enum { CODE_LOAD, CODE_MOVE, DEBUG_INFO };
enum { FILE_HEADER = 40, RECORD_HEADER = 16, LOAD_HEADER = 40, LINE_HEADER = 16, ALIGNMENT = 8 };
enum { USES_CPU_CLOCK = 1, PAGE_BITS = 12, SMALLEST_BUFFER = 4096 };
enum { READ_SIZE = 1 << 16, MAX_DEBUG_INFO = 1 << 24, MAX_PARTS = 4 * MAX_JIT_ENTRIES };
/* V8 adds the size of an ELF header to each line's address, which is what perf once needed. */
enum { V8_SHIFT_64 = 64, V8_SHIFT_32 = 52 };

/* The part of the file that was read last. */
struct view {
	int fd;
	uint64_t start;
	struct buffer bytes;
};

void jit_dump_free(struct jit_dump *dump)
{
	VECTOR_FREE(&dump->codes);
	VECTOR_FREE(&dump->lines);
	VECTOR_FREE(&dump->links);
	map_free(&dump->pages);
	map_free(&dump->by_index);
	buffer_free(&dump->texts);
	buffer_free(&dump->debug_info);
}

static struct reader look_at(const struct jit_dump *dump, struct view *view, uint64_t offset,
			     size_t size)
{
	if (offset < view->start || offset + size > view->start + view->bytes.size) {
		size_t wanted = MAX(size, READ_SIZE);

		view->bytes.size = 0;

		ssize_t got =
			pread(view->fd, buffer_room(&view->bytes, wanted), wanted, (off_t)offset);

		view->start = offset;
		view->bytes.size = got > 0 ? (size_t)got : 0;
	}

	struct reader all = { (const uint8_t *)view->bytes.bytes, view->bytes.size,
			      dump->is_swapped, false };

	reader_skip(&all, offset - view->start);
	return reader_slice(&all, size);
}

static uint32_t add_text(struct jit_dump *dump, struct reader text)
{
	if (!dump->texts.size)
		buffer_char(&dump->texts, '\0');

	uint32_t place = (uint32_t)dump->texts.size;

	buffer_add(&dump->texts, text.next, MIN(text.left, MAX_JIT_NAME));
	buffer_char(&dump->texts, '\0');
	return place;
}

static void add_code(struct jit_dump *dump, struct dumped_code code)
{
	uint64_t last_page = (code.start + code.size - 1) >> PAGE_BITS;

	for (uint64_t page = code.start >> PAGE_BITS; page <= last_page; page++) {
		VECTOR_PUSH(&dump->links,
			    (struct dumped_link){ (uint32_t)dump->codes.count,
						  (uint32_t)map_get(&dump->pages, page) });
		map_set(&dump->pages, page, dump->links.count);
	}
	VECTOR_PUSH(&dump->codes, code);
}

static bool add_line(struct jit_dump *dump, const struct dumped_code *code, struct reader *entry,
		     uint32_t file)
{
	uint64_t shift = !dump->is_v8 ? 0 : code->start >> 32 ? V8_SHIFT_64 : V8_SHIFT_32;
	uint64_t offset = reader_u64(entry) - shift - code->start;
	uint32_t number = reader_u32(entry);

	VECTOR_PUSH(&dump->lines, (struct dumped_line){ (uint32_t)offset, number, file });
	return !entry->failed && offset <= code->size;
}

static bool is_printable(const char *text)
{
	size_t length = 0;

	while (*text && (length = printable_length(text)))
		text += length;
	return length;
}

static bool read_lines(struct jit_dump *dump, const struct dumped_code *code, struct reader entries,
		       uint64_t count)
{
	const char *last = NULL;
	uint32_t file = 0;

	while (count--) {
		struct reader entry = reader_slice(&entries, LINE_HEADER);
		const char *path = reader_string(&entries);

		/* That byte stands for the file of the entry before. */
		if (!last || !(text_equal(path, "\xff") || text_equal(path, last))) {
			if (!is_printable(path))
				return false;
			last = path;
			file = add_text(dump, reader_over(path, strlen(path)));
		}
		if (!add_line(dump, code, &entry, file))
			return false;
	}
	return !entries.failed && entries.left <= ALIGNMENT;
}

/*
 * Node 20 writes stray bytes in place of each file's name, as many as the name has. A function's
 * own name ends with " FILE:LINE:COLUMN", and its first entry is in that file. So are all the
 * others, if they have the same stray bytes.
 */
static bool read_lines_of_node_20(struct jit_dump *dump, const struct dumped_code *code,
				  struct reader entries, uint64_t count)
{
	const char *name = dump->texts.bytes + code->name;
	const char *space = strchr(name, ' '), *column = strrchr(name, ':');
	const char *end = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;

	if (!space || !end || end <= space + 1)
		return false;

	AUTO_FREE char *path = string_format("%.*s", (int)(end - space - 1), space + 1);
	uint32_t file = add_text(dump, reader_over(path, strlen(path)));
	const void *first = NULL;

	while (count--) {
		struct reader entry = reader_slice(&entries, LINE_HEADER);
		const void *stray = reader_bytes(&entries, strlen(path) + 1);

		first = first ?: stray;
		if (!stray || memcmp(stray, first, strlen(path)) != 0 ||
		    !add_line(dump, code, &entry, file))
			return false;
	}
	return entries.left <= ALIGNMENT;
}

/* A table with any flaw is left out whole. */
static void take_lines(struct jit_dump *dump, struct dumped_code *code)
{
	struct reader entries = { (const uint8_t *)dump->debug_info.bytes, dump->debug_info.size,
				  dump->is_swapped, false };
	uint64_t address = reader_u64(&entries);
	uint64_t count = reader_u64(&entries);

	if (entries.failed || address != code->start)
		return;
	dump->debug_info.size = 0;
	code->first_line = (uint32_t)dump->lines.count;
	if (!read_lines(dump, code, entries, count)) {
		dump->lines.count = code->first_line;
		if (!dump->is_v8 || !read_lines_of_node_20(dump, code, entries, count))
			dump->lines.count = code->first_line;
	}
	code->line_count = (uint32_t)dump->lines.count - code->first_line;
}

static bool is_own_record(struct jit_dump *dump, struct reader *body)
{
	uint32_t pid = reader_u32(body);

	/* The thread, and an address that is the code's unless the runtime maps it twice. */
	reader_skip(body, sizeof(uint32_t) + sizeof(uint64_t));
	dump->pid = dump->codes.count ? dump->pid : pid;
	return pid == dump->pid;
}

static bool is_sound(uint64_t start, uint64_t size)
{
	return size && size <= MAX_JIT_CODE_SIZE && start + size > start;
}

static void read_load(struct jit_dump *dump, struct reader body, uint64_t time_ns)
{
	bool is_own = is_own_record(dump, &body);
	uint64_t start = reader_u64(&body);
	uint64_t size = reader_u64(&body);
	uint64_t index = reader_u64(&body);
	struct reader name = reader_until(&body, '\0');

	if (!is_own || body.failed || !is_sound(start, size))
		return;

	struct dumped_code code = { start, time_ns, (uint32_t)size,
				    name.left ? add_text(dump, name) : 0 };

	if (code.name)
		take_lines(dump, &code);
	add_code(dump, code);
	map_set(&dump->by_index, index, dump->codes.count);
}

static void read_move(struct jit_dump *dump, struct reader body, uint64_t time_ns)
{
	bool is_own = is_own_record(dump, &body);
	uint64_t from = reader_u64(&body);
	uint64_t to = reader_u64(&body);
	uint64_t size = reader_u64(&body);
	uint64_t index = reader_u64(&body);
	uint64_t known = map_get(&dump->by_index, index);

	if (!is_own || body.failed || !is_sound(from, size) || !is_sound(to, size))
		return;

	/* Whatever the code is, what was at its new place is gone. */
	struct dumped_code code = known && dump->codes.items[known - 1].start == from
					  ? dump->codes.items[known - 1]
					  : (struct dumped_code){ 0 };

	code.start = to;
	code.time_ns = time_ns;
	code.size = (uint32_t)size;
	add_code(dump, (struct dumped_code){ from, time_ns, code.size });
	add_code(dump, code);
	map_set(&dump->by_index, index, dump->codes.count);
}

static void read_header(struct jit_dump *dump, struct reader header)
{
	uint32_t magic = reader_u32(&header);

	header.swapped = dump->is_swapped = magic != MAGIC;
	reader_u32(&header); /* The version: 1 and 2 are alike. */
	dump->consumed = reader_u32(&header);
	reader_u32(&header); /* The machine. */
	dump->is_v8 = reader_u32(&header) == V8_PADDING;
	reader_skip(&header, sizeof(uint32_t) + sizeof(uint64_t));
	dump->has_other_clock = reader_u64(&header) & USES_CPU_CLOCK;
	dump->is_damaged = dump->consumed < FILE_HEADER ||
			   (magic != MAGIC && magic != __builtin_bswap32(MAGIC));
}

/* False if it isn't all there yet. */
static bool read_record(struct jit_dump *dump, struct view *view, uint64_t file_size)
{
	struct reader header = look_at(dump, view, dump->consumed, RECORD_HEADER);
	uint32_t type = reader_u32(&header);
	uint32_t size = reader_u32(&header);
	uint64_t time_ns = reader_u64(&header);
	uint64_t body = dump->consumed + RECORD_HEADER;

	/* Zeros are room that a runtime has yet to fill. */
	dump->is_damaged = !header.failed && size && size < RECORD_HEADER;
	if (size < RECORD_HEADER || dump->consumed + size > file_size)
		return false;
	dump->consumed += size;
	size -= RECORD_HEADER;
	if (type == CODE_LOAD || type == CODE_MOVE) {
		dump->has_other_clock |= !time_ns || time_ns > LONGEST_UPTIME_NS;
		dump->latest_ns = MAX(dump->latest_ns, time_ns);
		(type == CODE_LOAD ? read_load : read_move)(
			dump, look_at(dump, view, body, MIN(size, LOAD_HEADER + MAX_JIT_NAME)),
			time_ns);
	} else if (type == DEBUG_INFO && size && size <= MAX_DEBUG_INFO) {
		struct reader info = look_at(dump, view, body, size);

		dump->debug_info.size = 0;
		if (!info.failed)
			buffer_add(&dump->debug_info, info.next, info.left);
	}
	return true;
}

void jit_dump_read(struct jit_dump *dump, int fd)
{
	struct view view = { .fd = fd };
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_size < FILE_HEADER)
		return;

	uint64_t size = (uint64_t)status.st_size;

	if (!dump->consumed && !dump->is_damaged)
		read_header(dump, look_at(dump, &view, 0, FILE_HEADER));
	while (dump->consumed < size && !dump->is_damaged && !dump->is_too_large &&
	       read_record(dump, &view, size))
		dump->is_too_large = dump->codes.count >= MAX_JIT_ENTRIES ||
				     dump->links.count + dump->lines.count >= MAX_PARTS ||
				     dump->texts.size >= MAX_TEXT_BYTES;
	dump->is_flushed = dump->consumed == size && size % SMALLEST_BUFFER;
	buffer_free(&view.bytes);
}

static struct jit_code describe(const struct jit_dump *dump, const struct dumped_code *code,
				uint64_t address)
{
	struct jit_code found = { code->start, code->size,
				  code->name ? dump->texts.bytes + code->name : NULL };
	const struct dumped_line *best = NULL;

	for (uint32_t i = 0; i < code->line_count; i++) {
		const struct dumped_line *line = &dump->lines.items[code->first_line + i];

		if (line->offset <= address - code->start &&
		    (!best || line->offset >= best->offset))
			best = line;
	}
	if (best && best->number) {
		found.file = dump->texts.bytes + best->file;
		found.line = best->number;
	}
	return found;
}

struct jit_code jit_dump_find(const struct jit_dump *dump, uint64_t address, uint64_t time_ns)
{
	const struct dumped_code *best = NULL;
	uint32_t earlier = 0;
	bool lines_differ = false;

	for (uint64_t next = map_get(&dump->pages, address >> PAGE_BITS); next;
	     next = dump->links.items[next - 1].earlier) {
		const struct dumped_code *code =
			&dump->codes.items[dump->links.items[next - 1].code];

		if (address - code->start >= code->size || (time_ns == AT_ANY_TIME && !code->name))
			continue;
		earlier++;
		if (time_ns == AT_ANY_TIME && best) {
			if (!text_equal(dump->texts.bytes + code->name,
					dump->texts.bytes + best->name))
				return (struct jit_code){ .is_ambiguous = true };
			lines_differ = true;
		} else if (code->time_ns <= time_ns && (!best || code->time_ns > best->time_ns)) {
			best = code;
			earlier = 0;
		}
	}
	if (!best)
		return (struct jit_code){ 0 };

	struct jit_code found = describe(dump, best, address);

	found.turn = earlier + 1;
	found.file = lines_differ ? NULL : found.file;
	return found;
}

bool jit_dump_lists_near(const struct jit_dump *dump, uint64_t address)
{
	return map_get(&dump->pages, address >> PAGE_BITS);
}

void jit_dump_list(const struct jit_dump *dump, struct name_visitor *visitor)
{
	VECTOR_EACH(code, &dump->codes) {
		AUTO_FREE char *text =
			code->name ? demangle_text(dump->texts.bytes + code->name, 0) : NULL;

		if (text)
			visitor->visit(visitor, &(struct listed_name){ text });
	}
}
