/* The formats are those of DWARF 5, sections 7.3.5 and 7.25, and of GNU's extension of DWARF 4. */
#include "symbol/elf/split_unit.h"

#if HAVE_ELF
#include <dwarf.h>

struct split_unit {
	struct debug_sections *own; /* NULL if it is in the package. */
	Dwarf_Die root;
	struct reader entries;
	struct reader addresses;
	struct reader range_lists;
	Dwarf_Addr base;
	uint64_t id;
	Dwarf_Half version;
	uint8_t address_size;
	uint8_t offset_size;
};

static uint64_t read_sized(struct reader *reader, unsigned size)
{
	return size == sizeof(uint64_t) ? reader_u64(reader) : reader_u32(reader);
}

static struct reader from_offset(struct reader reader, uint64_t offset)
{
	reader_skip(&reader, offset);
	return reader;
}

/* Not dwarf_formudata, which looks for the section that an offset is into. */
static uint64_t offset_value(const struct split_unit *unit, struct reader entries,
			     const Dwarf_Attribute *attribute)
{
	if (!attribute)
		return 0;
	reader_skip(&entries, (uintptr_t)attribute->valp - (uintptr_t)entries.next);
	return read_sized(&entries, unit->offset_size);
}

static uint64_t word_at(struct reader table, uint64_t index, unsigned size)
{
	reader_array(&table, index, size);
	return read_sized(&table, size);
}

/* Narrows the package's sections to what one unit gave them. */
static bool find_in_package(struct debug_parts *parts, uint64_t id)
{
	struct reader index = parts->of[DEBUG_CU_INDEX];
	uint32_t version = reader_u32(&index);
	uint32_t columns = reader_u32(&index), units = reader_u32(&index);
	uint32_t slots = reader_u32(&index);
	struct reader ids = reader_array(&index, slots, sizeof(uint64_t));
	struct reader rows = reader_array(&index, slots, sizeof(uint32_t));
	struct reader kinds = reader_array(&index, columns, sizeof(uint32_t));
	struct reader offsets = reader_array(&index, (uint64_t)units * columns, sizeof(uint32_t));
	uint64_t row = 0;

	for (uint64_t slot = id, tries = 0; !index.failed && tries < slots; tries++) {
		slot &= slots - 1;
		row = word_at(rows, slot, sizeof(uint32_t));
		if (!row || word_at(ids, slot, sizeof(uint64_t)) == id)
			break;
		slot += id >> 32 | 1;
		row = 0;
	}
	for (uint64_t column = 0; row && column < columns; column++) {
		uint32_t kind = reader_u32(&kinds);
		uint64_t cell = (row - 1) * columns + column;
		struct reader *part = kind == DW_SECT_INFO	    ? &parts->of[DEBUG_INFO]
				      : kind == DW_SECT_ABBREV	    ? &parts->of[DEBUG_ABBREV]
				      : kind == DW_SECT_STR_OFFSETS ? &parts->of[DEBUG_STR_OFFSETS]
				      : kind == DW_SECT_RNGLISTS && version != 2
					      ? &parts->of[DEBUG_RNGLISTS]
					      : &(struct reader){ 0 };

		reader_skip(part, word_at(offsets, cell, sizeof(uint32_t)));
		*part = reader_slice(part, word_at(index, cell, sizeof(uint32_t)));
	}
	return row;
}

