#include "live/bpf/kernel_types.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Those of the kernel's kinds that have more than the three words of every record. */
enum { INTEGER = 1, ARRAY = 3, STRUCT, UNION, ENUM, PROTOTYPE = 13, VARIABLE, SECTION };
enum { DECLARATION_TAG = 17, WIDE_ENUM = 19, KINDS_KNOWN };
enum { MAGIC = 0xeb9f, DEEPEST_NESTING = 4 };

struct type {
	uint32_t name;
	uint32_t kind;
	bool has_bit_fields;
	struct reader items; /* Such as its members. */
};

static inline struct type read_type(struct reader *records)
{
	static const uint8_t fixed_bytes[KINDS_KNOWN] = {
		[INTEGER] = 4, [ARRAY] = 12, [VARIABLE] = 4, [DECLARATION_TAG] = 4
	};
	static const uint8_t item_bytes[KINDS_KNOWN] = {
		[STRUCT] = 12,	 [UNION] = 12,	 [ENUM] = 8,
		[PROTOTYPE] = 8, [SECTION] = 12, [WIDE_ENUM] = 12
	};
	uint32_t name = reader_u32(records), info = reader_u32(records), kind = info >> 24 & 0x7f;
	uint64_t items = info & 0xffffff;

	reader_skip(records, sizeof(uint32_t));
	return (struct type){ name, kind, info >> 31,
			      reader_slice(records,
					   kind < KINDS_KNOWN
						   ? fixed_bytes[kind] + item_bytes[kind] * items
						   : UINT64_MAX) };
}

static struct reader part_of(struct reader whole, uint64_t start, uint64_t size)
{
	reader_skip(&whole, start);
	return reader_slice(&whole, size);
}

static struct type type_of(const struct kernel_types *types, size_t id)
{
	struct reader record = types->records;

	reader_skip(&record,
		    id - 1 < types->starts.count ? types->starts.items[id - 1] : UINT64_MAX);
	return read_type(&record);
}

static bool is_named(const struct kernel_types *types, uint32_t offset, const char *name)
{
	struct reader text = types->names;

	reader_skip(&text, offset);
	return reader_accept(&text, name[0]) && reader_accept_text(&text, name + 1) &&
	       reader_accept(&text, '\0');
}

static struct reader read_file(struct kernel_types *types)
{
	AUTO_CLOSE int fd = open(KERNEL_TYPES, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return (struct reader){ 0 };

	size_t size = (size_t)status.st_size;
	void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (start != MAP_FAILED)
		return types->mapped = reader_over(start, size);
	buffer_room(&types->copy, size);
	for (ssize_t got;
	     (got = read(fd, types->copy.bytes + types->copy.size, size - types->copy.size)) > 0;)
		types->copy.size += (size_t)got;
	return reader_over(types->copy.bytes, types->copy.size);
}

void kernel_types_open(struct kernel_types *types)
{
	const struct reader file = read_file(types);
	struct reader header = file;

	if ((reader_u32(&header) & UINT16_MAX) != MAGIC)
		return;

	uint64_t header_size = reader_u32(&header), start = reader_u32(&header);

	types->records = part_of(file, header_size + start, reader_u32(&header));
	start = reader_u32(&header);
	types->names = part_of(file, header_size + start, reader_u32(&header));
	for (struct reader rest = types->records; rest.left;) {
		VECTOR_PUSH(&types->starts, (uint32_t)(types->records.left - rest.left));

		struct type type = read_type(&rest);

		if (type.name && (type.kind == STRUCT || type.kind == ENUM))
			VECTOR_PUSH(
				&types->named,
				(struct named_type){ type.name, (uint32_t)types->starts.count });
	}
}

void kernel_types_close(struct kernel_types *types)
{
	if (types->mapped.left)
		munmap((void *)types->mapped.next, types->mapped.left);
	buffer_free(&types->copy);
	VECTOR_FREE(&types->starts);
	VECTOR_FREE(&types->named);
}

/* With no items, if there is none. */
static struct type type_named(const struct kernel_types *types, uint32_t kind, const char *name)
{
	VECTOR_EACH(named, &types->named)
		if (is_named(types, named->name, name) && type_of(types, named->id).kind == kind)
			return type_of(types, named->id);
	return (struct type){ 0 };
}

/* NOLINTNEXTLINE(misc-no-recursion): a member may be in a struct or a union that has no name. */
static bool find_member(const struct kernel_types *types, struct type in, const char *name,
			unsigned depth, struct kernel_member *found)
{
	while (in.items.left && (in.kind == STRUCT || in.kind == UNION)) {
		uint32_t its_name = reader_u32(&in.items);
		struct type type = type_of(types, reader_u32(&in.items));
		uint32_t bits = reader_u32(&in.items) & (in.has_bit_fields ? 0xffffff : UINT32_MAX);

		if (is_named(types, its_name, name))
			found->is_array = type.kind == ARRAY;
		else if (its_name || !depth || !find_member(types, type, name, depth - 1, found))
			continue;
		found->offset += bits / 8;
		return true;
	}
	return false;
}

struct kernel_member kernel_types_member(struct kernel_types *types, const char *structure,
					 const char *name)
{
	struct kernel_member found = { 0 };

	types->lacks_any |= !find_member(types, type_named(types, STRUCT, structure), name,
					 DEEPEST_NESTING, &found);
	return found;
}

uint32_t kernel_types_constant(struct kernel_types *types, const char *enumeration,
			       const char *name)
{
	for (struct reader items = type_named(types, ENUM, enumeration).items; items.left;) {
		uint32_t its_name = reader_u32(&items), value = reader_u32(&items);

		if (is_named(types, its_name, name))
			return value;
	}
	types->lacks_any = true;
	return 0;
}
