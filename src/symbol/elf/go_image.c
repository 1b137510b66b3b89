#include "symbol/elf/go_image.h"

#include "base/file.h"
#include "base/text.h"
#include "symbol/elf/file.h"

#if HAVE_ELF
/* Words of the runtime's description of a module. */
enum { MODULE_END_OF_CODE = 21, MODULE_CODE = 22, MODULE_DATA_1_18 = 38, MODULE_DATA_1_20 = 40 };

struct go_search {
	int fd;
	Elf *elf;
	struct go_image *image;
	uint64_t table_address;
};

/* A position-independent file may hold a pointer only in the relocation that will write it. */
static void relocate(const struct go_search *search, const GElf_Shdr *target, uint8_t *bytes)
{
	size_t size = search->image->word_size;
	bool is_big_endian = search->image->table.swapped != HOST_IS_BIG_ENDIAN;
	GElf_Shdr header;
	GElf_Rela entry;

	for (Elf_Scn *section = NULL; elf_next_section(search->elf, &section, &header);) {
		Elf_Data *data = header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC
					 ? elf_section_data(section)
					 : NULL;

		for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
			uint64_t at = entry.r_offset - target->sh_addr;

			if (GELF_R_SYM(entry.r_info) || at > target->sh_size - size)
				continue;
			for (size_t byte = 0; byte < size; byte++)
				bytes[at + (is_big_endian ? size - 1 - byte : byte)] =
					(uint8_t)((uint64_t)entry.r_addend >> 8 * byte);
		}
	}
}

/* The caller frees it. */
static uint8_t *load(const struct go_search *search, const char *name, GElf_Shdr *header)
{
	struct stat status;

	if (!elf_find_section(search->elf, name, header) || fstat(search->fd, &status) != 0 ||
	    header->sh_size < sizeof(uint64_t) || header->sh_size > (uint64_t)status.st_size ||
	    header->sh_size > MIN(MAX_SECTION_BYTES, elf_unpacking_limit(search->fd)))
		return NULL;

	uint8_t *bytes = memory_zeroed((size_t)header->sh_size, 1);

	if (file_read_at(search->fd, header->sh_offset, bytes, (size_t)header->sh_size)) {
		relocate(search, header, bytes);
		return bytes;
	}
	free(bytes);
	return NULL;
}

/* The first of the table's parts, its names, comes just after the header. */
static bool read_start(struct go_image *image, struct reader table)
{
	enum { FIXED_BYTES = 8, MOST_PADDING = 128 };

	image->table = table;
	image->version = reader_u32(&table);
	if ((image->version != GO_1_16 && image->version != GO_1_18 && image->version != GO_1_20) ||
	    reader_u16(&table))
		return false;
	image->instruction_size = reader_u8(&table);
	if (reader_u8(&table) != image->word_size || !image->instruction_size)
		return false;
	reader_array(&table, 2, image->word_size);
	image->code_start = image->version == GO_1_16 ? 0 : go_word(image, &table);

	uint64_t names = go_word(image, &table);

	return names > FIXED_BYTES && names <= MOST_PADDING;
}

/* An external linker merges the table into another section. */
static bool find_table(struct go_search *search, const char *name)
{
	struct go_image *image = search->image;
	GElf_Shdr header;

	image->bytes = load(search, name, &header);
	for (size_t at = 0; image->bytes && at < header.sh_size; at += sizeof(uint32_t)) {
		struct reader rest = { image->bytes + at, (size_t)header.sh_size - at,
				       image->table.swapped };

		search->table_address = header.sh_addr + at;
		if (read_start(image, rest))
			return true;
	}
	free(image->bytes);
	image->bytes = NULL;
	return false;
}

static uint64_t word_at(const struct go_image *image, struct reader words, size_t index)
{
	reader_array(&words, index, image->word_size);
	return go_word(image, &words);
}

/* It begins with the address of the table, and then that of the table's names. */
static bool find_module(struct go_search *search, const char *name)
{
	enum { NAMES_WORD = 3 };
	struct go_image *image = search->image;
	struct reader words = image->table;
	GElf_Shdr header;
	AUTO_FREE uint8_t *bytes = load(search, name, &header);

	reader_skip(&words, sizeof(uint64_t));

	uint64_t names = search->table_address + word_at(image, words, NAMES_WORD);

	words = (struct reader){ bytes, bytes ? (size_t)header.sh_size : 0, words.swapped };
	for (; words.left; reader_skip(&words, image->word_size)) {
		if (word_at(image, words, 0) != search->table_address ||
		    word_at(image, words, 1) != names)
			continue;
		image->code_start = word_at(image, words, MODULE_CODE);
		image->code_end = word_at(image, words, MODULE_END_OF_CODE);
		image->data_start =
			word_at(image, words,
				image->version == GO_1_18 ? MODULE_DATA_1_18 : MODULE_DATA_1_20);
		return true;
	}
	return false;
}

bool go_image_read(int fd, struct go_image *image)
{
	AUTO_ELF *elf = elf_file_open(fd);
	struct go_search search = { fd, elf, image };
	GElf_Ehdr file;
	GElf_Shdr header;

	if (!gelf_getehdr(elf, &file))
		return false;
	image->word_size = file.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	image->table.swapped = (file.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
	if (!find_table(&search, ".gopclntab") && !find_table(&search, ".data.rel.ro.gopclntab") &&
	    !find_table(&search, ".data.rel.ro"))
		return false;
	for (Elf_Scn *section = NULL; elf_next_section(elf, &section, &header);)
		if (header.sh_flags & SHF_ALLOC && header.sh_type == SHT_PROGBITS)
			VECTOR_PUSH(&image->sections,
				    (struct segment){ .address = header.sh_addr,
						      .file_offset = header.sh_offset,
						      .file_size = header.sh_size });
	return image->version == GO_1_16 || find_module(&search, ".go.module") ||
	       find_module(&search, ".noptrdata") || image->code_start;
}

bool go_image_read_at(const struct go_image *image, int fd, uint64_t address, void *bytes,
		      size_t size)
{
	VECTOR_EACH(section, &image->sections)
		if (address - section->address < section->file_size)
			return file_read_at(fd, address - section->address + section->file_offset,
					    bytes, size);
	return false;
}

void go_image_free(struct go_image *image)
{
	VECTOR_FREE(&image->sections);
	free(image->bytes);
}
#endif