static bool find_root(struct split_unit *unit, struct debug_sections *sections)
{
	struct debug_parts parts = *debug_sections_parts(sections);

	if (parts.of[DEBUG_CU_INDEX].left && !find_in_package(&parts, unit->id))
		return false;

	Dwarf *dwarf = debug_sections_open(sections, &parts);
	uint64_t id;
	uint8_t type;

	for (Dwarf_CU *one = NULL;
	     dwarf && dwarf_get_units(dwarf, one, &one, NULL, &type, &unit->root, NULL) == 0;) {
		if (type == DW_UT_split_type ||
		    dwarf_cu_info(one, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
		    id != unit->id)
			continue;
		unit->entries = parts.of[DEBUG_INFO];
		if (unit->version >= 5)
			unit->range_lists = parts.of[DEBUG_RNGLISTS];
		return true;
	}
	return false;
}

static struct debug_sections *package_of(struct split_files *from)
{
	for (unsigned turn = 0; !from->sought_package;) {
		AUTO_CLOSE int fd = from->files->open_split(from->files, NULL, NULL, &turn);

		if (fd >= 0)
			from->package = debug_sections_read(fd, FOR_SPLIT_UNITS, from->units,
							    &from->package_trouble);
		from->sought_package = fd < 0 || from->package;
	}
	return from->package;
}

static const char *skeleton_text(struct split_files *from, Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Attribute attribute;

	return debug_sections_need_text(from->skeletons,
					dwarf_formstring(dwarf_attr(skeleton, name, &attribute)));
}

static bool find_unit(struct split_unit *unit, struct split_files *from, Dwarf_Die *skeleton)
{
	const char *folder = skeleton_text(from, skeleton, DW_AT_comp_dir);
	const char *path = skeleton_text(from, skeleton, DW_AT_dwo_name)
				   ?: skeleton_text(from, skeleton, DW_AT_GNU_dwo_name) ?: "";

	if (package_of(from) && find_root(unit, from->package))
		return true;

	enum dwarf_trouble trouble =
		from->package ? DWARF_HAS_STALE_SPLIT_FILE : from->package_trouble;
	bool blames_package = trouble;

	for (unsigned turn = 0;;) {
		AUTO_CLOSE int fd = from->files->open_split(from->files, folder, path, &turn);

		if (fd < 0)
			break;
		unit->own = debug_sections_read(fd, FOR_SPLIT_UNITS, 1, &trouble);
		if (unit->own && find_root(unit, unit->own))
			return true;
		debug_sections_destroy(unit->own);
		trouble = trouble ?: DWARF_HAS_STALE_SPLIT_FILE;
		blames_package = false;
	}
	from->files->complain(from->files,
			      trouble == DWARF_IS_ABSENT ? DWARF_IS_DAMAGED
							 : trouble ?: DWARF_LACKS_SPLIT_FILE,
			      blames_package ? "its .dwp file" : path);
	return false;
}

static bool is_skeleton(Dwarf_Die *unit)
{
	return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

struct split_unit *split_unit_open(struct split_files *from, Dwarf_Die *skeleton)
{
	const struct debug_parts *parts = debug_sections_parts(from->skeletons);
	struct split_unit unit = { 0 };
	Dwarf_Attribute room;

	if (!is_skeleton(skeleton) ||
	    dwarf_cu_info(skeleton->cu, &unit.version, NULL, NULL, NULL, &unit.id,
			  &unit.address_size, &unit.offset_size) != 0)
		return NULL;
	/* Before DWARF 5, libdw gives no id for a skeleton that has entries of its own. */
	dwarf_formudata(dwarf_attr(skeleton, DW_AT_GNU_dwo_id, &room), &unit.id);
	dwarf_lowpc(skeleton, &unit.base);
	unit.addresses = from_offset(
		parts->of[DEBUG_ADDR],
		offset_value(&unit, parts->of[DEBUG_INFO],
			     dwarf_attr(skeleton, DW_AT_addr_base, &room)
				     ?: dwarf_attr(skeleton, DW_AT_GNU_addr_base, &room)));
	unit.range_lists =
		from_offset(parts->of[DEBUG_RANGES],
			    offset_value(&unit, parts->of[DEBUG_INFO],
					 dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &room)));
	return find_unit(&unit, from, skeleton) ? memory_copy(&unit, sizeof(unit)) : NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (unit)
		debug_sections_destroy(unit->own);
	free(unit);
}

Dwarf_Die *split_unit_root(struct split_unit *unit)
{
	return &unit->root;
}

static uint64_t address_at(const struct split_unit *unit, uint64_t index)
{
	return word_at(unit->addresses, index, unit->address_size);
}

static void read_old_list(const struct split_unit *unit, struct reader list, range_list *ranges)
{
	const uint64_t sets_base = unit->address_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;

	for (uint64_t base = unit->base;;) {
		uint64_t start = read_sized(&list, unit->address_size);
		uint64_t end = read_sized(&list, unit->address_size);

		if (list.failed || (!start && !end))
			return;
		if (start == sets_base)
			base = end;
		else
			VECTOR_PUSH(ranges, (struct range){ base + start, base + end });
	}
}

/* A split unit has no relocations, and so none of the kinds that hold an address. */
static void read_list(const struct split_unit *unit, struct reader list, range_list *ranges)
{
	for (uint64_t base = unit->base;;) {
		uint8_t kind = reader_u8(&list);
		uint64_t first = reader_varint(&list);

		if (kind == DW_RLE_base_addressx) {
			base = address_at(unit, first);
			continue;
		}

		uint64_t second = reader_varint(&list);
		uint64_t start =
			kind == DW_RLE_offset_pair ? base + first : address_at(unit, first);

		if (list.failed || kind == DW_RLE_end_of_list || kind > DW_RLE_offset_pair)
			return;
		VECTOR_PUSH(ranges,
			    (struct range){ start, kind == DW_RLE_offset_pair ? base + second
						   : kind == DW_RLE_startx_endx
							   ? address_at(unit, second)
							   : start + second });
	}
}

static struct reader list_of(const struct split_unit *unit, Dwarf_Attribute *attribute)
{
	/* The offsets follow a length, a version, two sizes and a count. */
	struct reader offsets = from_offset(unit->range_lists, unit->offset_size == 8 ? 20 : 12);
	Dwarf_Word index;

	if (attribute->form != DW_FORM_rnglistx)
		return from_offset(unit->range_lists, offset_value(unit, unit->entries, attribute));
	return dwarf_formudata(attribute, &index) == 0
		       ? from_offset(offsets, word_at(offsets, index, unit->offset_size))
		       : (struct reader){ 0 };
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, range_list *ranges)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index, size;

	if (dwarf_attr(entry, DW_AT_ranges, &attribute)) {
		(unit->version >= 5 ? read_list : read_old_list)(unit, list_of(unit, &attribute),
								 ranges);
	} else if (dwarf_formudata(dwarf_attr(entry, DW_AT_low_pc, &attribute), &index) == 0 &&
		   dwarf_formudata(dwarf_attr(entry, DW_AT_high_pc, &attribute), &size) == 0) {
		uint64_t start = address_at(unit, index);
		bool is_index =
			attribute.form == DW_FORM_addrx || attribute.form == DW_FORM_GNU_addr_index;

		VECTOR_PUSH(ranges, (struct range){ start, is_index ? address_at(unit, size)
								    : start + size });
	}
}
#endif
